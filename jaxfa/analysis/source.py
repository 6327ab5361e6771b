"""From whatever the user passed as data to the matrix that is analysed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jaxfa import batch
from jaxfa.core import Moments, Status, correlations
from jaxfa.core.correlations.ranks import MOST_TABULATED
from jaxfa.core.moments import LEAST_EIGENVALUE, Correlator, standardised
from jaxfa.data.coding import Coding, Scaling
from jaxfa.data.columns import select
from jaxfa.data.matrices import Correlations, Covariances, dependent_variables
from jaxfa.data.sample import DataOptions, Sample, checked_sample
from jaxfa.errors import InputError, choice, known_options, listed
from jaxfa.fitting.matrices import Matrices
from jaxfa.limits import MOST_CATEGORIES, require_memory

CORRELATIONS = {
    "pearson": "Pearson correlations",
    "covariance": "covariances",
    "spearman": "Spearman correlations",
    "polychoric": "polychoric correlations",
    "tetrachoric": "tetrachoric correlations",
    "mixed": "mixed correlations",
}
NORMAL_THEORY = "holds only for Pearson correlations or covariances of complete, independent, unweighted rows"
GAPS = {"pairwise": "pairwise deletion", "fiml": "full-information maximum likelihood"}
MOST_CATEGORIES_UNASKED = 11  # for "mixed" to take a numeric column as ordinal


@dataclass(frozen=True, eq=False)
class Source:
    moments: Moments
    variables: tuple[str, ...]
    n: int
    correlation: str
    notes: tuple[str, ...] = ()
    sample: Sample | None = None  # none for a declared matrix
    matrices: Matrices | None = None
    ordinal: tuple[str, ...] = ()
    of_persons: bool = False  # the data was transposed, for a Q-type analysis
    deviations: np.ndarray | None = None  # of declared covariances, whichever matrix is analysed

    @property
    def dtype(self) -> str:
        return self.moments.matrix.dtype.name

    @cached_property
    def correlations(self) -> np.ndarray:
        """The matrix with a unit diagonal, in float64."""
        return standardised(np.asarray(self.moments.matrix, float))

    @cached_property
    def scaling(self) -> Scaling:
        if self.sample:
            return Scaling(self.sample.coding, *self.sample.moments())
        return Scaling(Coding(), None, self.deviations)

    def again(self, names: Sequence[str] | None = None, correlation: str | None = None) -> "Source":
        """Some of the variables, or another kind of matrix, from the same rows."""
        names, correlation = list(names or self.variables), correlation or self.correlation
        if self.sample is None:
            if not self.is_normal_theory:
                raise InputError("A saved fit has no rows to estimate another matrix from. Fit the data again.")
            units = self.scaling.deviations
            matrix = self.correlations if units is None else self.correlations * units * units[:, None]
            frame = pd.DataFrame(matrix, self.variables, self.variables).loc[names, names]
            return _declared((Correlations if units is None else Covariances)(frame, self.n), correlation, self.dtype)
        return self.of(self.sample.select(names), correlation)

    def of(self, sample: Sample, correlation: str | None = None) -> "Source":
        """The like matrix of other rows."""
        ordinal, variances = tuple(name for name in sample.variables if name in self.ordinal), self.moments.variances
        source = _estimated(sample, correlation or self.correlation, ordinal, self.dtype, variances is not None)
        return replace(source, of_persons=self.of_persons)

    def unrepaired(self) -> "Source":
        """With the matrix, and those of its resamples, as they are estimated."""
        sample, matrices = self.rows
        matrices = replace(matrices, by_pairs=False)
        moments = matrices.of_sample(sample.design.row_weights) if self.moments.repaired else self.moments
        source = replace(self, moments=moments._replace(repaired=None), matrices=matrices)
        return replace(source, notes=(*sample.notes, *_notes(source)))

    def moments_of(self, values: np.ndarray) -> Moments:
        """Of other values in the same rows and with the same gaps, unchecked."""
        sample, matrices = self.rows
        correlator = _correlator(replace(sample, values=values), self.correlation, self.ordinal, False)
        return replace(matrices, correlator=correlator).of_sample(sample.design.row_weights)

    @cached_property
    def singularity(self) -> tuple[str, str] | None:
        """If the matrix has no inverse, the cause and the remedy."""
        if not (dependent := dependent_variables(np.asarray(self.moments.matrix))).any():
            return None
        if self.of_persons:
            return "the persons are too many for the variables", "Use more variables or fewer persons"
        if self.n <= len(self.variables):
            cause = f"{self.n} rows are too few for {len(self.variables)} variables"
            return cause, "Collect more rows or use fewer variables"
        names = listed(np.array(self.variables)[dependent])
        return f"{names} are linearly dependent, as a copy or a total is", "Leave one of them out"

    def no_inverse(self, what: str) -> str:
        """Why something is missing, or nothing if the matrix has an inverse."""
        if self.singularity is None:
            return ""
        return f"{what} needs the matrix's inverse, and it is singular: {self.singularity[0]}. {self.singularity[1]}."

    @property
    def rows(self) -> tuple[Sample, Matrices]:
        if self.sample is None or self.matrices is None:
            raise InputError("A declared matrix has no rows to work with. Pass the raw data, or use the bootstrap.")
        return self.sample, self.matrices

    @property
    def dropped(self) -> int:
        return self.sample.dropped if self.sample else 0

    @property
    def missing(self) -> str | None:
        return self.sample.missing if self.sample else None

    @property
    def is_normal_theory(self) -> bool:
        """Whether the matrix would have a Wishart distribution if the scores were normal."""
        if self.sample is None:
            return True
        plain = self.correlation in ("pearson", "covariance") and self.sample.design.is_simple
        return plain and not np.isnan(self.sample.values).any()

    def require_normal_theory(self, what: str, remedy: str) -> None:
        if not self.is_normal_theory:
            raise InputError(f"{what} {NORMAL_THEORY}. {remedy}")

    @property
    def description(self) -> str:
        variables = f"{len(self.variables)} variables"
        if self.sample is None:
            kind = "covariances" if self.correlation == "covariance" else "correlations"
            return f"{kind} of {variables}, from a declared matrix with n = {self.n:,}"
        if self.of_persons:
            return f"{CORRELATIONS[self.correlation]} of {len(self.variables)} persons over {self.n:,} variables"
        sample = self.sample
        ordinal = f" ({len(self.ordinal)} ordinal)" if self.correlation == "mixed" else ""
        why = "with gaps" if sample.missing == "listwise" else "empty"
        dropped = f" ({sample.dropped:,} {why} dropped)" if sample.dropped else ""
        gaps = f", by {GAPS[sample.missing]}" if sample.missing in GAPS else ""
        design = f"; with {', '.join(facts)}" if (facts := sample.design.description) else ""
        return f"{CORRELATIONS[self.correlation]} of {variables}{ordinal} in {self.n:,} rows{dropped}{gaps}{design}"


def load(data: Any, correlation: str | None, dtype: str, options: DataOptions, *, variances: bool = False) -> Source:
    """`variances` asks for those of the cells too, where they differ from normal theory's."""
    known_options(options, DataOptions)
    given = [name for name, value in options.items() if value is not None]
    if isinstance(estimated := getattr(data, "source", None), Source):
        if given or correlation not in (None, estimated.correlation):
            raise InputError(
                f"{[*given, 'correlation'][0]} does not apply to a result that already has its matrix. Give it there."
            )
        if estimated.dtype == dtype and variances == (estimated.moments.variances is not None):
            return estimated
        if estimated.sample is None:
            return replace(estimated, moments=estimated.moments._replace(matrix=data.matrix.astype(dtype))).again()
        return _estimated(estimated.sample, estimated.correlation, estimated.ordinal, dtype, variances)
    correlation = choice("correlation", correlation or "pearson", CORRELATIONS)
    if isinstance(data, Covariances):
        if raw_only := [name for name in given if name not in ("columns", "exclude")]:
            raise InputError(f"{raw_only[0]} applies to raw data, not to a declared matrix. Leave it out.")
        return _declared(data.select(options.get("columns"), options.get("exclude")), correlation, dtype)
    sample = checked_sample(data, options)
    return _estimated(sample, correlation, _ordinal_variables(sample, correlation, options), dtype, variances)


def _declared(data: Covariances, correlation: str, dtype: str) -> Source:
    if correlation not in ("pearson", "covariance") or (correlation == "covariance" and isinstance(data, Correlations)):
        raise InputError(f"This matrix cannot give {CORRELATIONS[correlation]}. Pass the raw data.")
    matrix = data.matrix if correlation == "covariance" else standardised(data.matrix)
    moments: Any = (matrix.astype(dtype), np.array(data.n, dtype), np.array(Status.OK, np.int32))
    deviations = None if isinstance(data, Correlations) else np.sqrt(data.matrix.diagonal())
    return Source(Moments(*moments), data.variables, data.n, correlation, deviations=deviations)


def _ordinal_variables(sample: Sample, correlation: str, options: DataOptions) -> tuple[str, ...]:
    asked = options.get("ordinal")
    if asked is not None and correlation != "mixed":
        raise InputError("ordinal applies only to mixed correlations.")
    if correlation not in ("polychoric", "tetrachoric", "mixed"):
        return ()
    counts = pd.DataFrame(sample.values, columns=list(sample.variables)).nunique()
    if asked is not None:
        counts = counts[select(sample.variables, asked)]
    elif correlation == "mixed":
        counts = counts[(counts <= MOST_CATEGORIES_UNASKED) | counts.index.isin(sample.coding.categories)]
    most, other = (
        (2, "polychoric correlations")
        if correlation == "tetrachoric"
        else (MOST_CATEGORIES, "mixed correlations (not in cfa)")
    )
    if (counts > most).any():
        raise InputError(
            f"{listed(counts.index[counts > most])} cannot be ordinal here, with up to {counts.max():,} distinct "
            f"values where the limit is {most}. Use {other}, or leave the column out."
        )
    return tuple(name for name in sample.variables if name in counts.index)


def _estimated(sample: Sample, correlation: str, ordinal: tuple[str, ...], dtype: str, variances: bool) -> Source:
    size, rows = len(sample.variables), len(sample.values)
    gaps = bool(np.isnan(sample.values).any())
    by_pairs = bool(ordinal) or (gaps and sample.missing == "pairwise")
    _require_memory(sample, correlation, ordinal, gaps)
    correlator = _correlator(sample, correlation, ordinal, variances)
    matrices = Matrices(correlator, rows, by_pairs, batch.Layout.choose(size, size**2, dtype))
    moments = matrices.of_sample(sample.design.row_weights)
    source = Source(
        moments, sample.variables, int(sample.design.cases.sum()), correlation, (), sample, matrices, ordinal
    )
    _check_estimate(source, sample)
    return replace(source, notes=(*sample.notes, *_notes(source)))


def _correlator(sample: Sample, correlation: str, ordinal: tuple[str, ...], variances: bool) -> Correlator:
    values, covariance, gaps = sample.values, correlation == "covariance", np.isnan(sample.values).any()
    if correlation in ("pearson", "covariance"):
        if sample.missing == "fiml" and (gaps or covariance):
            return correlations.fiml(values, covariance=covariance)
        return (correlations.pairwise if gaps else correlations.pearson)(values, covariance=covariance)
    if sample.missing == "fiml":
        raise InputError(
            f"'fiml' assumes normal scores, so it cannot give {CORRELATIONS[correlation]}. Use 'pairwise'."
        )
    if correlation == "spearman":
        return correlations.spearman(values)
    return correlations.mixed(values, np.isin(sample.variables, ordinal), variances=variances)


def _require_memory(sample: Sample, correlation: str, ordinal: tuple[str, ...], gaps: bool) -> None:
    """The largest working arrays, times a few for their temporaries."""
    rows, size = sample.values.shape
    numbers = 30 * size**2 * (1 + 3 * gaps)
    if ordinal or correlation == "spearman":
        categories = pd.DataFrame(sample.values, columns=list(sample.variables)).nunique()
        widest = categories[list(ordinal)].max() if ordinal else categories.max() * (categories.max() <= MOST_TABULATED)
        numbers += 10 * (int(widest) * size) ** 2
    if sample.missing == "fiml":
        numbers += 8 * (np.isnan(sample.values).sum(axis=1).astype(float) ** 2).sum()
    require_memory(
        8 * (numbers + 4 * rows * size), f"Estimating the {CORRELATIONS[correlation]}", size, "variables", power=2
    )


def _check_estimate(source: Source, sample: Sample) -> None:
    status, matrix = source.moments.status, np.asarray(source.moments.matrix)
    if status == Status.CONSTANT:
        frame = pd.DataFrame(sample.values, columns=list(sample.variables))
        for name in frame:
            shared = frame[frame[name].notna()]
            if (fixed := shared.max() == shared.min()).any():
                raise InputError(
                    f"{fixed.idxmax()!r} does not vary in the rows that it shares with {name!r}, so the two have no "
                    "correlation. Leave one of them out."
                )
        raise InputError("Some variable varies too little, beside its weights or its size, to be correlated.")
    if status == Status.SINGULAR:
        raise InputError(
            "'fiml' has no estimate: the variables are linearly dependent in the rows that have them, as when a total "
            "stands beside its items or the rows are too few. Leave such variables out, or use 'pairwise'."
        )
    if status == Status.NOT_CONVERGED:
        raise InputError(f"The {CORRELATIONS[source.correlation]} did not converge. Leave out the sparsest variables.")
    if not (np.isfinite(matrix).all() and matrix.diagonal().min() > 0):
        raise InputError("The covariances are too large or too small for floating point. Rescale the variables.")


def _notes(source: Source) -> list[str]:
    notes, moments = [], source.moments
    if moments.sparse is not None and len(pairs := np.argwhere(np.triu(moments.sparse))):
        names = listed((f"{source.variables[a]} with {source.variables[b]}" for a, b in pairs), most=5)
        notes.append(
            f"Empty cells leave the correlation of {names} without a finite best value. A 2 x 2 table had half "
            "a case moved into its empty cell, and a larger one was given 0.999."
        )
    if moments.repaired:
        notes.append(
            "The estimated matrix was not positive semidefinite, and was repaired by raising its smallest "
            f"eigenvalues to {LEAST_EIGENVALUE:g}."
        )
    return notes
