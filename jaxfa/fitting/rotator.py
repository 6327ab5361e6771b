"""Rotation for a stack of loading matrices."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxfa import batch
from jaxfa.core import Limits, Outcome, Rotation, Solution, random_starts, start_near
from jaxfa.core.alignment import align, align_by_favourites
from jaxfa.core.rotation import promax, rotate_from
from jaxfa.criteria import Criterion, Symmetry
from jaxfa.fitting.search import lowest_minima


@dataclass(frozen=True)
class Rotator:
    """With no criterion, it leaves loadings as they are."""

    criterion: Criterion | None
    oblique: bool
    normalize: bool
    starts: int
    seed: int
    limits: Limits
    layout: batch.Layout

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
        return self._descend(batch.repeat(unrotated, len(starts)), starts)

    def cold(self, unrotated: Any, count: int) -> Rotation:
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

    def aligned(self, solutions: Solution, reference: np.ndarray) -> Solution:
        shared = (reference, self.symmetry)
        aligned, valid = batch.apply_to_stack(align_by_favourites, (solutions,), shared, self.layout)
        if valid.all():
            return aligned
        redone = batch.apply(align, (batch.take(solutions, ~valid),), shared, self.layout)
        return batch.put(aligned, ~valid, redone)

    def _starts(self, unrotated: Any) -> np.ndarray:
        return random_starts(unrotated.shape[-1], self.starts, self.seed).astype(self.layout.dtype)

    def _descend(self, unrotated: Any, starts: Any) -> Rotation:
        if self.criterion is None:
            return unchanged(unrotated)
        shared = (self.criterion, self.normalize, self.limits)
        return batch.apply(rotate_from, (unrotated, starts), shared, self.layout, oblique=self.oblique)


def unchanged(loadings: Any) -> Rotation:
    """A stack of loadings as rotations that did nothing."""
    identity: Any = np.eye(loadings.shape[-1], dtype=loadings.dtype)
    zero: Any = np.zeros((), loadings.dtype)
    none: Any = np.int32(0)
    rest = batch.repeat((identity, identity, zero, Outcome(zero, none, none, zero)), len(loadings))
    return Rotation(loadings, *rest)
