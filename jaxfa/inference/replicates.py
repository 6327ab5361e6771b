"""The replicates of a fit: making them, and how each quantity varies over them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import jax
import numpy as np

from jaxfa import batch
from jaxfa.core.status import usable
from jaxfa.core.tallies import BINS
from jaxfa.inference import driver
from jaxfa.inference.accumulators import Accumulated, Accumulator, Keep, Refits, Summaries, Summarise
from jaxfa.inference.fit import ModelFit
from jaxfa.inference.intervals import Binned, Distribution, Empirical
from jaxfa.inference.model import Model
from jaxfa.inference.run import ResamplingSettings
from jaxfa.inference.spreading import Job
from jaxfa.inference.start_check import StartCheck, check_start
from jaxfa.limits import require_memory
from jaxfa.linalg import AnyArray, full_precision
from jaxfa.resampling.resamples import Resamples
from jaxfa.results.measures import congruence

MOST_BYTES_KEPT = 2**28  # unasked
COPIES = 4  # of the replicates, while they are summarised
BRIEF = 250_000  # rows drawn in all, or as much work in fitting, which threads would only slow
ROWS_FOR_A_LOADING = 25  # that take as long to draw as it does to fit
PILOT = 64  # replicates, whose spread sets the bins


@dataclass(frozen=True, eq=False)
class Replicates:
    """Kept whole if there is room, and otherwise summarised."""

    fit: ModelFit
    model: Model
    resamples: Resamples
    settings: ResamplingSettings
    coefficients: np.ndarray | None  # of replicates that were laid out; drawn ones count alike, and have quantiles
    keep: bool | None  # as the user asked
    check: StartCheck = field(default_factory=StartCheck)
    each: Any = None  # the `Refits`, once there are any
    summaries: Summaries | None = None
    _values: dict[str, np.ndarray] = field(default_factory=dict, init=False)
    _distributions: dict[str, Distribution] = field(default_factory=dict, init=False)

    @classmethod
    def planned(
        cls,
        fit: ModelFit,
        resamples: Resamples,
        settings: ResamplingSettings,
        *,
        tolerance: float | None = None,
        coefficients: np.ndarray | None = None,
        keep: bool | None = None,
    ) -> Self:
        """With none made yet."""
        model = fit.resamplable_model()
        model = model if settings.align == "permutation" else model.aligned_by(settings.align)
        model = model.with_limits(tolerance=tolerance or model.limits.tolerance)
        return cls(fit, model, resamples, settings, coefficients, keep)

    def checked(self) -> Self:
        """With their start decided: on the CPU, so that no accelerator changes the decision."""
        if self.settings.start == "warm" or (self.settings.start == "auto" and not self.model.HAS_LOCAL_MINIMA):
            return self
        wide, check, cpu = self.model.in_float64(), StartCheck(self.model.full_effort), self.settings.on_cpu()
        if self.settings.start == "auto":
            with batch.using(cpu.device), ThreadPoolExecutor(1) as spare_core:
                spare_core.submit(batch.for_another_thread(wide.compile_ahead))
                check = check_start(wide, self.resamples, self._in_chunks)
        return replace(self, check=check, model=self.model if check.start == "warm" else wide).on(self.settings.device)

    def _in_chunks[Result](self, work: Callable[[np.ndarray], Result], numbers: np.ndarray) -> Result:
        if max(self.fit.loadings.size * ROWS_FOR_A_LOADING, self.fit.n) * len(numbers) <= BRIEF:
            return work(numbers)
        return self.settings.on_cpu().map(work, numbers, self.model.layout, "Checking starts")

    def on(self, device: batch.Placement) -> Self:
        return replace(self, settings=self.settings.on(device if self.check.start == "warm" else device.with_float64()))

    def made(self) -> Self:
        return self.checked().lengthened(self.settings.replicates)

    def lengthened(self, count: int, into: batch.Gathering | None = None) -> Self:
        """To so many. After an interruption, `holding(into)` has those that were finished."""
        accumulator: Accumulator = Keep() if self._keeps(count) else self._summariser
        into = into or batch.Gathering(count)
        if self.summaries:
            into.add(self.each, self.summaries)
        else:
            for numbers in batch.blocks(np.arange(self.count), self.model.layout.capacity):
                into.add(*accumulator.update(self.refits(numbers), numbers, len(numbers)).fetched(len(numbers)))
        job = Job(self.model, self.resamples, self.check.effort, accumulator, self._kind, self._mark())
        return self.on(job.accumulate(np.arange(self.count, count), self.settings, into)).holding(into)

    def holding(self, gathered: batch.Gathering) -> Self:
        settings = replace(self.settings, replicates=gathered.done)
        return replace(self, settings=settings, each=gathered.stack, summaries=gathered.total)

    @property
    def count(self) -> int:
        return 0 if self.each is None else len(self.each.status)

    @property
    def are_whole(self) -> bool:
        return self.each is not None and self.summaries is None

    def refits(self, numbers: np.ndarray) -> Refits:
        """Some few of them."""
        if self.are_whole:
            return batch.take(self.each, numbers)
        return driver.replicates(self.model, self.resamples, numbers, self.check.effort)

    def mapped[Result](self, function: Callable[[Any], Result]) -> Result:
        """A function of a stack of parameters, for all of them. Any that were not kept are made again."""
        if self.are_whole:
            return function(self.each.parameters)

        def work(numbers: np.ndarray) -> Result:
            return function(self.refits(numbers).parameters)

        size = sum(leaf.nbytes for leaf in jax.tree.leaves(work(np.arange(1))))
        require_memory(2 * size * self.count, "Keeping this of every replicate", self.count, "replicates")
        return self.settings.map(work, np.arange(self.count), self.model.layout, "Replicates")

    def values(self, name: str) -> np.ndarray:
        """Of every replicate. One that failed is NaN."""
        if name in self._values:
            return self._values[name]
        if name in self.model.OF_STATISTICS:
            require_memory(2 * self.count * self._estimate(name).nbytes, f"The {name}", self.count, "replicates")
            work, cpu = partial(self._of_statistics, name), self.settings.on_cpu()
            values = cpu.map(work, np.arange(self.count), self.model.layout, name.capitalize())
            values[~usable(self.each.status)] = np.nan
        elif name == "distance" and self.summaries:
            values = self.each.parameters
        else:
            values = self.mapped(partial(self._measure, name))
        return self._values.setdefault(name, values)

    def distribution(self, name: str) -> Distribution:
        """Over the usable replicates."""
        if name in self._distributions:
            return self._distributions[name]
        if self.summaries:
            summaries = self._summaries_of_statistics(name) if name in self.model.OF_STATISTICS else self.summaries
            return self._distributions.setdefault(name, Binned(self._estimate(name), summaries.by_name[name]))
        kept, values = np.flatnonzero(usable(self.each.status)), self.values(name)
        values = values if len(kept) == len(values) else values[kept]
        return self._distributions.setdefault(name, Empirical(self._estimate(name), values, self.weights(kept)))

    def weights(self, numbers: np.ndarray) -> np.ndarray:
        return np.ones(len(numbers)) if self.coefficients is None else self.coefficients[numbers]

    def _estimate(self, name: str) -> np.ndarray:
        ideal = {"congruence": (len(self.fit.factors),), "stays": self.fit.loadings.shape[:-1]}
        return np.ones(ideal[name], self.fit.loadings.dtype) if name in ideal else getattr(self.fit, name)

    @full_precision
    def _measure(self, name: str, parameters: object) -> AnyArray:
        """A quantity, or a measure of how far the loadings have moved. For a stack, in NumPy or JAX."""
        if name not in ("congruence", "stays", "distance"):
            return self.model.quantity(name, parameters)
        loadings, estimate = self.model.quantity("loadings", parameters), self.fit.loadings
        if name == "stays":
            homes, home = ((abs(one) * self.fit.is_group_factor).argmax(axis=-1) for one in (loadings, estimate))
            return (homes == home).astype(estimate.dtype)
        estimate = estimate.reshape(-1, estimate.shape[-1])  # any groups, one below the other
        loadings = loadings.reshape(-1, *estimate.shape)
        if name == "congruence":
            return congruence(loadings, estimate)
        return ((loadings - estimate) ** 2).sum(axis=(1, 2)) ** 0.5

    def _of_statistics(self, name: str, numbers: np.ndarray) -> np.ndarray:
        """These cost as much as the rest of a replicate, so they wait until they are wanted."""
        return self.model.of_statistics(name, self.model.statistics(self.resamples, numbers))

    def _keeps(self, count: int) -> bool:
        size = self.fit.bytes_per_replicate * count
        keep = (size <= MOST_BYTES_KEPT or size <= self._bytes_of_histograms) if self.keep is None else self.keep
        if keep := keep and self.summaries is None:
            require_memory(COPIES * size, "Keeping every replicate", count, "replicates")
        return keep

    @property
    def _summarised(self) -> list[str]:
        return [name for name in self.fit.labels.QUANTITIES if name not in self.model.OF_STATISTICS]

    @property
    def _bytes_of_histograms(self) -> int:
        """A chunk's counts and their running total, which together are as wide as an estimate."""
        return BINS * sum(np.asarray(self._estimate(name)).nbytes for name in self._summarised)

    @cached_property
    def _summariser(self) -> Summarise:
        names = self._summarised
        if self.coefficients is not None:
            return replace(self._summarising(self._measure, names, None), kept="distance")
        require_memory(
            COPIES * self._bytes_of_histograms, "Summarising the replicates", len(self.fit.variables), "variables"
        )
        pilot = driver.replicates(self.model, self.resamples, np.arange(PILOT), self.check.effort).parameters
        return self._summarising(self._measure, [*names, "congruence", "stays"], pilot)

    def _summarising(self, measure: Callable[[str, Any], AnyArray], names: list[str], pilot: object) -> Summarise:
        estimates = {name: self._estimate(name) for name in names}

        def scale(name: str, estimate: np.ndarray) -> np.ndarray:
            # A cell may sit at a bound in all of the pilot, and yet leave it later.
            least = np.nan_to_num(abs(estimate)) / (10 * self.fit.n**0.5) + 1e-30
            return np.maximum((np.nan_to_num(measure(name, pilot) - estimate) ** 2).mean(axis=0) ** 0.5, least)

        scales = {name: None if pilot is None else scale(name, estimate) for name, estimate in estimates.items()}
        return Summarise(measure, estimates, scales, self.weights, self.model.layout.dtype)

    def _summaries_of_statistics(self, name: str) -> Summaries:
        summariser = self._summarising(
            self._of_statistics, [name], np.arange(PILOT) if self.coefficients is None else None
        )

        def work(numbers: np.ndarray) -> Accumulated:
            refits = batch.take(self.each, numbers)._replace(parameters=numbers)
            return summariser.update(refits, numbers, len(numbers)).fetched(len(numbers))

        pace = self.settings.pace(name.capitalize())
        return batch.Gathering(self.count).run(work, np.arange(self.count), self.model.layout.capacity, **pace).total

    def _kind(self) -> tuple:
        sizes = self.fit.n, self.fit.loadings.shape
        return self.fit.call(), sizes, self.settings.align, self.check.start, type(self.resamples)

    def _mark(self) -> bytes:
        """What processes that share the job must agree on."""
        if self.settings.device.hosts == 1:
            return b""
        settings, cells = self.settings, np.round(self.fit.loadings, 3) + 0.0
        return repr((settings.seed, settings.align, type(self.resamples), self.check.start)).encode() + cells.tobytes()
