"""A user's own function, over resamples or a stack."""

import jax
import numpy as np
import pytest

import jaxfa
from jaxfa import core
from tests.support import NINE, assert_close, compilations


def test_the_cores_pipeline_gives_the_bootstraps_replicates():
    fit = jaxfa.efa(NINE, 3, clusters=np.arange(len(NINE)) % 40)

    def replicate(moments):
        rotation = core.rotate(core.extract(moments, 3, starts=fit.extraction), "oblimin", starts=fit.rotation_matrix)
        return core.align(rotation.solution, fit.loadings).loadings

    found = jaxfa.map_resamples(replicate, fit, 40, seed=3, given="moments")
    assert_close(found, jaxfa.bootstrap(fit, 40, seed=3, start="warm").replicates.loadings, 1e-5)
    with compilations() as compiled:
        assert_close(jaxfa.map_resamples(replicate, fit, 8, seed=3, given="moments"), found[:8], 0)
    assert not compiled


def test_weights_are_those_of_the_bootstrap_on_any_devices():
    boot, column = jaxfa.bootstrap(jaxfa.efa(NINE, 3), 10), NINE["x1"].to_numpy()
    found = jaxfa.map_resamples(lambda weights: {"total": weights @ column}, NINE, 10, device=jax.devices("cpu"))
    assert_close(found["total"], [column[boot.rows(number)].sum() for number in range(10)], 1e-9)


def test_a_function_sees_the_present_values_of_what_it_reads():
    outside = {}

    def function(values):
        return jax.jit(lambda inner: inner * outside["array"])(values) ** outside["power"] + outside["number"]

    stack = np.arange(1.0, 7).reshape(3, 2)
    for array, power, number in [([1, 2], -1, 0.0), ([1, 3], -1, 0.0), ([1, 3], -2, 0.0), ([1, 3], -2, 1.0)]:
        outside.update(array=np.array(array), power=power, number=number)
        assert_close(jaxfa.map_stack(function, stack), (stack * array) ** power + number, 1e-12)


def test_a_function_may_call_lapack_in_several_threads():
    matrices = np.eye(4) * np.arange(1, 3001)[:, None, None]
    assert_close(jaxfa.map_stack(jax.numpy.linalg.eigvalsh, matrices, chunk_size=500)[:, 0], np.arange(1, 3001))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.linalg.inv, np.ones((2, 2, 2))), "cannot trace"),
        ((lambda one, other: one + other, np.ones(2), np.ones(3)), "same number"),
        ((lambda one: None, np.ones(2)), "must return"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(jaxfa.InputError, match=message):
        jaxfa.map_stack(*arguments)
