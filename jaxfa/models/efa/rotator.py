"""Rotation for a stack of loading matrices."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from jaxfa import batch
from jaxfa.core import Limits, Outcome, Rotation, Solution, random_starts, start_near
from jaxfa.core.alignment import align, align_by_favourites, arrange
from jaxfa.core.rotation import least_curvature, promax, relative_value, rotate_from, sharpness
from jaxfa.core.weighting import Weighting
from jaxfa.criteria import Criterion, Symmetry
from jaxfa.inference.driver import lowest_minima
from jaxfa.linalg import epsilon, namespace

LEAST_WORTH_SHARING = 10_000  # loadings over all starts; with fewer, threads cost more than they save


@dataclass(frozen=True)
class Rotator:
    """With no criterion, it leaves loadings as they are."""

    criterion: Criterion | None
    oblique: bool
    weighting: Weighting
    starts: int
    seed: int
    limits: Limits
    layout: batch.Layout
    optimizer: Any = None

    @property
    def symmetry(self) -> Symmetry:
        return self.criterion.symmetry if self.criterion else Symmetry()

    def compile(self, shape: tuple[int, int]) -> None:
        """Have the solver ready, so that this can overlap with other work."""
        idle = replace(self, limits=self.limits._replace(max_iterations=0))
        idle.warm(np.eye(*shape, dtype=self.layout.dtype)[None], np.eye(shape[1], dtype=self.layout.dtype))

    def every_start(self, unrotated: Any) -> Rotation:
        """Where each start leads, for one matrix."""
        starts = self._starts(unrotated)

        def descend(numbers: np.ndarray) -> Rotation:
            return self._descend(batch.repeat(unrotated, len(numbers)), starts[numbers])

        if self.starts * unrotated.size < LEAST_WORTH_SHARING:
            return descend(np.arange(self.starts))
        return batch.in_chunks(descend, np.arange(self.starts), self.layout.capacity, label="Starts")

    def cold(self, unrotated: Any, count: int) -> Rotation:
        return self.search(unrotated, count)[0]

    def search(self, unrotated: Any, count: int) -> tuple[Rotation, Outcome]:
        """For each matrix, the best of the first `count` starts, and how each of them ended."""
        starts = batch.repeat(self._starts(unrotated)[:count], len(unrotated))
        return lowest_minima(self._descend, unrotated, starts, self.layout.capacity)

    def warm(self, unrotated: Any, matrix: Any) -> Rotation:
        """From one known rotation matrix, for loadings that are oriented as its own were."""
        return self._descend(unrotated, batch.repeat(matrix, len(unrotated)))

    def near(self, unrotated: Any, structure: Any) -> Rotation:
        """From as near to a known structure as each matrix can get, however it is oriented."""
        return self._descend(unrotated, batch.apply_to_stack(start_near, (unrotated,), (structure,), self.layout))

    def finish(self, rotations: Rotation) -> Rotation:
        """Apply what follows the search for a minimum."""
        if self.criterion is None or self.criterion.promax_power is None:
            return rotations
        return batch.apply(promax, (rotations,), (self.criterion.promax_power,), self.layout)

    def least_curvature(self, unrotated: Any, matrix: Any) -> Any:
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

    def _values(self, solutions: Solution) -> Any:
        return batch.apply(relative_value, (solutions,), (self.criterion, self.weighting), self.layout)

    def _aligned(self, solutions: Solution, reference: np.ndarray, symmetry: Symmetry) -> Solution:
        shared = (reference, symmetry)
        aligned = batch.apply_to_stack(align_by_favourites, (solutions,), shared, self.layout)
        if batch.may_wait() and (contested := np.isnan(aligned.loadings[:, 0, 0])).any():
            return batch.put(
                aligned, contested, batch.apply(align, (batch.take(solutions, contested),), shared, self.layout)
            )
        return aligned

    def _starts(self, unrotated: Any) -> np.ndarray:
        return random_starts(unrotated.shape[-1], self.starts, self.seed).astype(self.layout.dtype)

    def _descend(self, unrotated: Any, starts: Any) -> Rotation:
        if self.criterion is None:
            return unchanged(unrotated)
        shared, static = (
            (self.criterion, self.weighting, self.limits),
            {"oblique": self.oblique, "optimizer": self.optimizer},
        )
        return batch.apply(rotate_from, (unrotated, starts), shared, self.layout, **static)


def unchanged(loadings: Any) -> Rotation:
    """A stack of loadings as rotations that did nothing."""
    identity: Any = np.eye(loadings.shape[-1], dtype=loadings.dtype)
    zero: Any = np.zeros((), loadings.dtype)
    none: Any = np.int32(0)
    rest = batch.repeat((identity, identity, zero, Outcome(zero, none, none, zero)), len(loadings))
    return Rotation(loadings, *rest)
