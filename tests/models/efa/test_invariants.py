"""What must hold whatever the data."""

import pickle

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxfa
from tests.support import NINE, PATTERN, PHI, assert_close, draw, implied, quietly

METHODS = ["minres", "ml", "pca"]
ROTATIONS = [None, "oblimin", "varimax", "promax", "geomin", jaxfa.criteria.target(PATTERN)]
seeds = st.integers(0, 10_000)


def assert_consistent(fit):
    assert_close(fit.loadings @ fit.phi @ fit.loadings.T, fit.unrotated @ fit.unrotated.T, 1e-9)
    assert_close(fit.structure, fit.loadings @ fit.phi, 1e-12)
    assert_close(fit.structure, fit.unrotated @ fit.rotation_matrix, 1e-9)
    assert_close(fit.phi, fit.rotation_matrix.T @ fit.rotation_matrix, 1e-9)
    assert_close(fit.variance.sum(), fit.communalities.sum(), 1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rotation", ROTATIONS, ids=str)
def test_every_part_of_a_fit_agrees(method, rotation):
    data = draw(implied(PATTERN, PHI), 500)
    fit, plain = (jaxfa.efa(data, 3, method=method, rotation=choice) for choice in (rotation, None))
    assert_consistent(fit)
    assert_close(fit.communalities + fit.uniquenesses, 1)
    assert_close(fit.communalities, plain.communalities, 1e-9)
    assert_close(fit.residuals, plain.residuals, 1e-9)
    assert_close(fit.unrotated, plain.loadings, 1e-12)
    if not isinstance(rotation, jaxfa.criteria.Criterion):
        assert (np.diff(fit.variance) < 0).all()
        assert ((fit.loadings**3).sum(axis=0) > 0).all()


@given(seeds, st.sampled_from(METHODS), st.sampled_from(ROTATIONS[:4]), st.integers(15, 200), st.floats(0, 1))
def test_any_sample_converges_to_a_consistent_fit(seed, method, rotation, rows, strength):
    fit = quietly(jaxfa.efa, draw(implied(strength * PATTERN, PHI), rows, seed), 3, method=method, rotation=rotation)
    assert fit.converged
    assert_consistent(fit)
    assert method == "pca" or fit.uniquenesses.min() > 0.005 - 1e-12


@given(st.permutations(list(NINE)), st.sampled_from(METHODS))
def test_reordering_the_variables_only_reorders_rows(order, method):
    fit, reordered = (jaxfa.efa(data, 3, method=method) for data in (NINE, NINE[order]))
    assert_close(reordered.to_frame().loc[list(NINE)], fit.loadings)
    assert_close(reordered.phi, fit.phi)


@given(st.lists(st.sampled_from([1e-150, 1e-6, 1, 1e6, 1e150]), min_size=9, max_size=9), st.floats(-1e6, 1e6))
def test_shifting_and_scaling_columns_changes_nothing(scales, shift):
    assert_close(jaxfa.efa((NINE + shift) * scales, 3).loadings, jaxfa.efa(NINE, 3).loadings)


FORMS = {
    "numpy": NINE.to_numpy(),
    "lists": NINE.to_numpy().tolist(),
    "dict": NINE.to_dict("list"),
    "jax": jnp.asarray(NINE.to_numpy()),
    "polars": pl.DataFrame(NINE.to_dict("list")),
    "nullable": NINE.astype("Float64"),
    "objects": NINE.astype(object),
    "correlations": jaxfa.Correlations(NINE.corr(), n=301),
    "shuffled rows": jaxfa.Correlations(NINE.corr().iloc[::-1], n=301),
    "triangle": jaxfa.Correlations(NINE.corr().where(np.tri(9, dtype=bool)), n=301),
    "covariances": jaxfa.Covariances(NINE.cov(), n=301),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_input_agrees(form):
    fit = jaxfa.efa(FORMS[form], 3)
    assert fit.n == 301
    assert_close(fit.loadings, jaxfa.efa(NINE, 3).loadings)


def test_rows_with_gaps_are_dropped_and_counted():
    data = NINE.copy()
    data.iloc[[0, 5, 17], [1, 4]] = np.nan
    fit = jaxfa.efa(data, 3)
    assert (fit.n, fit.dropped) == (298, 3)
    assert_close(fit.loadings, jaxfa.efa(data.dropna(), 3).loadings)
    assert_close(jaxfa.efa(np.ma.masked_equal(data.fillna(-9).to_numpy(), -9), 3).loadings, fit.loadings)


@pytest.mark.parametrize("method", ["minres", "ml"])
@pytest.mark.slow
def test_float32_errors_of_a_doubtful_model_are_within_one_percent(method):
    fits = (quietly(jaxfa.efa, NINE, 4, method=method, dtype=dtype) for dtype in ("float32", "float64"))
    single, double = (jaxfa.bootstrap(fit, 500) for fit in fits)
    assert single.check.start == "cold"
    assert_close(single.se.loadings / double.se.loadings, 1, 0.01)


def test_float32_converges_at_the_heywood_bound():
    stack = NINE.to_numpy()[np.random.default_rng(0).integers(0, 301, (200, 301))]
    counts = jaxfa.Status.counts(quietly(jaxfa.efa_many, stack, 4, method="ml", rotation=None, dtype="float32").status)
    assert counts["heywood"] > 100
    assert counts["not_converged"] == 0


def test_float32_is_close_to_float64():
    single, double = (jaxfa.efa(NINE, 3, method="ml", dtype=dtype) for dtype in (np.float32, "float64"))
    assert (single.loadings.dtype, double.loadings.dtype) == (np.float32, np.float64)
    assert_close(single.loadings, double.loadings, 5e-4)
    assert_close(*(jaxfa.bootstrap(fit, 300).se.loadings for fit in (single, double)), 5e-4)


def test_results_are_frozen_and_own_their_data():
    data = NINE.to_numpy(copy=True)
    fit = jaxfa.efa(data, 3)
    data[:] = 0
    with pytest.raises(ValueError, match="read-only"):
        fit.loadings[0, 0] = 1
    with pytest.raises(AttributeError):
        fit.phi = None
    assert_close(jaxfa.bootstrap(fit, 20).se.loadings, jaxfa.bootstrap(jaxfa.efa(NINE, 3), 20).se.loadings, 1e-9)


def test_results_survive_pickling():
    boot = jaxfa.bootstrap(jaxfa.efa(NINE, 3, rotation="promax"), 20)
    expected = boot.to_frame()
    copy = pickle.loads(pickle.dumps(boot))
    pd.testing.assert_frame_equal(copy.to_frame(), expected)
    assert_close(copy.se.eigenvalues, boot.se.eigenvalues)
