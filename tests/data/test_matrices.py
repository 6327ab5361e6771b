"""Declared matrices that rounding made indefinite."""

import numpy as np
import pytest

import jaxfa
from tests.support import assert_close, draw, implied, quietly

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
