"""From whatever the user passed as data to the matrix that is analysed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxfa.core import Moments, Status
from jaxfa.core.moments import Pearson, standardised
from jaxfa.data.matrices import Correlations, Covariances
from jaxfa.data.sample import Sample, complete_rows
from jaxfa.errors import InputError, choice
from jaxfa.fitting.resamples import full_sample

CORRELATIONS = {"pearson": "Pearson correlations", "covariance": "covariances"}


@dataclass(frozen=True, eq=False)
class Source:
    moments: Moments
    variables: tuple[str, ...]
    n: int
    correlation: str
    missing: str | None = None
    sample: Sample | None = None  # none for a declared matrix
    correlator: Pearson | None = None

    @property
    def rows(self) -> tuple[Sample, Pearson]:
        if self.sample is None or self.correlator is None:
            raise InputError("A declared matrix has no rows to resample. Fit the raw data instead.")
        return self.sample, self.correlator

    @property
    def notes(self) -> tuple[str, ...]:
        return self.sample.notes if self.sample else ()

    @property
    def description(self) -> str:
        variables = f"{len(self.variables)} variables"
        if self.sample is None:
            kind = "covariances" if self.correlation == "covariance" else "correlations"
            return f"{kind} of {variables}, from a declared matrix with n = {self.n:,}"
        dropped = f" ({self.sample.dropped:,} with gaps dropped)" if self.sample.dropped else ""
        return f"{CORRELATIONS[self.correlation]} of {variables} in {self.n:,} rows{dropped}"


def load(data: Any, correlation: str, missing: str | None, dtype: str) -> Source:
    correlation = choice("correlation", correlation, CORRELATIONS)
    if isinstance(data, Covariances):
        if missing is not None:
            raise InputError("missing applies to raw data, not to a declared matrix. Leave it out.")
        return _declared(data, correlation, dtype)
    missing = choice("missing", missing or "listwise", ("listwise",))
    sample = complete_rows(data)
    correlator = Pearson.prepare(sample.values, covariance=correlation == "covariance")
    moments = full_sample(correlator, dtype)
    return Source(moments, sample.variables, len(sample.values), correlation, missing, sample, correlator)


def _declared(data: Covariances, correlation: str, dtype: str) -> Source:
    if correlation == "covariance" and isinstance(data, Correlations):
        raise InputError("A correlation matrix holds no covariances. Pass jaxfa.Covariances or the raw data.")
    matrix = data.matrix if correlation == "covariance" else standardised(data.matrix)
    moments: Any = (matrix.astype(dtype), np.array(data.n, dtype), np.array(Status.OK, np.int32))
    return Source(Moments(*moments), data.variables, data.n, correlation)
