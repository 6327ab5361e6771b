"""A user's function as a criterion: what it closes over, and its parameters."""

import pickle
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxfa
from jaxfa import core, criteria
from tests.support import ALL24, NINE, PATTERN, assert_close, quietly

pytestmark = pytest.mark.slow


def logs(loadings, epsilon):
    return jnp.log(loadings**2 + epsilon).mean(axis=1).sum()


def plain_logs(loadings):
    return logs(loadings, 0.01)


def closing_over(kind):
    """A function of the loadings, and a way to change the value that it reads from 0.01 to 0.3."""
    number, array = 0.01, np.array([0.01])

    def rebind():
        nonlocal number
        number = 0.3

    if kind == "number":
        return lambda loadings: logs(loadings, number), rebind
    return lambda loadings: logs(loadings, array), lambda: array.fill(0.3)


@pytest.mark.parametrize("kind", ["number", "array"])
def test_a_fit_keeps_its_criterion_and_a_later_fit_has_the_new_one(kind):
    function, change = closing_over(kind)
    first = jaxfa.efa(NINE, 3, rotation=function)
    change()
    errors, second = quietly(jaxfa.standard_errors, first), jaxfa.efa(NINE, 3, rotation=function)
    expected = [jaxfa.efa(NINE, 3, rotation=criteria.custom(logs, epsilon=epsilon)) for epsilon in (0.01, 0.3)]
    assert_close(errors.se.phi, quietly(jaxfa.standard_errors, expected[0]).se.phi)
    assert_close(*(jaxfa.bootstrap(fit, 16, start="warm").replicates.phi for fit in (first, expected[0])))
    assert_close(second.loadings, expected[1].loadings)


def test_refining_uses_the_criterion_of_the_fit_or_says_that_it_cannot():
    data = ALL24.iloc[:, :13]
    (by_name, rebind), (in_place, mutate) = closing_over("number"), closing_over("array")
    kept, lost, expected = (jaxfa.efa(data, 3, rotation=function) for function in (by_name, in_place, plain_logs))
    rebind()
    mutate()
    short = quietly(jaxfa.refine, kept, threshold=0.55)
    assert short.dropped
    assert_close(short.fit.loadings, quietly(jaxfa.refine, expected, threshold=0.55).fit.loadings)
    assert "has changed since the fit" in quietly(jaxfa.refine, lost, threshold=0.55).notes[0]


def test_a_fit_with_a_criterion_of_its_own_can_be_pickled():
    fit = jaxfa.efa(NINE, 3, rotation=plain_logs)
    assert_close(*(quietly(jaxfa.standard_errors, one).se.phi for one in (pickle.loads(pickle.dumps(fit)), fit)))


def test_derivatives_and_batches_reach_a_value_that_is_closed_over():
    unrotated = jaxfa.efa(NINE, 3).unrotated

    def size(epsilon):
        criterion = criteria.oblimin() + (lambda loadings: logs(loadings, epsilon))
        return (core.rotate(unrotated, criterion, starts=2).phi ** 2).sum()

    with jax.enable_x64():
        low, high = jax.jit(jax.vmap(size))(jnp.array([0.0499, 0.0501]))
        assert float(jax.grad(size)(0.05)) == pytest.approx(float(high - low) / 0.0002, rel=1e-3)


class Penalty(NamedTuple):
    weights: dict
    power: int


def test_parameters_may_be_any_pytree_with_integers_in_it():
    def written_out(loadings):
        return logs(loadings, 0.1) + 2 * (loadings[jnp.array([0, 3]), :2] ** 2).sum()

    def general(loadings, penalty, rows, columns, epsilons):
        chosen = loadings[rows, :columns]
        return logs(loadings, epsilons.sum()) + penalty.weights["own"] * (chosen**penalty.power).sum()

    criterion = criteria.custom(
        general, penalty=Penalty({"own": 2.0}, 2), rows=[0, 3], columns=2, epsilons=[0.04, 0.06]
    )
    assert_close(jaxfa.rotate(PATTERN, criterion).loadings, jaxfa.rotate(PATTERN, written_out).loadings)


def test_a_product_may_have_a_type_of_its_own():
    def quartimin(loadings):
        squares = loadings.astype(jnp.float32) ** 2
        products = jnp.matmul(squares.T, squares, preferred_element_type=loadings.dtype)
        return products.sum() - jnp.trace(products)

    fit = jaxfa.efa(NINE, 3)
    assert_close(quietly(jaxfa.rotate, fit, quartimin).loadings, fit.loadings, 2e-3)


@pytest.mark.parametrize("form", [np.asarray, jnp.asarray, pd.DataFrame, np.ndarray.tolist])
def test_true_is_free_in_a_target(form):
    found, expected = criteria.target(form(PATTERN != 0)), criteria.target(np.where(PATTERN != 0, np.nan, 0))
    for part in ("cells", "weights"):
        assert_close(found.parameters[part], expected.parameters[part], 0)
