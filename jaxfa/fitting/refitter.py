"""Fitting resamples, with no more starts than it takes to end where a fresh fit would."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from jaxfa import batch
from jaxfa.core import Moments, Status
from jaxfa.core.descent import clearly_lower
from jaxfa.core.extraction import Factors
from jaxfa.core.status import usable
from jaxfa.fitting.extractor import Extractor
from jaxfa.fitting.resamples import Resamples
from jaxfa.fitting.rotator import Rotator

WARM, COLD_EXTRACTION, COLD = "warm", "cold extraction", "cold"

TOLERATED_SHARE = 0.02  # of checked replicates that a cold start may better
SECOND_LOOK = 3  # times the first sample, when that leaves the share in doubt
MANY_FACTORS = 10  # beyond this, rotating from every start is worth avoiding
PATIENCE = 10  # times the iteration limit, for a replicate that has failed once


class Refits(NamedTuple):
    loadings: np.ndarray
    phi: np.ndarray
    status: np.ndarray


class StartCheck(NamedTuple):
    """How the replicates were started, and why."""

    start: str  # "warm" from the estimate, "cold" like the estimate, or "cold extraction"
    checked: int = 0  # replicates fitted both ways; none if the start was forced
    bettered: int = 0  # those of them that ended at a better optimum from cold starts


class _Optima(NamedTuple):
    extraction: np.ndarray
    rotation: np.ndarray
    valid: np.ndarray

    def bettered_by(self, other: Self) -> np.ndarray:
        level = ~clearly_lower(self.extraction, other.extraction)
        lower = clearly_lower(other.extraction, self.extraction)
        lower |= level & clearly_lower(other.rotation, self.rotation)
        return self.valid & other.valid & lower


@dataclass(frozen=True)
class Refitter:
    extractor: Extractor
    rotator: Rotator
    estimate: Factors  # where a warm extraction starts
    structure: np.ndarray  # where a warm rotation starts
    reference: np.ndarray  # what replicates are aligned to

    def refit(self, moments: Moments, start: str) -> Refits:
        """Aligned replicates. One that a solver fails on is tried again cold, and then becomes NaN."""
        refits = jax.tree.map(np.array, self._aligned(moments, start))
        failed = np.isin(refits.status, [Status.NOT_CONVERGED, Status.COLLAPSED])
        if failed.any():
            patient = self.with_limits(max_iterations=PATIENCE * self.extractor.limits.max_iterations)
            for whole, part in zip(refits, patient._aligned(batch.take(moments, failed), COLD), strict=True):
                whole[failed] = part
        refits.loadings[~usable(refits.status)] = refits.phi[~usable(refits.status)] = np.nan
        return refits

    def check_start(self, resamples: Resamples, spread: Callable[..., Any]) -> StartCheck:
        """Fit a sample both ways. `spread(work, numbers)` runs it on all cores."""
        variables, factors = self.reference.shape
        # A better optimum has a wide basin as a rule, so a share of the starts will find it.
        few = replace(
            self,
            extractor=replace(self.extractor, starts=min(self.extractor.starts, 4)),
            rotator=replace(self.rotator, starts=-(-self.rotator.starts // 8)),
        )

        def compare(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            moments = resamples.moments(numbers)
            cold = few._optima(moments, COLD)
            bettered = self._optima(moments, WARM).bettered_by(cold)
            if factors <= MANY_FACTORS or not bettered.any():
                return bettered, bettered
            still = np.zeros_like(bettered)
            halfway = few._optima(batch.take(moments, bettered), COLD_EXTRACTION)
            still[bettered] = halfway.bettered_by(batch.take(cold, bettered))
            return bettered, still

        size = int(np.clip(3200 // variables, 50, 128))
        numbers = resamples.to_check(size * (1 + SECOND_LOOK))
        found = spread(compare, numbers[:size])
        if any(0 < flags.mean() < 4 * TOLERATED_SHARE for flags in found) and len(numbers) > size:
            found = batch.concatenate([found, spread(compare, numbers[size:])])
        shares = {WARM: found[0].mean(), COLD_EXTRACTION: found[1].mean()}
        start = next((start for start, share in shares.items() if share <= TOLERATED_SHARE), COLD)
        return StartCheck(start, len(found[0]), int(found[0].sum()))

    def with_limits(self, **changes: Any) -> Self:
        limits = self.extractor.limits._replace(**changes)
        return replace(
            self,
            extractor=replace(self.extractor, limits=limits),
            rotator=replace(self.rotator, limits=limits),
        )

    def _solve(self, moments: Moments, start: str) -> tuple[Any, Any]:
        extraction = (
            self.extractor.warm(moments, self.estimate) if start == WARM else self.extractor.cold(moments)
        )
        if start == COLD:
            return extraction, self.rotator.cold(extraction.loadings)
        return extraction, self.rotator.warm(extraction.loadings, self.structure)

    def _optima(self, moments: Moments, start: str) -> _Optima:
        extraction, rotation = self._solve(moments, start)
        valid = usable(extraction.outcome.status) & usable(rotation.outcome.status)
        return _Optima(extraction.outcome.value, rotation.outcome.value, valid)

    def _aligned(self, moments: Moments, start: str) -> Refits:
        extraction, rotation = self._solve(moments, start)
        rotation = self.rotator.finish(rotation)
        solution: Any = self.rotator.aligned(rotation.solution, self.reference)
        return Refits(
            solution.loadings, solution.phi, np.maximum(extraction.outcome.status, rotation.outcome.status)
        )
