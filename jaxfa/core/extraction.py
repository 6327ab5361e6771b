"""The second stage: from a matrix to unrotated loadings."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfa.core import axes, likelihood, minres
from jaxfa.core.descent import Limits, Outcome, best
from jaxfa.core.linalg import descending_eigh, epsilon, full_precision, is_singular
from jaxfa.core.moments import Moments
from jaxfa.core.status import Status, flagged, usable

LEAST_UNIQUENESS = 0.005  # as a share of the variance
SEARCHED = ("minres", "ml")  # the methods that need a start, and can have local minima
METHODS = (*SEARCHED, "pca", "spss-paf")

# Local minima differ in their weakest factors, so the starts vary those among the next few axes.
WEAKEST_VARIED = 2
SPARE_AXES = 5
PLAIN_SWAPS = 3


class Factors(NamedTuple):
    loadings: Array
    uniquenesses: Array


class Extraction(NamedTuple):
    loadings: Array  # on their principal axes
    uniquenesses: Array
    heywood: Array  # whether each variable is at its bound
    outcome: Outcome


@partial(jax.jit, static_argnames=("factors", "method", "starts", "seed"))
def extract(
    moments: Moments | Array,
    factors: int,
    *,
    method: str = "minres",
    starts: int = 1,
    seed: int = 0,
    limits: Limits = Limits(),
) -> Extraction:
    """Extract factors from a correlation or covariance matrix, keeping the best of some starts.

    >>> matrix = jnp.full((4, 4), 0.49) + 0.51 * jnp.eye(4)
    >>> print(extract(matrix, 1, method="ml").loadings.ravel().round(3))
    [0.7 0.7 0.7 0.7]
    """
    if method not in METHODS:
        raise ValueError(f"Unknown method {method!r}. Choose from: {', '.join(METHODS)}.")
    if not isinstance(moments, Moments):
        moments = Moments(moments, jnp.array(jnp.nan), jnp.int32(Status.OK))
    if method not in SEARCHED:
        return extract_directly(moments, limits, factors=factors, method=method)
    origin = first_axes(moments, factors=factors, method=method)
    attempts = jax.vmap(lambda start: extract_from(moments, start, limits, method=method))(
        varied_starts(origin, factors, starts, seed)
    )
    winner = best(attempts.outcome)
    return jax.tree.map(lambda leaf: leaf[winner], attempts)


@full_precision
def first_axes(moments: Moments, *, factors: int, method: str) -> Factors:
    """The usual first guess, from squared multiple correlations, with spare axes beside it."""
    units = _units(moments.matrix, method)
    matrix = moments.matrix / units / units.T
    uniquenesses = axes.unexplained(matrix)
    scales = jnp.ones_like(units)
    if method == "ml":  # Joreskog's (1967) start
        uniquenesses = jnp.maximum(uniquenesses * (1 - factors / len(matrix) / 2), LEAST_UNIQUENESS)
        scales = jnp.sqrt(uniquenesses)[:, None]
    reduced = (matrix - jnp.diag(uniquenesses)) / scales / scales.T
    # A zero column would be a saddle point, so each axis has some length.
    least = 0.01 * matrix.diagonal().min()
    loadings = axes.principal_axes(reduced, factors + SPARE_AXES, least) * scales
    return Factors(loadings * units, uniquenesses * units[:, 0] ** 2)


@full_precision
def varied_starts(origin: Factors, factors: int, count: int, seed: int) -> Factors:
    """Starts on a new axis before the variables', from NumPy or JAX `first_axes`. The first is the usual."""
    size = origin.loadings.shape[-1]
    mixtures = np.tile(np.eye(size, factors, dtype=origin.loadings.dtype), (count, 1, 1))
    varied = min(WEAKEST_VARIED, factors)
    random = np.random.default_rng(seed)
    for start in range(1, count):
        if start <= min(PLAIN_SWAPS, size - factors):
            mixtures[start, :, -1] = np.eye(size)[factors - 1 + start]
        else:
            draws = random.standard_normal((size - factors + varied, varied))
            mixtures[start, factors - varied :, -varied:] = np.linalg.qr(draws)[0]
    return Factors(
        origin.loadings[..., None, :, :] @ mixtures, origin.uniquenesses[..., None, :].repeat(count, axis=-2)
    )


@full_precision
def extract_from(moments: Moments, start: Factors, limits: Limits, *, method: str) -> Extraction:
    """Descend from one start to a minimum of the method's discrepancy."""
    units = _units(moments.matrix, method)
    matrix = moments.matrix / units / units.T
    loadings = start.loadings / units
    uniquenesses = start.uniquenesses / units[:, 0] ** 2
    status = moments.status
    if method == "ml":
        status = jnp.maximum(status, flagged(is_singular(matrix), Status.SINGULAR))
    limits = limits._replace(max_iterations=jnp.where(usable(status), limits.max_iterations, 0))
    if method == "ml":
        loadings, uniquenesses, outcome = likelihood.minimise(
            matrix, loadings, uniquenesses, LEAST_UNIQUENESS, limits
        )
        gram = loadings.T @ (loadings / uniquenesses[:, None])
    else:
        loadings, outcome = minres.minimise(matrix, loadings, LEAST_UNIQUENESS, limits)
        uniquenesses = matrix.diagonal() - (loadings**2).sum(axis=1)
        gram = loadings.T @ loadings
    loadings = axes.pointing_up(loadings @ descending_eigh(gram)[1])
    return _conclude(moments, Factors(loadings * units, uniquenesses * units[:, 0] ** 2), outcome, status)


@full_precision
def extract_directly(moments: Moments, limits: Limits, *, factors: int, method: str) -> Extraction:
    """The methods that have one answer and take no start."""
    matrix = moments.matrix
    if method == "pca":
        loadings = axes.principal_axes(matrix, factors)
        status = jnp.maximum(moments.status, flagged(~jnp.isfinite(loadings).all(), Status.NOT_CONVERGED))
        zero = jnp.zeros_like(matrix[0, 0])
        left = jnp.maximum(matrix.diagonal() - (loadings**2).sum(axis=1), 0)
        return Extraction(
            loadings, left, jnp.zeros(len(matrix), bool), Outcome(zero, status, jnp.int32(0), zero)
        )
    loadings, outcome = axes.iterate_as_spss(matrix, factors, limits.max_iterations)
    left = matrix.diagonal() - (loadings**2).sum(axis=1)
    return _conclude(moments, Factors(loadings, left), outcome, moments.status)


def _units(matrix: Array, method: str) -> Array:
    """A column of scales that bring the matrix to order 1 and leave the method's answer as it is."""
    variances = matrix.diagonal()[:, None]
    return jnp.sqrt(variances if method == "ml" else jnp.full_like(variances, variances.mean()))


def _conclude(moments: Moments, factors: Factors, outcome: Outcome, status: Array) -> Extraction:
    shares = factors.uniquenesses / moments.matrix.diagonal()
    heywood = shares < LEAST_UNIQUENESS + 200 * epsilon(shares)
    status = jnp.stack([status, outcome.status, flagged(heywood.any(), Status.HEYWOOD)]).max()
    return Extraction(*factors, heywood, outcome._replace(status=status))
