"""Stacks of problems."""

import numpy as np
import pytest

import jaxfa
from tests.support import ITEMS, NINE, assert_close, holed, quietly

PARTS = [NINE[:150], holed(NINE).iloc[:, ::-1] * 1e6 + 1e9, NINE[100:]]


@pytest.mark.parametrize("method", ["pearson", "covariance", "spearman", "polychoric"])
def test_a_stack_has_the_matrices_of_its_data_sets(method):
    parts = [ITEMS[:150], holed(ITEMS) * 10, ITEMS.clip(0, 2)] if method == "polychoric" else PARTS
    many = quietly(jaxfa.correlate_many, parts, method=method)
    for part, matrix, n in zip(parts, many.matrix, many.n, strict=True):
        one = quietly(jaxfa.correlate, part[list(NINE)], method=method)
        np.testing.assert_allclose(matrix, one.matrix, rtol=1e-7)
        assert n == one.n


def test_a_stack_has_the_fits_of_its_data_sets_however_it_is_given():
    fits = [quietly(jaxfa.efa, part[list(NINE)], 3, method="ml", rotation="promax") for part in PARTS]
    matrices = np.array([fit.matrix for fit in fits])
    for many in (
        quietly(jaxfa.efa_many, PARTS, 3, method="ml", rotation="promax"),
        quietly(jaxfa.efa_many, quietly(jaxfa.correlate_many, PARTS), 3, method="ml", rotation="promax"),
        quietly(jaxfa.efa_many, [quietly(jaxfa.correlate, part) for part in PARTS], 3, method="ml", rotation="promax"),
        jaxfa.efa_many(matrices, 3, method="ml", rotation="promax", matrices=True),
        jaxfa.rotate_many([fit.to_frame("unrotated") for fit in fits], "promax"),
    ):
        for quantity in ("loadings", "phi", "communalities"):
            assert_close(getattr(many, quantity), [getattr(fit, quantity) for fit in fits])
    assert many.to_frame().columns[0] == ("x1", "F1")
    assert "3 solutions of 9 x 3" in str(many)


def test_a_stack_can_be_aligned_to_a_reference():
    reference = -jaxfa.efa(NINE, 3).to_frame().iloc[::-1, ::-1]
    assert_close(jaxfa.efa_many([NINE], 3, align_to=reference).loadings[0], reference[::-1])


def test_a_data_set_that_fails_leaves_its_neighbours_alone():
    with pytest.warns(
        jaxfa.FitWarning, match="3 of 4 are NaN: 1 had a singular matrix, 1 had a constant variable, 1 had too"
    ):
        many = jaxfa.efa_many([NINE.assign(x2=1), NINE, NINE[:5], NINE * np.nan], 3, method="ml")
    assert np.isnan(many.loadings[[0, 2, 3]]).all()
    assert_close(many.loadings[1], jaxfa.efa(NINE, 3, method="ml").loadings)
    again = quietly(jaxfa.rotate_many, many)
    assert_close(again.loadings[1], many.loadings[1])
    assert again.counts["missing"] == 3


def test_dwls_keeps_the_weights_of_polychorics_however_they_are_given():
    expected = jaxfa.efa(ITEMS, 3, method="dwls", correlation="polychoric").loadings
    reordered = [jaxfa.correlate(items, method="polychoric") for items in (ITEMS, ITEMS.iloc[:, ::-1])]
    for given in (reordered, jaxfa.correlate_many([ITEMS], method="polychoric")):
        assert_close(jaxfa.efa_many(given, 3, method="dwls").loadings[-1], expected)
