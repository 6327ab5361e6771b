"""The second stage of an exploratory model: the rotation of a stack of loading matrices."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from jaxfa import batch
from jaxfa.core import Outcome, Rotation, Solution, random_starts, rotate_from, start_near
from jaxfa.core.alignment import align, align_by_favourites, arrange
from jaxfa.core.rotation import least_curvature, promax, relative_value, sharpness, trial_rotation
from jaxfa.core.weighting import Weighting
from jaxfa.criteria import Criterion, Symmetry
from jaxfa.errors import InputError
from jaxfa.inference import padding
from jaxfa.inference.model import Stage
from jaxfa.linalg import AnyArray, epsilon, namespace

MOST_PADDED_STARTS = 512  # more are worth a program of their own size
NOTABLY_SHARP, SHARPEST = 1.5, 3  # a criterion's curvature at the estimate, over that across a standard error


@dataclass(frozen=True, kw_only=True)
class Rotator(Stage[AnyArray, AnyArray, Rotation]):
    """With no criterion, it leaves loadings as they are."""

    criterion: Criterion | None
    oblique: bool
    weighting: Weighting
    seed: int
    optimizer: Any = None
    matrix: AnyArray = None  # the estimate's, where the solver left it
    structure: AnyArray = None  # and its unrotated loadings times that
    room: tuple[int, int] | None = None  # the variables and factors that problems are padded to

    @property
    def symmetry(self) -> Symmetry:
        return self.criterion.symmetry if self.criterion else Symmetry()

    @property
    def is_iterative(self) -> bool:
        return self.criterion is not None

    @staticmethod
    def layout_for(variables: int, factors: int, dtype: str) -> batch.Layout:
        return batch.Layout.for_solver(variables, variables * factors**2, dtype)

    def with_room(self, variables: int, factors: int) -> Self:
        """For a few problems, whose programs should serve other sizes too."""
        allowed = self.criterion and self.criterion.allows_padding and not (self.weighting.by_angle or self.optimizer)
        worthwhile = factors > 1 and self.starts <= MOST_PADDED_STARTS
        if not (allowed and worthwhile and (room := padding.room_for(variables, factors))):
            return self
        return replace(self, room=room, layout=self.layout_for(*room, self.layout.dtype).holding(padding.HELD))

    def compile(self, shape: tuple[int, int]) -> None:
        """Have the solver ready, so that this can overlap with other work."""
        loadings, start = (np.eye(rows, shape[1], dtype=self.layout.dtype)[None] for rows in shape)
        self.with_limits(max_iterations=0).descend(loadings, start)

    def cold_starts(self, problems: AnyArray, count: int) -> AnyArray:
        starts = random_starts(problems.shape[-1], count, self.seed).astype(self.layout.dtype)
        return batch.repeat(starts, len(problems))

    def warm_start(self, problems: AnyArray, *, moved: bool) -> AnyArray:
        """Loadings that are oriented otherwise than the estimate's start as near to its structure as they can get."""
        matrix, structure = batch.cast((self.matrix, self.structure), self.layout.dtype)
        if moved and self.criterion:
            return self.near(structure, problems)
        return batch.repeat(matrix, len(problems))

    def as_rivals(self, problems: AnyArray, solution: Rotation) -> AnyArray:
        """The structure, which owes nothing to the orientation of the unrotated loadings."""
        return problems @ solution.matrix

    def near(self, rival: AnyArray, problems: AnyArray) -> AnyArray:
        return batch.apply_to_stack(start_near, (problems,), (rival,), self.layout)

    def restart(self, solution: Rotation) -> AnyArray:
        return solution.matrix

    def descend(self, problems: AnyArray, starts: AnyArray) -> Rotation:
        if self.criterion is None:
            return unchanged(problems)
        criterion, stack, trial, shape = self.criterion, (problems, starts), None, problems.shape[1:]
        if room := self.room:
            criterion, square = criterion.padded(shape, room), (room[1],) * 2
            stack = padding.padded(problems, room), padding.padded(starts, square, 1)
            trial = padding.padded(trial_rotation(shape[1])[None], square)[0]
        shared = criterion, self.weighting, self.limits, trial
        found = batch.apply(rotate_from, stack, shared, self.layout, oblique=self.oblique, optimizer=self.optimizer)
        return _cut(found, shape) if room else found

    def finished(self, solution: Rotation, *, warm: bool = False) -> Rotation:
        if self.criterion is None or (power := self.criterion.promax_power) is None:
            return solution
        if self.room is None:
            return batch.apply(promax, (solution,), (power,), self.layout)
        shape, square = solution.loadings.shape[1:], (self.room[1],) * 2
        phi, matrix = (padding.padded(part, square, 1) for part in (solution.phi, solution.matrix))
        whole = solution._replace(loadings=padding.padded(solution.loadings, self.room), phi=phi, matrix=matrix)
        return _cut(batch.apply(promax, (whole,), (power, shape[1]), self.layout), shape)

    def least_curvature(self, unrotated: np.ndarray, matrix: np.ndarray) -> AnyArray:
        arguments = (matrix, unrotated, self.criterion, self.weighting)
        return batch.once(least_curvature, arguments, self.layout, oblique=self.oblique)

    def check_sharpness(self, solution: Solution, step: float, rows: int, what: str) -> list[str]:
        """Refuse `what` at a corner of the criterion, within a `step` of one standard error. Returns any caveat."""
        if self.criterion is None or len(solution.phi) == 1:
            return []
        found = batch.once(sharpness, (solution, self.criterion, self.weighting, step), self.layout)
        if found > SHARPEST:
            raise InputError(
                f"With {rows:,} rows, {self.criterion} has in effect a corner that holds some loadings still, so "
                f"{what} would give them far too little error. Use the bootstrap, or a smoother criterion."
            )
        caveat = "The criterion bends sharply for this n, so small loadings may vary more than these errors say."
        return [caveat] if found > NOTABLY_SHARP else []

    def arranged(self, solutions: Solution, ranks: np.ndarray) -> Solution:
        return self._moved(solutions, lambda symmetry: arrange(solutions, symmetry, ranks))

    def aligned(self, solutions: Solution, reference: np.ndarray) -> Solution:
        """Where the host may not wait, any that needs the full matching gets NaN loadings instead."""
        return self._moved(solutions, partial(self._aligned, solutions, reference))

    def _moved(self, solutions: Solution, move: Callable[[Symmetry], Solution]) -> Solution:
        """Where the criterion may have symmetries that are not listed, freer moves are kept if they leave its value."""
        moved = move(self.symmetry)
        if self.symmetry.complete:
            return moved
        before = self._values(solutions)
        for candidate in (move(self.symmetry._replace(flippable=1.0)), move(Symmetry())):
            same = abs(self._values(candidate) - before) < 1000 * epsilon(before) * (1 + abs(before))
            moved = batch.where(same | namespace(before).isnan(candidate.loadings[:, 0, 0]), candidate, moved)
        return moved

    def _values(self, solutions: Solution) -> AnyArray:
        return batch.apply(relative_value, (solutions,), (self.criterion, self.weighting), self.layout)

    def _aligned(self, solutions: Solution, reference: np.ndarray, symmetry: Symmetry) -> Solution:
        shared = (reference, symmetry)
        aligned = batch.apply_to_stack(align_by_favourites, (solutions,), shared, self.layout)
        if batch.may_wait() and (contested := np.isnan(aligned.loadings[:, 0, 0])).any():
            return batch.put(
                aligned, contested, batch.apply(align, (batch.take(solutions, contested),), shared, self.layout)
            )
        return aligned


def _cut(padded: Rotation, shape: tuple[int, int]) -> Rotation:
    variables, factors = shape
    phi, matrix = (part[:, :factors, :factors] for part in (padded.phi, padded.matrix))
    return padded._replace(loadings=padded.loadings[:, :variables, :factors], phi=phi, matrix=matrix)


def unchanged(loadings: AnyArray) -> Rotation:
    """A stack of loadings as rotations that did nothing."""
    identity: Any = np.eye(loadings.shape[-1], dtype=loadings.dtype)
    zero: Any = np.zeros((), loadings.dtype)
    none: Any = np.int32(0)
    rest = batch.repeat((identity, identity, zero, Outcome(zero, none, none, zero)), len(loadings))
    return Rotation(loadings, *rest)
