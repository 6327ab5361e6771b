"""The last stage: giving the factors an order and signs, within what the criterion allows."""

import jax
import numpy as np
from jax import Array

from jaxfa.core.matching import best_pairing, favourites
from jaxfa.core.quantities import derive
from jaxfa.core.rotation import Solution
from jaxfa.criteria import Symmetry
from jaxfa.linalg import AnyArray, full_precision, namespace

TIE = 1e-5  # well above the solvers' error, and below any difference that matters


@full_precision
def arrange(solution: Solution, symmetry: Symmetry = Symmetry(), ranks: AnyArray = None) -> Solution:
    """Put the factors in order of variance explained, each with a positive sum of cubes.

    Ties go to the variables of lowest rank. Ranks that follow the names make the result independent of
    the order of the variables.
    """
    xp, loadings = namespace(solution.loadings), solution.loadings
    if ranks is None:
        ranks = xp.arange(loadings.shape[-2])
    favour = (1 / (1 + ranks[:, None])).astype(loadings.dtype)
    scaled = loadings / abs(loadings).max(axis=(-2, -1), keepdims=True)
    sizes = derive("variance", scaled, solution.phi) + TIE * (favour * scaled**2).sum(axis=-2)
    cubes = (scaled * scaled**2 * (1 + TIE * favour)).sum(axis=-2)

    index = xp.arange(loadings.shape[-1])
    together, earlier = _may_swap(symmetry, index), index < index[:, None]
    mine, theirs = sizes[..., :, None], sizes[..., None, :]
    larger = (theirs > mine) | ((theirs == mine) & earlier)
    # Within each group, the n-th place goes to the n-th largest factor.
    place, standing = (together & earlier).sum(axis=-1), (together & larger).sum(axis=-1)
    return _move(solution, together & (standing[..., None] == place), (cubes < 0) & (symmetry.flippable > 0))


@jax.jit
@full_precision
def align(solution: Solution, reference: Array, symmetry: Symmetry = Symmetry()) -> Solution:
    """Apply the signed permutation that brings the loadings closest to `reference` in least squares."""
    gain, flips = _gains(solution, reference, symmetry)
    pairs = best_pairing(gain)
    return _move(solution, pairs, (pairs & flips).any(axis=-1))


@full_precision
def align_by_favourites(solution: Solution, reference: Array, symmetry: Symmetry) -> Solution:
    """Give each factor of the reference its best match. That is `align`, or NaN if two want the same one."""
    gain, flips = _gains(solution, reference, symmetry)
    xp, pairs = namespace(gain), favourites(gain)
    distinct = pairs.any(axis=-1, keepdims=True).all(axis=-2, keepdims=True)
    return _move(solution, xp.where(distinct, pairs, np.float32(np.nan)), (pairs & flips).any(axis=-1))


def _gains(solution: Solution, reference: Array, symmetry: Symmetry) -> tuple[Array, Array]:
    """What each pairing of a factor with one of the reference's is worth, and whether it takes a flip."""
    overlap = solution.loadings.mT @ reference
    xp = namespace(overlap)
    index = xp.arange(overlap.shape[-1])
    flips = (overlap < 0) & xp.broadcast_to(symmetry.flippable > 0, index.shape)[:, None]
    gain = xp.nan_to_num(xp.where(flips, -overlap, overlap) / abs(overlap).max(axis=(-2, -1), keepdims=True))
    return xp.where(_may_swap(symmetry, index), gain, -2 * len(index)), flips


def _may_swap(symmetry: Symmetry, index: Array) -> Array:
    groups = 0 * index + symmetry.groups
    general = (index == 0) & (symmetry.general > 0)
    return (groups == groups[:, None]) & (general == general[:, None])


def _move(solution: Solution, pairs: Array, flip: Array) -> Solution:
    """Factor i, with its sign changed if `flip[i]`, becomes factor j where `pairs[i, j]`."""
    move = ((1 - 2 * flip[..., None]) * pairs).astype(solution.phi.dtype)
    return Solution(solution.loadings @ move, move.mT @ solution.phi @ move, solution.matrix @ move)
