"""Loadings that come straight from an eigendecomposition."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfa.core.descent import Outcome
from jaxfa.core.moments import standardised
from jaxfa.core.status import Status, flagged
from jaxfa.linalg import AnyArray, descending_eigh, diagonal, epsilon, identity, namespace, while_loop

SPSS_TOLERANCE = 0.001


def principal_axes(matrix: AnyArray, count: int, least: AnyArray | float = 0.0) -> AnyArray:
    """The leading eigenvectors, scaled by their root eigenvalues, which count as at least `least`."""
    values, vectors = descending_eigh(matrix)
    lengths = namespace(matrix).maximum(values[..., None, :count], least) ** 0.5
    return pointing_up(vectors[..., :count] * lengths)


def pointing_up(loadings: AnyArray) -> AnyArray:
    """Fix the signs of eigenvectors, which would otherwise depend on the order of the variables."""
    cubes = (loadings * loadings**2).sum(axis=-2, keepdims=True)
    return namespace(loadings).where(cubes < 0, -loadings, loadings)


def unexplained(matrix: AnyArray) -> AnyArray:
    """The variance of each variable that regression on the others leaves.

    A trace of ridge gives the right limit, zero, for a variable that the others determine.
    """
    ridged = standardised(matrix) + epsilon(matrix) ** (2 / 3) * identity(matrix)
    # JAX's `inv` permutes a constant identity, which explicit sharding finds ambiguous.
    precision = (
        np.linalg.inv(ridged)
        if isinstance(ridged, np.ndarray)
        else jnp.linalg.solve(ridged, ridged**0.0 * identity(ridged))
    )
    return (diagonal(matrix) / diagonal(precision))[..., 0]


def iterate_as_spss(matrix: Array, factors: int, max_iterations: Array) -> tuple[Array, Outcome]:
    """Classical principal axes, stopped early and with absolute eigenvalues, as SPSS has them."""
    variances = matrix.diagonal()

    def refit(state: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
        _, communalities, _, iterations = state
        values, vectors = descending_eigh(matrix + jnp.diag(communalities - variances))
        loadings = vectors[:, :factors] * jnp.sqrt(jnp.abs(values[:factors]))
        updated = (loadings**2).sum(axis=1)
        return loadings, updated, jnp.abs((updated - communalities) / variances).max(), iterations + 1

    initial = (matrix[:, :factors], variances - unexplained(matrix), jnp.ones_like(variances[0]), jnp.int32(0))
    loadings, _, change, iterations = while_loop(
        lambda state: (state[2] >= SPSS_TOLERANCE) & (state[3] < max_iterations), refit, initial
    )
    status = flagged(~(change < SPSS_TOLERANCE), Status.NOT_CONVERGED)
    return pointing_up(loadings), Outcome(jnp.zeros_like(change), status, iterations, change)
