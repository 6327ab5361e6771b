import threading
import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax import lax

import jaxfa
from jaxfa import batch, linalg
from jaxfa.batch import chunks, compiler
from jaxfa.batch.lanes import lanes_last
from tests.support import NINE, assert_close

SHARED = np.arange(69.0).reshape(3, 23) / 69
FUNCTIONS = {
    "products": lambda x: (x.T @ x, x @ x.T, SHARED @ x, x[:, 0] @ x, jnp.einsum("ij,ij", x, x), jnp.outer(x[0], x[1])),
    "reductions": lambda x: (
        x.sum(),
        x.sum(0),
        x.max(1),
        x.min(),
        (x > 0).any(0),
        (x > 0).sum(),
        x.mean(0, keepdims=True),
    ),
    "shapes": lambda x: (x.reshape(3, 23), x[None, :, None], x[1::2, ::-1], jnp.vstack([x, x[0]]), jnp.hstack([x, x])),
    "indexing": lambda x: (
        x[x[:, 0].argmax()],
        x.at[2, 1].set(0),
        lax.dynamic_slice(x, (4, 1), (5, 2)),
        jnp.sort(x, 0),
    ),
    "loops": lambda x: (lax.while_loop(lambda y: y.sum() < 500, lambda y: 2 * abs(y), x), jnp.cumsum(x, 0)),
    "sorting loops": lambda x: lax.while_loop(lambda y: y.sum() < 500, lambda y: 2 * jnp.sort(abs(y), 0), x),
    "gradients": jax.grad(lambda x: jnp.linalg.slogdet(x.T @ x)[1] + jax.nn.softplus(x).prod(1).sum()),
    "counted loops": lambda x: [linalg.repeated(count, lambda step, y: jnp.sin(y) + y[step], x) for count in (3, 20)],
    "large inverses": lambda x: linalg.inverse_and_logdet(x @ x.T + jnp.eye(23)),
    "conditions": lambda x: lax.cond(x[0, 0] > 0, jnp.sin, jnp.cos, x),
}


@pytest.mark.parametrize("for_gpu", [False, True])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_lanes_last_changes_no_result(name, for_gpu):
    stack, function = np.random.default_rng(0).normal(size=(4, 23, 3)), jax.vmap(FUNCTIONS[name])
    with jax.enable_x64(True):
        found, expected = (
            jax.tree.leaves(jax.jit(f)(stack)) for f in (lanes_last(function, for_gpu=for_gpu), function)
        )
    for one, other in zip(found, expected, strict=True):
        assert (one.shape, one.dtype) == (other.shape, other.dtype)
        assert_close(np.asarray(one, float), np.asarray(other, float), 1e-10)


def test_the_inverse_for_a_gpu_is_the_same():
    root = np.random.default_rng(0).normal(size=(20, 30))
    with jax.enable_x64(True):
        inverse, logdet = linalg._by_cholesky(jnp.asarray(root @ root.T))
    assert_close(inverse, np.linalg.inv(root @ root.T), 1e-10)
    assert_close(logdet, np.linalg.slogdet(root @ root.T)[1], 1e-10)


def grown(matrix):
    return lax.while_loop(lambda grown: grown.sum() < 1e9, lambda grown: jnp.exp(matrix) @ grown, matrix)


def test_a_loop_over_large_arrays_runs_in_lanes():
    stack = np.random.default_rng(0).uniform(size=(16, 90, 90))
    alone, in_lanes = (batch.apply(grown, (stack,), (), batch.Layout(16, lanes, "float64")) for lanes in (1, 16))
    assert_close(in_lanes / alone, 1, 1e-12)


def test_plain_vmap_gives_the_same_replicates(monkeypatch):
    monkeypatch.delenv("JAXFA_PLAIN_VMAP", raising=False)
    fit, plan_of, side_by_side = jaxfa.efa(NINE, 3), compiler.Plan.of, []

    def recording(*arguments):
        side_by_side.append((plan := plan_of(*arguments)).side_by_side)
        return plan

    monkeypatch.setattr(compiler.Plan, "of", recording)
    usual = jaxfa.bootstrap(fit, 20, start="warm").replicates.loadings
    assert any(side_by_side)

    side_by_side.clear()
    monkeypatch.setenv("JAXFA_PLAIN_VMAP", "1")
    plain = jaxfa.bootstrap(fit, 20, start="warm").replicates.loadings
    assert set(side_by_side) == {False}
    assert np.isfinite(plain).all()
    assert_close(plain, usual, 1e-6)


def affine(row, offset, *, scale):
    return {"value": scale * row + offset}


@given(st.integers(1, 40), st.sampled_from([1, 4, 16]))
def test_any_number_of_problems_comes_back_in_order(count, lanes):
    rows = np.arange(2.0 * count).reshape(count, 2)
    assert_close(
        batch.apply(affine, (rows,), (1.0,), batch.Layout(16, lanes, "float64"), scale=3)["value"], 3 * rows + 1
    )


@given(st.integers(1, 200), st.integers(1, 50), st.integers(1, 4))
def test_chunks_are_bounded_and_joined_in_order(count, size, threads):
    numbers, sizes = batch.in_chunks(lambda c: (c, np.full(len(c), len(c))), np.arange(count), size, threads=threads)
    assert list(numbers) == list(range(count))
    assert sizes.max() <= size


def test_progress_shows_only_when_wanted(monkeypatch, capsys):
    monkeypatch.setattr(chunks, "SECONDS_BEFORE_PROGRESS", 0)
    for progress in (True, None):
        batch.in_chunks(np.sqrt, np.arange(10), 2, progress=progress, label="Working")
        assert ("Working" in capsys.readouterr().err) == bool(progress)


def test_ctrl_c_stops_the_workers_within_their_chunks(ctrl_c):
    started, workers = [], set()

    def endless(chunk):
        started.append(chunk)
        workers.add(threading.current_thread())
        if chunk[0] == 0:
            time.sleep(0.2)
            ctrl_c()
        for _ in range(3000):
            chunks.stop_if_cancelled()
            time.sleep(0.01)
        pytest.fail("the worker was never told to stop")

    with pytest.raises(KeyboardInterrupt):
        batch.in_chunks(endless, np.arange(100), 1, threads=2)
    assert len(started) <= 4
    assert not any(worker.is_alive() for worker in workers)


def test_a_room_is_never_smaller_than_a_size_in_numpy_integers():
    assert batch.room_for("a test", (5,), (8,)) == (8,)
    assert batch.room_for("a test", (np.int64(7),), (16,)) == (8,)
    assert batch.room_for("a test", (np.int64(9),), (16,)) == (16,)
