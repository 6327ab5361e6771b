"""Least squares off the diagonal, with each communality bounded. Principal axes converge to it."""

import jax.numpy as jnp
from jax import Array

from jaxfa.core.curvature import gauss_newton_step
from jaxfa.core.descent import Limits, Outcome, Slope, descend
from jaxfa.core.linalg import column_dots, diagonal, epsilon, identity


def discrepancy(axes: Array, off_diagonal: Array) -> tuple[Array, Array]:
    """A quarter of the sum of squared residuals off the diagonal, less a constant; and its gradient.

    Expanding the square avoids forming a p x p matrix in every iteration.
    """
    observed = axes @ off_diagonal
    reproduced = axes @ axes.T @ axes - column_dots(axes, axes) * axes
    return (axes * (reproduced - 2 * observed)).sum() / 4, reproduced - observed


def minimise(matrix: Array, loadings: Array, bound: float, limits: Limits) -> tuple[Array, Outcome]:
    """The loadings, from those given, with at least the share `bound` of each variance left unique."""
    off_diagonal = matrix * (1 - identity(matrix))
    ceiling = (1 - bound) * diagonal(matrix)[:, 0]

    def retraction(axes: Array) -> Array:
        return axes * jnp.sqrt(ceiling / jnp.maximum(column_dots(axes, axes), ceiling))

    def slope_at(axes: Array) -> Slope:
        value, gradient = discrepancy(axes, off_diagonal)
        at_bound = column_dots(axes, axes) > ceiling * (1 - 100 * epsilon(matrix))
        held = at_bound & (column_dots(axes, gradient) < 0)

        def tangent(move: Array) -> Array:
            return move - jnp.where(held, column_dots(axes, move) / ceiling, 0) * axes

        gradient = tangent(gradient)
        step, _ = gauss_newton_step(axes, gradient, 0, ~held, whitened=False)
        return Slope(value, gradient, tangent(step))

    axes, outcome = descend(slope_at, retraction, loadings.T, limits)
    return axes.T, outcome._replace(value=outcome.value + (off_diagonal**2).sum() / 4)
