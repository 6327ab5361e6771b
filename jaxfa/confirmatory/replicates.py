"""Refitting a confirmatory model to resamples, each from the estimate and scaled by its information."""

from typing import Any, NamedTuple

import numpy as np

from jaxfa import batch
from jaxfa.confirmatory.inference import Inference
from jaxfa.confirmatory.quantities import Quantities
from jaxfa.core import Status
from jaxfa.core.discrepancies import Likelihood
from jaxfa.core.extraction import invertibility
from jaxfa.core.status import flagged, usable
from jaxfa.data.model import Model
from jaxfa.fitting.resamples import Resamples
from jaxfa.limits import require_memory

ROUNDS_TO_RETRY = 10
WEIGHTS_AT_ONCE = 2**22


class Refits(NamedTuple):
    free: np.ndarray
    status: np.ndarray  # a Heywood case here is any solution that is not admissible
    repaired: np.ndarray


def replicated(model: Model, inference: Inference, resamples: Resamples, settings: Any, tolerance: float) -> Refits:
    evidence, estimator, size = inference.evidence, inference.estimator, len(model.variables)
    require_memory(48 * size**2 * settings.replicates, "Resampling", settings.replicates, "replicates")
    frame = estimator.frame(inference.discrepancy, inference.free)

    def refit(numbers: np.ndarray) -> Refits:
        moments = None if evidence.has_gaps else resamples.moments(numbers)
        discrepancies, status = evidence.discrepancies(
            moments, resamples.weights(numbers) if evidence.needs_weights else None
        )
        if isinstance(discrepancies, Likelihood):
            status = batch.apply(invertibility, (moments,), (), estimator.layout.for_lapack())
        free, valid = np.full((len(numbers), model.free), np.nan), np.flatnonzero(usable(status))
        if len(valid):
            free[valid], outcome = estimator.descend(batch.take(discrepancies, valid), inference.free, frame, tolerance)
            status = batch.put(status, valid, outcome.status)
            for place in valid[outcome.status != Status.OK]:
                free[place], again = estimator.scored(
                    batch.take(discrepancies, place), inference.free, tolerance, ROUNDS_TO_RETRY
                )
                status[place] = again.status
        free[~usable(status)] = np.nan
        status = np.maximum(status, flagged(~Quantities(model, np.nan_to_num(free)).admissible, Status.HEYWOOD))
        repaired = None if moments is None else moments.repaired
        return Refits(free, status, np.zeros(len(numbers), bool) if repaired is None else repaired)

    def in_blocks(numbers: np.ndarray) -> Refits:
        each = (
            evidence.source.rows[0].design.rows + size**4 // 4 * (evidence.method == "wls")
            if evidence.needs_weights
            else 1
        )
        blocks = np.array_split(numbers, min(-(-len(numbers) * each // WEIGHTS_AT_ONCE), len(numbers)))
        return batch.concatenate([refit(block) for block in blocks])

    return settings.spread(in_blocks, np.arange(settings.replicates), "Replicates")
