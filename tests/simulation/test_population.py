"""Populations."""

import numpy as np
import pandas as pd
import pytest
import scipy

import jaxfa
from tests.support import PATTERN, PHI, assert_close, implied


@pytest.mark.parametrize("options", [{}, {"skewness": -2}, {"model_error": 0.3}])
def test_samples_have_the_populations_correlations(options):
    population = jaxfa.Population(PATTERN, PHI, **options)
    scores = population.sample(400_000)
    assert_close(np.cov(scores.T), population.matrix, 0.015)
    assert_close(scores.mean(axis=0), 0, 0.01)
    assert (np.abs(population.matrix - implied(PATTERN, PHI)).max() > 0.02) == ("model_error" in options)
    assert (scipy.stats.skew(scores).max() < -0.5) == ("skewness" in options)


def test_ordinal_samples_give_back_their_thresholds_and_correlations():
    population = jaxfa.Population(PATTERN, PHI, thresholds=[-0.5, 1])
    found = jaxfa.correlate(population.sample(200_000), method="polychoric")
    assert_close(found.matrix, population.matrix, 0.015)
    assert_close(found.thresholds["V1"], [-0.5, 1], 0.015)


def test_a_labelled_phi_is_matched_to_the_pattern_by_name():
    phi = pd.DataFrame(PHI, list("abc"), list("abc")).iloc[::-1, ::-1]
    assert_close(jaxfa.Population(pd.DataFrame(PATTERN, columns=list("abc")), phi).phi, PHI)
