"""The third stage: rotation by gradient projection (Jennrich, 2001 and 2002)."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfa.core.descent import Limits, Outcome, Slope, best, descend
from jaxfa.core.geometry import Oblique, geometry
from jaxfa.core.linalg import AnyArray, epsilon, full_precision, identity, inverse, namespace, row_dots
from jaxfa.core.status import Status, flagged
from jaxfa.criteria import Criterion
from jaxfa.criteria.names import CriterionLike, resolve

# Factors have collapsed when the others explain all but this share of one of them.
LEAST_OWN_VARIANCE = 1e-4


class Solution(NamedTuple):
    loadings: Array
    phi: Array
    matrix: Array  # T, such that the structure is A T


class Rotation(NamedTuple):
    loadings: Array
    phi: Array
    matrix: Array
    criterion: Array  # of the normalised loadings, under Kaiser normalisation
    outcome: Outcome

    @property
    def solution(self) -> Solution:
        return Solution(self.loadings, self.phi, self.matrix)


def rotate(
    loadings: Array,
    criterion: CriterionLike,
    *,
    oblique: bool | None = None,
    normalize: bool | None = None,
    starts: Any = None,
    limits: Limits = Limits(),
) -> Rotation:
    """Rotate from a number of random starts, or a stack of starting matrices, at once, and keep the best.

    The factors come in no particular order: `arrange` or `align` gives them one.

    >>> unrotated = jnp.array([[0.6, 0.4]] * 3 + [[0.6, -0.4]] * 3)
    >>> print(abs(rotate(unrotated, "varimax").loadings).max().round(3))
    0.707
    """
    criterion = resolve(criterion)
    if starts is None or isinstance(starts, int):
        starts = random_starts(loadings.shape[1], starts or criterion.starts, seed=0)
    oblique = criterion.is_oblique(oblique)
    normalize = criterion.normalize if normalize is None else normalize
    return _best_rotation(loadings, starts, criterion, normalize, limits, oblique=oblique)


@partial(jax.jit, static_argnames="oblique")
def _best_rotation(
    loadings: Array, starts: Array, criterion: Criterion, normalize: bool, limits: Limits, *, oblique: bool
) -> Rotation:
    attempts = jax.vmap(lambda start: rotate_from(loadings, start, criterion, normalize, limits, oblique=oblique))(
        starts
    )
    winner = best(attempts.outcome)
    rotation = jax.tree.map(lambda leaf: leaf[winner], attempts)
    return rotation if criterion.promax_power is None else promax(rotation, criterion.promax_power)


def random_starts(factors: int, count: int, seed: int) -> np.ndarray:
    """Uniformly random orthogonal matrices, after a first that is close to the identity.

    The identity itself can be a stationary point that is no minimum.
    """
    draws = np.random.default_rng(seed).standard_normal((count, factors, factors))
    draws[0] = np.eye(factors) + 0.01 * draws[0]
    orthogonal, triangular = np.linalg.qr(draws)
    return orthogonal * np.sign(np.diagonal(triangular, axis1=1, axis2=2))[:, None]


@full_precision
def rotate_from(
    unrotated: Array, start: Array, criterion: Criterion, normalize: Any, limits: Limits, *, oblique: bool
) -> Rotation:
    """Descend from one start to a minimum of the criterion."""
    space = geometry(oblique and criterion.promax_power is None)
    lengths = jnp.where(normalize, _row_lengths(unrotated), 1)
    normalised = unrotated / lengths
    steepness = _steepness(criterion, normalised)

    def value_at(matrix: Array) -> tuple[Array, tuple[Array, Array]]:
        transform = space.transform(matrix)
        loadings = normalised @ transform
        return criterion(loadings, space.phi(matrix)) / steepness, (loadings, transform)

    def slope_at(matrix: Array) -> Slope:
        (value, (loadings, transform)), gradient = jax.value_and_grad(value_at, has_aux=True)(matrix)
        gradient = space.tangent(matrix, gradient)
        sizes = (loadings**2).sum(axis=0)
        sizes = jnp.fmax(sizes / sizes.mean(), 1e-3)
        direction = space.direction(matrix, gradient, sizes)
        return Slope(value, gradient, jnp.where(_collapsed(transform), 0, direction))

    matrix, outcome = descend(slope_at, space.retraction, start.astype(unrotated.dtype), limits)
    transform = space.transform(matrix)
    outcome = outcome._replace(status=jnp.where(_collapsed(transform), Status.COLLAPSED.value, outcome.status))
    return Rotation(unrotated @ transform, space.phi(matrix), matrix, outcome.value * steepness, outcome)


@full_precision
def start_near(unrotated: AnyArray, structure: AnyArray) -> AnyArray:
    """The matrix, not yet a rotation, that takes the loadings closest to a given structure."""
    gram = unrotated.mT @ unrotated
    ridge = epsilon(gram) ** 0.5 * gram.max(axis=(-2, -1), keepdims=True) * identity(gram)
    return namespace(gram).linalg.solve(gram + ridge, unrotated.mT @ structure + ridge)


@full_precision
def promax(varimax: Rotation, power: Array) -> Rotation:
    """Regress a sharpened copy of an orthogonal solution on that solution, as SPSS does."""
    directions = varimax.loadings / _row_lengths(varimax.loadings)
    sharpened = jnp.sign(directions) * jnp.abs(directions) ** jnp.asarray(power, directions.dtype)
    coefficients = inverse(varimax.loadings.T @ varimax.loadings) @ (varimax.loadings.T @ sharpened)
    matrix = Oblique.retraction(Oblique.transform(Oblique.retraction(coefficients)))
    transform = Oblique.transform(matrix)
    status = jnp.maximum(varimax.outcome.status, flagged(_collapsed(transform), Status.COLLAPSED))
    return Rotation(
        varimax.loadings @ transform,
        Oblique.phi(matrix),
        varimax.matrix @ matrix,
        varimax.criterion,
        varimax.outcome._replace(status=status),
    )


def _row_lengths(loadings: Array) -> Array:
    """Kaiser's weights. A row that is zero, but for the solver's error, is left as it is."""
    squares = row_dots(loadings, loadings)
    longest = jnp.where(squares.max() > 0, squares.max(), 1)
    return jnp.sqrt(jnp.where(squares > epsilon(loadings) ** 0.8 * longest, squares, longest))


def _steepness(criterion: Criterion, loadings: Array) -> Array:
    """The criterion's typical slope. Dividing by it frees the tolerance from the criterion's units."""
    factors = loadings.shape[1]
    turned = loadings @ random_starts(factors, 2, seed=1)[1].astype(loadings.dtype)
    by_loadings, by_phi = jax.grad(criterion, argnums=(0, 1))(turned, identity(loadings))
    size = (jnp.abs(by_loadings * turned).sum() + jnp.abs(by_phi).sum()) / factors
    return jnp.where(size > 0, size, 1)


def _collapsed(transform: Array) -> Array:
    # The transform's squared column lengths are the diagonal of the inverse of Phi.
    return ~((transform**2).sum(axis=0) < 1 / LEAST_OWN_VARIANCE).all()
