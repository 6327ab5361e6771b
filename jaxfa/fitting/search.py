"""Solving each of a stack of problems from several starts."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np

from jaxfa import batch
from jaxfa.core.descent import best

Result = TypeVar("Result", bound=Any)


def lowest_minima(solve: Callable[[Any, Any], Result], problems: Any, starts: Any, capacity: int) -> Result:
    """For each problem, the best of `solve(problem, start)` over its starts, which lie on the second axis."""
    tries = jax.tree.leaves(starts)[0].shape[1]
    size = max(capacity // tries, 1)
    winners = []
    for first in range(0, batch.length(problems), size):
        block = np.arange(first, min(first + size, batch.length(problems)))
        problem, start = block.repeat(tries), np.tile(np.arange(tries), len(block))
        attempts = solve(batch.take(problems, problem), batch.take(starts, (problem, start)))
        outcomes = jax.tree.map(lambda leaf: leaf.reshape(-1, tries), attempts.outcome)
        winners.append(batch.take(attempts, np.arange(len(block)) * tries + best(outcomes)))
    return batch.concatenate(winners)
