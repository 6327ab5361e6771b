"""Fit indices, scores, reliability and higher-order factors."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy

import jaxfa
from tests.support import ALL24, ITEMS, NINE, PATTERN, PHI, R, assert_close, holed, implied, matching, quietly

PSYCH = R["analysis"]
METHODS = ["regression", "bartlett", "anderson-rubin", "tenberge", "component", "unit"]


@pytest.fixture(scope="module")
def ml():
    return jaxfa.efa(ALL24, 4, method="ml")


@pytest.fixture(scope="module")
def nine():
    return jaxfa.efa(NINE, 3)


def test_indices_match_psych_whatever_the_extraction(ml):
    expected = PSYCH["indices"]
    for indices in (ml.indices, jaxfa.efa(ALL24, 4).indices):
        assert_close(
            [indices.chi_square, indices.df, indices.bic], [expected[n] for n in ("chi_square", "df", "bic")], 1e-3
        )
    assert ml.indices.tli == pytest.approx(
        expected["tli"], abs=2e-3
    )  # psych corrects the null model as it does the fit
    for limit, chance in ((ml.indices.rmsea_lower, 0.95), (ml.indices.rmsea_upper, 0.05)):
        assert scipy.stats.ncx2.cdf(ml.indices.chi_square, 186, limit**2 * 186 * 300) == pytest.approx(chance)
    assert ml.indices.srmr == pytest.approx(np.sqrt((np.tril(ml.residuals) ** 2).sum() / 300))
    assert ml.indices.rmsea_band == "close"


def test_an_exact_model_has_perfect_indices_and_one_without_df_has_no_test():
    exact = jaxfa.efa(jaxfa.Correlations(implied(PATTERN, PHI), 500), 3).indices
    assert_close([exact.chi_square, exact.rmsea, exact.rmsea_upper, exact.srmr, exact.cfi], [0, 0, 0, 0, 1])
    saturated = jaxfa.efa(NINE[["x4", "x5", "x6"]], 1).indices
    assert saturated.df == 0
    assert np.isnan([saturated.p_value, saturated.rmsea, saturated.rmsea_lower]).all()


@pytest.mark.parametrize(
    "options", [{"method": "pca"}, {"correlation": "polychoric"}, {"clusters": np.arange(301) // 3}]
)
def test_a_chi_square_that_would_be_wrong_is_left_out_with_its_reason(options):
    indices = quietly(jaxfa.efa, ITEMS, 3, **options).indices
    assert np.isnan([indices.chi_square, indices.rmsea, indices.cfi, indices.tli, indices.bic]).all()
    assert 0 < indices.srmr < 0.1
    assert "no test" in str(indices) or "holds only" in str(indices)


def test_weak_factors_and_troubled_items_are_flagged():
    pattern = np.array([[0.7, 0], [0.7, 0], [0.7, 0], [0, 0.7], [0, 0.7], [0.5, 0.36], [0.2, 0]])
    fit = jaxfa.efa(jaxfa.Correlations(implied(pattern), 500), 2)
    assert fit.indices.flags == {"weak_factors": ["F2"], "cross_loading": ["V6"], "loading_nowhere": ["V7"]}


def test_bollen_stine_agrees_with_the_chi_square_on_normal_scores_and_rejects_a_wrong_model():
    indices = jaxfa.efa(jaxfa.Population(PATTERN, PHI).sample(2000), 3).indices
    test = indices.bollen_stine(2000)
    assert test.statistic == pytest.approx(indices.chi_square)
    assert 0.05 < indices.p_value < 0.95
    assert test.p_value == pytest.approx(indices.p_value, abs=0.04)
    assert jaxfa.efa(NINE, 2).indices.bollen_stine(200).p_value == 1 / 201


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
    standard = ((data - data.mean()) / data.std()).loc[row].to_numpy()[has]
    assert_close(found[row], standard @ np.linalg.solve(fit.matrix[np.ix_(has, has)], fit.structure[has]))


def test_new_rows_are_read_as_the_fitted_ones_were():
    labels = ["low", "middle", "high", "top"]
    data = ITEMS.assign(x1=pd.Categorical.from_codes(ITEMS.x1, labels, ordered=True))
    fit = jaxfa.efa(data, 3, missing_codes=-9)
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


def test_alpha_and_the_item_statistics_match_psych():
    data = ALL24.iloc[:, :6] * [1, -1, 1, 1, 1, -1]
    for reverse in (list(data.columns[[1, 5]]), True):
        found = jaxfa.reliability(data, reverse=reverse)
        assert_close([found.alpha, found.standardized_alpha], [PSYCH["alpha"], PSYCH["standardized_alpha"]])
        for column in ("alpha_without", "item_rest", "item_total"):
            assert_close(found.items[column], PSYCH[column])
    with pytest.warns(jaxfa.FitWarning, match=f"'{data.columns[1]}', '{data.columns[5]}' runs against"):
        jaxfa.reliability(data)


def test_omega_has_its_closed_form_and_the_hierarchical_one_matches_psych():
    equal = jaxfa.reliability(jaxfa.Correlations(implied(np.full((4, 1), 0.7)), 200))
    assert_close([equal.alpha, equal.omega], 0.7935, 5e-5)
    found = jaxfa.reliability(jaxfa.Correlations(ALL24.corr(), 301), factors=4)
    observed, implied_total = found.matrix.sum(), found.model.reproduced.sum() + found.model.uniquenesses.sum()
    # psych divides by the observed variance of the sum, and we by the model's.
    rescaled = np.array([1 - found.omega, found.omega_hierarchical]) * implied_total / observed
    assert_close(rescaled, [1 - PSYCH["omega"], PSYCH["omega_hierarchical"]], 1e-4)


def test_alpha_survives_what_omega_cannot():
    for data, reason in ((ALL24[:20], "20 rows are too few"), (NINE[["x1", "x2"]], "three or more")):
        found = quietly(jaxfa.reliability, data)
        assert found.alpha == pytest.approx(
            data.shape[1] / (data.shape[1] - 1) * (1 - data.var().sum() / data.sum(axis=1).var())
        )
        assert np.isnan(found.omega)
        assert reason in str(found)


def test_each_replicate_of_reliability_is_that_of_its_rows(nine):
    found, rows = jaxfa.reliability(NINE, factors=3, replicates=60), jaxfa.bootstrap(nine, 60).rows(7)
    fresh = quietly(jaxfa.reliability, NINE.iloc[rows], factors=3)
    assert_close([part[7] for part in found.resampled.replicates], fresh.estimate, 1e-5)
    assert found.interval().lower.omega < found.omega < found.interval().upper.omega


def test_each_scale_of_a_fit_is_keyed_and_summed():
    scales = jaxfa.reliability(jaxfa.efa(NINE.assign(x5=-NINE.x5), 3))
    assert scales["F1"].reversed == ["x5"]
    assert scales.alpha[0] == pytest.approx(jaxfa.reliability(NINE[["x4", "x5", "x6"]]).alpha)
    assert "x4 -x5 x6" in str(scales)


def test_the_second_order_has_its_closed_form_and_schmid_leiman_keeps_the_common_variance():
    phi = np.array([[1, 0.376, 0.448], [0.376, 1, 0.402], [0.448, 0.402, 1]])
    fit = jaxfa.efa(jaxfa.Correlations(implied(PATTERN, phi), 500), 3)
    found = jaxfa.higher_order(fit)
    assert found.variance_share[0] == pytest.approx(0.412, abs=1e-3)
    assert sorted(found.second_order[:, 0] ** 2) == pytest.approx(
        [0.376 * 0.402 / 0.448, 0.376 * 0.448 / 0.402, 0.448 * 0.402 / 0.376]
    )
    assert_close(found.loadings, fit.loadings @ found.second_order)
    assert_close(found.schmid_leiman @ found.schmid_leiman.T, fit.reproduced)


def test_the_general_factor_matches_psych(ml):
    assert_close(jaxfa.higher_order(ml, method="ml").loadings[:, 0], PSYCH["general"], 1e-3)


@pytest.mark.parametrize("factors", [2, 3])
def test_each_replicate_of_a_hierarchy_is_that_of_its_rows(factors):
    boot = jaxfa.bootstrap(jaxfa.efa(NINE, factors), 60)
    found = quietly(jaxfa.higher_order, boot)
    fresh = quietly(jaxfa.higher_order, quietly(jaxfa.efa, NINE.iloc[boot.rows(3)], factors))
    assert_close(found.resampled.replicates.loadings[3], fresh.loadings, 1e-5)
    assert (found.interval().lower.second_order < found.second_order).all()
    assert "95% percentile" in str(found)


def test_a_users_statistic_gets_intervals(nine):
    boot = jaxfa.bootstrap(nine, 200, statistic=lambda s: {"gap": s.phi[0, 1] - s.phi[0, 2], "h2": s.communalities})
    gaps = boot.replicates.phi[:, 0, 1] - boot.replicates.phi[:, 0, 2]
    assert_close(boot.statistic.interval(0.9).upper["gap"], np.quantile(gaps, 0.95))
    assert_close(boot.statistic.se["h2"], boot.se.communalities)
    assert boot.of(lambda s: jnp.abs(s.loadings).max()).estimate == pytest.approx(np.abs(nine.loadings).max())
    assert "h2[8]" in str(boot)
    with pytest.raises(jaxfa.InputError, match="cannot trace"):
        jaxfa.bootstrap(nine, statistic=lambda s: np.linalg.norm(s.loadings))


def test_a_scale_is_summed_in_the_items_units_however_the_fit_came(tmp_path):
    data = NINE.assign(x4=10 * NINE.x4)
    jaxfa.save(jaxfa.efa(data, 3), tmp_path / "fit.json")
    for fit in (jaxfa.load(tmp_path / "fit.json"), jaxfa.efa(jaxfa.Covariances(data.cov(), 301), 3)):
        assert jaxfa.reliability(fit).alpha[0] == pytest.approx(jaxfa.reliability(data, columns="x4:x6").alpha)


def test_a_scale_counts_only_the_rows_that_have_some_of_it():
    data = NINE.copy()
    data.loc[:199, "x4":"x6"] = np.nan
    fit = jaxfa.efa(data, 3, missing="pairwise", clusters=np.arange(301) // 2).named("verbal", "visual", "speed")
    assert jaxfa.reliability(fit, replicates=20)["verbal"].n == 101


def test_imputed_scores_all_enter_a_comparison():
    found = jaxfa.scores(quietly(jaxfa.efa, holed(NINE), 3), impute=True)
    assert found.compare(NINE.index < 156).sizes["n"].sum() == 301
