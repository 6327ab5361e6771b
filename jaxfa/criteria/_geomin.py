"""Geomin (Yates, 1987), in the form that Browne (2001) gives it."""

from functools import reduce

import jax
import jax.numpy as jnp
from jax import Array

from jaxfa.criteria.criterion import MANY_STARTS, Criterion, Used, parameter, without_padding

TERMS_AT_ONCE = 14  # each may then be from 1e-22 to 1e22
LEAST_EPSILON = 1e-12


def geomin(epsilon: float = 0.01) -> Criterion:
    """The sum over rows of the geometric mean of `L**2 + epsilon`. It often has local minima."""
    return Criterion(
        "geomin",
        _value,
        {"epsilon": parameter("epsilon", epsilon, LEAST_EPSILON)},
        starts=MANY_STARTS,
        allows_padding=True,
    )


def _value(loadings: Array, phi: Array, epsilon: Array, used: Used | None = None) -> Array:
    terms, factors = without_padding(loadings**2 + epsilon, used, 1), (used or loadings.shape)[1]
    return without_padding(jnp.exp(_log_products(terms) / factors)[:, None], used).sum()


@jax.custom_jvp
def _log_products(values: Array) -> Array:
    """A logarithm is dear, so one serves several terms of a row."""
    if values.dtype != jnp.float64:  # where it is neither dear nor safe
        return jnp.log(values).sum(axis=1)
    blocks = (values[:, first : first + TERMS_AT_ONCE] for first in range(0, values.shape[1], TERMS_AT_ONCE))
    return reduce(jnp.add, [jnp.log(block.prod(axis=1)) for block in blocks])


@_log_products.defjvp
def _log_products_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    return _log_products(*primals), (tangents[0] / primals[0]).sum(axis=1)
