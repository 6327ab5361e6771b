"""A correlation or covariance matrix that is never formed. Its products come from the rows, dense or sparse."""

from dataclasses import dataclass, replace
from typing import Self

import jax
import numpy as np
from jax import Array

from jaxfa.core.correlations.product_moment import is_constant
from jaxfa.core.moments import Moments
from jaxfa.core.status import Status, flagged
from jaxfa.linalg import AnyArray, full_precision, identity, namespace


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Products:
    """Stands for the matrix in `axes @ matrix`, which is all that PCA, minres and ML need of it."""

    table: AnyArray  # rows x variables
    shares: AnyArray  # of the rows, which sum to 1
    means: AnyArray  # of the table's columns
    scales: AnyArray  # what the centred columns are multiplied by
    variances: AnyArray  # after that
    removed: AnyArray = None  # from the diagonal

    __array_ufunc__ = None  # so that NumPy leaves a product to us

    def scores(self, axes: AnyArray) -> AnyArray:
        """Axes x rows: the centred, scaled rows in the direction of each axis."""
        scaled = axes * self.scales
        by_row = self.table @ scaled.T
        if isinstance(by_row, Array):  # XLA would fold the next transpose into that product, and halve its speed
            by_row = jax.lax.optimization_barrier(by_row)
        return by_row.T - (scaled @ self.means)[:, None]

    def __rmatmul__(self, axes: AnyArray) -> AnyArray:
        # The weighted scores sum to zero, so the table needs no centring this time.
        product = (self.scores(axes) * self.shares) @ self.table * self.scales
        return product if self.removed is None else product - axes * self.removed

    def diagonal(self) -> AnyArray:
        return self.variances

    @property
    def dtype(self) -> np.dtype:
        return self.variances.dtype


@full_precision
def moments_of_rows(table: AnyArray, weights: AnyArray, units: AnyArray = None) -> Moments:
    """Correlations of the table's columns; or, given the `units` that those are in, covariances."""
    xp, n = namespace(weights), weights.sum()
    shares = weights / n
    means, squares = shares @ table, shares @ table**2
    constant = is_constant(squares - means**2, squares)
    variances = xp.where(constant, 1, squares - means**2)
    scales = variances**-0.5 if units is None else units * (n / (n - 1)) ** 0.5
    return Moments(Products(table, shares, means, scales, variances * scales**2), n, flagged(constant, Status.CONSTANT))


def in_units(matrix: AnyArray, units: AnyArray) -> AnyArray:
    """With each variable divided by its entry in a column of units."""
    if isinstance(matrix, Products):
        return replace(matrix, scales=matrix.scales / units[:, 0], variances=matrix.variances / units[:, 0] ** 2)
    return matrix / units / units.mT


def without_diagonal(matrix: AnyArray) -> AnyArray:
    return (
        replace(matrix, removed=matrix.variances) if isinstance(matrix, Products) else matrix * (1 - identity(matrix))
    )


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Runs:
    """The stored cells of a sparse table's columns, cut into runs of one length and padded with zeros.

    XLA gathers and sums a run in one quick loop, so its slow scatter has only each run's total to place.
    """

    values: AnyArray  # runs x their length
    rows: AnyArray
    columns: AnyArray  # of each run
    empty: AnyArray  # a zero for each column

    def times(self, left: Array) -> Array:
        totals = (left.T[self.rows] * self.values[..., None]).sum(axis=1)
        return jax.ops.segment_sum(totals, self.columns, len(self.empty), indices_are_sorted=True).T


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SparseTable:
    """As much of a sparse array as `Products` uses."""

    by_column: Runs
    by_row: Runs

    def __matmul__(self, right: Array) -> Array:
        return self.by_row.times(right.T).T

    def __rmatmul__(self, left: Array) -> Array:
        return self.by_column.times(left) if left.ndim == 2 else self.by_column.times(left[None])[0]

    def __pow__(self, power: int) -> Self:
        return type(self)(*(replace(runs, values=runs.values**power) for runs in (self.by_column, self.by_row)))
