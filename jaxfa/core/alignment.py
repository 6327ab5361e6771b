"""The last stage: giving the factors an order and signs, within what the criterion allows."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from optax.assignment import hungarian_algorithm

from jaxfa.core.linalg import full_precision
from jaxfa.core.rotation import Solution
from jaxfa.criteria import Symmetry

TIE = 1e-5  # well above the solvers' error, and below any difference that matters


def variance_explained(loadings: Any, phi: Any) -> Any:
    """`diag(Phi L'L)` of NumPy or JAX arrays, which sums to the sum of the communalities."""
    return (loadings * (loadings @ phi)).sum(axis=-2)


@full_precision
def arrange(solution: Solution, symmetry: Symmetry = Symmetry(), ranks: Array | None = None) -> Solution:
    """Put the factors in order of variance explained, each with a positive sum of cubes.

    Ties go to the variables of lowest rank. Ranks that follow the names make the result independent of
    the order of the variables.
    """
    loadings = solution.loadings
    if ranks is None:
        ranks = jnp.arange(len(loadings))
    favour = (1 / (1 + ranks[:, None])).astype(loadings.dtype)
    scaled = loadings / jnp.abs(loadings).max()
    sizes = variance_explained(scaled, solution.phi) + TIE * (favour * scaled**2).sum(axis=0)
    cubes = (scaled**3 * (1 + TIE * favour)).sum(axis=0)

    index = jnp.arange(len(sizes))
    together = _may_swap(symmetry, len(sizes))
    earlier = index < index[:, None]
    larger = (sizes > sizes[:, None]) | ((sizes == sizes[:, None]) & earlier)
    # Within each group, the n-th place goes to the n-th largest factor.
    place, standing = (together & earlier).sum(axis=1), (together & larger).sum(axis=1)
    return _move(solution, (together & (standing[:, None] == place)), symmetry.flippable & (cubes < 0))


@full_precision
def align(solution: Solution, reference: Array, symmetry: Symmetry = Symmetry()) -> Solution:
    """Apply the signed permutation that brings the loadings closest to `reference` in least squares."""
    overlap = solution.loadings.T @ reference
    index = jnp.arange(len(overlap))
    flippable = jnp.broadcast_to(symmetry.flippable, index.shape)[:, None]
    gain = jnp.where(flippable, jnp.abs(overlap), overlap) / jnp.abs(overlap).max()
    gain = jnp.where(_may_swap(symmetry, len(index)), jnp.nan_to_num(gain), -2.0 * len(index))

    def solve_assignment(state: tuple[Array, Array]) -> tuple[Array, Array]:
        rows, columns = hungarian_algorithm(-gain)
        return jnp.zeros_like(state[0]).at[rows, columns].set(True), jnp.array(False)

    # If every factor has its own favourite, that is optimal. Under `vmap` a `cond` would run the solver
    # regardless, while a loop of at most one turn runs it only when some lane needs it.
    favourites = index[:, None] == gain.argmax(axis=0)
    clash = ~favourites.any(axis=1).all()
    pairs, _ = lax.while_loop(lambda state: state[1], solve_assignment, (favourites, clash))
    return _move(solution, pairs, (flippable & pairs & (overlap < 0)).any(axis=1))


def _may_swap(symmetry: Symmetry, factors: int) -> Array:
    groups = jnp.broadcast_to(symmetry.groups, (factors,))
    return groups == groups[:, None]


def _move(solution: Solution, pairs: Array, flip: Array) -> Solution:
    """Factor i, with its sign changed if `flip[i]`, becomes factor j where `pairs[i, j]`."""
    move = jnp.where(flip[:, None], -1, 1).astype(solution.phi.dtype) * pairs
    return Solution(solution.loadings @ move, move.T @ solution.phi @ move, solution.matrix @ move)
