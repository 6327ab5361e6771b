"""Deciding whether replicates may start from the estimate.

That is fast, but a doubtful model then stays in the estimate's local minimum and looks stable. So a sample
of replicates is fitted from cold starts too, and the short cut is taken only if they do no better.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jaxfa import batch
from jaxfa.core import Extraction, Rotation
from jaxfa.core.descent import clearly_lower
from jaxfa.core.extraction import Factors
from jaxfa.core.status import usable
from jaxfa.models.efa.extractor import MANY_VARIABLES
from jaxfa.models.efa.model import Effort, Refitter
from jaxfa.resampling.resamples import Resamples

TOLERATED_SHARE = 0.02  # of the sample that cold starts may better
SECOND_LOOK = 3  # times the first sample, when that leaves the share in doubt

# A better optimum has a wide basin as a rule, so rough runs from some of the starts will show it.
ROUGH_TOLERANCE = 5e-4
EXTRACTION_STARTS = 4
SHARE_OF_ROTATION_STARTS = 1 / 8
FEWEST_COLD_STARTS = 2


class StartCheck(NamedTuple):
    """How the replicates were started, and why."""

    effort: Effort
    checked: int = 0  # replicates fitted both ways; none if the start was forced
    bettered: int = 0  # those of them that ended at a better optimum from cold starts

    @property
    def start(self) -> str:
        return self.effort.name


class _Trial(NamedTuple):
    """For each replicate, whether cold starts did better than each short cut; and their extraction."""

    warm: np.ndarray
    warm_rotation: np.ndarray
    cold: Extraction


def check_start(refitter: Refitter, resamples: Resamples, spread: Callable[..., Any]) -> StartCheck:
    """`spread(work, numbers)` runs the sample on all cores."""
    large = len(refitter.reference) > MANY_VARIABLES
    size = 50 if large else int(np.clip(refitter.rotator.starts, 64, 128))
    numbers, compare = resamples.to_check(size * (1 + SECOND_LOOK)), partial(_compare, refitter, resamples)
    found: _Trial = spread(compare, numbers[:size])
    trusted = TOLERATED_SHARE if large else 0  # where a second look is cheap, even one case calls for it
    if trusted < found.warm.mean() < 4 * TOLERATED_SHARE and len(numbers) > size:
        found = batch.concatenate([found, spread(compare, numbers[size:])])
    if found.warm.mean() <= TOLERATED_SHARE:
        effort = Effort()
    elif large and found.warm_rotation.mean() <= TOLERATED_SHARE:
        effort = _enough_for_extraction(refitter, resamples, numbers, found, spread)
    else:
        effort = refitter.full_effort
    return StartCheck(effort, len(found.warm), int(found.warm.sum()))


def _enough_for_extraction(
    refitter: Refitter, resamples: Resamples, numbers: np.ndarray, found: _Trial, spread: Callable[..., Any]
) -> Effort:
    """Full effort takes long on a large model, so the extraction gets the least that passes the same check."""

    def bettered(effort: Effort, places: np.ndarray) -> np.ndarray:
        moments = batch.cast(resamples.moments(numbers[places]), refitter.layout.dtype)
        return _bettered(refitter.extracted(moments, effort), batch.take(found.cold, places))

    most, source = refitter.extractor.starts, np.argmax(found.warm & ~found.warm_rotation)
    others = np.delete(np.arange(len(found.warm)), source)
    rival = Factors(found.cold.loadings[source], found.cold.uniquenesses[source])
    for effort in (Effort(rival=rival), Effort(min(FEWEST_COLD_STARTS, most))):
        if spread(partial(bettered, effort), others).sum() <= TOLERATED_SHARE * len(found.warm):
            return effort
    return Effort(most)


def _compare(refitter: Refitter, resamples: Resamples, numbers: np.ndarray) -> _Trial:
    extractor, rotator, rough = refitter.extractor, refitter.rotator, _rough(refitter)
    moments = batch.cast(resamples.moments(numbers), refitter.layout.dtype)
    warm = extractor.warm(moments, refitter.estimate)
    cold = rough.extractor.cold(moments, min(extractor.starts, EXTRACTION_STARTS))
    extraction = _bettered(warm, cold)
    # Criterion values can be compared only for the very same loadings.
    unrotated = np.where(extraction[:, None, None], cold.loadings, warm.loadings)
    cold_rotation = rough.rotator.cold(unrotated, int(np.ceil(rotator.starts * SHARE_OF_ROTATION_STARTS)))
    rotation = _bettered(rotator.near(unrotated, refitter.structure), cold_rotation) & usable(warm.outcome.status)
    rotation &= not refitter.local
    return _Trial(extraction | rotation, rotation, cold)


def _rough(refitter: Refitter) -> Refitter:
    return refitter.with_limits(tolerance=max(ROUGH_TOLERANCE, refitter.extractor.limits.tolerance))


def _bettered(short_cut: Extraction | Rotation, cold: Extraction | Rotation) -> np.ndarray:
    both_valid = usable(short_cut.outcome.status) & usable(cold.outcome.status)
    return both_valid & clearly_lower(cold.outcome.value, short_cut.outcome.value)
