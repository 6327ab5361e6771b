"""Normal-theory maximum likelihood, over the loadings and the bounded uniquenesses together."""

import jax.numpy as jnp
from jax import Array

from jaxfa.core.curvature import gauss_newton_step
from jaxfa.core.descent import Limits, Outcome, Slope, descend
from jaxfa.core.linalg import identity, inverse_and_logdet, row_dots


def discrepancy(whitened: Array, deviations: Array, correlations: Array) -> tuple[Array, Array, Array]:
    """Half of `ln|S| + trace(R S^-1) - p`, by Woodbury's identity; and its gradients.

    `whitened` is the loadings over a column of unique `deviations`. The gradients are for the loadings and
    the uniquenesses in those same units.
    """
    inverse, logdet = inverse_and_logdet(identity(whitened) + whitened.T @ whitened)
    weights = whitened @ inverse
    predicted = correlations @ (weights / deviations) / deviations
    by_loadings = weights - predicted + weights @ (whitened.T @ predicted)
    excess = 1 / deviations**2 - 1 - row_dots(predicted, whitened)
    value = logdet + (2 * jnp.log(deviations) + excess).sum()
    return value / 2, by_loadings, -(excess + row_dots(by_loadings, whitened)) / 2


def minimise(
    correlations: Array, loadings: Array, uniquenesses: Array, bound: float, limits: Limits
) -> tuple[Array, Array, Outcome]:
    """The loadings and uniquenesses, from those given. A point holds the two side by side."""
    floor = jnp.where(jnp.arange(loadings.shape[1] + 1) < loadings.shape[1], -jnp.inf, bound)

    def slope_at(point: Array) -> Slope:
        loadings, uniquenesses = point[:, :-1], point[:, -1:]
        deviations = jnp.sqrt(uniquenesses)
        whitened = loadings / deviations
        value, by_loadings, by_uniquenesses = discrepancy(whitened, deviations, correlations)
        free = (uniquenesses > bound) | (by_uniquenesses < 0)
        step, diagonal = gauss_newton_step(whitened, by_loadings, by_uniquenesses, free, whitened=True)
        return Slope(
            value,
            jnp.hstack([by_loadings / deviations, jnp.where(free, by_uniquenesses, 0) / uniquenesses]),
            jnp.hstack([step * deviations, diagonal * uniquenesses]),
        )

    start = jnp.column_stack([loadings, uniquenesses])
    point, outcome = descend(slope_at, lambda point: jnp.maximum(point, floor), start, limits)
    return point[:, :-1], point[:, -1], outcome
