"""Geomin (Yates, 1987), in the form that Browne (2001) gives it."""

import jax.numpy as jnp
from jax import Array

from jaxfa.criteria.criterion import Criterion, parameter


def geomin(epsilon: float = 0.01) -> Criterion:
    """The sum over rows of the geometric mean of `L**2 + epsilon`. It often has local minima."""
    return Criterion("geomin", _value, {"epsilon": parameter("epsilon", epsilon, 1e-12)}, starts=128)


def _value(loadings: Array, phi: Array, epsilon: Array) -> Array:
    return jnp.exp(jnp.log(loadings**2 + epsilon).mean(axis=1)).sum()
