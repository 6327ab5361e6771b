"""Fitting or rotating a stack of problems in one call."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from jaxfa import batch
from jaxfa.core import Status
from jaxfa.core.status import flagged, usable
from jaxfa.criteria.names import CriterionLike
from jaxfa.data.columns import Patterns
from jaxfa.data.stacks import stacked
from jaxfa.errors import InputError, choice, warn_once
from jaxfa.inference import driver
from jaxfa.limits import WIDEST_SCALES
from jaxfa.matrices.estimation import precision
from jaxfa.models.efa.fit import METHODS
from jaxfa.models.efa.model import Exploratory
from jaxfa.models.efa.options import RotationOptions, checked_factors, is_spss, make_extractor, make_rotator, name_ranks
from jaxfa.models.efa.rotate import labels_for, loading_matrix
from jaxfa.models.efa.rotator import Rotator
from jaxfa.models.efa.solution import Rotated, RotationSettings
from jaxfa.results.base import frozen, numbered
from jaxfa.simulation.many_matrices import StackOptions, are_matrices, matrices_of
from jaxfa.simulation.many_solutions import ManySolutions, Searched, concluded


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
    missing_codes: Any = None,
    columns: Patterns = None,
    exclude: Patterns = None,
    as_is: bool | None = None,
    **options: Unpack[RotationOptions],
) -> "ManySolutions":
    """Fit each data set as `efa` would. One that fails is NaN, and its `status` says why.

    Args:
        data: As for `correlate_many`, or its result, or a list of declared matrices or results of `correlate`.
        matrices: Declares that an array holds correlation or covariance matrices, and not scores. A stack that is
            square and symmetric is refused until this says which it is.
        align_to: Loadings that each solution's factors are matched to, as far as the criterion allows.
        missing_codes, columns, exclude, as_is: As for `correlate`.

    >>> import jaxfa
    >>> data = jaxfa.example("holzinger9")
    >>> efa_many([data[:150], data[150:]], 3).loadings.shape
    (2, 9, 3)
    """
    method = choice("method", method, METHODS)
    reading = StackOptions(missing_codes=missing_codes, columns=columns, exclude=exclude, as_is=as_is)
    if correlation is None and is_spss(options.get("preset")) and not are_matrices(data, matrices):
        correlation = "pearson"
    source = matrices_of(data, correlation, matrices, precision(options.get("dtype")), method, reading)
    shape = (len(source.variables), checked_factors(factors, len(source.variables), method))
    rotator = make_rotator(rotation, source.names, shape, options)
    extractor = make_extractor(method, source.variables, shape[1], extraction_starts, options)
    _check_units(source.moments.matrix, method, extractor.method, rotator)

    model = Exploratory(stages=(extractor, rotator))

    def solved(numbers: np.ndarray) -> tuple[driver.Search, Any, Any]:
        extractions, rotations = driver.solve(model, batch.take(source.moments, numbers), model.full_effort)
        return rotations, extractions.best.uniquenesses, extractions.best.outcome.status

    result = _rotated(solved, len(source.status), shape, source.variables, rotator, align_to, options)
    result = replace(result, n=source.n, data_notes=source.data_notes)
    warn_once(result.notes)
    return result


def rotate_many(
    loadings: Any, rotation: CriterionLike = "oblimin", *, align_to: Any = None, **options: Unpack[RotationOptions]
) -> "ManySolutions":
    """Rotate each of a stack of loading matrices, or of fits, as `rotate` would. `align_to` is as for `efa_many`."""
    stack, names = _unrotated(loadings)
    shape, absent = (stack.shape[1], stack.shape[2]), np.isnan(stack).all(axis=(1, 2))
    if np.isnan(stack[~absent]).any() or shape[1] > shape[0]:
        raise InputError("Each matrix needs a row for each variable, the same factors, and no missing loadings.")
    rotator = make_rotator(rotation, names, shape, options)
    _check_scales(np.linalg.norm(stack, axis=2), not rotator.weighting.unit_rows and shape[1] > 1, np.median)

    def given(numbers: np.ndarray) -> tuple[driver.Search, Any, Any]:
        unrotated = np.nan_to_num(stack[numbers]).astype(rotator.layout.dtype)
        return driver.solve_stage(rotator, unrotated, rotator.starts), None, flagged(absent[numbers], Status.MISSING)

    result = _rotated(given, len(stack), shape, names or numbered("V", shape[0]), rotator, align_to, options)
    warn_once(result.notes)
    return result


def _unrotated(loadings: Any) -> tuple[np.ndarray, tuple[str, ...] | None]:
    if isinstance(loadings, ManySolutions):  # any orthogonal form of them will do
        phi = np.where(np.isnan(loadings.phi), np.eye(len(loadings.labels.factors)), loadings.phi)
        return loadings.loadings @ np.linalg.cholesky(phi), loadings.labels.variables
    if isinstance(loadings, list | tuple):
        loadings = [one.to_frame("unrotated") if isinstance(one, Rotated) else one for one in loadings]
    return stacked(loadings, by_rows=True)


def _reference(align_to: Any, variables: tuple[str, ...], shape: tuple[int, int]) -> np.ndarray:
    reference, names = loading_matrix(align_to.to_frame() if isinstance(align_to, Rotated) else align_to)
    if reference.shape != shape:
        raise InputError(f"align_to needs {shape[0]} x {shape[1]} loadings.")
    return reference[[names.index(name) for name in variables]] if names and set(names) == set(variables) else reference


def _rotated(
    rotations_of: Callable[[np.ndarray], tuple[driver.Search, Any, Any]],
    count: int,
    shape: tuple[int, int],
    variables: tuple[str, ...],
    rotator: Rotator,
    align_to: Any,
    options: RotationOptions,
) -> "ManySolutions":
    reference = None if align_to is None else _reference(align_to, variables, shape).astype(rotator.layout.dtype)

    def solve(numbers: np.ndarray) -> tuple[Searched, Any]:
        rotations, uniquenesses, status = rotations_of(numbers)
        searched = concluded(rotator, rotations, status, reference, name_ranks(variables))
        return searched, batch.put(uniquenesses, ~usable(searched.status), np.nan) if uniquenesses is not None else None

    with batch.using(batch.Placement.for_many(options.get("device"), count * rotator.starts * shape[0] * shape[1])):
        at_once = max(rotator.layout.capacity // 8, 1)
        searched, uniquenesses = batch.in_chunks(solve, np.arange(count), at_once, label="Fits")
    settings = RotationSettings.of(rotator, options.get("preset"))
    labels = labels_for(rotator, variables, shape[1])
    return ManySolutions(*Searched(*map(frozen, searched)), uniquenesses, labels, settings)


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
