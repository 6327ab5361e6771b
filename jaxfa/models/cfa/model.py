"""Refitting a confirmatory model to resamples, each from the estimate and scaled by its information."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxfa import batch
from jaxfa.core import Status
from jaxfa.core.discrepancies import Discrepancy, Frame, Likelihood
from jaxfa.core.extraction import invertibility
from jaxfa.core.status import flagged, usable
from jaxfa.models.cfa.inference import Inference
from jaxfa.models.cfa.quantities import Quantities
from jaxfa.models.cfa.signs import aligned
from jaxfa.models.cfa.specification import Model
from jaxfa.models.efa.model import Effort
from jaxfa.resampling.resamples import Resamples

ROUNDS_TO_RETRY = 10
WEIGHTS_AT_ONCE = 2**22


class Refits(NamedTuple):
    free: np.ndarray
    status: np.ndarray  # a Heywood case here is any solution that is not admissible
    repaired: np.ndarray
    thresholds: np.ndarray | None  # of ordinal items


@dataclass(frozen=True, eq=False)
class Reestimator:
    model: Model
    inference: Inference
    frame: Frame
    tolerance: float

    @property
    def layout(self) -> batch.Layout:
        return self.inference.estimator.layout

    @property
    def origin(self) -> np.ndarray:
        return self.inference.free

    def replicates(self, resamples: Resamples, numbers: np.ndarray, effort: Effort) -> Refits:
        evidence, each = self.inference.evidence, 1
        if evidence.needs_weights:
            each = evidence.source.rows[0].design.rows
        if evidence.method == "wls":
            each += len(self.model.variables) ** 4 // 4
        blocks = batch.blocks(numbers, max(WEIGHTS_AT_ONCE // each, 1))
        return batch.concatenate([self._refits(resamples, block) for block in blocks])

    def _refits(self, resamples: Resamples, numbers: np.ndarray) -> Refits:
        evidence = self.inference.evidence
        moments = None if evidence.has_gaps else resamples.moments(numbers)
        weights = resamples.weights(numbers) if evidence.needs_weights else None
        discrepancies, status = evidence.discrepancies(moments, weights)
        if isinstance(discrepancies, Likelihood):
            status = batch.apply(invertibility, (moments,), (), self.layout.for_lapack())
        free, valid = np.full((len(numbers), self.model.free), np.nan), usable(status)
        if valid.any():
            free[valid], ended = self._estimates(batch.take(discrepancies, valid))
            status = batch.put(status, valid, ended)
        free[~usable(status)] = np.nan
        status = np.maximum(status, flagged(~Quantities(self.model, np.nan_to_num(free)).admissible, Status.HEYWOOD))
        repaired = None if moments is None else moments.repaired
        return Refits(
            aligned(self.model, free, self.origin, self.frame.units**-2),
            status,
            np.zeros(len(numbers), bool) if repaired is None else repaired,
            None if moments is None else moments.thresholds,
        )

    def _estimates(self, discrepancies: Discrepancy) -> tuple[np.ndarray, np.ndarray]:
        """One that fails under the estimate's information is tried again under its own."""
        estimator = self.inference.estimator
        found, outcome = estimator.descend(discrepancies, self.origin, self.frame, self.tolerance)
        free, status = np.array(found), np.array(outcome.status)
        for place in np.flatnonzero(status != Status.OK):
            own = batch.take(discrepancies, place)
            free[place], again = estimator.scored(own, self.origin, self.tolerance, ROUNDS_TO_RETRY)
            status[place] = again.status
        return free, status
