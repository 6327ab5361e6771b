"""Fitting or rotating a stack of problems in one call."""

from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from jaxfa import batch
from jaxfa.core import Status
from jaxfa.core.status import flagged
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
from jaxfa.simulation.many_fits import ManyFits, Solved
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
    missing: str | None = None,
    frequencies: Any = None,
    weights: Any = None,
    clusters: Any = None,
    strata: Any = None,
    **options: Unpack[RotationOptions],
) -> ManyFits:
    """Fit each data set as `efa` would. One that fails is NaN, and its `status` says why.

    Args:
        data: As for `correlate_many`, or its result, or a list of declared matrices or results of `correlate`.
        matrices: Declares that an array holds correlation or covariance matrices, and not scores. A stack that is
            square and symmetric is refused until this says which it is.
        align_to: Loadings that each solution's factors are matched to, as far as the criterion allows.
        missing_codes, columns, exclude, as_is, missing, frequencies, weights, clusters, strata: As for
            `correlate_many`.

    >>> import jaxfa
    >>> data = jaxfa.example("holzinger9")
    >>> efa_many([data[:150], data[150:]], 3).loadings.shape
    (2, 9, 3)
    """
    method = choice("method", method, METHODS)
    reading = StackOptions(missing_codes=missing_codes, columns=columns, exclude=exclude, as_is=as_is, missing=missing)
    reading |= StackOptions(frequencies=frequencies, weights=weights, clusters=clusters, strata=strata)
    if correlation is None and is_spss(options.get("preset")) and not are_matrices(data, matrices):
        correlation = "pearson"
    source = matrices_of(data, correlation, matrices, precision(options.get("dtype")), method, reading)
    shape = (len(source.variables), checked_factors(factors, len(source.variables), method))
    rotator = make_rotator(rotation, source.names, shape, options)
    extractor = make_extractor(method, source.variables, shape[1], extraction_starts, options)
    _check_units(source.moments.matrix, method, extractor.method, rotator)

    model = Exploratory(stages=(extractor, rotator))
    reference = _reference(align_to, source.variables, shape, rotator)

    def solved(numbers: np.ndarray) -> Solved:
        return Solved.of(model, driver.solve(model, batch.take(source.moments, numbers), model.full_effort), reference)

    found = _in_chunks(solved, len(source.status), shape, rotator, options)
    known = {"n": source.n, "data_notes": source.data_notes, "_method": method, "_sources": source.sources}
    result = ManyFits.of(found, model, source.variables, options.get("preset"), **known)
    warn_once(result.notes)
    return result


def rotate_many(
    loadings: Any, rotation: CriterionLike = "oblimin", *, align_to: Any = None, **options: Unpack[RotationOptions]
) -> ManySolutions:
    """Rotate each of a stack of loading matrices, or of fits, as `rotate` would. `align_to` is as for `efa_many`."""
    stack, names = _unrotated(loadings)
    shape, absent = (stack.shape[1], stack.shape[2]), np.isnan(stack).all(axis=(1, 2))
    if np.isnan(stack[~absent]).any() or shape[1] > shape[0]:
        raise InputError("Each matrix needs a row for each variable, the same factors, and no missing loadings.")
    rotator = make_rotator(rotation, names, shape, options)
    _check_scales(np.linalg.norm(stack, axis=2), not rotator.weighting.unit_rows and shape[1] > 1, np.median)
    variables = names or numbered("V", shape[0])
    reference = _reference(align_to, variables, shape, rotator)

    def rotated(numbers: np.ndarray) -> Searched:
        search = driver.solve_stage(rotator, np.nan_to_num(stack[numbers]).astype(rotator.layout.dtype), rotator.starts)
        return concluded(rotator, search, flagged(absent[numbers], Status.MISSING), reference, name_ranks(variables))

    found = _in_chunks(rotated, len(stack), shape, rotator, options)
    labels, settings = labels_for(rotator, variables, shape[1]), RotationSettings.of(rotator, options.get("preset"))
    result = ManySolutions(*Searched(*map(frozen, found))[:-1], None, labels, settings)
    warn_once(result.notes)
    return result


def _unrotated(loadings: Any) -> tuple[np.ndarray, tuple[str, ...] | None]:
    if isinstance(loadings, ManySolutions):  # any orthogonal form of them will do
        phi = np.where(np.isnan(loadings.phi), np.eye(len(loadings.labels.factors)), loadings.phi)
        return loadings.loadings @ np.linalg.cholesky(phi), loadings.labels.variables
    if isinstance(loadings, list | tuple):
        loadings = [one.to_frame("unrotated") if isinstance(one, Rotated) else one for one in loadings]
    return stacked(loadings, by_rows=True)


def _reference(
    align_to: Any, variables: tuple[str, ...], shape: tuple[int, int], rotator: Rotator
) -> np.ndarray | None:
    if align_to is None:
        return None
    reference, names = loading_matrix(align_to.to_frame() if isinstance(align_to, Rotated) else align_to)
    if reference.shape != shape:
        raise InputError(f"align_to needs {shape[0]} x {shape[1]} loadings.")
    rows = [names.index(name) for name in variables] if names and set(names) == set(variables) else slice(None)
    return reference[rows].astype(rotator.layout.dtype)


def _in_chunks(solve: Callable, count: int, shape: tuple[int, int], rotator: Rotator, options: RotationOptions) -> Any:
    with batch.using(batch.Placement.for_many(options.get("device"), count * rotator.starts * shape[0] * shape[1])):
        return batch.in_chunks(solve, np.arange(count), max(rotator.layout.capacity // 8, 1), label="Fits")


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
