"""Estimating the matrix of a sample: which correlator, whether it fits in memory, and what went wrong."""

import jax
import numpy as np
import pandas as pd

from jaxfa import batch
from jaxfa.core import Moments, Status, correlations
from jaxfa.core.correlations.ranks import MOST_TABULATED
from jaxfa.core.moments import LEAST_EIGENVALUE, Correlator
from jaxfa.data.columns import Patterns, select
from jaxfa.data.sample import Sample
from jaxfa.data.sparse import SparseSample
from jaxfa.errors import InputError, choice, listed
from jaxfa.limits import MOST_CATEGORIES, check_variables, require_memory
from jaxfa.matrices.wide import Rows, SparseMatrices
from jaxfa.resampling.first_stage import Matrices

CORRELATIONS = {
    "pearson": "Pearson correlations",
    "covariance": "covariances",
    "spearman": "Spearman correlations",
    "polychoric": "polychoric correlations",
    "tetrachoric": "tetrachoric correlations",
    "mixed": "mixed correlations",
}
MOST_CATEGORIES_UNASKED = 11  # for "mixed" to take a numeric column as ordinal
INDEFINITE = (
    "The estimated matrix was not positive semidefinite, and was repaired by raising its smallest "
    f"eigenvalues to {LEAST_EIGENVALUE:g}."
)


def ordinal_variables(sample: Sample, correlation: str, asked: Patterns) -> tuple[str, ...]:
    if asked is not None and correlation != "mixed":
        raise InputError("ordinal applies only to mixed correlations.")
    if correlation not in ("polychoric", "tetrachoric", "mixed"):
        return ()
    counts = sample.distinct_counts
    if asked is not None:
        counts = counts[select(sample.variables, asked)]
    elif correlation == "mixed":
        counts = counts[(counts <= MOST_CATEGORIES_UNASKED) | counts.index.isin(sample.coding.categories)]
    if correlation == "tetrachoric":
        most, other = 2, "polychoric correlations"
    else:
        most, other = MOST_CATEGORIES, "mixed correlations (not in cfa)"
    if (counts > most).any():
        raise InputError(
            f"{listed(counts.index[counts > most])} cannot be ordinal here, with up to {counts.max():,} distinct "
            f"values where the limit is {most}. Use {other}, or leave the column out."
        )
    return tuple(name for name in sample.variables if name in counts.index)


def estimate(
    sample: Sample, correlation: str, ordinal: tuple[str, ...], dtype: str, variances: bool
) -> tuple[Moments, Matrices]:
    """The sample's own moments, and the means to make those of its resamples."""
    _require_memory(sample, correlation, ordinal)
    matrices = matrices_for(sample, correlation, ordinal, dtype, variances)
    moments = matrices.of_sample(sample.design.row_weights)
    _check_estimate(sample, correlation, moments)
    return moments, matrices


def matrices_for(sample: Sample, correlation: str, ordinal: tuple[str, ...], dtype: str, variances: bool) -> Matrices:
    """None is formed yet."""
    if isinstance(sample, SparseSample):
        return SparseMatrices.of(Rows.of(sample, correlation == "covariance"), dtype)
    rows, size = sample.values.shape
    by_pairs = bool(ordinal) or (sample.has_missing and sample.missing == "pairwise")
    correlator = correlator_for(sample, correlation, ordinal, variances)
    return Matrices(correlator, rows, by_pairs, batch.Layout.choose(size, size**2, dtype))


def correlator_for(sample: Sample, correlation: str, ordinal: tuple[str, ...], variances: bool) -> Correlator:
    values, covariance, incomplete = sample.values, correlation == "covariance", sample.has_missing
    if correlation in ("pearson", "covariance"):
        if sample.missing == "fiml" and (incomplete or covariance):
            return correlations.fiml(values, covariance=covariance)
        return (correlations.pairwise if incomplete else correlations.pearson)(values, covariance=covariance)
    if sample.missing == "fiml":
        raise InputError(
            f"'fiml' assumes normal scores, so it cannot give {CORRELATIONS[correlation]}. Use 'pairwise'."
        )
    if correlation == "spearman":
        return correlations.spearman(values)
    return correlations.mixed(values, np.isin(sample.variables, ordinal), variances=variances)


def _require_memory(sample: Sample, correlation: str, ordinal: tuple[str, ...]) -> None:
    """The largest working arrays, times a few for their temporaries."""
    size = len(sample.variables)
    check_variables(size)
    numbers = (120 if sample.has_missing else 30) * size**2
    if ordinal:
        numbers += 10 * (int(sample.distinct_counts[list(ordinal)].max()) * size) ** 2
    elif correlation == "spearman" and (widest := int(sample.distinct_counts.max())) <= MOST_TABULATED:
        numbers += 10 * (widest * size) ** 2
    if sample.missing == "fiml":
        numbers += 8 * (np.isnan(sample.values).sum(axis=1).astype(float) ** 2).sum()
    numbers += 4 * (sample.table.nnz if isinstance(sample, SparseSample) else sample.values.size)
    require_memory(8 * numbers, f"Estimating the {CORRELATIONS[correlation]}", size, "variables", power=2)


def _check_estimate(sample: Sample, correlation: str, moments: Moments) -> None:
    status, matrix = moments.status, np.asarray(moments.matrix)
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
        raise InputError(f"The {CORRELATIONS[correlation]} did not converge. Leave out the sparsest variables.")
    if not (np.isfinite(matrix).all() and matrix.diagonal().min() > 0):
        raise InputError("The covariances are too large or too small for floating point. Rescale the variables.")


def estimate_notes(sample: Sample, moments: Moments) -> tuple[str, ...]:
    """The sample's notes, and then those on its matrix."""
    notes = list(sample.notes)
    if moments.sparse is not None and len(pairs := np.argwhere(np.triu(moments.sparse))):
        names = listed((f"{sample.variables[a]} with {sample.variables[b]}" for a, b in pairs), most=5)
        notes.append(
            f"Empty cells leave the correlation of {names} without a finite best value. A 2 x 2 table had half "
            "a case moved into its empty cell, and a larger one was given 0.999."
        )
    if moments.repaired:
        notes.append(INDEFINITE)
    return tuple(notes)


def precision(dtype: object) -> str:
    if dtype is None:
        return "float32" if jax.default_backend() == "tpu" else "float64"
    return choice("dtype", getattr(dtype, "__name__", str(dtype)), ("float64", "float32"))
