"""Parallel analysis (Horn, 1965): the eigenvalues that exceed those of data without any factors."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxfa.core.axes import unexplained
from jaxfa.core.moments import Moments, standardised
from jaxfa.core.resampling import normal_covariances
from jaxfa.linalg import AnyArray, full_precision, identity, namespace

DRAWS, QUANTILE = 1000, 0.95
ROUNDING = 1e-9  # an eigenvalue of exactly 1, or 0, exceeds nothing


class ParallelAnalysis(NamedTuple):
    factors: AnyArray  # the number to keep
    eigenvalues: AnyArray
    chance: AnyArray  # the quantile of each, where there are no factors


@partial(jax.jit, static_argnames=("draws", "of_factors"))
@full_precision
def parallel_analysis(
    moments: Moments,
    *,
    draws: int = DRAWS,
    quantile: float = QUANTILE,
    of_factors: bool = False,
    seed: int | Array = 0,
) -> ParallelAnalysis:
    """Against normal scores. A whole number as the seed gives the draws of `jaxfa.retention`; a JAX key will do too.

    `of_factors` puts squared multiple correlations on the diagonal.
    """

    def drawn(number: Array) -> Array:
        covariances = normal_covariances(seed, number, identity(moments.matrix), moments.n)
        return spectrum(standardised(covariances), of_factors=of_factors)

    observed = spectrum(standardised(moments.matrix), of_factors=of_factors)
    chance = jnp.quantile(lax.map(drawn, jnp.arange(draws, dtype=jnp.uint32)), quantile, axis=0)
    return ParallelAnalysis(leading(observed, chance), observed, chance)


def spectrum(correlations: AnyArray, *, of_factors: bool = False) -> AnyArray:
    """The eigenvalues of a matrix or of each of a stack, largest first."""
    if of_factors:
        correlations = correlations - unexplained(correlations)[..., None] * identity(correlations)
    return namespace(correlations).linalg.eigvalsh(correlations)[..., ::-1]


def leading(observed: AnyArray, reference: AnyArray) -> AnyArray:
    """How many exceed their reference before the first that falls short."""
    return (observed > reference + ROUNDING).cumprod(axis=-1).sum(axis=-1)
