"""What each method takes from the data: its discrepancy, and each row's influence on the moments."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxfa import batch
from jaxfa.core import Moments, Status, correlations
from jaxfa.core.correlations.full_information import FullInformation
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
    value_of,
)
from jaxfa.core.extraction import invertibility
from jaxfa.core.status import flagged
from jaxfa.core.structure import Implied, Structure
from jaxfa.errors import InputError
from jaxfa.limits import require_memory
from jaxfa.linalg import AnyArray, inverse_root, namespace
from jaxfa.matrices.source import Source
from jaxfa.measurement.item_scores import ItemScores
from jaxfa.models.cfa.quantities import Parameters

LIKELIHOODS = ("ml", "mlm", "mlr")


class Observed(NamedTuple):
    """What a fit needs of one weighting of the rows, or of each of a stack."""

    discrepancy: Discrepancy
    status: AnyArray
    thresholds: AnyArray = None
    repaired: AnyArray = None


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Method:
    """From moments to a discrepancy, for a stack in NumPy; and from row weights to the objective, for JAX."""

    structure: Structure
    name: str = field(metadata={"static": True})
    by_fiml: bool = field(metadata={"static": True})
    by_rows: bool = field(metadata={"static": True})
    correlator: Any = None
    values: AnyArray = None  # of the rows, where the metric is made from them

    def observed(self, moments: Moments) -> Implied:
        """Maximum likelihood divides by n, and the rest by n - 1."""
        matrix = moments.matrix
        if self.name in LIKELIHOODS and not self.by_fiml:
            matrix = matrix * (1 - 1 / namespace(matrix).asarray(moments.n)[..., None, None])
        return Implied(moments.means if self.structure.has_means else None, matrix)

    def discrepancy(self, moments: Moments, inverse_spread: Callable[[], AnyArray]) -> Discrepancy:
        observed = self.observed(moments)
        if self.name in LIKELIHOODS:
            return Likelihood(observed)
        vectors = self.structure.stacked(observed)
        if self.name == "uls":
            return Squares(vectors, DiagonalMetric(namespace(vectors).ones_like(vectors)))
        if self.name == "gls":
            return Squares(vectors, NormalMetric(inverse_root(observed.covariances)))
        if self.name == "dwls" and self.structure.ordinal:
            return Squares(vectors, DiagonalMetric(self.structure.stacked(Implied(None, moments.variances)) ** -0.5))
        return Squares(vectors, (FullMetric if self.name == "wls" else DiagonalMetric)(inverse_spread()))

    def inverse_spread(self, influences: AnyArray, weights: AnyArray) -> AnyArray:
        weighted = influences * (weights / weights.sum())[:, None]
        if self.name == "wls":
            return inverse_root(weighted.T @ influences)
        return (weighted * influences).sum(axis=0) ** -0.5

    def influences(self, values: AnyArray, weights: AnyArray) -> AnyArray:
        """Of continuous variables."""
        shares, (left, right) = weights / weights.sum(), np.tril_indices(values.shape[1])
        centred = values - shares @ values
        products = centred[:, left] * centred[:, right]
        products = products - shares @ products
        return namespace(products).hstack([centred, products]) if self.structure.has_means else products

    def statistics(self, weights: Array) -> tuple[Discrepancy, Array | None]:
        if self.by_rows:
            return RowLikelihood(weights), None
        moments = self.correlator(weights)
        found = self.discrepancy(moments, lambda: self.inverse_spread(self.influences(self.values, weights), weights))
        return found, moments.thresholds

    def objective(self, parameters: Parameters, statistics: tuple[Discrepancy, Array | None]) -> Array:
        """Any thresholds are simply the sample's, which the last term says."""
        discrepancy, thresholds = statistics
        value = value_of(parameters.free, discrepancy, self.structure, self.correlator if self.by_rows else None)
        return value if thresholds is None else value + ((parameters.thresholds - thresholds) ** 2).sum() / 2


@dataclass(frozen=True, eq=False)
class SampleStatistics:
    source: Source
    method: str
    structure: Structure

    @cached_property
    def by_rows(self) -> bool:
        """Whether missing values call for the likelihood of each row."""
        return self.source.missing == "fiml" and self.source.rows[0].has_missing

    @property
    def needs_weights(self) -> bool:
        return self.by_rows or self.method == "wls" or (self.method == "dwls" and not self.structure.ordinal)

    @cached_property
    def rows(self) -> FullInformation:
        return correlations.fiml(self.source.rows[0].values, covariance=True)

    @cached_property
    def _method(self) -> Method:
        return Method(self.structure, self.method, self.source.missing == "fiml", self.by_rows)

    def of_weights(self) -> Method:
        """For the sandwich."""
        if self.method == "wls" and self.structure.ordinal:
            raise InputError(
                "The sandwich does not cover WLS for ordinal items. Use the jackknife, or the method 'dwls'."
            )
        sample, matrices = self.source.rows
        values = sample.values if self.needs_weights else None
        return replace(self._method, correlator=matrices.correlator, values=values)

    @cached_property
    def sample(self) -> Implied:
        return self._method.observed(self.source.moments)

    @cached_property
    def of_sample(self) -> Observed:
        weights = self.source.rows[0].design.row_weights[None] if self.needs_weights else None
        return batch.take(self.of_resamples(batch.repeat(self.source.moments, 1), weights, None), 0)

    def of_resamples(self, moments: Any, weights: Any, layout: batch.Layout | None) -> Observed:
        """Given a layout, a likelihood's matrices are checked for an inverse."""
        if self.by_rows:
            return Observed(RowLikelihood(weights), np.zeros(len(weights), np.int32))

        def inverse_spreads() -> np.ndarray:
            return np.array([self._method.inverse_spread(self.influences(one), one) for one in weights])

        with np.errstate(divide="ignore"):
            discrepancy, status = self._method.discrepancy(moments, inverse_spreads), moments.status
        if isinstance(discrepancy, Squares):
            singular = ~np.isfinite(discrepancy.metric.root).reshape(len(status), -1).all(axis=1)
            status = np.maximum(status, flagged(singular, Status.SINGULAR))
        elif layout:
            status = batch.apply(invertibility, (moments,), (), layout.for_lapack())
        return Observed(discrepancy, status, moments.thresholds)

    def item_scores(self, thresholds: np.ndarray | None) -> ItemScores | None:
        """How ordinal items' scores follow their latent responses, in the sample or in some resamples."""
        if not self.structure.ordinal:
            return None
        return ItemScores.of(self.source, np.ones(len(self.source.variables)), thresholds)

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
        return self._method.influences(sample.values, weights)

    @cached_property
    def unit_influences(self) -> np.ndarray:
        """Their cross-products are n times the sampling covariances of the stacked moments, under the design."""
        design = self.source.rows[0].design
        return design.independent(self.influences(design.row_weights)) / self.source.n**0.5


def _tables(sums: Array, from_sums: FromTables) -> AnyArray:
    return from_sums.influences(sums)
