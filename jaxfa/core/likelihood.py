"""Normal-theory maximum likelihood, over the loadings and the bounded uniquenesses together."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxfa.core.curvature import Span
from jaxfa.core.descent import Limits, Outcome, Slope, descend
from jaxfa.core.linalg import identity, inverse_and_logdet, quadratic_form, row_dots


def discrepancy(loadings: Array, uniquenesses: Array, correlations: Array) -> Array:
    """Half of `ln|S| + trace(R S^-1) - p`, by Woodbury's identity. The uniquenesses are a column."""
    weighted = loadings / uniquenesses
    inverse, logdet = inverse_and_logdet(identity(loadings) + loadings.T @ weighted)
    common = logdet - (inverse * quadratic_form(correlations, weighted)).sum()
    return (common + (jnp.log(uniquenesses) + 1 / uniquenesses - 1).sum()) / 2


def minimise(
    correlations: Array, loadings: Array, uniquenesses: Array, bound: float, limits: Limits
) -> tuple[Array, Array, Outcome]:
    """The loadings and uniquenesses, from those given. A point holds the two side by side."""
    floor = jnp.where(jnp.arange(loadings.shape[1] + 1) < loadings.shape[1], -jnp.inf, bound)

    def slope_at(point: Array) -> Slope:
        loadings, uniquenesses = point[:, :-1], point[:, -1:]
        value, (by_loadings, by_uniquenesses) = jax.value_and_grad(discrepancy, argnums=(0, 1))(
            loadings, uniquenesses, correlations
        )
        held = (uniquenesses <= bound) & (by_uniquenesses > 0)
        by_uniquenesses = jnp.where(held, 0, by_uniquenesses)

        # Fisher scoring is least squares once each variable is divided by its unique deviation.
        deviations = jnp.sqrt(uniquenesses)
        span, gradient = Span.of(loadings / deviations), by_loadings * deviations
        step = span.solve(gradient)
        reduced = uniquenesses * by_uniquenesses - row_dots(span.loadings, step)
        diagonal = jnp.where(held, 0, span.diagonal_step(reduced, least_freedom=1e-3))
        step += gradient + span.loadings @ (span.loadings.T @ gradient / 2) - span.response(diagonal)
        return Slope(
            value,
            jnp.hstack([by_loadings, by_uniquenesses]),
            jnp.hstack([step * deviations, diagonal * uniquenesses]),
        )

    start = jnp.column_stack([loadings, uniquenesses])
    point, outcome = descend(slope_at, lambda point: jnp.maximum(point, floor), start, limits)
    return point[:, :-1], point[:, -1], outcome
