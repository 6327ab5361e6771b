"""Factors that the user has named."""

import numpy as np

import jaxfa
from tests.support import assert_close, implied


def test_refinement_keeps_each_name_on_its_own_factor():
    pattern = np.zeros((9, 2))
    pattern[:4, 0], pattern[4:8, 1], pattern[8] = [0.65, 0.65, -0.66, -0.66], 0.67, [0.65, 0.45]
    fit = jaxfa.efa(jaxfa.Correlations(implied(pattern), 500), 2).named("first", "second")
    short = jaxfa.refine(fit).fit
    assert short.factors == ["first", "second"]
    assert_close(short.loadings, pattern[:8])
    assert jaxfa.standard_errors(short).se.loadings[0, 0] > 0
