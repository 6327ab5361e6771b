"""Correlation matrices."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd

from jaxfa.core import indices
from jaxfa.core.correlations.latent import FAR
from jaxfa.data.sample import DataOptions
from jaxfa.display.cells import Style
from jaxfa.display.report import Report
from jaxfa.errors import warn_once
from jaxfa.matrices.estimation import precision
from jaxfa.matrices.source import Source, load
from jaxfa.results.base import Test, frozen
from jaxfa.results.printing import Printed


def correlate(data: Any, *, method: str = "pearson", dtype: Any = None, **options: Unpack[DataOptions]) -> Correlated:
    """Estimate a correlation or covariance matrix. `efa` takes these options too, and takes the result as data.

    Args:
        data: A pandas, polars or Arrow frame, or an array, with a row for each case.
        method: `"pearson"`, `"covariance"`, `"spearman"`, `"polychoric"`, `"tetrachoric"` or `"mixed"`.
        missing: `"listwise"` (the default), `"pairwise"` or `"fiml"`.
        missing_codes: Values that mark a missing answer, or a mapping from column patterns to such values.
        columns: The variables to analyse, as names, patterns like `"A*"` or ranges like `"A1:A5"`.
        exclude: The variables to leave out, likewise.
        ordinal: For `"mixed"`, the ordinal variables. By default, ordered categories and those of few values.
        frequencies: How many cases each row stands for. This and the next three take a column's name or values.
        weights: Sampling weights.
        clusters: The cluster of each row. Resampling then draws, or leaves out, whole clusters.
        strata: The stratum of each row. Resampling then keeps within them.
        replicate_weights: Column patterns or a rows x replicates table, for `reweight`.
        as_is: Do not warn of what look like respondent numbers or missing codes.

    >>> correlate([[0, 0], [0, 1], [1, 0], [1, 1]], method="tetrachoric", frequencies=[40, 10, 10, 40]).matrix.round(4)
    array([[1.   , 0.809],
           [0.809, 1.   ]])
    """
    result = Correlated(load(data, method, precision(dtype), options))
    _ = result.matrix  # which wide data would leave until it is needed
    warn_once(result.notes)
    return result


class FromSource:
    """What any result knows about the data behind it."""

    source: Source

    @property
    def variables(self) -> list[str]:
        return list(self.source.variables)

    @property
    def n(self) -> int:
        """The number of cases analysed."""
        return self.source.n

    @property
    def effective_n(self) -> int:
        """The complete, unweighted rows that would give correlations as precise as these, on average."""
        return self.source.effective_n

    @property
    def dropped(self) -> int:
        """The number of incomplete rows that were left out."""
        return self.source.dropped

    @property
    def index(self) -> pd.Index | None:
        """The labels of the rows analysed."""
        return self.source.sample.index if self.source.sample else None

    @property
    def matrix(self) -> np.ndarray:
        """The correlations or covariances, after any repair."""
        return frozen(self.source.moments.matrix)


@dataclass(frozen=True, eq=False, repr=False)
class Correlated(FromSource, Printed):
    source: Source

    loading_options = ("blank",)

    @property
    def settings(self) -> dict[str, Any]:
        return {"method": self.source.correlation, "missing": self.source.missing, "ordinal": list(self.source.ordinal)}

    @property
    def notes(self) -> tuple[str, ...]:
        return self.source.notes

    @property
    def repaired(self) -> bool:
        return bool(self.source.moments.repaired) or self.source.rounded

    @property
    def thresholds(self) -> dict[str, np.ndarray]:
        """For each ordinal variable, the points on its latent normal scale that separate its categories."""
        rows = self.source.moments.thresholds if self.source.ordinal else []
        return {name: frozen(cuts[np.abs(cuts) < FAR]) for name, cuts in zip(self.source.ordinal, rows, strict=True)}

    @property
    def pair_counts(self) -> np.ndarray:
        """The number of cases in which both of two variables are present."""
        if self.source.sample is None:
            return np.full(self.matrix.shape, self.n)
        return frozen(self.source.sample.pair_counts)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.matrix, self.variables, self.variables, copy=True)

    def report(self, style: Style) -> Report:
        frame = self.to_frame()
        hidden = ~np.tri(len(frame), dtype=bool) | (frame.abs() < style.blank)
        tables = {"Matrix": style.numbers(frame).mask(hidden, "")}
        return Report("Correlations", {"Data": self.source.description}, tables, self.notes)


def sphericity(source: Source) -> Test:
    """Bartlett's test that the variables are uncorrelated."""
    size = len(source.variables)
    if source.singularity or not source.is_normal_theory:
        return Test()
    statistic = indices.sphericity(source.n, source.correlations)
    return Test.chi_square(statistic, size * (size - 1) // 2)
