"""Fitting resamples as the estimate was fitted, or by a short cut that starts from it."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from jaxfa import batch
from jaxfa.core import Extraction, Moments, Status
from jaxfa.core.extraction import SEARCHED, Factors
from jaxfa.core.quantities import derive
from jaxfa.core.status import flagged, usable
from jaxfa.linalg import namespace
from jaxfa.models.efa.extractor import Extractor
from jaxfa.models.efa.rotator import Rotator, unchanged
from jaxfa.resampling.resamples import Resamples

PATIENCE = 10  # times the iteration limit, for a replicate that has failed once
REPLICATE_TOLERANCE = 1e-7  # a replicate's last digit is lost in the sampling error
HASTY_ITERATIONS = 200  # every lane of an accelerator waits for the slowest


@dataclass(frozen=True)
class Effort:
    """The cold starts that each stage of a replicate gets. With none, it starts from the estimate, and any rival."""

    extraction_starts: int = 0
    rotation_starts: int = 0
    rival: Factors | None = field(default=None, repr=False, compare=False)  # another optimum of the extraction

    @property
    def name(self) -> str:
        if self.rotation_starts:
            return "cold"
        if self.extraction_starts:
            return "cold extraction"
        return "warm" if self.rival is None else "two optima"


class Refits(NamedTuple):
    loadings: Any
    phi: Any
    uniquenesses: Any
    status: Any
    repaired: Any

    def quantity(self, name: str) -> Any:
        return self.uniquenesses if name == "uniquenesses" else derive(name, self.loadings, self.phi)


@dataclass(frozen=True)
class Refitter:
    extractor: Extractor
    rotator: Rotator
    estimate: Factors  # where a warm extraction starts
    matrix: np.ndarray  # where a warm rotation starts
    reference: np.ndarray  # what replicates are aligned to
    local: bool = False  # the estimate is not the rotation's lowest minimum, so replicates may not look for that

    @property
    def full_effort(self) -> Effort:
        return Effort(self.extractor.starts, 0 if self.local else self.rotator.starts)

    @property
    def layout(self) -> batch.Layout:
        return self.extractor.layout

    @property
    def origin(self) -> np.ndarray:
        """Numbers that tell this estimate from another."""
        return self.reference

    @property
    def structure(self) -> np.ndarray:
        return np.asarray(self.estimate.loadings @ self.matrix)

    def with_limits(self, **changes: Any) -> Self:
        limits = self.extractor.limits._replace(**changes)
        extractor, rotator = replace(self.extractor, limits=limits), replace(self.rotator, limits=limits)
        return replace(self, extractor=extractor, rotator=rotator)

    def in_float64(self) -> Self:
        """For a search: rival minima can differ by less than float32 can tell."""
        if self.layout.dtype == "float64":
            return self
        extractor, rotator = (
            replace(stage, layout=stage.layout._replace(dtype="float64")) for stage in (self.extractor, self.rotator)
        )
        estimate, matrix = batch.cast((self.estimate, self.matrix), "float64")
        wide = replace(self, extractor=extractor, rotator=rotator, estimate=estimate, matrix=matrix)  # type: ignore[arg-type]
        return wide.with_limits(tolerance=min(self.extractor.limits.tolerance, REPLICATE_TOLERANCE))

    def replicates(self, resamples: Resamples, numbers: np.ndarray, effort: Effort) -> Refits:
        return self.refit(resamples.moments(numbers), effort)

    def attempt(self, moments: Moments) -> Refits:
        """Warm replicates, with no waiting on the host. Any that needs more is marked as not converged."""
        limit = min(HASTY_ITERATIONS, self.extractor.limits.max_iterations)
        return self.with_limits(max_iterations=limit)._aligned(moments, Effort())

    def refit(self, moments: Moments, effort: Effort) -> Refits:
        """Aligned replicates. One that a solver fails on is tried again in full, and then becomes NaN."""
        refits = self._aligned(batch.cast(moments, self.layout.dtype), effort)
        failed = (refits.status == Status.NOT_CONVERGED) | (refits.status == Status.COLLAPSED)
        if failed.any():
            patient = self.in_float64().with_limits(max_iterations=PATIENCE * self.extractor.limits.max_iterations)
            refits = batch.put(
                refits, failed, patient._aligned(batch.cast(batch.take(moments, failed), "float64"), self.full_effort)
            )
        return refits

    def extracted(self, moments: Moments, effort: Effort) -> Extraction:
        if effort.extraction_starts:
            return self.extractor.cold(moments, effort.extraction_starts)
        if effort.rival is None:
            return self.extractor.warm(moments, self.estimate)
        starts = Factors(*map(np.stack, zip(self.estimate, effort.rival, strict=True)))
        return self.extractor.lowest(moments, batch.repeat(starts, batch.length(moments)))

    def _aligned(self, moments: Moments, effort: Effort) -> Refits:
        extraction = self.extracted(moments, effort)
        if self.rotator.criterion is None:
            rotation = unchanged(self.extractor.on_principal_axes(extraction).loadings)
        elif effort.rotation_starts:
            rotation = self.rotator.cold(extraction.loadings, effort.rotation_starts)
        elif effort.name != "warm" or self.extractor.method not in SEARCHED:
            rotation = self.rotator.near(extraction.loadings, self.structure)
        else:
            rotation = self.rotator.warm(extraction.loadings, self.matrix)
        rotation = self.rotator.finish(rotation)
        solution = self.rotator.aligned(rotation.solution, self.reference)
        repaired = np.zeros(batch.length(moments), bool) if moments.repaired is None else moments.repaired
        refits = Refits(solution.loadings, solution.phi, extraction.uniquenesses, extraction.outcome.status, repaired)
        return batch.apply_to_stack(_concluded, (refits, rotation.outcome.status), (), self.layout)


def _concluded(refits: Refits, rotation_status: Any) -> Refits:
    """With the worst status of the stages, and NaN in place of any that failed."""
    xp, nothing = namespace(refits.loadings), np.float32(np.nan)
    unaligned = flagged(xp.isnan(refits.loadings[..., 0, 0]), Status.NOT_CONVERGED)
    status = xp.maximum(refits.status, rotation_status)
    status = xp.where(usable(status), xp.maximum(status, unaligned), status)
    return batch.where(
        usable(status), refits._replace(status=status), Refits(nothing, nothing, nothing, status, np.False_)
    )
