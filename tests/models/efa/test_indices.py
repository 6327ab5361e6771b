"""Fit indices, flags and the Bollen-Stine test."""

import numpy as np
import pandas as pd
import pytest
import scipy

import jaxfa
from jaxfa.results import base
from jaxfa.results.indices import Robust
from tests.support import ALL24, ITEMS, NINE, PATTERN, PHI, VALIDATION, R, assert_close, holed, implied, quietly

PSYCH = R["analysis"]


@pytest.fixture(scope="module")
def ml():
    return jaxfa.efa(ALL24, 4, method="ml")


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
    ("options", "reason"), [({"method": "pca"}, "no test"), ({"replicate_weights": np.eye(301)[:, :4] + 1}, "reweight")]
)
def test_a_chi_square_that_would_be_wrong_is_left_out_with_its_reason(options, reason):
    indices = quietly(jaxfa.efa, ITEMS, 3, **options).indices
    assert np.isnan([indices.chi_square, indices.rmsea, indices.robust_cfi, indices.tli, indices.bic]).all()
    assert 0 < indices.srmr < 0.1
    assert reason in str(indices)


@pytest.mark.parametrize(
    ("case", "data", "options", "tolerance"),
    [
        ("wlsmv", ITEMS, {"correlation": "polychoric", "method": "dwls"}, 0.002),
        ("ulsmv", ITEMS, {"correlation": "polychoric"}, 0.002),
        ("fiml", holed(NINE), {"missing": "fiml"}, 0.004),
    ],
)
def test_scaled_tests_and_robust_indices_match_lavaan_and_are_saved(case, data, options, tolerance, tmp_path):
    fit = jaxfa.efa(data, 2, **options)
    expected = VALIDATION["efa"][case]
    assert {name: getattr(fit.indices, name) for name in expected} == pytest.approx(expected, rel=tolerance)
    jaxfa.save(fit, tmp_path / "fit.json")
    assert jaxfa.load(tmp_path / "fit.json").indices.to_dict() == fit.indices.to_dict()
    row = quietly(jaxfa.retention, data, rules="fit", factors=[2], **options).table.loc[2]
    assert [row["chi_square"], row["robust_cfi"]] == pytest.approx([fit.indices.chi_square, fit.indices.robust_cfi])


def test_a_design_scales_the_chi_square():
    own = jaxfa.efa(NINE, 2, clusters=np.arange(301)).indices
    bartlett = (300 - 23 / 6 - 4 / 3) / 301 * 300 / 301  # with the clusters' own small-sample correction
    assert own.chi_square == pytest.approx(VALIDATION["efa"]["mlm"]["chi_square"] * bartlett, rel=2e-3)
    twice = jaxfa.efa(pd.concat([NINE, NINE], ignore_index=True), 2, clusters=np.arange(602) % 301).indices
    assert twice.chi_square == pytest.approx(own.chi_square, rel=0.015)


def test_with_sampling_weights_a_true_model_has_a_chi_square_of_about_its_df():
    population, weights = jaxfa.Population(PATTERN, PHI), np.random.default_rng(0).lognormal(0, 0.7, 301)
    fits = [quietly(jaxfa.efa, population.sample(301, seed=seed), 3, weights=weights) for seed in range(40)]
    assert np.mean([fit.indices.chi_square for fit in fits]) == pytest.approx(12, abs=2)
    assert np.mean([fit.indices.robust.statistic for fit in fits]) > 16


def test_fit_is_judged_by_the_robust_indices():
    tests = base.Test.chi_square(30, 20), base.Test.chi_square(2000, 28)
    indices = jaxfa.Indices(*tests, 500, np.nan, np.nan, 0.05, 0, "", (), robust=Robust(180, 2, 756, 2))
    assert [indices.robust_cfi, indices.robust_rmsea] == pytest.approx([0.8, (140 / 20 / 500) ** 0.5])
    assert (indices.cfi > 0.99, indices.cfi_band, indices.rmsea_band) == (True, "poor", "poor")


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
