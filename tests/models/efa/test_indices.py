"""Fit indices, flags and the Bollen-Stine test."""

import numpy as np
import pytest
import scipy

import jaxfa
from tests.support import ALL24, ITEMS, NINE, PATTERN, PHI, R, assert_close, implied, quietly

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
