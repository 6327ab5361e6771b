"""Rotating a loading matrix."""

from typing import Any, NamedTuple, Unpack

import numpy as np

from jaxfa import batch
from jaxfa.core import Outcome, Rotation, Status
from jaxfa.core.descent import best, clearly_lower
from jaxfa.criteria.names import CriterionLike
from jaxfa.data.frames import as_numbers, as_pandas
from jaxfa.errors import InputError, listed, warn_once
from jaxfa.inference import driver
from jaxfa.limits import WIDEST_SCALES, require_memory
from jaxfa.models.efa.minima import Minima, described, distinct_minima
from jaxfa.models.efa.options import RotationOptions, make_rotator, name_ranks
from jaxfa.models.efa.rotator import Rotator
from jaxfa.models.efa.solution import Rotated, RotationSettings
from jaxfa.results.base import Labels, frozen, numbered

RIVALS_SOUGHT = 128


def rotate(loadings: Any, rotation: CriterionLike = "oblimin", **options: Unpack[RotationOptions]) -> Rotated:
    """Rotate a variables x factors matrix of orthogonal loadings, or those of a fit. The options are those of `efa`.

    >>> rotate([[0.6, 0.4], [0.6, 0.4], [0.5, -0.4], [0.5, -0.4]], "quartimin").loadings.round(2) + 0
    array([[0.72, 0.  ],
           [0.72, 0.  ],
           [0.  , 0.64],
           [0.  , 0.64]])
    """
    unrotated, names = loading_matrix(loadings)
    rotator = make_rotator(rotation, names, unrotated.shape, options).with_room(*unrotated.shape)
    variables = names or numbered("V", len(unrotated))
    unrotated = unrotated.astype(rotator.layout.dtype)
    check_room(rotator, unrotated.shape)
    with batch.using(batch.Placement.for_one_problem(options.get("device"))):
        found = driver.solve_stage(rotator, unrotated[None], rotator.starts)
        result = reported(unrotated, rotator, found, variables, options.get("preset")).result
    warn_once(result.notes, converged=result.converged)
    return result


def loading_matrix(loadings: Any) -> tuple[np.ndarray, tuple[str, ...] | None]:
    """The checked numbers, and the names of the variables if there are any. A solution stands for its `unrotated`."""
    frame = loadings.to_frame("unrotated") if isinstance(loadings, Rotated) else as_numbers(as_pandas(loadings))
    names = tuple(map(str, frame.index)) if list(frame.index) != list(range(len(frame))) else None
    unrotated = frame.to_numpy()
    if (missing := np.isnan(unrotated).any(axis=1)).any():
        absent = np.array(names or numbered("V", len(frame)))[missing]
        raise InputError(f"Loadings are missing for {listed(absent)}. Fill them in.")
    if not 1 <= frame.shape[1] <= len(frame) or not unrotated.any():
        raise InputError(
            f"Expected nonzero loadings with a row for each variable and no more columns than rows, "
            f"but this is {len(frame)} x {frame.shape[1]}. Is it transposed, or empty?"
        )
    return unrotated, names


def check_room(rotator: Rotator, shape: tuple[int, ...]) -> None:
    each = shape[1] * (shape[0] + 3 * shape[1])
    require_memory(16 * rotator.starts * each, "Rotation", rotator.starts, "starts")


class Reported(NamedTuple):
    result: Rotated
    matrix: np.ndarray  # at the lowest minimum, before any promax


def reported(
    unrotated: np.ndarray,
    rotator: Rotator,
    found: driver.Search[Rotation],
    variables: tuple[str, ...],
    preset: str | None,
) -> Reported:
    """The lowest minimum of one problem's search, with the others beside it."""
    criterion, ranks, descents = rotator.criterion, name_ranks(variables), found.attempts
    assert descents
    check_row_lengths(unrotated, rotator, variables)
    winner, outcome = best(descents.outcome), batch.take(found.best.outcome, 0)
    _refuse_failure(outcome, unrotated, rotator)
    minima = distinct_minima(rotator, unrotated, descents, ranks)
    lowest = minima[0] if minima else described(rotator, unrotated, descents, np.array([winner]), np.ones(1), ranks)[0]
    notes = []
    if outcome.status != Status.OK:
        stalled = outcome.iterations < rotator.limits.max_iterations
        remedy = (
            "It stalled, as at a corner: smooth the criterion, as criteria.lp does"
            if stalled
            else "Raise max_iterations"
        )
        notes.append(
            f"The rotation did not converge in {outcome.iterations} iterations (gradient {outcome.gradient_norm:.1g}). "
            f"{remedy}."
        )
    if len(minima) > 1 and minima[0].starts == 1:
        notes.append(f"Only 1 of {rotator.starts} starts reached the lowest minimum. Raise starts to be sure of it.")
    if arbitrary := bool(criterion and outcome.status == Status.OK and _has_rivals(descents, winner)):
        notes.append(f"Different loadings reach the same lowest value of {criterion}, so the rotation is arbitrary.")
    result = Rotated(
        lowest.loadings,
        lowest.phi,
        frozen(unrotated),
        lowest.rotation_matrix,
        lowest.criterion,
        minima if criterion else Minima(),
        bool(outcome.status == Status.OK),
        not arbitrary,
        labels_for(rotator, variables, unrotated.shape[1]),
        RotationSettings.of(rotator, preset),
        tuple(notes),
    )
    return Reported(result, lowest.descent)


def labels_for(rotator: Rotator, variables: tuple[str, ...], factors: int) -> Labels:
    return Labels(variables, (rotator.criterion and rotator.criterion.factors) or numbered("F", factors))


def check_row_lengths(unrotated: np.ndarray, rotator: Rotator, variables: tuple[str, ...]) -> None:
    if not rotator.criterion or rotator.weighting.unit_rows or unrotated.shape[1] == 1:
        return
    lengths = np.linalg.norm(unrotated, axis=1)
    if lengths.max() > WIDEST_SCALES * np.median(lengths[lengths > 1e-12 * lengths.max()]):
        raise InputError(
            f"The loadings of {variables[lengths.argmax()]!r} are over {WIDEST_SCALES} times the size of most others, "
            "and would decide the rotation alone. Turn on normalize, or rescale the variables."
        )


def _refuse_failure(outcome: Outcome, unrotated: np.ndarray, rotator: Rotator) -> None:
    rank = np.linalg.matrix_rank(unrotated, rtol=1e-6)
    if outcome.status == Status.COLLAPSED:
        empty = f"Only {rank} of them have any variance. " if rank < unrotated.shape[1] else ""
        steps = "" if rotator.optimizer is None else " Or the optimiser's steps may be too long."
        raise InputError(
            f"The factors collapsed into one from every start of {rotator.criterion}. {empty}"
            f"Use fewer factors, an orthogonal rotation, or a criterion that allows less correlation.{steps}"
        )
    if not np.isfinite(outcome.value + outcome.gradient_norm):
        raise InputError(
            f"The criterion {rotator.criterion} or its gradient is NaN or infinite for these loadings. Add a small "
            "constant inside any log, root or division that can meet a zero, or drop any factor that has no variance."
        )


def _has_rivals(descents: Rotation, winner: int) -> bool:
    values = descents.outcome.value
    tied = np.flatnonzero((descents.outcome.status == Status.OK) & ~clearly_lower(values[winner], values))
    sizes = np.sort(np.abs(descents.loadings[[winner, *tied[:RIVALS_SOUGHT]]]), axis=-1)
    return bool(np.abs(sizes - sizes[0]).max() > 0.05 * sizes[0].max())
