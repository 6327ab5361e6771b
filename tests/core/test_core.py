"""The core under a caller's own transformations."""

import subprocess
import sys
from itertools import permutations, product

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxfa
from jaxfa import core, criteria
from tests.support import NINE, PATTERN, PHI, assert_close, compilations, matching

DATA = NINE.to_numpy()


def pipeline(weights, data, reference, method):
    extraction = core.extract(core.correlate(data, weights), 3, method=method)
    return core.align(core.rotate(extraction.loadings, "oblimin").solution, reference).loadings


@pytest.mark.parametrize("method", ["minres", "ml", "pca"])
def test_the_stages_compose_under_jit_and_vmap_into_the_bootstrap(method):
    fit = jaxfa.efa(NINE, 3, method=method)

    def replicate(number):
        return pipeline(core.bootstrap_counts(0, number, 301), DATA, fit.loadings, method)

    with jax.enable_x64(True):
        loadings = jax.jit(jax.vmap(replicate))(jnp.arange(5))
    assert_close(loadings, jaxfa.bootstrap(fit, 5).replicates.loadings, 1e-5)


@pytest.mark.parametrize("x64", [False, True])
def test_the_core_keeps_the_precision_of_its_input(x64):
    expected = jaxfa.efa(NINE, 3, method="ml").loadings
    with jax.enable_x64(x64):
        loadings = pipeline(None, jnp.asarray(DATA, "float32"), expected.astype("float32"), "ml")
    assert loadings.dtype == jnp.float32
    assert_close(loadings, expected, 5e-4)


def test_a_criterions_parameter_can_be_vmapped():
    unrotated = jaxfa.efa(NINE, 3).unrotated
    with jax.enable_x64(True):
        values = jax.vmap(lambda gamma: core.rotate(unrotated, criteria.oblimin(gamma)).criterion)(jnp.array([-1.0, 0]))
    assert_close(values, [jaxfa.rotate(unrotated, criteria.oblimin(gamma)).criterion for gamma in (-1, 0)])


def test_failure_is_a_status_that_stays_in_its_lane():
    matrices = jnp.stack([jnp.asarray(NINE.corr()), jnp.ones((9, 9)), jnp.full((9, 9), jnp.nan)])
    status = jax.vmap(lambda matrix: core.extract(matrix, 3, method="ml").outcome.status)(matrices)
    assert status.tolist() == [core.Status.OK, core.Status.SINGULAR, core.Status.MISSING]


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_no_product_is_left_at_reduced_precision(platform):
    program = jax.jit(lambda data: pipeline(None, data, PATTERN.astype("float32"), "ml"))
    text = program.trace(DATA.astype("float32")).lower(lowering_platforms=(platform,)).as_text()
    products = [line for line in text.splitlines() if "dot_general" in line]
    assert products
    assert all("HIGHEST" in line for line in products)


def test_any_signed_permutation_aligns_back_exactly():
    moves = np.array(
        [np.eye(3)[list(order)] * signs for order in permutations(range(3)) for signs in product([1, -1], repeat=3)]
    )
    with jax.enable_x64(True):
        aligned = jax.vmap(core.align, (0, None))(
            core.Solution(PATTERN @ moves, moves.mT @ PHI @ moves, moves), PATTERN
        )
    for found, expected in zip(aligned, (PATTERN, PHI, np.eye(3)), strict=True):
        assert (np.asarray(found) == expected).all()


def test_matching_is_optimal_where_greed_is_not():
    overlaps = jnp.array([[0.9, 0.8], [0.85, 0.1]])
    assert_close(core.align(core.Solution(jnp.eye(2), jnp.eye(2), jnp.eye(2)), overlaps).matrix, [[0, 1], [1, 0]])


@given(st.integers(0, 10_000))
def test_batched_alignment_agrees_with_scipy(seed):
    loadings, eye = np.random.default_rng(seed).normal(size=(10, 9, 3)), np.tile(np.eye(3), (10, 1, 1))
    aligned = jaxfa.efa(NINE, 3).model.rotator.aligned(core.Solution(loadings, eye, eye), PATTERN)
    assert_close(aligned.matrix, [matching(one, PATTERN) for one in loadings])


def test_new_values_recompile_nothing(monkeypatch):
    monkeypatch.setenv("JAXFA_NO_CACHE", "1")

    def run(value):
        cells = np.where(PATTERN, value, 0)
        for criterion in (criteria.oblimin(value), criteria.crawford_ferguson(value), criteria.target(cells)):
            jaxfa.efa(NINE + value, 3, rotation=criterion, starts=int(50 * value), normalize=value > 0.15)
        jaxfa.rotate(PATTERN, lambda loadings: -(loadings**4).sum(), oblique=False)
        jaxfa.bootstrap(jaxfa.efa(NINE, 3), int(1000 * value), seed=int(10 * value), start="warm")

    run(0.1)
    with compilations() as compiled:
        run(0.2)
    assert not compiled


def test_importing_starts_nothing_and_fitting_changes_no_setting():
    script = """
import sys, jaxfa
assert "jax" not in sys.modules
import jax
from jax._src import xla_bridge
before = dict(jax.config.values)
from jaxfa import *
assert not xla_bridge.backends_are_initialized()
bootstrap(efa(example(), 3), 10)
assert jax.config.values == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_targets_and_a_users_parameters_can_be_traced():
    unrotated = PATTERN @ np.linalg.cholesky(PHI)

    def distance(loadings, cells):
        return ((loadings - cells) ** 2).sum()

    for make in (criteria.target, lambda cells: criteria.custom(distance, cells=cells)):
        found = jax.jit(lambda cells, make=make: core.rotate(unrotated, make(cells), starts=16).loadings)(PATTERN)
        assert_close(found, PATTERN, 1e-3)
