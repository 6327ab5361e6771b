"""Solving each of a stack of problems from several starts."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np

from jaxfa import batch
from jaxfa.core.descent import Outcome, best, clearly_lower
from jaxfa.core.status import usable

Result = TypeVar("Result", bound=Any)


def lowest_minima(
    solve: Callable[[Any, Any], Result], problems: Any, starts: Any, capacity: int
) -> tuple[Result, Outcome]:
    """For each problem, the best of `solve(problem, start)` over its starts, and how each start ended.

    The starts lie on the second axis.
    """
    tries = jax.tree.leaves(starts)[0].shape[1]
    size = max(capacity // tries, 1)
    blocks = []
    for block in batch.blocks(np.arange(batch.length(problems)), size):
        problem, start = block.repeat(tries), np.tile(np.arange(tries), len(block))
        attempts = solve(batch.take(problems, problem), batch.take(starts, (problem, start)))
        outcomes = jax.tree.map(lambda leaf: leaf.reshape(-1, tries), attempts.outcome)
        blocks.append((batch.take(attempts, np.arange(len(block)) * tries + best(outcomes)), outcomes))
    return batch.concatenate(blocks)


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
