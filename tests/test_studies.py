"""Populations, studies, and the verbs for stacks."""

import numpy as np
import pandas as pd
import pytest
import scipy

import jaxfa
from tests.support import ITEMS, NINE, PATTERN, PHI, assert_close, holed, implied, matching, quietly

PARTS = [NINE[:150], holed(NINE).iloc[:, ::-1] * 1e6 + 1e9, NINE[100:]]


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


def test_a_labelled_phi_is_matched_to_the_pattern_by_name():
    phi = pd.DataFrame(PHI, list("abc"), list("abc")).iloc[::-1, ::-1]
    assert_close(jaxfa.Population(pd.DataFrame(PATTERN, columns=list("abc")), phi).phi, PHI)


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
