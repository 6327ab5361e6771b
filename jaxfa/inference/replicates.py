"""The finished replicates of a job: whole if there is room, and otherwise as tallies."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, Self

import jax
import numpy as np

from jaxfa import batch
from jaxfa.core.status import usable
from jaxfa.core.tallies import BINS
from jaxfa.inference.accumulators import PILOT, Measures, Tallier
from jaxfa.inference.digests import Keeper, Tallies
from jaxfa.inference.intervals import Distribution, Kept, Tallied
from jaxfa.inference.job import Job
from jaxfa.limits import require_memory
from jaxfa.models.efa.fit import eigenvalues

MOST_BYTES_KEPT = 2**28  # unasked
COPIES = 4  # of the replicates, while they are summarised


@dataclass(frozen=True, eq=False)
class Store:
    job: Job
    measures: Measures
    keep: bool | None  # as the user asked
    each: Any = None  # the refits, or their `Outline`
    tallies: Tallies | None = None
    _values: dict[str, np.ndarray] = field(default_factory=dict, init=False)
    _distributions: dict[str, Any] = field(default_factory=dict, init=False)

    @property
    def count(self) -> int:
        return 0 if self.each is None else len(self.each.status)

    @property
    def whole(self) -> bool:
        return self.tallies is None

    def lengthened(self, count: int, into: batch.Gathering | None = None) -> Self:
        """To so many replicates. After an interruption, `holding(into)` has those that were finished."""
        digester = Keeper() if self._keeps(count) else self._tallier
        into = into or batch.Gathering(count)
        if self.whole and self.count:
            for numbers in batch.blocks(np.arange(self.count), self.measures.fit.layout.capacity):
                queued = digester.digest(batch.take(self.each, numbers), numbers, len(numbers))
                into.add(*digester.finish(queued, len(numbers)))
        elif self.count:
            into.add(self.each, self.tallies)
        self.job.run(np.arange(self.count, count), digester, into)
        return self.holding(into)

    def holding(self, gathered: batch.Gathering) -> Self:
        job = replace(self.job, settings=replace(self.job.settings, replicates=gathered.done))
        return replace(self, job=job, each=gathered.stack, tallies=gathered.total)

    def _keeps(self, count: int) -> bool:
        size = self.measures.fit.bytes_per_replicate * count
        # Histograms take as much room as some hundreds of replicates.
        keep = (size <= MOST_BYTES_KEPT or count <= BINS) if self.keep is None else self.keep
        if keep := keep and self.whole:
            require_memory(COPIES * size, "Keeping every replicate", count, "replicates")
        return keep

    @cached_property
    def _tallier(self) -> Tallier:
        def pilot() -> dict[str, np.ndarray]:
            refits = self.job.refits(np.arange(PILOT))
            return {name: self.measures.of(name, refits) for name in self.measures.names}

        return Tallier.piloted(self.measures, self.measures.names, pilot)

    def refits(self, numbers: np.ndarray) -> Any:
        """Some few of the replicates."""
        return batch.take(self.each, numbers) if self.whole else self.job.refits(numbers)

    def mapped(self, function: Callable[[Any], Any]) -> Any:
        """A function of a stack of refits, for all of them. Any that were not kept are made again."""
        if self.whole:
            return function(self.each)
        size = sum(leaf.nbytes for leaf in jax.tree.leaves(function(self.refits(np.arange(1)))))
        require_memory(2 * size * self.count, "Keeping this of every replicate", self.count, "replicates")
        return self.job.mapped(function, np.arange(self.count))

    def values(self, name: str) -> np.ndarray:
        """Of every replicate. One that failed is NaN."""
        if name not in self._values:
            self._values[name] = self._computed(name)
        return self._values[name]

    def _computed(self, name: str) -> np.ndarray:
        if name != "eigenvalues":
            return self.mapped(lambda refits: self.measures.of(name, refits))
        require_memory(16 * self.count * len(self.measures.fit.variables), "Every eigenvalue", self.count, "replicates")
        return self.job.settings.spread(
            self._eigenvalues, np.arange(self.count), layout=self._layout, label="Eigenvalues"
        )

    @property
    def distances(self) -> np.ndarray:
        return self.measures.of("distance", self.each) if self.whole else self.each.distance

    def distribution(self, name: str) -> Distribution:
        if name not in self._distributions:
            estimate, kept = self.measures.estimate(name), usable(self.each.status)
            if self.tallies is None:
                values = self.values(name)
                weights = self.measures.weights(np.flatnonzero(kept))
                self._distributions[name] = Kept(estimate, values if kept.all() else values[kept], weights)
            else:
                tallies = self._tallied_eigenvalues() if name == "eigenvalues" else self.tallies
                self._distributions[name] = Tallied(estimate, tallies.by_name[name])
        return self._distributions[name]

    @property
    def _layout(self) -> batch.Layout:
        return self.measures.fit.layout

    def _matrix_eigenvalues(self, numbers: np.ndarray) -> np.ndarray:
        return eigenvalues(self.job.resamples.moments(numbers).matrix)

    def _eigenvalues(self, numbers: np.ndarray) -> np.ndarray:
        return np.where(usable(self.each.status[numbers, None]), self._matrix_eigenvalues(numbers), np.nan)

    def _tallied_eigenvalues(self) -> Tallies:
        name = "eigenvalues"
        tallier = Tallier.piloted(self.measures, [name], lambda: {name: self._matrix_eigenvalues(np.arange(PILOT))})

        def work(numbers: np.ndarray) -> Tallies:
            weights = self.measures.weights(numbers) * usable(self.each.status[numbers])
            return tallier.of_values({name: self._matrix_eigenvalues(numbers)}, weights)

        chunks = batch.each_chunk(
            work, np.arange(self.count), self._layout.capacity, **self.job.settings.pace("Eigenvalues")
        )
        return reduce(Tallies.merged, (tallies for _, tallies in chunks))
