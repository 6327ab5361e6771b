"""Least squares off the diagonal, with each communality bounded. Principal axes converge to it."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxfa.core.curvature import Span
from jaxfa.core.descent import Limits, Outcome, Slope, descend
from jaxfa.core.linalg import epsilon, quadratic_form, row_dots


def discrepancy(loadings: Array, off_diagonal: Array) -> Array:
    """A quarter of the sum of squared residuals off the diagonal, less a constant.

    Expanding the square avoids forming a p x p matrix in every iteration.
    """
    reproduced = ((loadings.T @ loadings) ** 2).sum() - (row_dots(loadings, loadings) ** 2).sum()
    return reproduced / 4 - jnp.trace(quadratic_form(off_diagonal, loadings)) / 2


def minimise(matrix: Array, start: Array, bound: float, limits: Limits) -> tuple[Array, Outcome]:
    """The loadings, with at least the share `bound` of each variance left unique."""
    off_diagonal = matrix - jnp.diag(matrix.diagonal())
    ceiling = (1 - bound) * matrix.diagonal()[:, None]

    def retraction(loadings: Array) -> Array:
        return loadings * jnp.sqrt(ceiling / jnp.maximum(row_dots(loadings, loadings), ceiling))

    def slope_at(loadings: Array) -> Slope:
        value, gradient = jax.value_and_grad(discrepancy)(loadings, off_diagonal)
        at_bound = row_dots(loadings, loadings) > ceiling * (1 - 100 * epsilon(matrix))
        held = at_bound & (row_dots(loadings, gradient) < 0)

        def tangent(move: Array) -> Array:
            return move - jnp.where(held, row_dots(loadings, move) / ceiling, 0) * loadings

        gradient = tangent(gradient)
        span = Span.of(loadings)
        step = span.solve(gradient)
        diagonal = jnp.where(held, 0, span.diagonal_step(row_dots(loadings, step), least_freedom=0.03))
        return Slope(value, gradient, tangent(step + span.response(diagonal)))

    loadings, outcome = descend(slope_at, retraction, start, limits)
    return loadings, outcome._replace(value=outcome.value + (off_diagonal**2).sum() / 4)
