"""The third stage: rotation by gradient projection (Jennrich, 2001 and 2002)."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxfa.core.derivatives.implicit import solved
from jaxfa.core.derivatives.rotation import curvatures, follow_matrix
from jaxfa.core.descent import Evaluation, Limits, Outcome, best_attempt, descend
from jaxfa.core.extraction import Extraction
from jaxfa.core.geometry import Geometry, Oblique, geometry
from jaxfa.core.optimizers import descend_by
from jaxfa.core.resampling import normal_draws
from jaxfa.core.status import Status, flagged, usable
from jaxfa.core.weighting import Weighting, row_lengths
from jaxfa.criteria import Criterion
from jaxfa.criteria._traced import Precision, traced
from jaxfa.criteria.names import CriterionLike, resolve
from jaxfa.linalg import AnyArray, epsilon, full_precision, identity, inverse, namespace

# Factors have collapsed when the others explain all but this share of one of them.
LEAST_OWN_VARIANCE = 1e-4
LEAST_RELATIVE_SIZE = 1e-3  # of a factor, since its step is divided by that
FIRST_START_NOISE = 0.01


class Solution(NamedTuple):
    loadings: AnyArray
    phi: AnyArray
    matrix: AnyArray  # T, such that the structure is A T


class Rotation(NamedTuple):
    loadings: AnyArray
    phi: AnyArray
    matrix: AnyArray
    criterion: AnyArray  # of the normalised loadings, under Kaiser normalisation
    outcome: Outcome

    @property
    def solution(self) -> Solution:
        return Solution(self.loadings, self.phi, self.matrix)


@full_precision
def rotate(
    loadings: Array | Extraction,
    criterion: CriterionLike,
    *,
    oblique: bool | None = None,
    normalize: bool | str | None = None,
    starts: int | AnyArray | None = None,
    seed: int | Array = 0,
    limits: Limits = Limits(),
    optimizer: Any = None,
) -> Rotation:
    """Rotate from a number of random starts, or from one starting matrix or a stack of them, and keep the best.

    `seed` is a whole number or a JAX key. Given a whole extraction, the result carries on its status.

    The factors come in no particular order: `arrange` or `align` gives them one. The result has first derivatives,
    in either mode, with respect to the loadings, the criterion's parameters, and any values that it closes over.

    >>> unrotated = jnp.array([[0.6, 0.4]] * 3 + [[0.6, -0.4]] * 3)
    >>> print(abs(rotate(unrotated, "varimax").loadings).max().round(3))
    0.707
    """
    earlier = np.int32(Status.OK)
    if isinstance(loadings, Extraction):
        loadings, earlier = loadings.loadings, loadings.outcome.status
    precision = Precision(jnp.result_type(loadings).name, jnp.result_type(float) == jnp.float64)
    criterion = resolve(criterion).with_each_term(lambda term: traced(term, loadings.shape, precision))
    if starts is None or isinstance(starts, int):
        starts = random_starts(loadings.shape[1], starts or criterion.starts, seed)
    weighting, oblique = Weighting.of(normalize, criterion.normalize), criterion.is_oblique(oblique)
    # JAX remembers the type that it gave a NumPy array, and a named criterion's may have met it in the other precision.
    criterion = jax.tree.map(lambda leaf: leaf.copy() if isinstance(leaf, np.ndarray) else leaf, criterion)
    found = _best_rotation(loadings, starts, criterion, weighting, limits, oblique=oblique, optimizer=optimizer)
    status = jnp.where(jnp.isnan(loadings).any(), Status.MISSING.value, found.outcome.status)
    status = jnp.where(usable(earlier), jnp.maximum(earlier, status), earlier)
    return found._replace(outcome=found.outcome._replace(status=status))


@partial(jax.jit, static_argnames=("oblique", "optimizer"))
def _best_rotation(
    loadings: Array, starts: Array, criterion: Criterion, weighting: Weighting, limits: Limits, **static: Any
) -> Rotation:
    def search(loadings: Array, criterion: Criterion, weighting: Weighting) -> Rotation:
        def attempt(start: Array) -> Rotation:
            return rotate_from(loadings, lax.stop_gradient(start), criterion, weighting, limits, **static)

        return attempt(starts) if starts.ndim == 2 else best_attempt(jax.vmap(attempt)(starts))

    rotation = solved(search, partial(follow_rotation, oblique=static["oblique"]), loadings, criterion, weighting)
    return rotation if criterion.promax_power is None else promax(rotation, criterion.promax_power)


@full_precision
def follow_rotation(
    rotation: Rotation, unrotated: Array, criterion: Criterion, weighting: Weighting, *, oblique: bool
) -> Rotation:
    """The rotation, before any promax, as a function of its inputs, to first order."""
    space, weighted = _space(criterion, oblique), weighting(unrotated)
    matrix = follow_matrix(space, rotation.matrix, weighted, criterion)
    transform, phi = space.transform(matrix), space.phi(matrix)
    return Rotation(unrotated @ transform, phi, matrix, criterion(weighted @ transform, phi), rotation.outcome)


@full_precision
def least_curvature(
    matrix: Array, unrotated: Array, criterion: Criterion, weighting: Weighting, *, oblique: bool
) -> Array:
    """At a stationary point, and relative to the typical gradient: positive at a minimum and negative at a saddle."""
    weighted = weighting(unrotated)
    eigenvalues = curvatures(_space(criterion, oblique), matrix, weighted, criterion)
    return eigenvalues.min(initial=jnp.inf) / _gradient_scale(criterion, weighted)


@full_precision
def sharpness(solution: Solution, criterion: Criterion, weighting: Weighting, step: Array) -> Array:
    """The criterion's curvature at a solution, over its average curvature within `step` of it."""
    loadings = weighting(solution.loadings @ solution.matrix.T) @ Oblique.transform(solution.matrix)
    move = step * np.random.default_rng(0).choice([-1, 1], loadings.shape).astype(loadings.dtype)
    gradient = jax.grad(lambda at: criterion(at, solution.phi))
    across = (gradient(loadings + move) - gradient(loadings - move)) / 2
    return jnp.linalg.norm(jax.jvp(gradient, (loadings,), (move,))[1]) / jnp.linalg.norm(across)


@full_precision
def relative_value(solution: Solution, criterion: Criterion, weighting: Weighting) -> Array:
    """The criterion at any solution, on the scale of `Outcome.value`."""
    weighted = weighting(solution.loadings @ solution.matrix.T)
    value = criterion(weighted @ Oblique.transform(solution.matrix), solution.phi)
    return value / _gradient_scale(criterion, weighted)


@full_precision
def random_starts(factors: int, count: int, seed: int | Array) -> AnyArray:
    """Uniformly random orthogonal matrices, after a first that is close to the identity.

    The identity itself can be a stationary point that is no minimum.
    """
    draws = normal_draws(seed, (count, factors, factors))
    xp = namespace(draws)
    orthogonal, triangular = xp.linalg.qr(xp.concat([identity(draws) + FIRST_START_NOISE * draws[:1], draws[1:]]))
    return orthogonal * xp.sign(xp.diagonal(triangular, axis1=1, axis2=2))[:, None]


@full_precision
def rotate_from(
    unrotated: Array,
    start: Array,
    criterion: Criterion,
    weighting: Weighting,
    limits: Limits,
    trial: Array | None = None,
    *,
    oblique: bool,
    optimizer: Any = None,
) -> Rotation:
    """Descend from one start to a minimum of the criterion. Padded loadings need a padded `trial_rotation`."""
    space, weighted = _space(criterion, oblique), weighting(unrotated)
    scale, axes = _gradient_scale(criterion, weighted, trial), weighted.T
    factors = unrotated.shape[1] if trial is None else (trial**2).sum()

    def value_of(loadings: Array, matrix: Array) -> Array:
        return criterion(loadings, space.phi(matrix)) / scale

    def value_at(matrix: Array) -> Array:
        return value_of(weighted @ space.transform(matrix), matrix)

    def evaluate(matrix: Array) -> Evaluation:
        transform = space.transform(matrix)
        loadings = weighted @ transform
        value, (by_loadings, through_phi) = jax.value_and_grad(value_of, (0, 1))(loadings, matrix)
        gradient = space.tangent(matrix, space.pull_back(transform, axes @ by_loadings) + through_phi)
        sizes = (loadings**2).sum(axis=0)
        sizes = jnp.fmax(sizes * (factors / sizes.sum()), LEAST_RELATIVE_SIZE)
        direction = space.direction(matrix, gradient, sizes)
        return Evaluation(value, gradient, jnp.where(_collapsed(transform), 0, direction))

    start = start.astype(unrotated.dtype)
    if optimizer is None:
        matrix, outcome = descend(evaluate, space.retraction, start, limits)
    else:
        start = space.retraction(start)
        matrix, outcome = descend_by(optimizer, value_at, evaluate, space.retraction, start, limits)
    transform = space.transform(matrix)
    outcome = outcome._replace(status=jnp.where(_collapsed(transform), Status.COLLAPSED.value, outcome.status))
    return Rotation(unrotated @ transform, space.phi(matrix), matrix, outcome.value * scale, outcome)


@full_precision
def start_near(unrotated: AnyArray, structure: AnyArray) -> AnyArray:
    """The matrix, not yet a rotation, that takes the loadings closest to a given structure."""
    gram = unrotated.mT @ unrotated
    ridge = epsilon(gram) ** 0.5 * gram.max(axis=(-2, -1), keepdims=True) * identity(gram)
    return namespace(gram).linalg.solve(gram + ridge, unrotated.mT @ structure + ridge)


@full_precision
def promax(varimax: Rotation, power: Array, factors: Array | None = None) -> Rotation:
    """Regress a sharpened copy of an orthogonal solution on itself, as SPSS does. Any past `factors` are padding."""
    directions = varimax.loadings / row_lengths(varimax.loadings)
    sharpened = jnp.sign(directions) * jnp.abs(directions) ** jnp.asarray(power, directions.dtype)
    gram = varimax.loadings.T @ varimax.loadings
    padding = identity(gram) * (jnp.arange(len(gram)) >= (len(gram) if factors is None else factors))
    coefficients = inverse(gram + padding) @ (varimax.loadings.T @ sharpened) + padding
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


def _space(criterion: Criterion, oblique: bool) -> Geometry:
    return geometry(oblique and criterion.promax_power is None)


def trial_rotation(factors: int) -> np.ndarray:
    """One with nothing special about it, at which the criterion's gradient is typical."""
    return random_starts(factors, 2, seed=1)[1]


def _gradient_scale(criterion: Criterion, loadings: Array, trial: AnyArray = None) -> Array:
    """The typical size of the gradient. Dividing by it frees the tolerance from the criterion's units."""
    trial = (trial_rotation(loadings.shape[1]) if trial is None else trial).astype(loadings.dtype)
    rotated, factors = loadings @ trial, (trial**2).sum()
    by_loadings, by_phi = jax.grad(criterion, argnums=(0, 1))(rotated, identity(loadings))
    size = (jnp.abs(by_loadings * rotated).sum() + jnp.abs(by_phi).sum()) / factors
    return jnp.where(size > 0, size, 1)


def _collapsed(transform: Array) -> Array:
    # The transform's squared column lengths are the diagonal of the inverse of Phi.
    return ~((transform**2).sum(axis=0) < 1 / LEAST_OWN_VARIANCE).all()
