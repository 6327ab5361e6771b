"""The second stage: from a matrix to unrotated loadings."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxfa.core import axes, minres, normal_theory
from jaxfa.core.derivatives.extraction import (
    follow_components,
    follow_minres,
    follow_normal_theory,
    follow_orientation,
    follow_weighted,
)
from jaxfa.core.derivatives.implicit import solved
from jaxfa.core.descent import Limits, Outcome, best_attempt
from jaxfa.core.moments import Moments, sampling_variances, standardised
from jaxfa.core.products import in_units
from jaxfa.core.resampling import normal_draws
from jaxfa.core.status import Status, flagged, usable
from jaxfa.linalg import (
    AnyArray,
    descending_eigh,
    diagonal,
    epsilon,
    full_precision,
    identity,
    is_singular,
    namespace,
)

LEAST_UNIQUENESS = 0.005  # as a share of the variance
LEAST_SAMPLING_VARIANCE = 1e-3  # keeps a correlation near 1 from taking all the weight
SHORTEST_AXIS = 0.01  # its eigenvalue over the least variance; a zero column would be a saddle point
AT_BOUND = 200  # roundings
SEARCHED = ("minres", "dwls", "ml", "gls")  # the methods that need a start, and can have local minima
NEEDS_INVERSE = ("ml", "gls")  # these are also the ones that rescale with the variables
METHODS = (*SEARCHED, "pca", "spss-paf")

# Local minima differ in their weakest factors, so the starts vary those among the next few axes.
WEAKEST_VARIED = 2
SPARE_AXES = 5
PLAIN_SWAPS = 3


class Factors(NamedTuple):
    loadings: AnyArray
    uniquenesses: AnyArray


class Extraction(NamedTuple):
    loadings: AnyArray
    uniquenesses: AnyArray
    heywood: AnyArray  # whether each variable is at its bound
    outcome: Outcome


@full_precision
def extract(
    moments: Moments | Array,
    factors: int,
    *,
    method: str = "minres",
    starts: int | Extraction | Factors = 1,
    seed: int | Array = 0,
    limits: Limits = Limits(),
) -> Extraction:
    """Extract factors from a correlation or covariance matrix, keeping the best of some starts.

    `starts` is a number of them, varied by a `seed` or a JAX key. Or it is an earlier extraction to start from, whose
    orientation is then kept. The loadings and uniquenesses have first derivatives with respect to the matrix, in either
    mode. They are NaN where the status says that there was no matrix to work on.

    >>> matrix = jnp.full((4, 4), 0.49) + 0.51 * jnp.eye(4)
    >>> print(f"{extract(matrix, 1, method='ml').loadings[0, 0]:.3f}")
    0.700
    """
    if method not in METHODS:
        raise ValueError(f"Unknown method {method!r}. Choose from: {', '.join(METHODS)}.")
    if not isinstance(moments, Moments):
        moments = Moments(moments, jnp.array(jnp.nan), jnp.int32(Status.OK))
    if not 1 <= factors <= len(moments.matrix):
        raise ValueError(f"Cannot extract {factors} factors from {len(moments.matrix)} variables.")
    if isinstance(starts, int | np.integer):
        begin = _mixtures(min(factors + SPARE_AXES, len(moments.matrix)), factors, int(starts), seed)
    else:
        begin = Factors(starts.loadings, starts.uniquenesses)
    return _extract(moments, begin, limits, factors=factors, method=method)


@partial(jax.jit, static_argnames=("factors", "method"))
def _extract(moments: Moments, starts: Array | Factors, limits: Limits, *, factors: int, method: str) -> Extraction:
    absent = ~jnp.isfinite(moments.matrix).all()
    status = jnp.maximum(moments.status, flagged(absent, Status.MISSING))
    moments = moments._replace(matrix=jnp.where(absent, identity(moments.matrix), moments.matrix), status=status)
    starts = jax.tree.map(lambda part: lax.stop_gradient(part).astype(moments.matrix.dtype), starts)
    search = partial(_best_extraction, starts=starts, limits=limits, factors=factors, method=method)
    found = solved(search, partial(follow_extraction, method=method), moments)
    nothing = jnp.where(found.outcome.status >= Status.SINGULAR.value, jnp.nan, 0)
    return found._replace(loadings=found.loadings + nothing, uniquenesses=found.uniquenesses + nothing)


def _best_extraction(
    moments: Moments, *, starts: Array | Factors, limits: Limits, factors: int, method: str
) -> Extraction:
    if method == "pca":
        return components(moments, factors=factors)
    if method == "spss-paf":
        return extract_as_spss(moments, limits, factors=factors)
    if method in NEEDS_INVERSE:
        moments = moments._replace(status=invertibility(moments))
    if isinstance(starts, Factors):
        return extract_from(moments, starts, limits, method=method)
    varied = _mixed(first_axes(moments.matrix, factors=factors, method=method), starts)
    attempts = jax.vmap(lambda start: extract_from(moments, start, limits, method=method))(varied)
    return on_principal_axes(best_attempt(attempts), method=method)


@full_precision
def follow_extraction(extraction: Extraction, moments: Moments, *, method: str) -> Extraction:
    """The extraction as a function of the moments, to first order. SPSS's is treated as if it had converged."""
    moments = moments._replace(matrix=(moments.matrix + moments.matrix.T) / 2)
    units = _units(moments.matrix, method)
    fixed, held = lax.stop_gradient(units), extraction.heywood & (method != "spss-paf")
    matrix, loadings = moments.matrix / units / units.T, extraction.loadings / fixed
    if method in NEEDS_INVERSE:
        uniquenesses = extraction.uniquenesses / fixed[:, 0] ** 2
        loadings, uniquenesses = follow_normal_theory(method, loadings, uniquenesses, held, matrix)
        loadings = follow_orientation(loadings, loadings / uniquenesses[:, None])
    else:
        if method == "pca":
            loadings = follow_components(loadings, matrix)
        elif method == "dwls":
            loadings = follow_weighted(loadings, held, matrix, _inverse_variances(matrix, moments.variances))
        else:
            loadings = follow_minres(loadings, held, matrix, LEAST_UNIQUENESS)
        loadings = follow_orientation(loadings, loadings)
        uniquenesses = diagonal(matrix)[:, 0] - (loadings**2).sum(axis=1)
    return extraction._replace(loadings=loadings * units, uniquenesses=uniquenesses * units[:, 0] ** 2)


def invertibility(moments: Moments) -> Array:
    """The status of the moments, for a method that needs their inverse."""
    return jnp.maximum(moments.status, flagged(is_singular(standardised(moments.matrix)), Status.SINGULAR))


@full_precision
def first_axes(matrix: Array, *, factors: int, method: str) -> Factors:
    """The usual first guess, from squared multiple correlations, with spare axes beside it."""
    xp, units = namespace(matrix), _units(matrix, method)
    matrix = matrix / units / units.mT
    uniquenesses = axes.unexplained(matrix)[..., None]
    scales = xp.ones_like(units)
    if method in NEEDS_INVERSE:  # Joreskog's (1967) start
        uniquenesses = xp.maximum(uniquenesses * (1 - factors / matrix.shape[-1] / 2), LEAST_UNIQUENESS)
        scales = uniquenesses**0.5
    reduced = (matrix - uniquenesses * identity(matrix)) / scales / scales.mT
    least = SHORTEST_AXIS * diagonal(matrix).min(axis=-2, keepdims=True)
    loadings = axes.principal_axes(reduced, factors + SPARE_AXES, least) * scales
    return Factors(loadings * units, (uniquenesses * units**2)[..., 0])


@full_precision
def varied_starts(origin: Factors, factors: int, count: int, seed: int) -> Factors:
    """Starts on a new axis before the variables', made from `first_axes`. The first is the usual."""
    return _mixed(origin, _mixtures(origin.loadings.shape[-1], factors, count, seed).astype(origin.loadings.dtype))


def _mixed(origin: Factors, mixtures: AnyArray) -> Factors:
    uniquenesses = origin.uniquenesses[..., None, :].repeat(len(mixtures), axis=-2)
    return Factors(origin.loadings[..., None, :, :] @ mixtures, uniquenesses)


def _mixtures(size: int, factors: int, count: int, seed: int | Array) -> AnyArray:
    """Starts x axes x factors: the usual one, then some that swap the last axis, then random ones."""
    plain, varied = min(count, 1 + min(PLAIN_SWAPS, size - factors)), min(WEAKEST_VARIED, factors)
    mixtures = np.tile(np.eye(size, factors), (count, 1, 1))
    mixtures[:plain, :, -1] = np.eye(size)[factors - 1 : factors - 1 + plain]
    mixtures[plain:, :, -varied:] = 0
    draws = normal_draws(seed, (count - plain, size - factors + varied, varied))
    xp, margins = namespace(draws), ((plain, 0), (factors - varied, 0), (factors - varied, 0))
    return mixtures + xp.pad(xp.linalg.qr(draws)[0], margins)


@full_precision
def extract_from(moments: Moments, start: Factors, limits: Limits, *, method: str) -> Extraction:
    """Descend from one start to a minimum of the method's discrepancy."""
    units = _units(moments.matrix, method)
    matrix = in_units(moments.matrix, units)
    loadings = start.loadings / units
    uniquenesses = start.uniquenesses / units[:, 0] ** 2
    limits = limits._replace(max_iterations=jnp.where(usable(moments.status), limits.max_iterations, 0))
    if method in NEEDS_INVERSE:
        loadings, uniquenesses, outcome = normal_theory.minimise(
            method, matrix, loadings, uniquenesses, LEAST_UNIQUENESS, limits
        )
    else:
        weights = _inverse_variances(matrix, moments.variances) if method == "dwls" else None
        loadings, outcome = minres.minimise(matrix, loadings, LEAST_UNIQUENESS, limits, weights)
        uniquenesses = diagonal(matrix)[:, 0] - (loadings**2).sum(axis=1)
    return _conclude(moments, Factors(loadings * units, uniquenesses * units[:, 0] ** 2), outcome)


@full_precision
def on_principal_axes(extraction: Extraction, *, method: str) -> Extraction:
    """Rotate the loadings to the method's customary orientation. A solver leaves them near its start."""
    loadings = extraction.loadings
    weighted = loadings / extraction.uniquenesses[..., None] if method in NEEDS_INVERSE else loadings
    gram = namespace(loadings).nan_to_num(loadings.mT @ weighted)
    return extraction._replace(loadings=axes.pointing_up(loadings @ descending_eigh(gram)[1]))


def components(moments: Moments, *, factors: int) -> Extraction:
    return as_components(moments, axes.principal_axes(moments.matrix, factors))


def as_components(moments: Moments, loadings: AnyArray) -> Extraction:
    xp = namespace(loadings)
    left = xp.maximum(diagonal(moments.matrix)[..., 0] - (loadings**2).sum(axis=-1), 0)
    status = xp.maximum(moments.status, flagged(xp.isnan(left).any(axis=-1), Status.NOT_CONVERGED))
    zero = xp.zeros_like(left[..., 0])
    return Extraction(loadings, left, xp.zeros_like(left, bool), Outcome(zero, status, 0 * status, zero))


@full_precision
def extract_as_spss(moments: Moments, limits: Limits, *, factors: int) -> Extraction:
    loadings, outcome = axes.iterate_as_spss(moments.matrix, factors, limits.max_iterations)
    uniquenesses = diagonal(moments.matrix)[:, 0] - (loadings**2).sum(axis=1)
    return _conclude(moments, Factors(loadings, uniquenesses), outcome)


def _inverse_variances(correlations: Array, variances: Array | None) -> Array:
    return 1 / jnp.maximum(sampling_variances(correlations, variances), LEAST_SAMPLING_VARIANCE)


def _units(matrix: Array, method: str) -> Array:
    """A column of scales that bring the matrix to order 1 and leave the method's answer as it is."""
    variances = diagonal(matrix)
    if method not in NEEDS_INVERSE:
        variances = namespace(variances).ones_like(variances) * variances.mean(axis=-2, keepdims=True)
    return variances**0.5


def _conclude(moments: Moments, factors: Factors, outcome: Outcome) -> Extraction:
    shares = factors.uniquenesses / diagonal(moments.matrix)[:, 0]
    heywood = shares < LEAST_UNIQUENESS + AT_BOUND * epsilon(shares)
    status = jnp.maximum(jnp.maximum(moments.status, outcome.status), flagged(heywood.any(), Status.HEYWOOD))
    return Extraction(*factors, heywood, outcome._replace(status=status))
