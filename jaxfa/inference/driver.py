"""Solving any model for a stack of problems: its starts and its retries.

From the top down: `refit` retries the problems that fail, `solve` goes through the stages, and `search` through one
stage's starts. A plain fit is a stack of one, and enters at `solve`.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np

from jaxfa import batch
from jaxfa.core import Outcome, Status
from jaxfa.core.descent import Impatient, best, clearly_lower
from jaxfa.core.status import usable
from jaxfa.inference.accumulators import Refits
from jaxfa.inference.model import Effort, Guard, Model, SampleStatistics, Solved, Stage
from jaxfa.linalg import AnyArray, namespace
from jaxfa.resampling.resamples import Resamples

PATIENCE = 10  # times the iteration limit, for a replicate that has failed once
ROUGH_TOLERANCE = 2e-3  # a large problem's minima lie far apart in value, so a rough run of each start picks the winner
GUARD_TOLERANCE = 1e-3  # by then a start that is bound for a better optimum has nearly always passed the warm one
LEAST_WORTH_SHARING = 10_000  # numbers over all of one problem's starts; with fewer, threads cost more than they save
UNSETTLED = (Status.NOT_CONVERGED, Status.COLLAPSED)


class Search[Solution](NamedTuple):
    best: Solution
    outcomes: Outcome | None = None  # problems x cold starts
    attempts: Solution | None = None  # where each start led, if there was only one problem


def replicates(model: Model, resamples: Resamples, numbers: np.ndarray, effort: Effort) -> Refits:
    """A few, here and now. Each depends on nothing but its number, so one that was not kept can be made again."""
    blocks = batch.blocks(numbers, model.at_once)
    return batch.concatenate([refit(model, model.statistics(resamples, block), effort) for block in blocks])


def refit(model: Model, statistics: SampleStatistics, effort: Effort) -> Refits:
    """Aligned to the estimate. A problem that a solver fails on is tried again in full, and then becomes NaN."""
    refits = attempt(model, batch.cast(statistics, model.layout.dtype), effort)
    if not (failed := np.isin(refits.status, UNSETTLED)).any():
        return refits
    patient = model.in_float64().with_limits(max_iterations=PATIENCE * model.limits.max_iterations)
    again = attempt(patient, batch.cast(batch.take(statistics, failed), "float64"), model.full_effort)
    return batch.put(refits, failed, again)


def attempt(model: Model, statistics: SampleStatistics, effort: Effort) -> Refits:
    parameters, status = model.parameters(statistics, [found.best for found in solve(model, statistics, effort)])
    repaired = np.zeros(len(status), bool) if statistics.repaired is None else statistics.repaired
    return batch.apply_to_stack(_without_failures, (Refits(parameters, status, repaired),), (), model.layout)


def _without_failures(refits: Refits) -> Refits:
    nothing = jax.tree.map(lambda _: np.float32(np.nan), refits.parameters)
    return batch.where(usable(refits.status), refits, Refits(nothing, refits.status, np.False_))


def solve(model: Model, statistics: object, effort: Effort, known: Sequence[Search] = ()) -> list[Search]:
    """Each stage in turn, after any first ones whose solutions are `known`."""
    found, moved = list(known), effort.name != "warm" or not model.stages[0].is_iterative
    for number, stage in list(enumerate(model.stages))[len(found) :]:
        problems = model.stages[number - 1].output(found[-1].best) if number else statistics
        found.append(solve_stage(stage, problems, effort.of(number), effort.guard(number), moved=moved))
    return found


def solve_stage[Problems, Start, Solution: Solved](
    stage: Stage[Problems, Start, Solution],
    problems: Problems,
    starts: int,
    guard: Guard | None = None,
    *,
    moved: bool = True,
) -> Search[Solution]:
    """From so many cold starts. With none, from the estimate and whatever guards it."""
    if starts:
        found = search(stage, problems, starts)
    else:
        found = Search(warm(stage, problems, moved=moved))
        found = Search(_guarded(stage, problems, found.best, guard)) if guard else found
    return found._replace(best=stage.finished(found.best, warm=not starts))


def warm[Problems, Start, Solution: Solved](
    stage: Stage[Problems, Start, Solution], problems: Problems, *, moved: bool = False
) -> Solution:
    return _descended(stage, stage.screened(problems), stage.warm_start(problems, moved=moved))


def _descended[Problems, Start, Solution: Solved](
    stage: Stage[Problems, Start, Solution], problems: Problems, starts: Start, *, from_afar: bool = False
) -> Solution:
    """Every lane of an accelerator waits for the slowest, so the last few are left to the CPU."""
    descend = type(stage).descend_from_afar if from_afar else type(stage).descend
    if batch.may_wait() or not stage.is_iterative:
        return descend(stage, problems, starts)
    found = descend(replace(stage, limits=Impatient(*stage.limits)), problems, starts)
    for places in batch.subsets(np.asarray(found.outcome.status) == Status.NOT_CONVERGED, Impatient.STRAGGLERS):
        own = batch.fetched(batch.take((problems, starts), places))
        with batch.back_on_host():
            finished = descend(stage, *own)
        found = batch.put(found, places, finished)
    return found


def _guarded[Problems, Start, Solution: Solved](
    stage: Stage[Problems, Start, Solution], problems: Problems, found: Solution, guard: Guard
) -> Solution:
    """Further starts are run roughly, and only one that beats the warm solution is run to its end."""
    rough, screened = stage.with_limits(tolerance=GUARD_TOLERANCE), stage.screened(problems)
    outcome, leaders = batch.fetched(found.outcome), found
    is_slow = outcome.iterations > guard.slow_beyond
    for group, count in ((is_slow, guard.for_slow), (~is_slow, guard.for_all)):
        for places in batch.subsets(group) if count or guard.rivals else ():
            own = batch.take(screened, places)
            starts = [batch.take(stage.near(rival, own), (slice(None), None)) for rival in guard.rivals]
            starts += [stage.cold_starts(own, count)] if count else []
            joined = jax.tree.map(lambda *leaves: namespace(leaves[0]).concat(leaves, axis=1), *starts)
            leaders = batch.put(leaders, places, from_every_start(rough, own, joined).best)
    for places in batch.subsets(bettered(outcome, batch.fetched(leaders.outcome))):
        own, rough_ends = batch.take((screened, leaders), places)
        found = batch.put(found, places, _descended(stage, own, stage.restart(rough_ends)))
    return found


def search[Problems, Start, Solution: Solved](
    stage: Stage[Problems, Start, Solution], problems: Problems, count: int | None = None
) -> Search[Solution]:
    """The lowest minimum from the first `count` cold starts, or from all of them."""
    problems, starts = stage.screened(problems), stage.cold_starts(problems, min(count or stage.starts, stage.starts))
    if not (stage.is_large and stage.is_iterative and stage.starts > 1):
        return from_every_start(stage, problems, starts)
    leaders = from_every_start(stage.with_limits(tolerance=ROUGH_TOLERANCE), problems, starts).best
    return Search(_descended(stage, problems, stage.restart(leaders)))


def from_every_start[Problems, Start, Solution: Solved](
    stage: Stage[Problems, Start, Solution], problems: Problems, starts: Start
) -> Search[Solution]:
    """The starts are problems x tries, and the problems are screened."""
    if not batch.may_wait():
        return _from_each_start_in_turn(stage, problems, starts)
    layout = stage.layout
    count, tries = jax.tree.leaves(starts)[0].shape[:2]
    size = sum(np.size(leaf) for leaf in jax.tree.leaves(problems))
    is_shared = count == 1 and tries > layout.lanes and tries * size >= LEAST_WORTH_SHARING

    def descend(numbers: np.ndarray) -> Solution:
        problem, start = np.divmod(numbers, tries)
        own = batch.repeat(batch.take(problems, 0), len(numbers)) if count == 1 else batch.take(problems, problem)
        return stage.descend_from_afar(own, batch.take(starts, (problem, start)))

    found = []
    for block in batch.blocks(np.arange(count * tries), max(layout.capacity // tries, 1) * tries):
        attempts = batch.in_chunks(descend, block, layout.capacity, label="Starts") if is_shared else descend(block)
        outcomes = jax.tree.map(lambda leaf: leaf.reshape(-1, tries), attempts.outcome)
        found.append((batch.take(attempts, np.arange(0, len(block), tries) + best(outcomes)), outcomes))
    return Search(*batch.concatenate(found), attempts if count == 1 else None)


def _from_each_start_in_turn[Problems, Start, Solution: Solved](
    stage: Stage[Problems, Start, Solution], problems: Problems, starts: Start
) -> Search[Solution]:
    """For a stack that stays on the devices. Its problems fill them, and are never copied."""
    leaders, outcomes = None, []
    for number in range(jax.tree.leaves(starts)[0].shape[1]):
        found = _descended(stage, problems, _column(starts, number), from_afar=True)
        outcomes.append(batch.fetched(found.outcome))
        so_far = jax.tree.map(lambda *leaves: np.stack(leaves, axis=1), *outcomes)
        leaders = found if leaders is None else _chosen(best(so_far) == number, found, leaders)
    assert leaders is not None
    return Search(leaders, so_far)


_column = jax.jit(lambda starts, number: batch.take(starts, (slice(None), number)))
_chosen = jax.jit(batch.where)


def ranked(outcomes: Outcome) -> np.ndarray:
    """Along the last axis, the number of each start's minimum, from 0 for the lowest; -1 if it reached none."""
    reached = usable(outcomes.status)
    values = np.where(reached, outcomes.value, np.nan)
    order = np.argsort(values, axis=-1)
    ascending = np.take_along_axis(values, order, axis=-1)
    rises = clearly_lower(np.concatenate([ascending[..., :1], ascending[..., :-1]], axis=-1), ascending)
    places = np.empty_like(order)
    np.put_along_axis(places, order, rises.cumsum(axis=-1), axis=-1)
    return np.where(reached, places, -1)


def bettered(short_cut: Outcome, cold: Outcome) -> AnyArray:
    return usable(short_cut.status) & usable(cold.status) & clearly_lower(cold.value, short_cut.value)
