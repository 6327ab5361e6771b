"""Deciding which starts a replicate needs beside the estimate.

Starting from the estimate alone is fast, but a doubtful model then stays in one local minimum and looks stable. So a
pilot sample of replicates is fitted from cold starts too, and each stage gets further starts in proportion to what
those find. A solver crawls where its minimum is about to give way, so slow replicates are the first suspects.
"""

from collections.abc import Callable
from functools import partial
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from jaxfa import batch
from jaxfa.core import Outcome
from jaxfa.core.status import usable
from jaxfa.inference import driver
from jaxfa.inference.model import Effort, Guard, Model, Stage
from jaxfa.resampling.resamples import Resamples

PILOT, LONG_PILOT = 64, 192  # the second is for a small model that the first leaves in doubt
FIRST_LOOK = 1 / 4  # the share of the pilot that gets cold starts at first
PILOT_TOLERANCE, OTHER_MINIMUM = 1e-5, 1e-6  # values that differ by the second are of different minima
FEWEST_STARTS, SHARE_OF_STARTS = 4, 1 / 8  # in one round of cold starts
FAIRLY_SLOW, SLOW, VERY_SLOW = 1.15, 1.3, 2.0  # times the median count of iterations
MOST_RIVALS, RIVALS_TRIED, NEARLY_ALL = 3, 8, 0.85

# Shares of the pilot that cold starts better. They were set on the data of benchmarks/hard.py and on simulated data.
NEGLIGIBLE = 0.01  # if neither slow nor mended by a rival. For each twice this, every replicate gets a round
SOMETIMES = 0.04  # beyond this, the fairly slow are suspects too, unless rivals are the cause
OFTEN = 0.06  # every replicate gets a round, and the slow ones two, unless one rival mends nearly all
AS_A_RULE = 0.12  # a small model is fitted cold throughout

Map = Callable[[Callable[[np.ndarray], Any], np.ndarray], Any]  # runs some work for each chunk of some numbers


class StartCheck(NamedTuple):
    """How the replicates were started, and why."""

    effort: Effort = Effort()
    checked: int = 0  # replicates in the pilot; none if the start was forced
    bettered: int = 0  # those of them that ended at a better optimum from cold starts

    @property
    def start(self) -> str:
        return self.effort.name


class _Trial(NamedTuple):
    """One stage of the pilot. The first axis runs over its replicates."""

    problems: Callable[[np.ndarray], Any]  # of those at some places; all the matrices at once might not fit in memory
    warm: Outcome
    lowest: Any  # the solution
    gap: np.ndarray  # from the warm minimum to the lowest other that was found

    @property
    def bettered(self) -> np.ndarray:
        return driver.bettered(self.warm, self.lowest.outcome)

    @property
    def usual_iterations(self) -> float:
        return float(np.median(self.warm.iterations))

    @property
    def missed(self) -> np.ndarray:
        """Those that were bettered, though they were not slow."""
        return self.bettered & (self.warm.iterations <= SLOW * self.usual_iterations)

    @property
    def is_rarely_bettered(self) -> bool:
        return self.bettered.mean() <= OFTEN and not self.missed.any()

    @property
    def is_in_doubt(self) -> bool:
        """Whether some other minimum is lower, or near enough to be so in another resample."""
        values = self.warm.value[usable(self.warm.status)]
        return bool(len(values) and (self.bettered | (self.gap < values.std())).any())


def check_start(model: Model, resamples: Resamples, mapped: Map) -> StartCheck:
    large, numbers = model.stages[0].is_large, resamples.to_check(LONG_PILOT)
    trials = _pilot(model, resamples, numbers[:PILOT], [FIRST_LOOK] * len(model.stages), mapped)
    if not any(trial.is_in_doubt for trial in trials):
        return StartCheck(Effort(), len(numbers[:PILOT]))
    if not large or not all(trial.is_rarely_bettered for trial in trials):
        shares = [FIRST_LOOK if large and not trial.is_in_doubt else 1 for trial in trials]
        trials = _pilot(model, resamples, numbers[: PILOT if large else None], shares, mapped)
    bettered = np.any([trial.bettered for trial in trials], axis=0)
    if not large and bettered.mean() > AS_A_RULE:
        effort = model.full_effort
    else:
        guards: list[Guard | None] = []
        for number, trial in enumerate(trials):
            # After a rival, a later stage is slow because it has far to go, and that is no sign of doubt.
            is_suspect = trial.is_in_doubt or not any(guard and guard.rivals for guard in guards)
            guards.append(_guard(model, number, trial, bettered.mean(), mapped) if is_suspect else None)
        effort = Effort(guards=tuple(guards))
    return StartCheck(effort, len(bettered), int(bettered.sum()))


def _pilot(model: Model, resamples: Resamples, numbers: np.ndarray, shares: list[float], mapped: Map) -> list[_Trial]:
    def statistics(places: np.ndarray) -> Any:
        return batch.cast(model.statistics(resamples, numbers[places]), model.layout.dtype)

    trials: list[_Trial] = []
    problems: Callable[[np.ndarray], Any] = statistics
    if len(numbers) <= model.layout.room:  # then they can be kept, and need not be formed twice
        problems = partial(batch.take, mapped(statistics, np.arange(len(numbers))))
    for number, stage in enumerate(model.stages):
        trials.append(_trial(stage, problems, len(numbers), _few_starts(model, number), shares[number], mapped))
        problems = partial(batch.take, stage.output(trials[-1].lowest))
    return trials


def _trial(stage: Stage, problems: Callable, count: int, starts: int, share: float, mapped: Map) -> _Trial:
    """Cold starts are spent on the slowest `share`, which has most of those that they can better."""
    rough = stage.with_limits(tolerance=max(PILOT_TOLERANCE, stage.limits.tolerance))
    warm = mapped(lambda chunk: driver.warm(stage, problems(chunk), moved=True), np.arange(count))
    trial = _Trial(problems, warm.outcome, warm, np.full(count, np.inf))
    if not starts:
        return trial

    def search(chunk: np.ndarray) -> tuple[Any, Outcome | None]:
        own = problems(chunk)
        return driver.from_every_start(rough, rough.screened(own), rough.cold_starts(own, starts))[:2]

    slower = np.argsort(warm.outcome.iterations, kind="stable")[-ceil(share * count) :]
    (cold, ends), before = mapped(search, slower), batch.take(warm, slower)
    gaps = ends.value - before.outcome.value[:, None]
    others = usable(ends.status) & usable(before.outcome.status)[:, None] & (abs(gaps) > OTHER_MINIMUM)
    trial.gap[slower] = np.where(others, gaps, np.inf).min(axis=1)
    lowest = batch.where(driver.bettered(before.outcome, cold.outcome), cold, before)
    return trial._replace(lowest=batch.put(warm, slower, lowest))


def _few_starts(model: Model, number: int) -> int:
    most = model.full_effort.of(number) if model.stages[number].is_iterative else 0
    return min(max(FEWEST_STARTS, ceil(most * SHARE_OF_STARTS)), most)


def _guard(model: Model, number: int, trial: _Trial, share_bettered: float, mapped: Map) -> Guard | None:
    if not (few := _few_starts(model, number)):
        return None
    stage = model.stages[number]
    rivals, mends = _rivals(stage, trial, mapped)
    missed = max((trial.missed & ~mends.any(axis=0)).sum() - 0.5, 0) / len(trial.gap)  # one case proves little
    has_one_rival = len(rivals) == 1 and mends.sum() >= NEARLY_ALL * trial.bettered.sum()
    rounds_for_all = int(trial.bettered.mean() > OFTEN and trial.missed.any() and not has_one_rival)
    for_all = max(few * rounds_for_all, ceil(few * missed / (2 * NEGLIGIBLE)) if missed > NEGLIGIBLE else 0)
    for_slow = max(few * (1 + rounds_for_all), for_all)
    if has_one_rival and trial.bettered.mean() > OFTEN:
        slow = VERY_SLOW  # the rival is what slows the others
    else:
        slow = FAIRLY_SLOW if share_bettered > SOMETIMES and trial.bettered.any() and not rivals else SLOW
    return Guard(rivals, min(for_all, stage.starts), min(for_slow, stage.starts), slow * trial.usual_iterations)


def _rivals(stage: Stage, trial: _Trial, mapped: Map) -> tuple[tuple, np.ndarray]:
    """Optima of some replicates from which others, that were missed, do better; and which replicates each mends."""
    if not (missed := trial.missed).any():
        return (), np.zeros((0, len(missed)), bool)
    cases, rough = np.flatnonzero(trial.bettered), stage.with_limits(tolerance=driver.GUARD_TOLERANCE)
    sources = cases[:RIVALS_TRIED]
    stack = mapped(lambda chunk: stage.as_rivals(trial.problems(chunk), batch.take(trial.lowest, chunk)), sources)
    candidates = [batch.take(stack, place) for place in range(len(sources))]

    def mended(chunk: np.ndarray) -> np.ndarray:
        problems, warm = rough.screened(trial.problems(chunk)), batch.take(trial.warm, chunk)
        ends = [rough.descend(problems, rough.near(rival, problems)).outcome for rival in candidates]
        return np.transpose([driver.bettered(warm, end) for end in ends])

    mends = np.zeros((len(sources), len(missed)), bool)
    mends[:, cases] = mapped(mended, cases).T
    of_others = mends & (np.arange(len(missed)) != sources[:, None])  # its own source is no evidence for a rival
    chosen: list[int] = []
    while len(chosen) < MOST_RIVALS and (gains := (of_others & missed).sum(axis=1)).any():
        chosen.append(int(gains.argmax()))
        missed = missed & ~mends[chosen[-1]]
    return tuple(candidates[place] for place in chosen), mends[chosen]
