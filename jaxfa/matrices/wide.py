"""Rows that stand in for their matrix: those with more columns than rows, and sparse ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np
import scipy
from jax.tree_util import Partial

from jaxfa import batch
from jaxfa.core import Moments
from jaxfa.core.axes import pointing_up
from jaxfa.core.correlations.product_moment import FromComplete
from jaxfa.core.products import Products, Runs, SparseTable, moments_of_rows
from jaxfa.data.sample import Sample
from jaxfa.data.sparse import SparseSample
from jaxfa.errors import InputError
from jaxfa.limits import MOST_VARIABLES, check_variables
from jaxfa.linalg import descending_eigh, eigenvalues
from jaxfa.resampling.first_stage import Matrices

MOST_ROWS_DECOMPOSED = 1000  # with more, Lanczos iteration finds the leading axes sooner
RUN_LENGTHS = 2, 16  # the least and the most


@dataclass(frozen=True, eq=False)
class Rows:
    table: Any  # rows x variables, in NumPy or SciPy, with columns of order 1
    units: np.ndarray  # what the columns were divided by
    covariance: bool

    @classmethod
    def of(cls, sample: Sample, covariance: bool) -> Self:
        if isinstance(sample, SparseSample):
            table = sample.table[sample.kept]
            units = abs(table).max(axis=0).toarray().ravel()
            return cls((table / units).tocsr(), units, covariance)
        table = sample.values - sample.values.mean(axis=0)
        units = np.maximum(table.max(axis=0), -table.min(axis=0))
        return cls(np.ascontiguousarray(table / units), units, covariance)

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.table, np.ndarray)

    @cached_property
    def traceable(self) -> tuple[Any, np.ndarray | None]:
        """The table and the units, for `moments_of_rows` in a compiled program."""
        table = SparseTable(_runs(self.table.tocsc()), _runs(self.table.T.tocsc())) if self.is_sparse else self.table
        return table, self.units if self.covariance else None

    def moments(self, weights: np.ndarray) -> Moments:
        return moments_of_rows(self.table, np.asarray(weights, float), self.units if self.covariance else None)

    def leading_axes(self, matrix: Products, count: int) -> np.ndarray:
        """As `principal_axes`, but an axis beyond the rank is zero."""
        rows, size = self.table.shape
        if rows > MOST_ROWS_DECOMPOSED or (matrix.shares < 0).any():
            operator = scipy.sparse.linalg.LinearOperator((size, size), lambda axis: axis.reshape(1, -1) @ matrix)
            values, vectors = scipy.sparse.linalg.eigsh(operator, count, which="LA", v0=np.cos(np.arange(size)))
            return pointing_up(vectors[:, ::-1] * np.sqrt(np.maximum(values[::-1], 0)))
        combinations = descending_eigh(self._among_rows(matrix))[1][:, :count].T * np.sqrt(matrix.shares)
        axes = (combinations @ self.table - np.outer(combinations.sum(axis=1), matrix.means)) * matrix.scales
        return pointing_up(np.pad(axes.T, ((0, 0), (0, count - len(axes)))))

    def eigenvalues(self, matrix: Products) -> np.ndarray:
        rows, size = self.table.shape
        if rows > MOST_VARIABLES:
            raise InputError(f"All the eigenvalues can be had only with up to {MOST_VARIABLES:,} rows or variables.")
        return np.pad(eigenvalues(self._among_rows(matrix)), (0, size))[:size]

    def _among_rows(self, matrix: Products) -> np.ndarray:
        """The rows x rows matrix that has the same eigenvalues."""
        scaled, centre = self.table * matrix.scales, matrix.means * matrix.scales
        products, along = scaled @ scaled.T, scaled @ centre
        centred = (products.toarray() if self.is_sparse else products) - along - along[:, None] + centre @ centre
        return centred * np.sqrt(np.outer(matrix.shares, matrix.shares))


def _runs(columns: Any) -> Runs:
    counts = np.diff(columns.indptr)
    length = int(np.clip(counts.mean() // 2, *RUN_LENGTHS))
    runs_each = -(-counts // length)
    places = np.arange(columns.nnz) + np.repeat(length * (runs_each.cumsum() - runs_each) - columns.indptr[:-1], counts)
    values, rows = np.zeros((runs_each.sum(), length)), np.zeros((runs_each.sum(), length), np.int32)
    values.flat[places], rows.flat[places] = columns.data, columns.indices
    return Runs(values, rows, np.arange(len(counts), dtype=np.int32).repeat(runs_each), np.zeros(len(counts), np.int8))


@dataclass(frozen=True, eq=False)
class SparseMatrices(Matrices):
    """The matrix under each weighting of sparse rows, from SciPy's own product."""

    sparse: Rows

    @classmethod
    def of(cls, rows: Rows, dtype: str) -> Self:
        count, size = rows.table.shape
        return cls(Partial(_not_traceable), count, False, batch.Layout.choose(size, size**2, dtype), rows)

    def of_weights(self, weights: Any) -> Moments:
        check_variables(len(self.sparse.units))
        features = scipy.sparse.hstack([np.ones((self.rows, 1)), self.sparse.table], "csr")
        from_sums = FromComplete(self.sparse.units, self.sparse.covariance)
        with np.errstate(all="ignore"):  # their status reports any failure
            each = [from_sums((features.T @ (features * one[:, None])).toarray()) for one in np.asarray(weights, float)]
        return batch.cast(batch.concatenate([batch.repeat(moments, 1) for moments in each]), self.layout.dtype)


def _not_traceable(weights: object) -> NoReturn:
    raise InputError("The sandwich needs dense rows, and the data is a sparse matrix. Use the bootstrap.")
