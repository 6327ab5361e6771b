"""Attaching a derivative to the result of a solver."""

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxfa.linalg import epsilon, full_precision

DIRECTIONS_AT_ONCE = 64


def solved[Result](solve: Callable[..., Result], follow: Callable[..., Result], *inputs: Any) -> Result:
    """`solve(*inputs)`, with the derivative that `follow(solution, *inputs)` has in the inputs."""
    return _attach(follow, solve(*lax.stop_gradient(inputs)), inputs)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _attach[Result](follow: Callable[..., Result], solution: Result, inputs: tuple) -> Result:
    return solution


@_attach.defjvp
@full_precision
def _attach_jvp(follow: Callable[..., Any], primals: tuple, tangents: tuple) -> tuple[Any, Any]:
    solution, inputs = primals
    return solution, jax.jvp(partial(follow, solution), _only_once(inputs), tangents[1])[1]


@jax.custom_jvp
def _only_once(inputs: Any) -> Any:
    return inputs


@_only_once.defjvp
def _refuse(primals: tuple, tangents: tuple) -> NoReturn:
    raise NotImplementedError("A solution has first derivatives only. For second ones, take differences of the first.")


def newton_step(objective: Callable[..., Array], size: int, invert: Callable[[Array], Array], *inputs: Any) -> Array:
    """Towards the stationary point of `objective(coordinates, *inputs)`, from zero."""
    curvature = hessian(objective, size, *lax.stop_gradient(inputs))
    return -invert(curvature) @ change_in(jax.grad(objective)(jnp.zeros(size, curvature.dtype), *inputs))


def hessian(objective: Callable[..., Array], size: int, *inputs: Any) -> Array:
    """Of `objective(coordinates, *inputs)` at zero. The first input sets the precision."""
    origin = jnp.zeros(size, jax.tree.leaves(inputs)[0].dtype)
    _, product = jax.linearize(lambda coordinates: jax.grad(objective)(coordinates, *inputs), origin)
    rows = lax.map(product, jnp.eye(size, dtype=origin.dtype), batch_size=min(size, DIRECTIONS_AT_ONCE) or None)
    return (rows + rows.T) / 2


def change_in(values: Array) -> Array:
    """Zero, with the derivative of `values`. It keeps the solver's error out of a step."""
    return values - lax.stop_gradient(values)


def pseudo_inverse(matrix: Array) -> Array:
    """A solution stays still in any direction that its conditions leave open."""
    return jnp.linalg.pinv(matrix, rtol=epsilon(matrix) ** 0.6) if matrix.size else matrix


def reciprocal(values: Array, least: Array) -> Array:
    """Zero for values smaller than `least`, for the same reason."""
    large = jnp.abs(values) > least
    return large / jnp.where(large, values, 1)
