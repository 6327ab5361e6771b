"""Factor scores."""

import numpy as np
import pandas as pd
import pytest
import scipy

import jaxfa
from tests.support import (
    ALL24,
    ITEMS,
    NINE,
    PATTERN,
    PHI,
    THREE,
    R,
    answers,
    assert_close,
    draw,
    exact_sample,
    holed,
    implied,
    matching,
    quietly,
    skewed_binary,
)

PSYCH = R["analysis"]
METHODS = ["regression", "bartlett", "anderson-rubin", "tenberge", "component", "unit"]


@pytest.fixture(scope="module")
def ml():
    return jaxfa.efa(ALL24, 4, method="ml")


@pytest.fixture(scope="module")
def nine():
    return jaxfa.efa(NINE, 3)


def test_scores_match_psych(ml):
    move = matching(ml.loadings, PSYCH["loadings"])
    for method in ("regression", "bartlett", "tenberge"):
        assert_close(jaxfa.scores(ml, method=method).weights @ move, PSYCH["weights"][method], 5e-4)
    assert_close(jaxfa.scores(ml).values[:5] @ move, PSYCH["scores"], 1e-3)
    assert_close(jaxfa.scores(ml).determinacy @ abs(move), PSYCH["determinacy"], 1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_the_stated_properties_of_scores_are_those_that_they_have(method):
    random = np.random.default_rng(0)
    factors = random.multivariate_normal(np.zeros(3), PHI, 100_000)
    common = factors @ PATTERN.T
    first, second = (common + random.standard_normal(common.shape) * np.sqrt(1 - (PATTERN**2).sum(1)) for _ in range(2))
    fit = jaxfa.efa(first, 3)
    found, truth = jaxfa.scores(fit, method=method), factors @ matching(PATTERN, fit.loadings)
    assert_close(found.covariance, np.cov(found.values.T))
    assert_close(found.determinacy, np.diag(np.corrcoef(found.values.T, truth.T), 3), 0.01)
    retest = jaxfa.scores(fit, second, method=method).values
    assert_close(found.reliability, np.diag(np.corrcoef(found.values.T, retest.T), 3), 0.01)
    if method in ("anderson-rubin", "tenberge"):
        assert_close(found.covariance, fit.phi if method == "tenberge" else np.eye(3))
    if method in ("bartlett", "component"):
        assert_close(found.weights.T @ fit.loadings, np.eye(3))


def test_component_scores_need_no_inverse_and_other_methods_say_that_they_do():
    components = jaxfa.efa(ALL24[:20], 3, method="pca")
    assert_close(np.cov(jaxfa.scores(components).values.T), components.phi)
    with pytest.raises(jaxfa.InputError, match="20 rows are too few"):
        jaxfa.scores(quietly(jaxfa.efa, ALL24[:20], 3))


def test_scores_keep_every_row_and_its_label():
    data = NINE.set_axis([f"p{row}" for row in range(301)]).copy()
    data.iloc[[0, 5, 17], 2] = np.nan
    frame = jaxfa.scores(jaxfa.efa(data, 3)).to_frame()
    assert frame.index.equals(data.index)
    assert list(frame.index[frame.isna().any(axis="columns")]) == ["p0", "p5", "p17"]


def test_a_row_with_gaps_is_scored_by_regression_on_what_it_has():
    fit = jaxfa.efa(holed(NINE), 3, missing="fiml")
    data, found = holed(NINE), jaxfa.scores(fit).values
    row = data.isna().sum(axis="columns").argmax()
    has = data.loc[row].notna().to_numpy()
    saturated = jaxfa.correlate(data, method="covariance", missing="fiml").source.moments
    standard = ((data.loc[row] - saturated.means) / np.sqrt(saturated.matrix.diagonal() * 301 / 300)).to_numpy()[has]
    assert_close(found[row], standard @ np.linalg.solve(fit.matrix[np.ix_(has, has)], fit.structure[has]))


def test_new_rows_are_read_as_the_fitted_ones_were():
    labels = ["low", "middle", "high", "top"]
    data = ITEMS.assign(x1=pd.Categorical.from_codes(ITEMS.x1, labels, ordered=True))
    fit = jaxfa.efa(data, 3, missing_codes=-9, correlation="pearson")
    new = data[data.x1 != "low"].iloc[:5, ::-1].astype({"x1": str}).assign(name="someone")
    assert_close(jaxfa.scores(fit, new).values, jaxfa.scores(fit).values[new.index])
    assert np.isnan(jaxfa.scores(fit, new.assign(x2=-9)).values).all()
    for wrong, message in ((new.assign(x1="huge"), "its categories were"), (new.drop(columns="x3"), "no column 'x3'")):
        with pytest.raises(jaxfa.InputError, match=message):
            jaxfa.scores(fit, wrong)


def test_scores_do_not_depend_on_the_form_of_the_matrix(nine):
    declared = jaxfa.efa(jaxfa.Correlations(NINE.corr(), 301), 3)
    assert_close(jaxfa.scores(declared, NINE).values, jaxfa.scores(nine).values)
    one, other = (jaxfa.efa(NINE, 1, method="ml", correlation=kind) for kind in ("pearson", "covariance"))
    assert_close(jaxfa.scores(one).values, jaxfa.scores(other).values)


def test_groups_are_compared_as_scipy_does():
    data, groups = holed(NINE), np.array(list("abc"))[np.arange(301) // 101]
    found = jaxfa.scores(quietly(jaxfa.efa, data, 3))
    compared, frame = found.compare(groups), found.to_frame().assign(group=groups).dropna()
    test = scipy.stats.f_oneway(*(part.iloc[:, :3] for _, part in frame.groupby("group")))
    assert_close(compared.anova[["f", "p_value"]].T, [test.statistic, test.pvalue])
    assert_close(compared.means, frame.groupby("group").mean())
    assert_close(compared.deviations, frame.groupby("group").std())
    assert_close(compared.anova["eta_squared"], 2 * test.statistic / (2 * test.statistic + len(frame) - 3))


def test_imputed_scores_all_enter_a_comparison():
    found = jaxfa.scores(quietly(jaxfa.efa, holed(NINE), 3), impute=True)
    assert found.compare(NINE.index < 156).sizes["n"].sum() == 301


@pytest.mark.slow
def test_fiml_scores_are_those_of_the_complete_data_on_average_when_missingness_depends_on_an_item(tmp_path):
    complete = answers(draw(PHI, 4000), PATTERN, 1, PHI)
    data = complete.assign(**complete[["y4", "y5"]].mask(complete.y3 > 0))
    fit = jaxfa.efa(data, 3, missing="fiml")
    found, expected = jaxfa.scores(fit).values, jaxfa.scores(jaxfa.efa(complete, 3)).values
    whole = data.notna().all(axis="columns")
    assert_close(found.mean(axis=0), 0, 0.005)
    assert_close((found - expected)[whole].mean(axis=0), 0, 0.03)
    jaxfa.save(fit, tmp_path / "fit.json")
    assert_close(jaxfa.scores(jaxfa.load(tmp_path / "fit.json"), data).values, found)


def by_formula(method, loadings, phi, uniquenesses, matrix):
    weighted = loadings / uniquenesses[:, None]
    root = scipy.linalg.sqrtm(phi)
    inverse = np.linalg.solve(matrix, loadings)
    return {
        "regression": inverse @ phi,
        "bartlett": weighted @ np.linalg.inv(loadings.T @ weighted),
        "anderson-rubin": weighted @ np.linalg.inv(scipy.linalg.sqrtm(weighted.T @ matrix @ weighted)),
        "tenberge": inverse @ root @ np.linalg.inv(scipy.linalg.sqrtm(root @ loadings.T @ inverse @ root)) @ root,
        "component": np.linalg.pinv(loadings).T,
    }[method]


@pytest.mark.parametrize("method", METHODS[:-1])
def test_each_pattern_of_missing_items_has_its_own_weights(nine, method):
    rows = holed(NINE)[:40]
    found = jaxfa.scores(nine, rows, method=method, impute=True).values
    for row, standard in enumerate(((rows - NINE.mean()) / NINE.std()).to_numpy()):
        has = ~np.isnan(standard)
        parts = nine.loadings[has], nine.phi, nine.uniquenesses[has], nine.matrix[np.ix_(has, has)]
        assert_close(found[row], standard[has] @ by_formula(method, *parts))


@pytest.mark.parametrize("method", METHODS[1:])
@pytest.mark.parametrize("family", ["efa", "cfa"])
def test_a_factor_with_no_items_left_has_no_score_and_the_others_keep_theirs(family, method):
    pattern = np.kron(np.eye(2), [[0.7]] * 3) * [1.1, 1]
    data = exact_sample(implied(pattern, np.array([[1, 0.5], [0.5, 1]])), 500, list("abcdeh"))
    fit = jaxfa.efa(data, 2) if family == "efa" else jaxfa.cfa("f =~ a + b + c; g =~ d + e + h", data, std_lv=True)
    rows = pd.DataFrame([pattern @ [2, -2]] * 4, columns=data.columns)
    rows.iloc[1, 5:] = rows.iloc[2, 4:] = rows.iloc[3, 3:] = np.nan
    found = jaxfa.scores(fit, rows, method=method, impute=True).values
    assert np.isnan(found).tolist() == [[False, False]] * 3 + [[False, True]]
    assert (found[:, 0] > 0).all()
    assert (found[:3, 1] < 0).all()
    if method in ("bartlett", "component", "unit"):
        assert_close([*found[:, 0], *found[:3, 1]], [found[0, 0]] * 4 + [found[0, 1]] * 3, 1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_scores_a_second_order_factor(method):
    first, second = (jaxfa.cfa(THREE + more, NINE) for more in ("", "; g =~ visual + textual + speed"))
    found = jaxfa.scores(second, holed(NINE), method=method, impute=True).values
    assert_close(found[:, :3], jaxfa.scores(first, holed(NINE), method=method, impute=True).values, 1e-5)
    assert np.corrcoef(found[:, 3], holed(NINE).mean(axis="columns"))[0, 1] > 0.85


def test_scores_on_components_of_covariances_are_exact():
    fit = jaxfa.efa(NINE * np.arange(1, 10), 2, method="pca", rotation=None, correlation="covariance")
    centred = (NINE - NINE.mean()).to_numpy() * np.arange(1, 10)
    for method in ("regression", "component", "tenberge"):
        assert_close(jaxfa.scores(fit, method=method).values, centred @ np.linalg.pinv(fit.loadings).T)


FACTOR = draw(np.eye(1), 40_000, 5)
KINDS = {
    "binary": (lambda seed: skewed_binary(FACTOR, seed), {"correlation": "polychoric"}),
    "mixed": (
        lambda seed: skewed_binary(FACTOR, seed).assign(y4=answers(FACTOR, np.array([[0.6]]), seed + 9)),
        {"correlation": "mixed"},
    ),
    "ranks": (lambda seed: np.exp(0.6 * answers(FACTOR, np.full((5, 1), 0.7), seed)), {"correlation": "spearman"}),
    "incomplete": (
        lambda seed: answers(FACTOR, np.full((5, 1), 0.7), seed).mask(
            draw(np.eye(5), len(FACTOR), 7) * [0, 1, 1, 1, 1] > 0.1
        ),
        {"missing": "pairwise"},
    ),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_the_stated_quality_is_that_of_the_scores_that_the_user_gets(kind, tmp_path):
    make, options = KINDS[kind]
    fit = jaxfa.efa(make(1), 1, **options)
    jaxfa.save(fit, tmp_path / "fit.json")
    fits = [fit, jaxfa.load(tmp_path / "fit.json")]
    if kind == "binary":
        fits.append(jaxfa.cfa("f =~ y0 + y1 + y2 + y3 + y4", make(1), **options))
    for fit in fits:
        found, retest = jaxfa.scores(fit, make(1)), jaxfa.scores(fit, make(2)).values
        assert_close(found.determinacy, np.corrcoef(found.values.T, FACTOR.T)[0, 1], 0.01)
        assert_close(found.reliability, np.corrcoef(found.values.T, retest.T)[0, 1], 0.015)
        assert found.covariance[0, 0] == pytest.approx(found.values.var(), rel=0.01)
        if kind == "binary":
            assert_close(found.latent_reliability, 12.25 / 14.8, 0.01)
