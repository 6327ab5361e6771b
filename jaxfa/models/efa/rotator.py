"""The second stage of an exploratory model: the rotation of a stack of loading matrices."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from jaxfa import batch
from jaxfa.core import Outcome, Rotation, Solution, random_starts, rotate_from, start_near
from jaxfa.core.alignment import align, align_by_favourites, arrange
from jaxfa.core.rotation import least_curvature, promax, relative_value, sharpness
from jaxfa.core.weighting import Weighting
from jaxfa.criteria import Criterion, Symmetry
from jaxfa.inference.model import Stage
from jaxfa.linalg import AnyArray, epsilon, namespace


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

    @property
    def symmetry(self) -> Symmetry:
        return self.criterion.symmetry if self.criterion else Symmetry()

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
            return batch.apply_to_stack(start_near, (problems,), (structure,), self.layout)
        return batch.repeat(matrix, len(problems))

    def restart(self, solution: Rotation) -> AnyArray:
        return solution.matrix

    def descend(self, problems: AnyArray, starts: AnyArray) -> Rotation:
        if self.criterion is None:
            return unchanged(problems)
        shared = self.criterion, self.weighting, self.limits
        return batch.apply(
            rotate_from, (problems, starts), shared, self.layout, oblique=self.oblique, optimizer=self.optimizer
        )

    def finished(self, solution: Rotation, *, warm: bool = False) -> Rotation:
        if self.criterion is None or self.criterion.promax_power is None:
            return solution
        return batch.apply(promax, (solution,), (self.criterion.promax_power,), self.layout)

    def least_curvature(self, unrotated: np.ndarray, matrix: np.ndarray) -> AnyArray:
        arguments = (matrix, unrotated, self.criterion, self.weighting)
        return batch.once(least_curvature, arguments, self.layout, oblique=self.oblique)

    def sharpness(self, solution: Solution, step: float) -> float:
        if self.criterion is None or len(solution.phi) == 1:
            return 1.0
        return float(batch.once(sharpness, (solution, self.criterion, self.weighting, step), self.layout))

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
        for candidate in (move(self.symmetry._replace(flippable=True)), move(Symmetry())):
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


def unchanged(loadings: AnyArray) -> Rotation:
    """A stack of loadings as rotations that did nothing."""
    identity: Any = np.eye(loadings.shape[-1], dtype=loadings.dtype)
    zero: Any = np.zeros((), loadings.dtype)
    none: Any = np.int32(0)
    rest = batch.repeat((identity, identity, zero, Outcome(zero, none, none, zero)), len(loadings))
    return Rotation(loadings, *rest)
