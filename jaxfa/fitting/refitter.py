"""Fitting resamples, with no more starts than it takes to end where a fresh fit would."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from jaxfa import batch
from jaxfa.core import Extraction, Moments, Rotation, Status
from jaxfa.core.descent import clearly_lower
from jaxfa.core.extraction import SEARCHED, Factors
from jaxfa.core.status import usable
from jaxfa.fitting.extractor import Extractor
from jaxfa.fitting.resamples import Resamples
from jaxfa.fitting.rotator import Rotator

WARM, COLD_EXTRACTION, COLD = "warm", "cold extraction", "cold"

TOLERATED_SHARE = 0.02  # of checked replicates that a cold start may better
ROUGH_TOLERANCE = 5e-4
SECOND_LOOK = 3  # times the first sample, when that leaves the share in doubt
MANY_FACTORS = 10  # beyond this, rotating from every start is worth avoiding
PATIENCE = 10  # times the iteration limit, for a replicate that has failed once


class Refits(NamedTuple):
    loadings: Any
    phi: Any
    status: np.ndarray


class StartCheck(NamedTuple):
    """How the replicates were started, and why."""

    start: str  # "warm" from the estimate, "cold" like the estimate, or "cold extraction"
    checked: int = 0  # replicates fitted both ways; none if the start was forced
    bettered: int = 0  # those of them that ended at a better optimum from cold starts


@dataclass(frozen=True)
class Refitter:
    extractor: Extractor
    rotator: Rotator
    estimate: Factors  # where a warm extraction starts
    matrix: np.ndarray  # where a warm rotation starts
    reference: np.ndarray  # what replicates are aligned to

    def refit(self, moments: Moments, start: str) -> Refits:
        """Aligned replicates. One that a solver fails on is tried again cold, and then becomes NaN."""
        refits = self._aligned(moments, start)
        failed = (refits.status == Status.NOT_CONVERGED) | (refits.status == Status.COLLAPSED)
        if failed.any():
            patient = self.with_limits(max_iterations=PATIENCE * self.extractor.limits.max_iterations)
            refits = batch.put(refits, failed, patient._aligned(batch.take(moments, failed), COLD))
        if (dropped := ~usable(refits.status)).any():
            refits = batch.put(refits, dropped, Refits(np.nan, np.nan, refits.status[dropped]))
        return refits

    def check_start(self, resamples: Resamples, spread: Callable[..., Any]) -> StartCheck:
        """Fit a sample both ways. `spread(work, numbers)` runs it on all cores."""
        variables, factors = self.reference.shape
        # A better optimum has a wide basin as a rule, so a rough run of a share of the starts will show it.
        rough = self.with_limits(tolerance=max(ROUGH_TOLERANCE, self.extractor.limits.tolerance))
        extractor = replace(rough.extractor, starts=min(self.extractor.starts, 4))
        rotator = replace(rough.rotator, starts=-(-self.rotator.starts // 8))

        def compare(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Where cold starts do better in either stage, and where they do in the rotation."""
            moments = resamples.moments(numbers)
            warm, cold = self.extractor.warm(moments, self.estimate), extractor.cold(moments)
            extraction = _bettered(warm, cold)
            unrotated = np.where(extraction[:, None, None], cold.loadings, warm.loadings)
            rotation = _bettered(self.rotator.near(unrotated, self._structure), rotator.cold(unrotated))
            rotation &= usable(warm.outcome.status)
            return extraction | rotation, rotation

        size = int(np.clip(3200 // variables, 50, 128))
        numbers = resamples.to_check(size * (1 + SECOND_LOOK))
        found = spread(compare, numbers[:size])
        starts = [WARM, COLD_EXTRACTION] if factors > MANY_FACTORS else [WARM]
        shares = [flags.mean() for flags in found[: len(starts)]]
        if any(0 < share < 4 * TOLERATED_SHARE for share in shares) and len(numbers) > size:
            found = batch.concatenate([found, spread(compare, numbers[size:])])
        passed = (start for start, flags in zip(starts, found, strict=False) if flags.mean() <= TOLERATED_SHARE)
        return StartCheck(next(passed, COLD), len(found[0]), int(found[0].sum()))

    def with_limits(self, **changes: Any) -> Self:
        limits = self.extractor.limits._replace(**changes)
        return replace(
            self,
            extractor=replace(self.extractor, limits=limits),
            rotator=replace(self.rotator, limits=limits),
        )

    @property
    def _structure(self) -> np.ndarray:
        return np.asarray(self.estimate.loadings @ self.matrix)

    def _aligned(self, moments: Moments, start: str) -> Refits:
        extractor, rotator = self.extractor, self.rotator
        extraction = extractor.warm(moments, self.estimate) if start == WARM else extractor.cold(moments)
        if start == COLD:
            rotation = rotator.cold(extraction.loadings)
        elif start == WARM and extractor.method in SEARCHED:
            rotation = rotator.warm(extraction.loadings, self.matrix)
        else:
            rotation = rotator.near(extraction.loadings, self._structure)
        rotation = rotator.finish(rotation)
        solution: Any = rotator.aligned(rotation.solution, self.reference)
        return Refits(solution.loadings, solution.phi, np.maximum(extraction.outcome.status, rotation.outcome.status))


def _bettered(warm: Extraction | Rotation, cold: Extraction | Rotation) -> np.ndarray:
    both_valid = usable(warm.outcome.status) & usable(cold.outcome.status)
    return both_valid & clearly_lower(cold.outcome.value, warm.outcome.value)
