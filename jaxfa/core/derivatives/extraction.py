"""How unrotated loadings follow the matrix.

Under every method but DWLS the loadings are, for a given diagonal D, leading eigenvectors of `S - D` in some
metric. That part of the Newton step has a closed form, and leaves a system with one unknown for each variable.
It divides only by gaps between eigenvalues that are kept and those that are not, so other ties do no harm.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxfa.core import minres, normal_theory
from jaxfa.core.derivatives.implicit import change_in, newton_step, pseudo_inverse, reciprocal
from jaxfa.linalg import diagonal, epsilon, identity, row_dots


def follow_components(loadings: Array, matrix: Array) -> Array:
    return loadings + _leading_axes(loadings, lax.stop_gradient(matrix))(change_in(matrix @ loadings))


def follow_minres(loadings: Array, held: Array, matrix: Array, bound: float) -> Array:
    """`held` says which communalities are at the bound. D is then a Lagrange multiplier, and not the uniqueness."""
    fixed, communalities = lax.stop_gradient(matrix), row_dots(loadings, loadings)
    multipliers = row_dots(fixed @ loadings - loadings @ (loadings.T @ loadings), loadings) / communalities
    held = held[:, None]
    removed = jnp.where(held, multipliers, diagonal(fixed) - communalities)
    move, change = _leading_axes(loadings, fixed - removed * identity(fixed)), change_in(matrix @ loadings)

    def trial(step: Array, change: Array, variances: Array) -> tuple[Array, Array]:
        moved = loadings + move(change - step * loadings)
        return jnp.where(held, (1 - bound) * variances, variances - step) - row_dots(moved, moved), moved

    return _solve_diagonal(trial, removed, change, diagonal(matrix))[1]


def follow_normal_theory(
    method: str, loadings: Array, uniquenesses: Array, held: Array, correlations: Array
) -> tuple[Array, Array]:
    """Here D holds the uniquenesses, and its inverse is the metric. Steps are relative to them."""
    roots = jnp.sqrt(uniquenesses)[:, None]
    whitened, reduced = loadings / roots, correlations / roots / roots.T - identity(correlations)
    fixed = lax.stop_gradient(reduced)
    move = _leading_axes(whitened, fixed)
    unexplained = fixed - whitened @ whitened.T

    def trial(step: Array, change: Array, correlations: Array) -> tuple[Array, Array]:
        weighted = step * whitened
        moved = whitened + move(change - weighted - unexplained @ weighted)
        scales = lax.rsqrt(1 + step)
        gradient = normal_theory.discrepancy(method, correlations)((moved * scales).T, (scales / roots)[:, 0])[2]
        return jnp.where(held[:, None], step, gradient[:, None]), moved

    step, moved = _solve_diagonal(trial, roots, change_in(reduced @ whitened), correlations)
    return moved * roots, uniquenesses * (1 + step[:, 0])


def follow_weighted(loadings: Array, held: Array, correlations: Array, weights: Array) -> Array:
    """DWLS has no such structure, so its step is over all the loadings at once."""

    def moved(coordinates: Array) -> Array:
        trial = loadings + coordinates.reshape(loadings.shape)
        lengths = (jnp.where(held[:, None], row_dots(rows, rows), 1) for rows in (loadings, trial))
        return trial * jnp.sqrt(jnp.divide(*lengths))

    def objective(coordinates: Array, correlations: Array, weights: Array) -> Array:
        step, off_diagonal = coordinates.reshape(loadings.shape), 1 - identity(correlations)
        value = minres.weighted_discrepancy(moved(coordinates).T, correlations, weights * off_diagonal)[0]
        # Penalties on the steps that change nothing: rotating the axes, and stretching a row that is held.
        overlap = loadings.T @ step
        value = value + ((overlap - overlap.T) ** 2).sum() / len(step)
        return value + (held[:, None] * row_dots(loadings, step) ** 2).sum()

    def invert(hessian: Array) -> Array:
        return jnp.linalg.inv(hessian + epsilon(hessian) ** 0.7 * identity(hessian))

    return moved(newton_step(objective, loadings.size, invert, correlations, weights / weights.mean()))


def follow_orientation(loadings: Array, weighted: Array) -> Array:
    """Rotate the axes so that `loadings.T @ weighted` stays diagonal, except within a tie."""
    gram = loadings.T @ weighted
    sizes = lax.stop_gradient(gram.diagonal())
    inverse_gaps = reciprocal(sizes - sizes[:, None], epsilon(gram) ** 0.3 * jnp.maximum(sizes, sizes[:, None]))
    return loadings + lax.stop_gradient(loadings) @ (change_in(gram) * inverse_gaps)


def _leading_axes(loadings: Array, matrix: Array) -> Callable[[Array], Array]:
    """Where `M A = A A'A`, the linear map from a change in `M A` for fixed A to the change in A."""
    sizes, rotation = jnp.linalg.eigh(loadings.T @ loadings)
    others, vectors = jnp.linalg.eigh(matrix - loadings @ loadings.T)
    least = epsilon(sizes) ** 0.6 * sizes.max()
    inverse_sizes, inverse_gaps = reciprocal(sizes, least), reciprocal(sizes - others[:, None], least)
    inside = loadings @ rotation * jnp.sqrt(inverse_sizes)
    basis = jnp.hstack([inside, vectors - inside @ (inside.T @ vectors)])
    # A move within the span changes A A' twice over, through A and through A'. Hence the half.
    gains = jnp.vstack([jnp.broadcast_to(inverse_sizes / 2, rotation.shape), inverse_gaps])
    return lambda change: basis @ (basis.T @ (change @ rotation) * gains) @ rotation.T


def _solve_diagonal(trial: Callable[..., tuple[Array, Array]], like: Array, *inputs: Array) -> tuple[Array, Array]:
    """The step in D that zeroes the first result of `trial(step, *inputs)`, and the second result there."""
    still = jnp.zeros_like(like)
    jacobian = jax.jacfwd(lambda step: trial(step, *lax.stop_gradient(inputs))[0])(still).reshape(len(like), -1)
    step = -pseudo_inverse(jacobian) @ change_in(trial(still, *inputs)[0])
    return step, trial(step, *inputs)[1]
