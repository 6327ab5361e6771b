"""Q-type analysis."""

import numpy as np
import pytest

import jaxfa
from tests.support import assert_close


@pytest.mark.parametrize("method", ["pca", "minres"])
def test_a_q_analysis_finds_types_of_person_in_a_singular_matrix(method):
    random, types = np.random.default_rng(0), np.arange(60) % 4
    data = (random.standard_normal((4, 24))[types] + 0.4 * random.standard_normal((60, 24))) * np.geomspace(1, 1e4, 24)
    fit = jaxfa.q_analysis(data, 3, method=method)
    assert_close(fit.matrix, np.corrcoef((data - data.mean(axis=0)) / data.std(axis=0)))
    assert np.linalg.matrix_rank(fit.matrix) < 24
    similarity = fit.loadings @ fit.loadings.T
    assert similarity[types == types[:, None]].min() > similarity[types != types[:, None]].max()
    assert "60 persons over 24 variables" in str(fit)
