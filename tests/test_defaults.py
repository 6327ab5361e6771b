"""What is taken as ordinal, what is refused, and what is repaired, when the user says nothing."""

import numpy as np
import pandas as pd
import pytest

import jaxfa
from tests.support import ITEMS, NINE, PATTERN, PHI, THREE, assert_close, draw, implied, quietly

ORDERED = ITEMS.astype(pd.CategoricalDtype(range(5), ordered=True))
BINARY = (NINE.median() < NINE) * 1


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (ORDERED, "polychoric"),
        (BINARY, "tetrachoric"),
        (BINARY + 1, "tetrachoric"),
        (ORDERED[["x1"]].join(NINE.iloc[:, 1:]), "mixed"),
    ],
)
def test_ordered_categories_and_binary_data_are_ordinal_and_the_fit_says_so(data, kind):
    with pytest.warns(jaxfa.FitWarning, match=f"analysed as ordinal, by {kind}"):
        fit = jaxfa.efa(data, 3)
    assert_close(fit.matrix, quietly(jaxfa.correlate, data, method=kind).matrix)
    assert quietly(jaxfa.retention, data, rules="kaiser").source.correlation == kind
    if kind != "mixed":
        confirmed = quietly(jaxfa.cfa, THREE, data)
        assert (confirmed.settings.correlation, confirmed.settings.method) == (kind, "dwls")
        assert_close(confirmed.estimates, quietly(jaxfa.cfa, THREE, data, correlation=kind).estimates)
        assert_close(quietly(jaxfa.efa_many, [data], 3).loadings[0], fit.loadings, 1e-5)


@pytest.mark.parametrize(
    "call",
    [
        lambda data: jaxfa.efa(data, 3, preset="spss"),
        lambda data: jaxfa.efa(data, 3, missing="fiml"),
        lambda data: jaxfa.efa(data, 3, correlation="pearson"),
        lambda data: jaxfa.retention(data, rules="fit", factors=2),
        lambda data: jaxfa.cfa(THREE, data, method="mlr"),
        lambda data: jaxfa.cfa(THREE, data, meanstructure=True),
        lambda data: jaxfa.cfa(THREE + "; x1 ~~ 0.4*x1", data),
        lambda data: jaxfa.cfa(THREE, data.assign(x9=NINE.x9)),
    ],
)
def test_options_that_need_pearsons_correlations_get_them(call):
    assert_close(quietly(call, ORDERED).matrix, quietly(call, ITEMS).matrix)
    assert not quietly(call, ORDERED).source.ordinal


def test_other_numbers_stay_pearson():
    assert_close(jaxfa.efa(ITEMS, 3).matrix, ITEMS.corr())
    late = BINARY.assign(x1=[*BINARY.x1[:-1], 2])
    assert jaxfa.efa(late, 3).settings.correlation == "pearson"


def overlapping(rows):
    data = NINE.copy()
    data.iloc[:140, 0] = data.iloc[140 + rows :, 8] = np.nan
    return data


@pytest.mark.parametrize(
    "options", [{"missing": "pairwise"}, {"missing": "fiml"}, {"missing": "pairwise", "method": "spearman"}]
)
def test_a_correlation_from_a_handful_of_rows_is_refused_by_name(options):
    with pytest.raises(jaxfa.InputError, match="'x1' and 'x9' are observed together in only 5 of 301"):
        jaxfa.correlate(overlapping(5), **options)


def test_a_correlation_from_few_rows_draws_a_warning():
    with pytest.warns(jaxfa.FitWarning, match="'x1' and 'x9' are observed together in only 20"):
        jaxfa.correlate(overlapping(20), missing="pairwise")


def test_whatever_uses_n_uses_as_many_rows_as_the_correlations_rest_on():
    noise = draw(np.eye(12), 2000)
    sparse = np.where(np.random.default_rng(1).random(noise.shape) < 0.7, np.nan, noise)
    uneven = np.random.default_rng(2).lognormal(0, 1.3, 2000)
    for data, options in ((sparse, {"missing": "pairwise"}), (noise, {"weights": uneven})):
        matrix = jaxfa.correlate(data, **options)
        assert matrix.effective_n == pytest.approx(1 / (matrix.matrix[np.tril_indices(12, -1)] ** 2).mean(), rel=0.3)
        assert jaxfa.retention(matrix, rules=["ekc", "parallel"], permute=False).suggested == {"ekc": 0, "parallel": 0}
        assert jaxfa.adequacy(matrix).sample_size["comrey_lee"] not in ("excellent", "very good")


def test_a_design_column_is_no_variable_however_it_is_passed():
    data = NINE.assign(school=np.arange(301) // 10)
    for clusters in (data.school, data.school.to_numpy(), data.school.astype(str), data.school[::-1]):
        assert jaxfa.correlate(data, clusters=clusters).variables == list(NINE)
    data = NINE.assign(w=1 + np.arange(301) % 3 / 2)
    for weights in (data.w, list(data.w), data.w / data.w.mean()):
        assert_close(jaxfa.correlate(data, weights=weights).matrix, jaxfa.correlate(data, weights="w").matrix)
    data = NINE.assign(r1=1 + np.arange(301) % 2, r2=2 - np.arange(301) % 2)
    assert jaxfa.correlate(data, replicate_weights=data[["r1", "r2"]]).variables == list(NINE)
    with pytest.warns(jaxfa.FitWarning, match="name of the column 'x1', which was analysed too"):
        assert jaxfa.correlate(NINE, strata=NINE.x1 > 5).variables == list(NINE)


def test_a_series_is_matched_by_label_or_refused():
    weights, fit = pd.Series(np.linspace(1, 2, 301), range(1000, 1301)), jaxfa.efa(NINE, 3)
    for call in (
        lambda: jaxfa.efa(NINE, 3, weights=weights),
        lambda: jaxfa.scores(fit).compare(weights > 1.5),
        lambda: jaxfa.compare_groups(fit, weights > 1.5),
    ):
        with pytest.raises(jaxfa.InputError, match="by label, but it has none labelled '0'"):
            call()
    twice = pd.concat([NINE, NINE])
    assert jaxfa.correlate(twice, weights=pd.Series(1.0, twice.index)).n == 602


def test_a_stack_reports_its_lost_rows_and_missing_codes():
    stack = np.array([draw(implied(PATTERN, PHI), 300, seed) for seed in range(4)])
    missing = np.random.default_rng(0).random(stack.shape) < 0.05
    with pytest.warns(jaxfa.FitWarning, match="Listwise deletion dropped"):
        fits = jaxfa.efa_many(np.where(missing, np.nan, stack), 3)
    assert (fits.n == (~missing.any(axis=2)).sum(axis=1)).all()
    coded = np.where(missing, -99, stack)
    with pytest.warns(jaxfa.FitWarning, match="-99 in 'V1'.* looks like a code"):
        jaxfa.correlate_many(coded)
    assert_close(quietly(jaxfa.efa_many, coded, 3, missing_codes=-99).loadings, fits.loadings)
    assert list(jaxfa.efa_many([NINE, NINE[:150]], 3).n) == [301, 150]


@pytest.mark.parametrize(
    ("option", "call"),
    [
        *(
            (name, lambda o={name: value}: jaxfa.retention(NINE, rules="map", **o))
            for name, value in {
                "draws": 7,
                "parallel": "factors",
                "permute": True,
                "quantile": 0.9,
                "method": "ml",
                "replicates": 9,
            }.items()
        ),
        ("meanstructure", lambda: jaxfa.cfa(THREE, ITEMS, correlation="polychoric", meanstructure=True)),
        ("threshold", lambda: jaxfa.reliability(jaxfa.cfa(THREE, NINE), threshold=0.4)),
        ("missing", lambda: jaxfa.reliability(jaxfa.efa(NINE, 3), missing="fiml")),
        ("impute", lambda: jaxfa.scores(jaxfa.efa(jaxfa.Correlations(NINE.corr(), 301), 3), impute=True)),
        ("tolerance", lambda: jaxfa.efa(NINE, 3, method="pca", rotation=None, tolerance=1e-3)),
        ("rotation", lambda: jaxfa.higher_order(jaxfa.efa(NINE, 3), rotation="geomin")),
        ("starts", lambda: jaxfa.higher_order(jaxfa.efa(NINE, 2), starts=5)),
        ("sort", lambda: jaxfa.adequacy(NINE).summary(sort=True)),
        ("blank", lambda: jaxfa.cfa(THREE, NINE).summary(blank=0.3)),
        ("seed", lambda: jaxfa.Population(PATTERN, seed=3)),
        ("missing_codes", lambda: jaxfa.efa_many([NINE.corr()], 3, matrices=True, missing_codes=9)),
    ],
)
def test_an_option_that_does_not_apply_is_refused(option, call):
    with pytest.raises(jaxfa.InputError, match=f"{option} (does not apply|applies only)"):
        call()


PRINTED = np.array([[1, 0.91, 0.91, 0.5], [0.91, 1, 0.65, 0.45], [0.91, 0.65, 1, 0.45], [0.5, 0.45, 0.45, 1]])


def test_a_matrix_that_rounding_made_indefinite_is_repaired_and_has_no_test():
    with pytest.warns(jaxfa.FitWarning, match="Rounding left the matrix slightly indefinite"):
        fit = jaxfa.efa(jaxfa.Correlations(PRINTED, 200), 1)
    assert np.linalg.eigvalsh(PRINTED)[0] < 0 < np.linalg.eigvalsh(fit.matrix)[0]
    assert_close(fit.matrix, PRINTED, 0.005)
    confirmed = quietly(jaxfa.cfa, "f =~ V1 + V2 + V3 + V4", jaxfa.Covariances(4 * PRINTED, 200))
    assert np.isnan([fit.indices.chi_square, confirmed.indices.chi_square, confirmed.indices.rmsea]).all()
    assert "Rounding left" in str(confirmed)
    assert_close(quietly(jaxfa.efa_many, PRINTED[None], 1, matrices=True).loadings[0], fit.loadings, 1e-5)


def test_a_large_singular_matrix_survives_rounding_and_a_typing_error_does_not():
    matrix = np.corrcoef(draw(implied(np.full((60, 1), 0.6)), 40).T).round(2)
    assert_close(quietly(jaxfa.correlate, jaxfa.Correlations(matrix, 40)).matrix, matrix, 0.01)
    for wrong in (np.where(PRINTED == 0.65, 0.56, PRINTED), np.where(PRINTED == 0.65, 0.6401, PRINTED)):
        with pytest.raises(jaxfa.InputError, match="more than rounding explains"):
            jaxfa.Correlations(wrong, 200)


def test_refinement_keeps_each_name_on_its_own_factor():
    pattern = np.zeros((9, 2))
    pattern[:4, 0], pattern[4:8, 1], pattern[8] = [0.65, 0.65, -0.66, -0.66], 0.67, [0.65, 0.45]
    fit = jaxfa.efa(jaxfa.Correlations(implied(pattern), 500), 2).named("first", "second")
    short = jaxfa.refine(fit).fit
    assert short.factors == ["first", "second"]
    assert_close(short.loadings, pattern[:8])
    assert jaxfa.standard_errors(short).se.loadings[0, 0] > 0
