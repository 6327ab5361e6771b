"""Simplimax (Kiers, 1994): a target of zeros whose cells are chosen along with the rotation."""

import jax.numpy as jnp
from jax import Array

from jaxfa.criteria.criterion import MANY_STARTS, Criterion, Used, parameter


def simplimax(zeros: float | None = None) -> Criterion:
    """The sum of the `zeros` smallest squared loadings; by default, all but one for each variable.

    It has many local minima.
    """
    parameters = {} if zeros is None else {"zeros": parameter("zeros", zeros, 1)}
    return Criterion("simplimax", _value, parameters, starts=4 * MANY_STARTS, allows_padding=True)


def _value(loadings: Array, phi: Array, zeros: Array | None = None, used: Used | None = None) -> Array:
    variables, factors = used or loadings.shape
    padding = loadings.size - variables * factors
    count = padding + (variables * (factors - 1) if zeros is None else zeros)
    squares = jnp.sort((loadings**2).ravel())
    counted = jnp.clip(count - jnp.arange(loadings.size), 0, 1)
    return (squares * counted).sum()
