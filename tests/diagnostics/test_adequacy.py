"""Whether the data suits a factor analysis."""

import json

import numpy as np
import pytest
import scipy

import jaxfa
from jaxfa.diagnostics.normality import _skewness
from tests.support import ALL24, ITEMS, NINE, R, assert_close, holed, quietly

PSYCH = R["analysis"]


def test_adequacy_matches_psych():
    found = jaxfa.adequacy(ALL24)
    assert_close([found.kmo, *found.msa, found.bartlett.statistic], [PSYCH["kmo"], *PSYCH["msa"], PSYCH["bartlett"]])
    assert_close(np.tril(found.anti_image, -1), np.tril(PSYCH["anti_image"], -1))
    assert_close(found.anti_image_covariances.diagonal(), 1 - np.array(R["extraction"]["smc"]))
    assert_close(found.inverse @ ALL24.corr(), np.eye(24))
    assert found.condition_number == pytest.approx(np.linalg.cond(ALL24.corr()))
    assert found.sample_size == {"at_least_100": True, "five_for_each_variable": True, "comrey_lee": "good"}


def test_normality_and_outliers_match_psych():
    found, shrink = jaxfa.adequacy(NINE), 300 / 301  # psych divides its covariances by n - 1, and Mardia by n
    assert_close([found.mardia.skewness * shrink**3, found.mardia.kurtosis * shrink**2], PSYCH["mardia"])
    assert_close(found.distances["distance"], PSYCH["distances"])
    assert list(found.outliers.index) == [179, 162]


def test_both_ways_to_the_skewness_agree():
    scores = np.random.default_rng(0).exponential(size=(20, 10))
    assert _skewness(scores, np.full(20, 1 / 20)) == pytest.approx(_skewness(scores.repeat(2, 0), np.full(40, 1 / 40)))


def test_p_values_use_each_pairs_own_rows():
    pair = holed(NINE)[["x2", "x7"]].dropna()
    found = jaxfa.adequacy(holed(NINE), missing="pairwise")
    assert found.to_frame("p_values").loc["x2", "x7"] == pytest.approx(scipy.stats.pearsonr(*pair.to_numpy().T).pvalue)


def test_frequencies_count_as_repeated_rows():
    counts = 1 + np.arange(301) % 3
    repeated, counted = jaxfa.adequacy(NINE.loc[NINE.index.repeat(counts)]), jaxfa.adequacy(NINE, frequencies=counts)
    assert_close([counted.bartlett, counted.mardia.skewness_test], [repeated.bartlett, repeated.mardia.skewness_test])


@pytest.mark.parametrize("options", [{"correlation": "polychoric"}, {"weights": 1 + np.arange(301) % 2}])
def test_normal_theory_tests_are_left_out_where_they_do_not_hold(options):
    found = jaxfa.adequacy(ITEMS, **options)
    assert np.isnan([found.bartlett.statistic, found.p_values[0, 1]]).all()
    assert 0.5 < found.kmo < 1
    assert "holds only for Pearson" in str(found)


def test_a_singular_matrix_says_why_numbers_are_missing_and_names_the_variables():
    with pytest.warns(jaxfa.FitWarning, match="'x1', 'x2', 'total' are linearly dependent"):
        found = jaxfa.adequacy(NINE.assign(total=NINE.x1 + NINE.x2))
    assert found.nearly_dependent == ["x1", "x2", "total"]
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["kmo"] is None
    few = quietly(jaxfa.retention, ALL24[:23])
    assert "reduced" not in few.suggested
    assert "23 rows are too few" in str(few)
