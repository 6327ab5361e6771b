"""Simulation studies."""

import numpy as np
import pytest

import jaxfa
from tests.support import NINE, PATTERN, PHI, matching


@pytest.mark.parametrize(("options", "correlation"), [({}, "pearson"), ({"thresholds": 4}, "polychoric")])
def test_a_row_of_a_study_is_a_plain_fit_of_that_data_set(options, correlation):
    population = jaxfa.Population(PATTERN, PHI, **options)
    results = jaxfa.study(population, [300, 3000], {"q": "quartimin", "v": "varimax"}, datasets=20, seed=3)
    row = results.set_index(["n", "criterion", "dataset"]).loc[3000, "q", 7]
    fit = jaxfa.efa(population.sample(3000, 8, seed=3)[7], 3, correlation=correlation)
    move = matching(fit.loadings, PATTERN)
    assert row["rmse"] == pytest.approx(np.sqrt(((fit.loadings @ move - PATTERN) ** 2).mean()), abs=1e-6)
    assert row["phi_rmse"] == pytest.approx(np.sqrt(((move.T @ fit.phi @ move - PHI) ** 2).sum() / 6), abs=1e-6)
    assert (row["status"], row["assigned"], row["minima"]) == ("ok", 1, len(fit.minima))
    errors = results.groupby(["n", "criterion"])["rmse"].mean()
    assert errors[3000, "q"] < errors[300, "q"] / 2
    assert errors[3000, "q"] < errors[3000, "v"] / 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jaxfa.Population(2 * PATTERN), "communality of 'V4'"),
        (lambda: jaxfa.Population(PATTERN, -0.9), "positive definite"),
        (lambda: jaxfa.Population(PATTERN, thresholds=[1, 0]), "rising numbers"),
        (lambda: jaxfa.study(PATTERN, 100), "takes a jaxfa.Population"),
        (lambda: jaxfa.study(jaxfa.Population(PATTERN), 100, ["geomin", "geomin"]), "Label them"),
        (lambda: jaxfa.study(jaxfa.Population(PATTERN), 100, correlation="polychoric"), "Unknown correlation"),
        (lambda: jaxfa.efa_many(NINE, 3), "three-way array"),
        (lambda: jaxfa.efa_many([NINE, NINE.iloc[:, 1:]], 3), "Table 1 differs"),
        (lambda: jaxfa.efa_many([NINE], 3, matrices=True), "Matrix 0 is not"),
        (lambda: jaxfa.efa_many([NINE.assign(x1=1e3 * NINE.x1)], 3, correlation="covariance"), "Rescale"),
        (lambda: jaxfa.efa_many([NINE.corr()], 3), "square and symmetric"),
        (lambda: jaxfa.efa_many([NINE, jaxfa.correlate(NINE)], 3), "Item 0 is not a matrix"),
        (lambda: jaxfa.efa_many([NINE[:0]], 3), "needs some rows"),
        (lambda: jaxfa.rotate_many([PATTERN, PATTERN[:, :2]]), "the same factors"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises(jaxfa.InputError, match=message):
        call()
