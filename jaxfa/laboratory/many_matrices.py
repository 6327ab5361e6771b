"""The matrices of a stack of data sets."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from jaxfa import batch
from jaxfa.analysis.correlate import Correlated
from jaxfa.analysis.estimation import CORRELATIONS
from jaxfa.analysis.options import precision
from jaxfa.analysis.source import load
from jaxfa.core import Moments, Status
from jaxfa.core.moments import sampling_variances, standardised
from jaxfa.core.status import flagged, usable
from jaxfa.data.matrices import ROUNDING, Covariances
from jaxfa.data.sample import looks_like_matrix
from jaxfa.data.stacks import stacked
from jaxfa.display.cells import Style
from jaxfa.display.report import Report
from jaxfa.errors import InputError, choice, flag, warn_once
from jaxfa.fitting.datasets import KINDS, moments_of
from jaxfa.limits import MOST_CATEGORIES
from jaxfa.results.base import Labels, frozen, numbered
from jaxfa.results.printing import Printed


def correlate_many(data: Any, *, method: str = "pearson", dtype: Any = None) -> "ManyMatrices":
    """The matrix of each data set, from its complete rows.

    Args:
        data: A data sets x rows x variables array, or a list of frames or arrays with the same variables.
        method: `"pearson"`, `"covariance"`, `"spearman"` or `"polychoric"`.
    """
    result = _estimated(data, method, precision(dtype), variances=True)
    warn_once(result.notes)
    return result


def matrices_of(data: Any, correlation: str | None, matrices: bool | None, dtype: str, method: str) -> "ManyMatrices":
    declared = [isinstance(one, Covariances | Correlated) for one in data] if isinstance(data, list | tuple) else []
    if not (any(declared) or flag("matrices", matrices, False) or isinstance(data, ManyMatrices)):
        return _estimated(data, correlation or "pearson", dtype, variances=method == "dwls", sure=matrices is False)
    if correlation is not None:
        raise InputError("correlation applies to scores. Matrices are analysed as they are.")
    if isinstance(data, ManyMatrices):
        moments = batch.cast(data.moments, dtype)
        return ManyMatrices(moments, data.names, data.method)
    if not any(declared):
        return _declared(*stacked(data), dtype)
    if not all(declared):
        raise InputError(f"Item {declared.index(False)} is not a matrix, as others are. Give all in one form.")
    result = _declared(*stacked([one.to_frame().reindex(list(data[0].variables)) for one in data]), dtype)
    if method != "dwls":
        return result
    variances = [_variances(one, result.variables, dtype) for one in data]
    return replace(result, moments=result.moments._replace(variances=np.array(variances)))


def _variances(matrix: Covariances | Correlated, variables: tuple[str, ...], dtype: str) -> Any:
    source = load(matrix, None, dtype, {}, variances=True)
    order = [source.variables.index(name) for name in variables]
    return sampling_variances(source.moments.matrix, source.moments.variances)[np.ix_(order, order)]


def _declared(stack: np.ndarray, names: tuple[str, ...] | None, dtype: str) -> "ManyMatrices":
    if stack.shape[1] != stack.shape[2]:
        raise InputError(f"Matrix 0 is not square: the stack's matrices are {stack.shape[1]} x {stack.shape[2]}.")
    absent = np.isnan(stack).all(axis=(1, 2))
    stack = np.where(absent[:, None, None], np.eye(stack.shape[1]), stack)
    with np.errstate(all="ignore"):
        scaled = standardised(stack)
        wrong = ~(np.abs(scaled - scaled.mT) < ROUNDING).all(axis=(1, 2))
    if wrong.any() or (wrong := np.linalg.eigvalsh(scaled)[:, 0] < -ROUNDING).any():
        raise InputError(f"Matrix {wrong.argmax()} is not a whole, symmetric, positive semidefinite matrix.")
    moments = Moments(stack.astype(dtype), np.full(len(stack), np.nan, dtype), flagged(absent, Status.MISSING))
    return ManyMatrices(moments, names, "covariance")


def _estimated(data: Any, kind: str, dtype: str, *, variances: bool, sure: bool = True) -> "ManyMatrices":
    (stack, names), kind = stacked(data), choice("correlation for a stack", kind, KINDS)
    if stack.shape[2] < 2 or not stack.shape[1]:
        raise InputError("A data set needs some rows, and at least two variables.")
    if not sure and looks_like_matrix(stack[0]):
        raise InputError("The tables are square and symmetric. Say whether they are matrices, with matrices=True.")
    if kind == "polychoric" and (np.diff(np.sort(stack, axis=1), axis=1) > 0).sum(axis=1).max() >= MOST_CATEGORIES:
        raise InputError(f"Polychoric correlations take variables with at most {MOST_CATEGORIES} distinct values.")
    layout = batch.Layout.choose(stack.shape[2], stack.shape[2] ** 2, dtype)
    moments = batch.in_chunks(
        lambda numbers: moments_of(stack[numbers], kind, layout, variances=variances),
        np.arange(len(stack)),
        max(batch.NUMBERS_AT_ONCE // 16 // stack[0].size, 1),
        label="Correlations",
    )
    return ManyMatrices(moments, names, kind)


class Many(Printed):
    status: np.ndarray

    @property
    def counts(self) -> dict[str, int]:
        """The number with each status."""
        return Status.counts(self.status)

    @property
    def notes(self) -> tuple[str, ...]:
        failed = int((~usable(self.status)).sum())
        return (f"{failed:,} of {len(self.status):,} are NaN: {Status.reasons(self.status)}.",) if failed else ()


@dataclass(frozen=True, eq=False, repr=False)
class ManyMatrices(Many):
    moments: Moments
    names: tuple[str, ...] | None
    method: str

    @property
    def variables(self) -> tuple[str, ...]:
        return self.names or numbered("V", self.moments.matrix.shape[1])

    @property
    def status(self) -> np.ndarray:  # type: ignore[override]
        return frozen(self.moments.status)

    @property
    def n(self) -> np.ndarray:
        return frozen(self.moments.n.round().astype(int))

    @property
    def matrix(self) -> np.ndarray:
        """Data sets x variables x variables."""
        return frozen(np.where(usable(self.status)[:, None, None], self.moments.matrix, np.nan))

    def to_frame(self) -> pd.DataFrame:
        """A row for each data set, and a column for each cell."""
        return Labels(self.variables, ()).stack("matrix", self.matrix, "dataset")

    def report(self, style: Style) -> Report:
        mean = pd.DataFrame(
            self.to_frame().mean().to_numpy().reshape(self.matrix.shape[1:]), self.variables, self.variables
        )
        title = f"{CORRELATIONS[self.method].capitalize()} of {len(self.status):,} data sets"
        return Report(title, tables={"Mean": style.numbers(mean)}, notes=self.notes)
