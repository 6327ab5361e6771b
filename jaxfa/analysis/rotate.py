"""Rotating a loading matrix."""

from typing import Any, NamedTuple

import numpy as np

from jaxfa import batch
from jaxfa.analysis import options
from jaxfa.analysis.results import Labels, frozen
from jaxfa.analysis.solution import Minimum, Rotated, RotationSettings
from jaxfa.core import Limits, Solution, Status, arrange
from jaxfa.core.descent import best, clearly_lower
from jaxfa.criteria.names import CriterionLike
from jaxfa.data.frames import as_numbers, as_pandas
from jaxfa.errors import InputError, listed, warn_once
from jaxfa.fitting.rotator import Rotator

# Beyond this ratio between variables, the smaller are lost in the rounding of an unweighted sum over all.
WIDEST_SCALES = 50


def rotate(
    loadings: Any,
    rotation: CriterionLike = "oblimin",
    *,
    oblique: bool | None = None,
    normalize: bool | None = None,
    starts: int | None = None,
    seed: int = 0,
    preset: str | None = None,
    tolerance: float | None = None,
    max_iterations: int = Limits().max_iterations,
    dtype: Any = None,
) -> Rotated:
    """Rotate a variables x factors matrix of orthogonal loadings. The options are those of `efa`.

    >>> rotate([[0.6, 0.4], [0.6, 0.4], [0.5, -0.4], [0.5, -0.4]], "quartimin").loadings.round(2) + 0
    array([[0.72, 0.  ],
           [0.72, 0.  ],
           [0.  , 0.64],
           [0.  , 0.64]])
    """
    frame = as_numbers(as_pandas(loadings))
    labelled = list(frame.index) != list(range(len(frame)))
    names = tuple(map(str, frame.index)) if labelled else tuple(f"V{row + 1}" for row in frame.index)
    unrotated = frame.to_numpy()
    if (gaps := np.isnan(unrotated).any(axis=1)).any():
        raise InputError(f"Loadings are missing for {listed(np.array(names)[gaps])}. Fill them in.")
    if not 1 <= frame.shape[1] <= len(frame) or not unrotated.any():
        raise InputError(
            f"Expected nonzero loadings with a row for each variable and no more columns than rows, "
            f"but this is {len(frame)} x {frame.shape[1]}. Is it transposed, or empty?"
        )
    dtype = options.precision(dtype)
    rotator = options.make_rotator(
        rotation,
        names if labelled else None,
        frame.shape,
        oblique=oblique,
        normalize=normalize,
        starts=starts,
        seed=seed,
        preset=preset,
        limits=options.solver_limits(tolerance, max_iterations, dtype),
        layout=batch.Layout.choose(len(frame), frame.size, dtype),
    )
    result = search(unrotated.astype(dtype), rotator, names, preset).result
    warn_once(result.notes, converged=result.converged)
    return result


class Search(NamedTuple):
    result: Rotated
    matrix: np.ndarray  # at the lowest minimum, before any promax


def search(unrotated: np.ndarray, rotator: Rotator, variables: tuple[str, ...], preset: str | None) -> Search:
    """Run every start, and report the lowest minimum with the others beside it."""
    criterion = rotator.criterion
    lengths = np.linalg.norm(unrotated, axis=1)
    typical = np.median(lengths[lengths > 1e-12 * lengths.max()])
    if criterion and not rotator.normalize and unrotated.shape[1] > 1 and lengths.max() > WIDEST_SCALES * typical:
        raise InputError(
            f"The loadings of {variables[lengths.argmax()]!r} are over {WIDEST_SCALES} times the size of most others, "
            "and would decide the rotation alone. Turn on normalize, or rescale the variables."
        )
    descents: Any = rotator.every_start(unrotated)
    attempts: Any = rotator.finish(descents)
    solutions: Any = arrange(attempts.solution, rotator.symmetry, name_ranks(variables))
    winner = best(attempts.outcome)
    outcome = batch.take(attempts.outcome, winner)
    if outcome.status == Status.COLLAPSED or not np.isfinite(outcome.value):
        rank = np.linalg.matrix_rank(unrotated, rtol=1e-6)
        empty = f"Only {rank} of them have any variance. " if rank < unrotated.shape[1] else ""
        raise InputError(
            f"The factors collapsed into one from every start of {criterion}. {empty}"
            "Use fewer factors, an orthogonal rotation, or a criterion that allows less correlation."
        )
    notes = []
    if outcome.status != Status.OK:
        notes.append(
            f"The rotation did not converge in {outcome.iterations} iterations (gradient "
            f"{outcome.gradient_norm:.1g}). Raise max_iterations, or check that the criterion is smooth."
        )
    minima = _distinct_minima(attempts, solutions, winner) if criterion else ()
    if len(minima) > 1 and minima[0].starts == 1:
        notes.append(f"Only 1 of {rotator.starts} starts reached the lowest minimum. Raise starts to be sure of it.")
    if criterion and outcome.status == Status.OK and _has_rivals(attempts, winner):
        notes.append(f"Different loadings reach the same lowest value of {criterion}, so the rotation is arbitrary.")
    factors = tuple(f"F{number + 1}" for number in range(unrotated.shape[1]))
    settings = RotationSettings(
        repr(criterion) if criterion else None,
        rotator.oblique,
        rotator.normalize,
        rotator.starts,
        rotator.seed,
        preset and preset.lower(),
        *rotator.limits,
        rotator.layout.dtype,
    )
    loadings, phi, matrix = (frozen(part[winner].copy()) for part in solutions)
    result = Rotated(
        loadings,
        phi,
        frozen(unrotated),
        matrix,
        float(attempts.criterion[winner]),
        minima,
        bool(outcome.status == Status.OK),
        Labels(variables, (criterion and criterion.factors) or factors),
        settings,
        tuple(notes),
    )
    return Search(result, descents.matrix[winner].copy())


def name_ranks(variables: tuple[str, ...]) -> np.ndarray:
    return np.argsort(np.argsort(variables))


def _has_rivals(attempts: Any, winner: int) -> bool:
    tied = (attempts.outcome.status == Status.OK) & ~clearly_lower(
        attempts.outcome.value[winner], attempts.outcome.value
    )
    sizes = np.sort(np.abs(attempts.loadings), axis=-1)
    return bool(np.abs(sizes[tied] - sizes[winner]).max() > 0.05 * sizes[winner].max())


def _distinct_minima(attempts: Any, solutions: Solution, winner: int) -> tuple[Minimum, ...]:
    """Group the converged starts by the value that they reached."""
    values = attempts.outcome.value
    converged = np.flatnonzero(attempts.outcome.status == Status.OK)
    groups: list[list[int]] = []
    for start in converged[np.argsort(values[converged])]:
        if not groups or clearly_lower(values[groups[-1][0]], values[start]):
            groups.append([])
        groups[-1].append(start)
    examples = [winner if winner in group else min(group) for group in groups]
    return tuple(
        Minimum(
            float(attempts.criterion[start]),
            len(group),
            frozen(solutions.loadings[start].copy()),
            frozen(solutions.phi[start].copy()),
        )
        for start, group in zip(examples, groups, strict=True)
    )
