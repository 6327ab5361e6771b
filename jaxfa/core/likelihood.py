"""Normal-theory maximum likelihood, over the loadings and the bounded uniquenesses together."""

import jax.numpy as jnp
from jax import Array

from jaxfa.core.curvature import gauss_newton_step
from jaxfa.core.descent import Limits, Outcome, Slope, descend
from jaxfa.core.linalg import column_dots, identity, inverse_and_logdet


def discrepancy(whitened: Array, scales: Array, correlations: Array) -> tuple[Array, Array, Array]:
    """Half of `ln|S| + trace(R S^-1) - p`, by Woodbury's identity; and its gradients.

    `whitened` is the axes times `scales`, the inverse roots of the uniquenesses. The gradients are for the
    axes and the uniquenesses in those same units.
    """
    gram = whitened @ whitened.T
    inverse, logdet = inverse_and_logdet(identity(gram) + gram)
    weights = inverse @ whitened
    predicted = (weights * scales) @ correlations * scales
    by_axes = weights - predicted + predicted @ whitened.T @ weights
    excess = scales**2 - 1 - column_dots(predicted, whitened)
    value = logdet + (excess - 2 * jnp.log(scales)).sum()
    return value / 2, by_axes, -(excess + column_dots(by_axes, whitened)) / 2


def minimise(
    correlations: Array, loadings: Array, uniquenesses: Array, bound: float, limits: Limits
) -> tuple[Array, Array, Outcome]:
    """The loadings and uniquenesses, from those given. A point is the axes with the uniquenesses below."""
    start = jnp.vstack([loadings.T, uniquenesses])
    floor = jnp.where(jnp.arange(len(start))[:, None] < len(start) - 1, -jnp.inf, bound)

    def slope_at(point: Array) -> Slope:
        uniquenesses, scales = point[-1], 1 / jnp.sqrt(point[-1])
        whitened = point[:-1] * scales
        value, by_axes, by_uniquenesses = discrepancy(whitened, scales, correlations)
        free = (uniquenesses > bound) | (by_uniquenesses < 0)
        step, diagonal = gauss_newton_step(whitened, by_axes, by_uniquenesses, free, whitened=True)
        return Slope(
            value,
            jnp.vstack([by_axes * scales, jnp.where(free, by_uniquenesses, 0) * scales**2]),
            jnp.vstack([step * (uniquenesses * scales), diagonal * uniquenesses]),
        )

    point, outcome = descend(slope_at, lambda point: jnp.maximum(point, floor), start, limits)
    return point[:-1].T, point[-1], outcome
