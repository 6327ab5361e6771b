"""What the first stage returns, and the sums that most forms of it start from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxfa.linalg import AnyArray, as_real, diagonal, epsilon, full_precision, identity, namespace

LEAST_EIGENVALUE = 1e-4  # of a repaired matrix
NUMBERS_IN_BLOCK = 2**23  # of products of features, within the next limits on its pairs
FEWEST_PAIRS, MOST_PAIRS = 8, 64


class Moments(NamedTuple):
    matrix: AnyArray
    n: AnyArray
    status: AnyArray
    variances: AnyArray = None  # of each cell's estimate, times n; None stands for normal theory
    thresholds: AnyArray = None  # of each ordinal variable
    sparse: AnyArray = None  # the pairs whose 2 x 2 table had an empty cell
    repaired: AnyArray = None  # whether the matrix was indefinite
    means: AnyArray = None  # beside covariances, and from FIML
    deviations: AnyArray = None  # from FIML


Correlator = Callable[[Array], Moments]  # from the row weights


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Summed:
    """A correlator that needs only the weighted sums of products of some features of each row.

    That lets many resamples share one matrix product, and lets the jackknife subtract a row from a total.
    """

    features: AnyArray  # a column for each row
    from_sums: Callable[[Array], Moments]

    @full_precision
    def __call__(self, weights: AnyArray) -> Moments:
        return self.from_sums(cross_products(self.features, as_real(weights, self.features)))


@full_precision
def cross_products(features: AnyArray, weights: AnyArray) -> Array:
    """The sum over rows of `weight * outer(row, row)`. `features` has a column for each row."""
    return (features * weights) @ features.T


@full_precision
def cross_products_in_blocks(features: Array, weights: Array, rows: Array, *, block: int, batched: bool) -> Array:
    """The same, over as many blocks as hold the first `rows`.

    Say `batched` under a wide `vmap` over the weights. The products of pairs of features are then formed
    once for all lanes, a few at a time, and meet all the weights in one matrix product.
    """
    size, dtype = len(features), jnp.promote_types(weights.dtype, "int32")

    def total(of_block: Callable[[Array, Array], Array], shape: tuple[int, ...]) -> Array:
        def add(number: Array, sums: Array) -> Array:
            parts = (lax.dynamic_slice_in_dim(whole, number * block, block, -1) for whole in (features, weights))
            return sums + of_block(*parts)

        return lax.fori_loop(0, -(-rows // block), add, jnp.zeros(shape, dtype))

    if not batched:
        return total(cross_products, (size, size))
    left, right = np.triu_indices(size)
    cell = np.zeros((size, size), np.int32)
    cell[left, right] = cell[right, left] = np.arange(len(left))
    groups = -(-len(left) // int(np.clip(NUMBERS_IN_BLOCK // block, FEWEST_PAIRS, MOST_PAIRS)))
    pairs = [np.resize(side, (groups, -(-len(left) // groups))).astype(np.int32) for side in (left, right)]

    def of_block(features: Array, weights: Array) -> Array:
        def of_pairs(pair: list[Array]) -> Array:
            products = (features[pair[0]] * features[pair[1]]).astype(weights.dtype)
            return jnp.matmul(products, weights, preferred_element_type=dtype)

        return lax.map(of_pairs, pairs)

    return total(of_block, pairs[0].shape).ravel()[cell]


def sampling_variances(correlations: AnyArray, variances: AnyArray) -> AnyArray:
    return (1 - correlations**2) ** 2 if variances is None else variances


def standardised(covariances: AnyArray) -> AnyArray:
    """Correlations from covariances."""
    deviations = diagonal(covariances) ** 0.5
    return covariances / deviations / deviations.mT


@full_precision
def repair(moments: Moments) -> Moments:
    """Raise an indefinite matrix's small eigenvalues to a floor, and restore its diagonal.

    Cells that were estimated one pair at a time need not fit together.
    """
    xp, matrix = namespace(moments.matrix), moments.matrix
    values, vectors = xp.linalg.eigh(standardised(matrix))
    indefinite = values[..., 0] < -(epsilon(matrix) ** (2 / 3))
    raised = standardised(vectors * xp.maximum(values[..., None, :], LEAST_EIGENVALUE) @ vectors.mT)
    deviations = diagonal(matrix) ** 0.5
    mend = indefinite[..., None, None] & (identity(matrix) == 0)
    mended = (raised + raised.mT) / 2 * (deviations * deviations.mT)
    return moments._replace(matrix=xp.where(mend, mended, matrix), repaired=indefinite)
