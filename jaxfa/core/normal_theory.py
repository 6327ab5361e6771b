"""Maximum likelihood and generalised least squares, over the loadings and bounded uniquenesses together.

A discrepancy takes the `whitened` axes, which are the axes times `scales`, the inverse roots of the
uniquenesses. It returns its value, and its gradients for the axes and uniquenesses in those same units.
"""

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
from jax import Array

from jaxfa.core.curvature import gauss_newton_step
from jaxfa.core.descent import Evaluation, Limits, Outcome, descend
from jaxfa.linalg import column_dots, diagonal, identity, inverse, inverse_and_logdet


def likelihood(whitened: Array, scales: Array, correlations: Array) -> tuple[Array, Array, Array]:
    """Half of `ln|S| + trace(R S^-1) - p`, by Woodbury's identity."""
    gram = whitened @ whitened.T
    core, logdet = inverse_and_logdet(identity(gram) + gram)
    weights = core @ whitened
    predicted = (weights * scales) @ correlations * scales
    by_axes = weights - predicted + predicted @ whitened.T @ weights
    excess = scales**2 - 1 - column_dots(predicted, whitened)
    value = logdet + (excess - 2 * jnp.log(scales)).sum()
    return value / 2, by_axes, -(excess + column_dots(by_axes, whitened)) / 2


def generalised_squares(whitened: Array, scales: Array, precision: Array) -> tuple[Array, Array, Array]:
    """A quarter of `trace((I - R^-1 S)**2)`, where `precision` is the inverse of R."""
    uniquenesses = scales**-2
    weighted = (whitened / scales) @ precision / scales
    gram = weighted @ whitened.T
    by_axes = gram @ weighted + (weighted / scales) @ precision / scales - weighted
    own = uniquenesses * diagonal(precision)[:, 0]
    by_uniquenesses = column_dots(weighted, weighted) + uniquenesses * (uniquenesses @ precision**2) - own
    value = (by_axes * whitened).sum() - (weighted * whitened).sum() + (by_uniquenesses - own + 1).sum()
    return value / 4, by_axes, by_uniquenesses / 2


def discrepancy(method: str, correlations: Array) -> Callable[[Array, Array], tuple[Array, Array, Array]]:
    if method == "ml":
        return partial(likelihood, correlations=correlations)
    return partial(generalised_squares, precision=inverse(correlations))


def minimise(
    method: str, correlations: Array, loadings: Array, uniquenesses: Array, bound: float, limits: Limits
) -> tuple[Array, Array, Outcome]:
    """The loadings and uniquenesses, from those given. A point is the axes with the uniquenesses below."""
    objective = discrepancy(method, correlations)
    start = jnp.vstack([loadings.T, uniquenesses])
    floor = jnp.where(jnp.arange(len(start))[:, None] < len(start) - 1, -jnp.inf, bound)

    def evaluate(point: Array) -> Evaluation:
        uniquenesses, scales = point[-1], 1 / jnp.sqrt(point[-1])
        whitened = point[:-1] * scales
        value, by_axes, by_uniquenesses = objective(whitened, scales)
        free = (uniquenesses > bound) | (by_uniquenesses < 0)
        step, unique_step = gauss_newton_step(whitened, by_axes, by_uniquenesses, free, whitened=True)
        return Evaluation(
            value,
            jnp.vstack([by_axes * scales, jnp.where(free, by_uniquenesses, 0) * scales**2]),
            jnp.vstack([step * (uniquenesses * scales), unique_step * uniquenesses]),
        )

    point, outcome = descend(evaluate, lambda point: jnp.maximum(point, floor), start, limits)
    return point[:-1].T, point[-1], outcome
