"""What remains of a block of replicates: all of each, or some tallies."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from jaxfa import batch
from jaxfa.core.tallies import Tally


class Tallies(NamedTuple):
    by_name: dict[str, Tally]

    def merged(self, other: Self) -> "Tallies":
        return Tallies({name: tally.merged(other.by_name[name]) for name, tally in self.by_name.items()})


class Digest(NamedTuple):
    """What remains of some replicates."""

    each: Any  # a record with a `status` for each
    tallies: Tallies | None = None


class Digester(Protocol):
    FEWEST: ClassVar[int]  # replicates that are worth digesting together

    def digest(self, refits: Any, numbers: np.ndarray, count: int) -> tuple[Any, Any]:
        """Of the first `count`; the rest are padding. This only queues the work, and `finish` waits for it."""

    def finish(self, queued: tuple[Any, Any], count: int) -> Digest: ...


class _Mapped(NamedTuple):
    status: np.ndarray
    value: Any


@dataclass(frozen=True)
class Keeper:
    """Keeps the replicates whole, or some function of them."""

    function: Callable[[Any], Any] | None = None

    FEWEST: ClassVar[int] = 1

    def digest(self, refits: Any, numbers: np.ndarray, count: int) -> tuple[Any, Any]:
        return refits, None

    def finish(self, queued: tuple[Any, Any], count: int) -> Digest:
        refits = batch.take(batch.fetched(queued[0]), slice(count))
        return Digest(refits if self.function is None else _Mapped(refits.status, self.function(refits)))


def joined(digests: list[Digest]) -> Digest:
    tallies = [digest.tallies for digest in digests if digest.tallies]
    return Digest(
        batch.concatenate([digest.each for digest in digests]), reduce(Tallies.merged, tallies) if tallies else None
    )
