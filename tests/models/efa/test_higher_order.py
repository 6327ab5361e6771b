"""Higher-order factors."""

import numpy as np
import pytest

import jaxfa
from tests.support import ALL24, NINE, PATTERN, R, assert_close, implied, quietly

PSYCH = R["analysis"]


@pytest.fixture(scope="module")
def ml():
    return jaxfa.efa(ALL24, 4, method="ml")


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
    assert "95% debiased" in str(found)
