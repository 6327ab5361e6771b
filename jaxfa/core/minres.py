"""Least squares off the diagonal, with each communality bounded. Principal axes converge to it."""

from functools import partial

import jax.numpy as jnp
from jax import Array

from jaxfa.core.curvature import gauss_newton_step
from jaxfa.core.descent import Evaluation, Limits, Outcome, descend
from jaxfa.core.products import Products, without_diagonal
from jaxfa.linalg import column_dots, diagonal, epsilon, identity

AT_BOUND = 100  # roundings


def discrepancy(axes: Array, off_diagonal: Array) -> tuple[Array, Array]:
    """A quarter of the sum of squared residuals off the diagonal, less a constant; and its gradient.

    Expanding the square avoids forming a p x p matrix in every iteration.
    """
    observed = axes @ off_diagonal
    reproduced = axes @ axes.T @ axes - column_dots(axes, axes) * axes
    return (axes * (reproduced - 2 * observed)).sum() / 4, reproduced - observed


def weighted_discrepancy(axes: Array, off_diagonal: Array, weights: Array) -> tuple[Array, Array]:
    """The same with a weight for each cell, and no constant left out. This is DWLS."""
    residuals = axes.T @ axes - off_diagonal
    return (weights * residuals**2).sum() / 4, axes @ (weights * residuals)


def minimise(
    matrix: Array, loadings: Array, bound: float, limits: Limits, weights: Array | None = None
) -> tuple[Array, Outcome]:
    """The loadings, from those given, with at least the share `bound` of each variance left unique."""
    off_diagonal = without_diagonal(matrix)
    ceiling = (1 - bound) * diagonal(matrix)[:, 0]
    if weights is None:
        objective = partial(discrepancy, off_diagonal=off_diagonal)
        constant = 0 if isinstance(matrix, Products) else (off_diagonal**2).sum() / 4
        scales: Array | float = 1.0
    else:
        weights = jnp.where(identity(matrix) > 0, 0, weights)
        weights /= weights.mean()
        objective, constant = partial(weighted_discrepancy, off_diagonal=off_diagonal, weights=weights), 0
        scales = jnp.sqrt(weights.mean(axis=0))  # rescaling the variables by these evens out the weights

    def retraction(axes: Array) -> Array:
        return axes * jnp.sqrt(ceiling / jnp.maximum(column_dots(axes, axes), ceiling))

    def evaluate(axes: Array) -> Evaluation:
        value, gradient = objective(axes)
        at_bound = column_dots(axes, axes) > ceiling * (1 - AT_BOUND * epsilon(matrix))
        held = at_bound & (column_dots(axes, gradient) < 0)

        def tangent(move: Array) -> Array:
            return move - jnp.where(held, column_dots(axes, move) / ceiling, 0) * axes

        gradient = tangent(gradient)
        step, _ = gauss_newton_step(axes * scales, gradient / scales, 0, ~held, whitened=False)
        return Evaluation(value, gradient, tangent(step / scales))

    axes, outcome = descend(evaluate, retraction, loadings.T, limits)
    return axes.T, outcome._replace(value=outcome.value + constant)
