"""The first stage: from rows and a weight for each to the matrix that is factored."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxfa.core.linalg import AnyArray, diagonal, epsilon, full_precision, identity, namespace
from jaxfa.core.status import Status, flagged


class Moments(NamedTuple):
    matrix: Array
    n: Array
    status: Array


@full_precision
def cross_products(features: Array, weights: AnyArray, *, batched: bool = False) -> Array:
    """The sum over rows of `weight * outer(row, row)`. `features` has a column for each row.

    Say `batched` under a wide `vmap` over the weights. The products of pairs of features are then formed
    once for all lanes, a block at a time, and each block meets all the weights in one matrix product.
    """
    if not batched:
        return (features * weights) @ features.T
    left, right = np.triu_indices(len(features))
    cell = np.zeros((len(features),) * 2, np.int32)
    cell[left, right] = cell[right, left] = np.arange(len(left))
    blocks = -(-len(left) // int(np.clip(2**23 // features.shape[1], 8, 64)))
    pairs = [np.resize(side, (blocks, -(-len(left) // blocks))) for side in (left, right)]
    return lax.map(lambda pair: (features[pair[0]] * features[pair[1]]) @ weights, pairs).ravel()[cell]


def standardised(covariances: AnyArray) -> AnyArray:
    """Correlations from covariances."""
    deviations = diagonal(covariances) ** 0.5
    return covariances / deviations / deviations.mT


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Pearson:
    """Product-moment correlations, or covariances, as a function of the row weights."""

    features: Array  # ones, then each standardised variable
    scales: Array
    covariance: bool = field(default=False, metadata={"static": True})

    @classmethod
    def prepare(cls, data: AnyArray, *, covariance: bool = False) -> Self:
        """Standardise NumPy or JAX data once, so that the sums of products lose no digits."""
        xp = namespace(data)
        centred = data - data.mean(axis=0)
        reach = abs(centred).max(axis=0)
        reach = xp.where(reach > 0, reach, 1)
        spread = (centred / reach).std(axis=0)
        scales = reach * xp.where(spread > 0, spread, 1)
        return cls(xp.concat([xp.ones_like(data[:, :1].T), (centred / scales).T]), scales, covariance)

    def from_sums(self, sums: Array) -> Moments:
        xp, n = namespace(sums), sums[0, 0]
        means, squares = sums[0, 1:] / n, sums[1:, 1:] / n
        covariances = squares - xp.outer(means, means)
        floor = 1000 * epsilon(sums) * xp.maximum(squares.diagonal(), 1)
        constant = ~(covariances.diagonal() > floor).all()
        # Later stages get a harmless matrix in place of NaN, and the status tells what happened.
        covariances = xp.where(constant, identity(covariances), covariances)
        if self.covariance:
            matrix = covariances * xp.outer(self.scales, self.scales) * n / (n - 1)
        else:
            matrix = standardised(covariances)
        return Moments(matrix, n, flagged(constant, Status.CONSTANT))

    def __call__(self, weights: AnyArray, *, batched: bool = False) -> Moments:
        return self.from_sums(cross_products(self.features, weights, batched=batched))


@jax.jit
def correlate(data: Array, weights: Array | None = None) -> Moments:
    """Pearson correlations of the columns of `data`, with each row counted `weights` times."""
    return Pearson.prepare(data)(jnp.ones_like(data[:, 0]) if weights is None else weights)
