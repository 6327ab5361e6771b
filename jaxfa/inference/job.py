"""Making any of the numbered replicates of a fit, on whichever devices are in use."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from jaxfa import batch
from jaxfa.core import Status
from jaxfa.inference.digests import Digest, Digester, Keeper, joined
from jaxfa.inference.run import ResamplingSettings
from jaxfa.inference.start_check import StartCheck, check_start
from jaxfa.limits import require_memory
from jaxfa.models.efa.model import Effort, Refitter
from jaxfa.resampling.resamples import Resamples

WARM = StartCheck(Effort())
STARTS_EACH = 32  # in a typical search, so that its starts fill an accelerator


@dataclass(frozen=True, eq=False)
class Job:
    """A replicate depends on nothing but its number, so one that was not kept can be made again."""

    refitter: Any  # a `Refitter`, or its like for a confirmatory model
    resamples: Resamples
    settings: ResamplingSettings
    check: StartCheck = WARM

    @property
    def needs_check(self) -> bool:
        return self.settings.start == "auto" and isinstance(self.refitter, Refitter)

    def checked(self, threaded: bool = True) -> Self:
        """With the start of the replicates decided: on the CPU, so that no accelerator changes the decision."""
        if self.settings.start == "warm" or not isinstance(self.refitter, Refitter):
            return self
        wide, check = self.refitter.in_float64(), StartCheck(self.refitter.full_effort)
        if self.needs_check:
            spread = partial(self.settings.spread, layout=wide.layout, label="Checking starts")
            with batch.using(batch.Placement.for_one_problem().with_float64()):
                check = check_start(wide, self.resamples, spread if threaded else operator.call)
        if check.start == "warm":
            return replace(self, check=check)
        return replace(self, check=check, refitter=wide).on(self.settings.device)

    def on(self, device: batch.Placement) -> Self:
        searches = self.check.start != "warm"
        return replace(self, settings=replace(self.settings, device=device.with_float64() if searches else device))

    def refits(self, numbers: np.ndarray) -> Any:
        """A few replicates, here and now."""
        parts = batch.blocks(numbers, self.refitter.layout.capacity)
        return batch.concatenate([self.refitter.replicates(self.resamples, part, self.check.effort) for part in parts])

    def run(self, numbers: np.ndarray, digester: Digester, into: batch.Gathering | None = None) -> Digest:
        """Many replicates, on every core, device and process that the settings name."""
        settings, into = self.settings, into or batch.Gathering(len(numbers))
        with batch.using(settings.device):
            solve, size = self._way(len(numbers), digester)

            def work(chunk: np.ndarray) -> Digest:
                return joined([solve(digester, block) for block in batch.blocks(chunk, size)])

            into.run(work, numbers, settings.chunk_size or size, self._mark(), **settings.pace("Replicates"))
        return Digest(into.stack, into.total)

    def whole(self) -> Any:
        """All the replicates that the settings ask for."""
        count = self.settings.replicates
        require_memory(32 * count * self.refitter.origin.size, "Resampling", count, "replicates")
        return self.run(np.arange(count), Keeper()).each

    def mapped(self, function: Callable[[Any], Any], numbers: np.ndarray) -> Any:
        """A function of a stack of replicates in NumPy, for many of them, in this process alone."""
        return self.on(self.settings.device.local()).run(numbers, Keeper(function)).each.value

    def _way(self, count: int, digester: Digester) -> tuple[Callable[[Digester, np.ndarray], Digest], int]:
        """How to solve a block, and its size. A search among starts, or among passes, needs the host to choose."""
        layout, warm = self.refitter.layout, isinstance(self.refitter, Refitter) and self.check.start == "warm"
        if warm and not batch.placement().shares_host_arrays:
            size = min(self.resamples.at_once(), layout.width(min(self.settings.chunk_size or count, count)))
            return partial(self._hastily, width=size), size
        size = layout.capacity if batch.placement().on_cpu else layout.capacity // STARTS_EACH
        return self._patiently, max(size, digester.FEWEST)

    def _patiently(self, digester: Digester, numbers: np.ndarray) -> Digest:
        return digester.finish(digester.digest(self.refits(numbers), numbers, len(numbers)), len(numbers))

    def _hastily(self, digester: Digester, numbers: np.ndarray, width: int) -> Digest:
        """All the stages are queued at once. The few replicates that need more than that go to the CPU."""
        lanes = batch.padded(numbers, width, repeated_to=width)
        with batch.without_waiting(self.refitter.layout):
            queued = digester.digest(self.refitter.attempt(self.resamples.moments(lanes)), lanes, len(numbers))
        first = digester.finish(queued, len(numbers))
        if not (unsettled := np.isin(first.each.status, (Status.NOT_CONVERGED, Status.COLLAPSED))).any():
            return first
        with batch.using(batch.Placement.for_one_problem("cpu")):
            settle = partial(self._patiently, digester)
            chunks = batch.each_chunk(settle, numbers[unsettled], self.refitter.layout.capacity, progress=False)
            rest = joined([digest for _, digest in chunks])
        return Digest(batch.put(first.each, unsettled, rest.each), joined([first, rest]).tallies)

    def _mark(self) -> bytes:
        """What processes that share the job must agree on."""
        if self.settings.device.hosts == 1:
            return b""
        settings, cells = self.settings, np.round(self.refitter.origin, 3) + 0.0
        return repr((settings.seed, settings.align, type(self.resamples), self.check.start)).encode() + cells.tobytes()
