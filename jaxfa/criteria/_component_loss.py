"""Criteria that add up a loss for each loading (Jennrich, 2004 and 2006).

A useful loss has a corner at zero, so it is taken of `sqrt(L**2 + smoothing)`. Its gradient is then that of
least squares with each loading weighted by the loss's derivative over its size, afresh in every iteration.
"""

from collections.abc import Callable
from dataclasses import replace

import jax.numpy as jnp
from jax import Array

from jaxfa.criteria._custom import custom
from jaxfa.criteria.criterion import MANY_STARTS, Criterion, Used, parameter, without_padding

SMOOTHING, LEAST_SMOOTHING = 1e-5, 1e-12


def lp(power: float = 1.0, smoothing: float = SMOOTHING) -> Criterion:
    """The sum of `abs(L)**power` (Liu, Wallin, Chen and Moustaki, 2023). A lower power gives sparser loadings."""
    parameters = {"power": parameter("power", power, 0.01, 2), "smoothing": _checked(smoothing)}
    return Criterion("lp", _lp, parameters, starts=MANY_STARTS, allows_padding=True)


def component_loss(loss: Callable[[Array], Array] | None = None, smoothing: float = SMOOTHING) -> Criterion:
    """The sum of `loss(abs(L))`, for an elementwise JAX function. The default is Jennrich's `1 - exp(-x)`."""
    if loss is None:
        return Criterion(
            "component-loss", _concave, {"smoothing": _checked(smoothing)}, starts=MANY_STARTS, allows_padding=True
        )

    def value(loadings: Array, smoothing: Array) -> Array:
        return jnp.sum(loss(_sizes(loadings, smoothing)))

    return replace(custom(value, smoothing=_checked(smoothing)), name="component-loss")


def _lp(loadings: Array, phi: Array, power: Array, smoothing: Array, used: Used | None = None) -> Array:
    return without_padding(jnp.exp(power / 2 * jnp.log(loadings**2 + smoothing)), used).sum()


def _concave(loadings: Array, phi: Array, smoothing: Array, used: Used | None = None) -> Array:
    return without_padding(1 - jnp.exp(-_sizes(loadings, smoothing)), used).sum()


def _sizes(loadings: Array, smoothing: Array) -> Array:
    return jnp.sqrt(loadings**2 + smoothing)


def _checked(smoothing: float) -> Array:
    return parameter("smoothing", smoothing, LEAST_SMOOTHING)
