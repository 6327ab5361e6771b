"""What each method takes from the data: its discrepancy, and each row's influence on the moments."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxfa import batch
from jaxfa.core import Moments, Status, correlations
from jaxfa.core.correlations.ordinal import FromTables
from jaxfa.core.correlations.tables import category_codes
from jaxfa.core.discrepancies import (
    DiagonalMetric,
    Discrepancy,
    FullMetric,
    Likelihood,
    NormalMetric,
    RowLikelihood,
    Squares,
)
from jaxfa.core.status import flagged
from jaxfa.core.structure import Implied, Structure
from jaxfa.limits import require_memory
from jaxfa.linalg import inverse_root
from jaxfa.matrices.source import Source

LIKELIHOODS = ("ml", "mlm", "mlr")


@dataclass(frozen=True, eq=False)
class Evidence:
    source: Source
    method: str
    structure: Structure

    @cached_property
    def has_gaps(self) -> bool:
        """Whether the likelihood has to be taken row by row."""
        return self.source.missing == "fiml" and self.source.rows[0].has_gaps

    @property
    def needs_weights(self) -> bool:
        return self.has_gaps or self.method == "wls" or (self.method == "dwls" and not self.structure.ordinal)

    @cached_property
    def rows(self) -> Any:
        return correlations.fiml(self.source.rows[0].values, covariance=True)

    def observed(self, moments: Moments) -> Implied:
        """Of one set of moments or a stack. Maximum likelihood divides by n, and the rest by n - 1."""
        matrix = moments.matrix
        if self.method in LIKELIHOODS and self.source.missing != "fiml":
            matrix = matrix * (1 - 1 / np.asarray(moments.n)[..., None, None])
        return Implied(moments.means if self.structure.has_means else None, matrix)

    @cached_property
    def sample(self) -> Implied:
        return self.observed(self.source.moments)

    @cached_property
    def discrepancy(self) -> tuple[Discrepancy, Any]:
        weights = self.source.rows[0].design.row_weights[None] if self.needs_weights else None
        return batch.take(self.discrepancies(batch.repeat(self.source.moments, 1), weights), 0)

    def discrepancies(self, moments: Any, weights: Any) -> tuple[Discrepancy, Any]:
        """For a stack of resamples, with a status for each. One with gaps needs only their row weights."""
        if self.has_gaps:
            return RowLikelihood(weights), np.zeros(len(weights), np.int32)
        observed, status = self.observed(moments), moments.status
        if self.method in LIKELIHOODS:
            return Likelihood(observed), status
        vectors = self.structure.stacked(observed)
        metric: Any = DiagonalMetric
        if self.method == "uls":
            root = np.ones_like(vectors)
        elif self.method == "gls":
            root, metric = inverse_root(observed.covariances), NormalMetric
        elif self.method == "dwls" and self.structure.ordinal:
            root = self.structure.stacked(Implied(None, moments.variances)) ** -0.5
        else:
            root = np.array([self._inverse_spread(one) for one in weights])
            metric = FullMetric if self.method == "wls" else DiagonalMetric
        singular = ~np.isfinite(root).reshape(len(root), -1).all(axis=1)
        return Squares(vectors, metric(np.nan_to_num(root))), np.maximum(status, flagged(singular, Status.SINGULAR))

    def _inverse_spread(self, weights: np.ndarray) -> np.ndarray:
        scaled = self.influences(weights) * np.sqrt(weights / weights.sum())[:, None]
        with np.errstate(divide="ignore"):
            return inverse_root(scaled.T @ scaled) if self.method == "wls" else 1 / np.linalg.norm(scaled, axis=0)

    def influences(self, weights: np.ndarray) -> np.ndarray:
        """Rows x stacked moments: n times the change that one more of each row would make."""
        sample, matrices = self.source.rows
        rows, size = sample.values.shape
        require_memory(16 * rows * size**2, f"The method {self.method!r}", rows, "rows")
        if self.structure.ordinal:
            summed: Any = matrices.summed
            tables = batch.once(_tables, (matrices.sums(weights), summed.from_sums), matrices.layout)
            codes, (later, earlier) = category_codes(sample.values).T, np.tril_indices(size, -1)
            pair = np.zeros((size, size), int)
            pair[np.triu_indices(size, 1)] = np.arange(len(later))
            found = tables[codes[:, earlier], codes[:, later], pair[earlier, later]]
            return found * ((codes[:, earlier] >= 0) & (codes[:, later] >= 0))
        centred, (left, right) = sample.values - np.average(sample.values, 0, weights), np.tril_indices(size)
        products = centred[:, left] * centred[:, right]
        products -= np.average(products, 0, weights)
        return np.hstack([centred, products]) if self.structure.has_means else products

    @cached_property
    def unit_influences(self) -> np.ndarray:
        """Their cross-products are n times the sampling covariances of the stacked moments, under the design."""
        design = self.source.rows[0].design
        return design.independent(self.influences(design.row_weights)) / self.source.n**0.5


def _tables(sums: Any, from_sums: FromTables) -> Any:
    return from_sums.influences(sums)
