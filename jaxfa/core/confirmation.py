"""A confirmatory model of one matrix, by maximum likelihood."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfa.core.derivatives.implicit import newton_step, pseudo_inverse, solved
from jaxfa.core.descent import Limits, Outcome
from jaxfa.core.discrepancies import STEPS_IN_A_ROUND, Likelihood, frame_of, minimise, normal_metric, value_of
from jaxfa.core.moments import Moments
from jaxfa.core.status import Status, flagged, usable
from jaxfa.core.structure import Implied, Parts, Structure
from jaxfa.linalg import AnyArray, full_precision, while_loop

FIRST_COMMUNALITY = 0.5


class Confirmation(NamedTuple):
    loadings: AnyArray
    phi: AnyArray
    uniquenesses: AnyArray
    implied: AnyArray  # the matrix
    outcome: Outcome


@full_precision
def confirm(moments: Moments, pattern: np.ndarray, *, limits: Limits = Limits()) -> Confirmation:
    """Fit factors that have unit variances and may correlate. `pattern` says which loadings are free; the rest are 0.

    The pattern cannot be traced, and must identify the model. Each factor starts out pointing the way of its first
    indicator. The result has first derivatives with respect to the matrix.
    """
    pattern, matrix = np.asarray(pattern, bool), jnp.asarray(moments.matrix)
    if pattern.ndim != 2 or len(pattern) != len(matrix) or not pattern.any(axis=0).all():
        raise ValueError(f"The pattern needs a row for each of {len(matrix)} variables, and a True for each factor.")
    structure = _structure(pattern, matrix.dtype)
    return _confirm(moments, structure, _start(pattern, matrix), limits)


def _structure(pattern: np.ndarray, dtype: np.dtype) -> Structure:
    """The free parameters are the loadings, then the correlations, then the uniquenesses."""
    (size, factors), count = pattern.shape, pattern.sum()
    below = np.tri(factors, k=-1, dtype=bool)
    correlations = (count + below.cumsum().reshape(below.shape)) * below
    places = Parts(
        pattern.cumsum().reshape(pattern.shape) * pattern,
        0 * correlations,
        correlations + correlations.T,
        np.diag(count + below.sum() + 1 + np.arange(size)),
        np.zeros((size, 1), int),
        np.zeros((factors, 1), int),
    )
    fixed = jax.tree.map(lambda part: np.zeros(part.shape, dtype), places)
    return Structure(fixed._replace(factor_residuals=np.eye(factors, dtype=dtype)), places, 0, (), False)


def _start(pattern: np.ndarray, matrix: Array) -> Array:
    variances, factors = matrix.diagonal(), pattern.shape[1]
    sizes = (FIRST_COMMUNALITY * variances / np.maximum(pattern.sum(axis=1), 1).astype(matrix.dtype)) ** 0.5
    loadings = jnp.copysign(sizes[:, None], matrix[:, pattern.argmax(axis=0)])
    correlations = jnp.zeros(factors * (factors - 1) // 2, matrix.dtype)
    return jnp.concat([loadings[pattern], correlations, (1 - FIRST_COMMUNALITY) * variances])


@jax.jit
def _confirm(moments: Moments, structure: Structure, start: Array, limits: Limits) -> Confirmation:
    limits = limits._replace(max_iterations=jnp.where(usable(moments.status), limits.max_iterations, 0))
    search = partial(_scored, start=jax.lax.stop_gradient(start), limits=limits)
    free, outcome = solved(search, _follow, moments.matrix, structure)
    parts = structure.parts(free)
    uniquenesses = parts.residuals.diagonal()
    improper = (uniquenesses < 0).any() | ~jnp.isfinite(jnp.linalg.cholesky(parts.factor_residuals)).all()
    status = jnp.maximum(jnp.maximum(moments.status, outcome.status), flagged(improper, Status.HEYWOOD))
    implied = structure.implied(parts).covariances
    return Confirmation(parts.loadings, parts.factor_residuals, uniquenesses, implied, outcome._replace(status=status))


def _scored(matrix: Array, structure: Structure, *, start: Array, limits: Limits) -> tuple[Array, Outcome]:
    """As `jaxfa.cfa` does: short descents, each scaled by the information where the last one ended."""

    def implied(free: Array) -> Implied:
        return structure.implied(structure.parts(free))

    def advance(state: tuple[Array, Outcome]) -> tuple[Array, Outcome]:
        free, before = state
        jacobian = jax.jacfwd(lambda free: structure.stacked(implied(free)))(free).T
        frame = frame_of(normal_metric(implied(free).covariances)(jacobian).astype(free.dtype))
        brief = limits._replace(max_iterations=STEPS_IN_A_ROUND)
        free, outcome = minimise(Likelihood(Implied(None, matrix)), free, structure, None, frame, brief)
        return free, outcome._replace(iterations=before.iterations + jnp.maximum(outcome.iterations, 1))

    def unfinished(state: tuple[Array, Outcome]) -> Array:
        value, status, iterations, _ = state[1]
        return (status != Status.OK.value) & jnp.isfinite(value) & (iterations < limits.max_iterations)

    zero = jnp.zeros((), start.dtype)
    return while_loop(unfinished, advance, (start, Outcome(zero, jnp.int32(Status.NOT_CONVERGED), jnp.int32(0), zero)))


def _follow(solution: tuple[Array, Outcome], matrix: Array, structure: Structure) -> tuple[Array, Outcome]:
    free, outcome = solution

    def objective(move: Array, matrix: Array) -> Array:
        return value_of(free + move, Likelihood(Implied(None, matrix)), structure, None)

    def invert(hessian: Array) -> Array:
        units = abs(jnp.outer(hessian.diagonal(), hessian.diagonal())) ** -0.5
        return pseudo_inverse(hessian * units) * units

    return free + newton_step(objective, len(free), invert, matrix), outcome
