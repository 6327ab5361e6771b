"""Least squares off the diagonal, with each communality bounded. Principal axes converge to it."""

import jax.numpy as jnp
from jax import Array

from jaxfa.core.curvature import gauss_newton_step
from jaxfa.core.descent import Limits, Outcome, Slope, descend
from jaxfa.core.linalg import diagonal, epsilon, identity, row_dots


def discrepancy(loadings: Array, off_diagonal: Array) -> tuple[Array, Array]:
    """A quarter of the sum of squared residuals off the diagonal, less a constant; and its gradient.

    Expanding the square avoids forming a p x p matrix in every iteration.
    """
    observed = off_diagonal @ loadings
    reproduced = loadings @ (loadings.T @ loadings) - row_dots(loadings, loadings) * loadings
    return (loadings * (reproduced - 2 * observed)).sum() / 4, reproduced - observed


def minimise(matrix: Array, start: Array, bound: float, limits: Limits) -> tuple[Array, Outcome]:
    """The loadings, with at least the share `bound` of each variance left unique."""
    off_diagonal = matrix * (1 - identity(matrix))
    ceiling = (1 - bound) * diagonal(matrix)

    def retraction(loadings: Array) -> Array:
        return loadings * jnp.sqrt(ceiling / jnp.maximum(row_dots(loadings, loadings), ceiling))

    def slope_at(loadings: Array) -> Slope:
        value, gradient = discrepancy(loadings, off_diagonal)
        at_bound = row_dots(loadings, loadings) > ceiling * (1 - 100 * epsilon(matrix))
        held = at_bound & (row_dots(loadings, gradient) < 0)

        def tangent(move: Array) -> Array:
            return move - jnp.where(held, row_dots(loadings, move) / ceiling, 0) * loadings

        gradient = tangent(gradient)
        step, _ = gauss_newton_step(loadings, gradient, 0, ~held, whitened=False)
        return Slope(value, gradient, tangent(step))

    loadings, outcome = descend(slope_at, retraction, start, limits)
    return loadings, outcome._replace(value=outcome.value + (off_diagonal**2).sum() / 4)
