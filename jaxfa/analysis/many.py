"""The verbs for a stack of problems: many data sets, matrices or loading matrices in one call."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Unpack

import jax
import numpy as np
import pandas as pd

from jaxfa import batch
from jaxfa.analysis.correlate import Correlated
from jaxfa.analysis.fit import METHODS
from jaxfa.analysis.options import RotationOptions, checked_factors, make_extractor, make_rotator, precision
from jaxfa.analysis.printing import Printed
from jaxfa.analysis.results import Labels, frozen, numbered
from jaxfa.analysis.rotate import WIDEST_SCALES, labels_for, name_ranks
from jaxfa.analysis.solution import Rotated, RotationSettings
from jaxfa.analysis.source import CORRELATIONS, load
from jaxfa.core import Moments, Status
from jaxfa.core.moments import sampling_variances, standardised
from jaxfa.core.quantities import DERIVED, derive
from jaxfa.core.status import flagged, usable
from jaxfa.criteria.names import CriterionLike
from jaxfa.data.matrices import ROUNDING, Covariances
from jaxfa.data.sample import looks_like_matrix
from jaxfa.data.stacks import stacked
from jaxfa.display.cells import Style
from jaxfa.display.report import Report
from jaxfa.errors import InputError, choice, flag, warn_once
from jaxfa.fitting.datasets import KINDS, moments_of
from jaxfa.fitting.matrices import NUMBERS_AT_ONCE
from jaxfa.fitting.rotator import Rotator
from jaxfa.fitting.search import ranked
from jaxfa.limits import MOST_CATEGORIES


def correlate_many(data: Any, *, method: str = "pearson", dtype: Any = None) -> "ManyMatrices":
    """The matrix of each data set, from its complete rows.

    Args:
        data: A data sets x rows x variables array, or a list of frames or arrays with the same variables.
        method: `"pearson"`, `"covariance"`, `"spearman"` or `"polychoric"`.
    """
    result = _estimated(data, method, precision(dtype), variances=True)
    warn_once(result.notes)
    return result


def efa_many(
    data: Any,
    factors: int,
    *,
    method: str = "minres",
    rotation: CriterionLike | None = "oblimin",
    correlation: str | None = None,
    matrices: bool | None = None,
    extraction_starts: int | None = None,
    align_to: Any = None,
    **options: Unpack[RotationOptions],
) -> "ManySolutions":
    """Fit each data set as `efa` would. One that fails is NaN, and its `status` says why.

    Args:
        data: As for `correlate_many`, or its result, or a list of declared matrices or results of `correlate`.
        matrices: Declares that an array holds correlation or covariance matrices, and not scores. A stack that is
            square and symmetric is refused until this says which it is.
        align_to: Loadings that each solution's factors are matched to, as far as the criterion allows.

    >>> import jaxfa
    >>> data = jaxfa.example("holzinger9")
    >>> efa_many([data[:150], data[150:]], 3).loadings.shape
    (2, 9, 3)
    """
    method = choice("method", method, METHODS)
    source = _source(data, correlation, matrices, precision(options.get("dtype")), method)
    shape = (len(source.variables), checked_factors(factors, len(source.variables), method))
    rotator = make_rotator(rotation, source.names, shape, options)
    extractor = make_extractor(method, shape, extraction_starts, options)
    _check_units(source.moments.matrix, method, extractor.method, rotator)

    def extracted(numbers: np.ndarray) -> tuple[Any, Any, Any]:
        extraction = extractor.cold(batch.take(source.moments, numbers), extractor.starts)
        return extraction.loadings, extraction.uniquenesses, extraction.outcome.status

    result = _rotated(extracted, len(source.status), shape, source.variables, rotator, align_to, options)
    warn_once(result.notes)
    return result


def rotate_many(
    loadings: Any, rotation: CriterionLike = "oblimin", *, align_to: Any = None, **options: Unpack[RotationOptions]
) -> "ManySolutions":
    """Rotate each of a stack of loading matrices, or of fits, as `rotate` would. `align_to` is as for `efa_many`."""
    if isinstance(loadings, ManySolutions):  # any orthogonal form of them will do
        roots = np.linalg.cholesky(np.where(np.isnan(loadings.phi), np.eye(len(loadings.labels.factors)), loadings.phi))
        stack, names = loadings.loadings @ roots, loadings.labels.variables or None
    elif isinstance(loadings, list | tuple):
        stack, names = stacked(
            [a.to_frame("unrotated") if isinstance(a, Rotated) else a for a in loadings], by_rows=True
        )
    else:
        stack, names = stacked(loadings, by_rows=True)
    shape, absent = (stack.shape[1], stack.shape[2]), np.isnan(stack).all(axis=(1, 2))
    if np.isnan(stack[~absent]).any() or shape[1] > shape[0]:
        raise InputError("Each matrix needs a row for each variable, the same factors, and no missing loadings.")
    rotator = make_rotator(rotation, names, shape, options)
    _check_scales(np.linalg.norm(stack, axis=2), not rotator.weighting.unit_rows and shape[1] > 1, np.median)

    def given(numbers: np.ndarray) -> tuple[Any, Any, Any]:
        return stack[numbers].astype(rotator.layout.dtype), None, flagged(absent[numbers], Status.MISSING)

    result = _rotated(given, len(stack), shape, names or numbered("V", shape[0]), rotator, align_to, options)
    warn_once(result.notes)
    return result


class Searched(NamedTuple):
    """For each of a stack of loading matrices, the best of its starts."""

    loadings: Any
    phi: Any
    criterion: Any
    status: Any
    starts_at_lowest: Any
    minima: Any  # how many distinct ones the starts reached


def search_each(rotator: Rotator, unrotated: Any, status: Any, reference: Any, ranks: np.ndarray) -> Searched:
    """`status` is that of the extractions. The factors are aligned to the reference, or else put in order."""
    descents, outcomes = rotator.search(np.where(usable(status)[:, None, None], unrotated, 0), rotator.starts)
    rotation, places = rotator.finish(descents), ranked(outcomes)
    with np.errstate(invalid="ignore"):  # in those that failed
        found = rotation.solution
        loadings, phi, _ = rotator.arranged(found, ranks) if reference is None else rotator.aligned(found, reference)
    status = np.where(usable(status), np.maximum(status, rotation.outcome.status), status)
    searched = Searched(loadings, phi, rotation.criterion, status, (places == 0).sum(axis=1), places.max(axis=1) + 1)
    return batch.put(searched, ~usable(status), Searched(np.nan, np.nan, np.nan, status[~usable(status)], 0, 0))


def _rotated(
    unrotated_of: Callable[[np.ndarray], tuple[Any, Any, Any]],
    count: int,
    shape: tuple[int, int],
    variables: tuple[str, ...],
    rotator: Rotator,
    align_to: Any,
    options: RotationOptions,
) -> "ManySolutions":
    reference = None
    if align_to is not None:
        (reference,), names = stacked(
            [align_to.to_frame() if hasattr(align_to, "loadings") else align_to], by_rows=True
        )
        if names and set(names) == set(variables):
            reference = reference[[names.index(name) for name in variables]]
        if reference.shape != shape or np.isnan(reference).any():
            raise InputError(f"align_to needs {shape[0]} x {shape[1]} loadings, with none missing.")
        reference = reference.astype(rotator.layout.dtype)

    def solve(numbers: np.ndarray) -> tuple[Searched, Any]:
        unrotated, uniquenesses, status = unrotated_of(numbers)
        searched = search_each(rotator, unrotated, status, reference, name_ranks(variables))
        return searched, None if uniquenesses is None else np.where(
            usable(searched.status)[:, None], uniquenesses, np.nan
        )

    searched, uniquenesses = batch.in_chunks(
        solve, np.arange(count), max(rotator.layout.capacity // 8, 1), label="Fits"
    )
    settings = RotationSettings.of(rotator, options.get("preset"))
    return ManySolutions(
        *Searched(*map(frozen, searched)), uniquenesses, labels_for(rotator, variables, shape[1]), settings
    )


def _source(data: Any, correlation: str | None, matrices: bool | None, dtype: str, method: str) -> "ManyMatrices":
    declared = [isinstance(one, Covariances | Correlated) for one in data] if isinstance(data, list | tuple) else []
    if not (any(declared) or flag("matrices", matrices, False) or isinstance(data, ManyMatrices)):
        return _estimated(data, correlation or "pearson", dtype, variances=method == "dwls", sure=matrices is False)
    if correlation is not None:
        raise InputError("correlation applies to scores. Matrices are analysed as they are.")
    if isinstance(data, ManyMatrices):
        moments = jax.tree.map(lambda leaf: leaf.astype(dtype) if leaf.dtype.kind == "f" else leaf, data.moments)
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
        max(NUMBERS_AT_ONCE // 16 // stack[0].size, 1),
        label="Correlations",
    )
    return ManyMatrices(moments, names, kind)


def _check_units(matrices: Any, method: str, solver: str, rotator: Rotator) -> None:
    deviations = np.sqrt(matrices.diagonal(axis1=1, axis2=2))
    if method == "dwls" and not np.allclose(deviations, 1):
        raise InputError("'dwls' weights correlations, not covariances. Use 'gls' or 'ml' for those.")
    unweighted = solver in ("minres", "spss-paf") or bool(rotator.criterion and not rotator.weighting.unit_rows)
    _check_scales(deviations, unweighted, np.min)


def _check_scales(sizes: np.ndarray, matters: bool, typical: Callable) -> None:
    if matters and (wide := sizes.max(axis=1) > WIDEST_SCALES * typical(sizes, axis=1)).any():
        raise InputError(
            f"In problem {wide.argmax()} one variable is over {WIDEST_SCALES} times the size of others, and would "
            "decide the solution alone. Rescale the variables."
        )


class _Many(Printed):
    status: np.ndarray

    @property
    def counts(self) -> dict[str, int]:
        """The number with each status."""
        return Status.counts(self.status)

    @property
    def notes(self) -> tuple[str, ...]:
        failed = int((~usable(self.status)).sum())
        return (f"{failed:,} of {len(self.status):,} are NaN: {Status.reasons(self.status)}.",) * bool(failed)


@dataclass(frozen=True, eq=False, repr=False)
class ManyMatrices(_Many):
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


@dataclass(frozen=True, eq=False, repr=False)
class ManySolutions(_Many):
    """Each array has an entry for each problem on its first axis."""

    loadings: np.ndarray
    phi: np.ndarray
    criterion: np.ndarray
    status: np.ndarray
    starts_at_lowest: np.ndarray
    minima: np.ndarray  # how many distinct ones the starts reached
    uniquenesses: np.ndarray | None  # none if the loadings were given
    labels: Labels
    settings: RotationSettings

    @property
    def structure(self) -> np.ndarray:
        return derive("structure", self.loadings, self.phi)

    @property
    def communalities(self) -> np.ndarray:
        return derive("communalities", self.loadings, self.phi)

    @property
    def variance(self) -> np.ndarray:
        return derive("variance", self.loadings, self.phi)

    def to_frame(self, quantity: str = "loadings") -> pd.DataFrame:
        """A row for each problem, and a column for each cell of a quantity."""
        quantity = choice("quantity", quantity, [*DERIVED, *["uniquenesses"] * (self.uniquenesses is not None)])
        return self.labels.stack(quantity, getattr(self, quantity), "problem")

    def report(self, style: Style) -> Report:
        columns = {"criterion": self.criterion, "starts at lowest": self.starts_at_lowest, "minima": self.minima}
        table = pd.DataFrame(columns)[usable(self.status)].describe().loc[["min", "50%", "mean", "max"]]
        title = f"{len(self.status):,} solutions of {' x '.join(map(str, self.loadings.shape[1:]))} loadings"
        return Report(title, {"Rotation": self.settings.rotation_fact}, {"Summary": style.numbers(table)}, self.notes)
