"""What a stack says of its data."""

import numpy as np
import pytest

import jaxfa
from tests.support import NINE, PATTERN, PHI, assert_close, draw, implied, quietly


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
