"""What remains of replicates: all of each, or running summaries of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar, NamedTuple, Self

import jax
import numpy as np

from jaxfa import batch
from jaxfa.core.status import usable
from jaxfa.core.tallies import BINS, Tally, tally
from jaxfa.linalg import AnyArray


class Refits(NamedTuple):
    """A stack of replicates. One that failed is NaN."""

    parameters: Any  # the model's own; or, once they are summarised, what is still kept of each
    status: AnyArray
    repaired: AnyArray


class Summaries(NamedTuple):
    by_name: dict[str, Tally]

    def merged(self, other: Self) -> Summaries:
        return Summaries({name: own.merged(other.by_name[name]) for name, own in self.by_name.items()})


class Accumulated(NamedTuple):
    each: Refits
    summaries: Summaries | None = None

    def fetched(self, count: int) -> Accumulated:
        """On the host, without padding, and with the devices' summaries merged. This is what waits for them."""
        each, shares = batch.fetched(self)
        parts = [] if shares is None else [batch.take(shares, device) for device in range(batch.length(shares))]
        return Accumulated(batch.take(each, slice(count)), reduce(Summaries.merged, parts) if parts else None)

    @staticmethod
    def merged(parts: Sequence[Accumulated]) -> Accumulated:
        summaries = [part.summaries for part in parts if part.summaries]
        each = batch.concatenate([part.each for part in parts])
        return Accumulated(each, reduce(Summaries.merged, summaries) if summaries else None)


class Accumulator(ABC):
    FEWEST: ClassVar[int] = 1  # replicates that are worth adding at once

    @abstractmethod
    def update(self, refits: Refits, numbers: np.ndarray, count: int) -> Accumulated:
        """What to add for the first `count` of these replicates; the rest are padding. It may only be queued."""


class Keep(Accumulator):
    def update(self, refits: Refits, numbers: np.ndarray, count: int) -> Accumulated:
        return Accumulated(refits)


@dataclass(frozen=True, eq=False)
class Summarise(Accumulator):
    """Sums of each measure's deviations from its estimate, and a histogram of them if it has a scale."""

    measure: Callable[[str, Any], AnyArray]  # by name, of a stack of parameters
    estimates: dict[str, np.ndarray]
    scales: dict[str, np.ndarray | None]
    weights: Callable[[np.ndarray], np.ndarray]  # of numbered replicates
    dtype: str
    kept: str | None = None  # a measure to keep of each replicate

    FEWEST = BINS // 4  # or most of the time would go to empty bins

    def update(self, refits: Refits, numbers: np.ndarray, count: int) -> Accumulated:
        values = {name: self.measure(name, refits.parameters) for name in self.estimates}
        weights = self.weights(numbers) * (np.arange(len(numbers)) < count)
        summaries = batch.apply_to_shares(
            _summaries, (values, weights, refits.status), (self.estimates, self.scales), self.dtype
        )
        return Accumulated(
            refits._replace(parameters=self.kept and self.measure(self.kept, refits.parameters)), summaries
        )


def _summaries(
    values: dict[str, jax.Array],
    weights: jax.Array,
    status: jax.Array,
    estimates: dict[str, Any],
    scales: dict[str, Any],
) -> Summaries:
    weights = weights * usable(status)
    return Summaries({name: tally(values[name], weights, estimates[name], scales[name]) for name in values})
