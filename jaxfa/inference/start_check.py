"""Deciding whether replicates may start from the estimate.

That is fast, but a doubtful model then stays in the estimate's local minimum and looks stable. So a sample
of replicates is fitted from cold starts too, and the short cut is taken only if they do no better.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jaxfa import batch
from jaxfa.core.status import usable
from jaxfa.inference import driver
from jaxfa.inference.model import Effort, Model, Solved
from jaxfa.resampling.resamples import Resamples

TOLERATED_SHARE = 0.02  # of the sample that cold starts may better
SECOND_LOOK = 3  # times the first sample, when that leaves the share in doubt
SAMPLE_OF_LARGE, LEAST_SAMPLE, MOST_SAMPLE = 50, 64, 128

# A better optimum has a wide basin as a rule, so rough runs from some of the starts will show it.
ROUGH_TOLERANCE = 5e-4
FIRST_STAGE_STARTS = 4
SHARE_OF_LATER_STARTS = 1 / 8
FEWEST_COLD_STARTS = 2

Map = Callable[[Callable[[np.ndarray], Any], np.ndarray], Any]  # runs some work for each chunk of some numbers


class StartCheck(NamedTuple):
    """How the replicates were started, and why."""

    effort: Effort = Effort()
    checked: int = 0  # replicates fitted both ways; none if the start was forced
    bettered: int = 0  # those of them that ended at a better optimum from cold starts

    @property
    def start(self) -> str:
        return self.effort.name


class _Trial(NamedTuple):
    """For each replicate, whether cold starts did better in the first stage, and in a later one."""

    first: np.ndarray
    later: np.ndarray
    cold: Solved  # of the first stage

    @property
    def either(self) -> np.ndarray:
        return self.first | self.later


def check_start(model: Model, resamples: Resamples, mapped: Map) -> StartCheck:
    large = model.stages[0].is_large
    size = SAMPLE_OF_LARGE if large else int(np.clip(model.stages[-1].starts, LEAST_SAMPLE, MOST_SAMPLE))
    numbers, compare = resamples.to_check(size * (1 + SECOND_LOOK)), partial(_compare, model, resamples)
    found: _Trial = mapped(compare, numbers[:size])
    trusted = TOLERATED_SHARE if large else 0  # where a second look is cheap, even one case calls for it
    if trusted < found.either.mean() < 4 * TOLERATED_SHARE and len(numbers) > size:
        found = batch.concatenate([found, mapped(compare, numbers[size:])])
    if found.either.mean() <= TOLERATED_SHARE:
        effort = Effort()
    elif large and found.later.mean() <= TOLERATED_SHARE:
        effort = _enough_for_first_stage(model, resamples, numbers, found, mapped)
    else:
        effort = model.full_effort
    return StartCheck(effort, len(found.either), int(found.either.sum()))


def _compare(model: Model, resamples: Resamples, numbers: np.ndarray) -> _Trial:
    rough = model.with_limits(tolerance=max(ROUGH_TOLERANCE, model.limits.tolerance))
    problems = batch.cast(model.statistics(resamples, numbers), model.layout.dtype)
    warm = driver.warm(model.stages[0], problems)
    cold = driver.search(rough.stages[0], problems, FIRST_STAGE_STARTS).best
    trial = _Trial(driver.bettered(warm.outcome, cold.outcome), np.zeros(len(numbers), bool), cold)
    valid, bettered = usable(warm.outcome.status), trial.first
    for number, stage in enumerate(model.stages[1:], 1):
        # Values can be compared only for the very same problem.
        problems = model.stages[number - 1].output(batch.where(bettered, cold, warm))
        count = int(np.ceil(stage.starts * SHARE_OF_LATER_STARTS))
        warm, cold = driver.warm(stage, problems, moved=True), driver.search(rough.stages[number], problems, count).best
        bettered = driver.bettered(warm.outcome, cold.outcome) & valid & (model.full_effort.of(number) > 0)
        trial = trial._replace(later=trial.later | bettered)
    return trial


def _enough_for_first_stage(
    model: Model, resamples: Resamples, numbers: np.ndarray, found: _Trial, mapped: Map
) -> Effort:
    """Full effort takes long on a large model, so the first stage gets the least that passes the same check."""
    stage, later = model.stages[0], (0,) * (len(model.stages) - 1)

    def bettered(effort: Effort, places: np.ndarray) -> np.ndarray:
        problems = batch.cast(model.statistics(resamples, numbers[places]), model.layout.dtype)
        short_cut = driver.solve_stage(stage, problems, effort.of(0), effort.rival).best
        return driver.bettered(short_cut.outcome, batch.take(found.cold.outcome, places))

    source = np.argmax(found.first & ~found.later)
    others, rival = np.delete(np.arange(len(found.first)), source), stage.restart(batch.take(found.cold, source))
    for effort in (Effort(rival=rival), Effort((FEWEST_COLD_STARTS, *later))):
        if mapped(partial(bettered, effort), others).sum() <= TOLERATED_SHARE * len(found.first):
            return effort
    return Effort((stage.starts, *later))
