"""The bootstrap."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Unpack

import numpy as np
import pandas as pd
import scipy

from jaxfa import batch
from jaxfa.core.axes import principal_axes
from jaxfa.display.cells import Style, percentages
from jaxfa.errors import InputError, Interrupted, flag, number_between, random_seed, warn_once, whole_number
from jaxfa.inference.accumulators import Measures
from jaxfa.inference.intervals import share_below_estimate
from jaxfa.inference.jackknife import Jackknife, leave_out
from jaxfa.inference.job import Job
from jaxfa.inference.replicates import Store
from jaxfa.inference.resampled import Resampled
from jaxfa.inference.run import RunOptions, check_resamplable, checked_keep, checked_settings, refitter_for
from jaxfa.inference.statistic import Replicate, Statistic, evaluated
from jaxfa.inference.uncertainty import Interval
from jaxfa.limits import MOST_REPLICATES
from jaxfa.matrices.source import Source
from jaxfa.models.efa.contest import ANOTHER, winners
from jaxfa.models.efa.fit import Fit
from jaxfa.models.efa.minima import Minima
from jaxfa.models.efa.model import REPLICATE_TOLERANCE
from jaxfa.resampling.draws import draws
from jaxfa.resampling.resamples import NormalSamples, Resamples
from jaxfa.results.base import frozen

SALIENT = 0.3
BRIEF = 12_000_000  # rows drawn in all, or as much work in fitting: some hundredths of a second
MOST_ACCELERATION_GROUPS = 5000  # beyond this, more would move no limit visibly


def bootstrap(
    fit: Any,
    replicates: int = 2000,
    *,
    seed: int = 0,
    parametric: bool | None = None,
    statistic: Callable[[Replicate], Any] | None = None,
    keep: bool | None = None,
    **options: Unpack[RunOptions],
) -> "Bootstrap":
    """Refit on rows drawn with replacement; or on whole clusters, and within strata, if the fit has them.

    Args:
        fit: The result of `efa` or `cfa`.
        seed: Fixes the resamples, whatever the devices, the chunk size and the number of threads.
        parametric: Draw normal samples that have the fit's matrix instead. A declared matrix always does.
        statistic: Your own JAX function of a solution's `loadings`, `phi`, `uniquenesses`, `structure`,
            `communalities` and `variance`. The result's `statistic` has its errors and intervals.
        keep: Whether to keep the replicates, or only accumulate their summaries. By default up to 256 MiB are kept.
            Whatever needs replicates that were not kept, as a statistic does, fits them all again.
        align: `"permutation"` rotates each replicate by the fit's criterion, then matches its factors to
            the estimate's. `"procrustes"` rotates it towards the estimate, which gives smaller errors that
            leave out the uncertainty of the rotation.
        start: `"warm"` starts each replicate from the estimate, and `"cold"` fits it as the estimate was
            fitted. `"auto"` tries both on a sample, and is warm only if that reaches the same optima.
        device: `"cpu"`, `"gpu"`, `"tpu"`, a JAX device or a list of them. By default a short job stays on the CPU,
            and a long one takes whatever JAX finds. Under `jax.distributed`, `jax.devices()` shares it among the hosts.
        chunk_size: The most replicates that a thread takes at once.
        threads: The default is one for each core.
        progress: Whether a long run shows a bar. By default it does in a terminal or a notebook.

    Raises:
        Interrupted: On Ctrl-C, with the replicates that were finished as its `result`.

    >>> import jaxfa
    >>> boot = bootstrap(jaxfa.efa(jaxfa.example("holzinger9"), 3), 200)
    >>> boot.interval(0.9).lower.loadings.shape
    (9, 3)
    """
    check_resamplable(fit)
    if statistic is not None:
        _estimate_of(fit, statistic)  # so that a mistake in it shows before the wait
    result = resample(
        fit, replicates, seed, options, parametric=parametric, keep=checked_keep(keep), statistic=statistic
    )
    warn_once(result.notes)
    return result


def _estimate_of(fit: Fit, statistic: Callable[[Replicate], Any]) -> Any:
    if not callable(statistic):
        raise InputError(f"statistic takes a function, such as lambda s: s.phi[0, 1], not {statistic!r}.")
    solution = batch.repeat(_solution(fit, partial(getattr, fit)), 1)
    return batch.take(evaluated(statistic, solution, fit.layout), 0)


def _solution(fit: Any, part: Callable[[str], Any]) -> Any:
    record = getattr(fit, "REPLICATE", Replicate)
    return record(*map(part, record._fields))


def resample(
    fit: Any,
    replicates: int,
    seed: int,
    options: RunOptions,
    *,
    parametric: bool | None = None,
    keep: bool | None = None,
    statistic: Callable[[Replicate], Any] | None = None,
) -> "Bootstrap":
    replicates = whole_number("replicates", replicates, 2, MOST_REPLICATES)
    settings = checked_settings(fit, replicates, random_seed(seed), options)
    tolerance = min(10 * fit.settings.tolerance, max(fit.settings.tolerance, REPLICATE_TOLERANCE))
    job = Job(refitter_for(fit, settings, tolerance), resamples_of(fit.source, seed, parametric), settings)
    on_spare_cores = settings.device.shares_host_arrays and settings.device.hosts == 1 and settings.threads != 1
    brief = job.needs_check and on_spare_cores and max(fit.loadings.size * 40, fit.n) * replicates <= BRIEF
    store = Store(job if brief else job.checked(), Measures(fit, None), keep)
    return _lengthened(store, replicates, statistic, check_beside=brief)


def _lengthened(
    store: Store, count: int, statistic: Callable[[Replicate], Any] | None, *, check_beside: bool = False
) -> "Bootstrap":
    """In a brief run the check's calls are too short to keep the cores busy, so warm replicates go ahead beside it."""
    fit, finished = store.measures.fit, batch.Gathering(count)
    try:
        if check_beside:
            with ThreadPoolExecutor(1) as beside:
                checked, warm = (
                    beside.submit(batch.for_another_thread(store.job.checked), False),
                    batch.Gathering(count),
                )
                try:
                    store.lengthened(count, warm)
                finally:
                    store = replace(store, job=checked.result())
                    finished = warm if store.job.check.start == "warm" else finished
        result = Bootstrap(
            fit, store.holding(finished) if finished.done else store.lengthened(count, finished), statistic
        )
        if statistic is not None and result.available:
            _ = result.statistic
    except KeyboardInterrupt:
        if finished.done <= max(store.count, 1):
            raise
        raise Interrupted(Bootstrap(fit, store.holding(finished), statistic, count), finished.done) from None
    return result


def resamples_of(source: Source, seed: int, parametric: bool | None) -> Resamples:
    if not flag("parametric", parametric, source.sample is None):
        sample, matrices = source.rows
        return draws(matrices, sample.design, seed)
    source.require_normal_theory("The parametric bootstrap", "Resample the rows instead.")
    size, covariance = len(source.variables), source.correlation == "covariance"
    # The root of the correlations is scaled afterwards, so that a seed gives the same samples in any units.
    root = principal_axes(source.correlations, size) * np.sqrt(source.moments.matrix.diagonal())[:, None]
    return NormalSamples(root, source.n, covariance, seed, batch.Layout.choose(size, size, source.dtype))


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Resampled):
    _function: Callable[[Replicate], Any] | None = None
    _wanted: int = 0  # the replicates that were asked for, if the run was interrupted

    NAME = "bootstrap"
    INTERVALS = ("percentile", "normal", "bca")

    @property
    def parametric(self) -> bool:
        return isinstance(self._resamples, NormalSamples)

    @property
    def notes(self) -> tuple[str, ...]:
        if len(self.status) >= self._wanted:
            return super().notes
        return (*super().notes, f"The run was interrupted after {len(self.status):,} of {self._wanted:,} replicates.")

    def interval(self, level: float = 0.95, *, method: str | None = None) -> Interval:
        interval = super().interval(level, method=method)
        if interval.method == "bca" and self.parametric:
            raise InputError("A BCa interval needs rows to leave out. Use the method 'percentile' or 'normal'.")
        if interval.method == "bca" and self.fit.settings.dtype != "float64":
            raise InputError("A BCa interval needs a jackknife, and so float64. Fit in that, or use another method.")
        return interval

    def extend(self, replicates: int, *, device: Any = None) -> "Bootstrap":
        """With so many more replicates. It is what one longer run would have given, and this one is unchanged.

        They run on any device that the run was given, unless `device` names another.
        """
        more = whole_number("replicates", replicates, 1, MOST_REPLICATES - len(self.status))
        job = self._store.job
        if device is not None or not job.settings.device_given:
            job = job.on(batch.Placement.for_many(device, more * self.fit.loadings.size))
        result = _lengthened(replace(self._store, job=job), len(self.status) + more, self._function)
        warn_once(result.notes)
        return result

    @cached_property
    def statistic(self) -> Statistic:
        """Of the function that `bootstrap` was given."""
        if self._function is None:
            raise InputError("This bootstrap was given no statistic. Pass one to its method `of`.")
        return self.of(self._function)

    def of(self, statistic: Callable[[Replicate], Any]) -> Statistic:
        """Errors and intervals for any JAX function of a solution, from these replicates."""
        self.require_available()
        fit = self.fit

        def of_refits(refits: Any) -> Any:
            return evaluated(statistic, _solution(fit, partial(fit.of_refits, refits=refits)), fit.layout)

        return Statistic(_estimate_of(fit, statistic), batch.take(self.mapped(of_refits), self.kept))

    def mapped(self, function: Callable[[Any], Any]) -> Any:
        """A NumPy function of a stack of refits, for every replicate."""
        return self._store.mapped(function)

    def salience(self, threshold: float = SALIENT) -> np.ndarray:
        """The share of replicates in which each loading is at least `threshold` in size."""
        self.require_available()
        threshold = number_between("threshold", threshold, 0, np.inf)
        loadings = self._store.distribution("loadings")
        return 1 - loadings.share_below(threshold) + loadings.share_below(-threshold)

    @cached_property
    def item_stability(self) -> np.ndarray:
        """The share of replicates in which each variable loads most on the factor it does in the estimate."""
        self.require_available()
        return frozen(1 + self._sums("stays").mean)

    def minima(self, most: int = 10) -> pd.DataFrame:
        """The fit's lowest minima, each with the share of replicates in which it `wins`; and a row for all others.

        Each replicate is rotated again, from each of those minima and from all the fit's random starts.
        """
        self.require_available()
        if not (minima := Minima(getattr(self.fit, "minima", ())[: whole_number("most", most, 1)])):
            raise InputError("The fit was not rotated, so it has no minima.")
        matrices = np.array([minimum.descent for minimum in minima])

        def contest(numbers: np.ndarray) -> np.ndarray:
            return winners(self.fit.refitter, self._resamples.moments(numbers), self.check.effort, matrices)

        found = self.settings.spread(contest, np.flatnonzero(self.kept), layout=self.fit.layout, label="Minima")
        won = pd.Series(found).value_counts(normalize=True)
        table = minima.to_frame().reindex([*range(len(minima)), ANOTHER])
        return table.assign(wins=won.reindex(table.index, fill_value=0)).rename(index={ANOTHER: "other"})

    def _standard_error(self, quantity: str) -> np.ndarray:
        sums = self._sums(quantity)
        return np.sqrt(sums.about_mean / (sums.weight - 1))

    def _limit(self, method: str, probability: float, quantity: str) -> np.ndarray:
        distribution = self._store.distribution(quantity)
        if method == "bca":
            return distribution.quantile(self._bca_probability(probability, quantity))
        return (
            distribution.quantile(probability)
            if method == "percentile"
            else super()._limit(method, probability, quantity)
        )

    def _reach(self, probability: float) -> np.ndarray:
        """The replicates have been shrunk once more than the estimate has."""
        mean = self.fit.phi + self.bias.phi
        return (self._store.distribution("phi").quantile(probability) - mean) / self._shrinkage

    def _bca_probability(self, probability: float, quantity: str) -> np.ndarray:
        """Efron's (1987) adjustment of a tail probability for the bias and skew of each cell."""
        below, least = share_below_estimate(self._store.distribution(quantity)), 0.5 / self.kept.sum()
        bias = scipy.special.ndtri(np.clip(below, least, 1 - least))
        shifted = bias + scipy.special.ndtri(probability)
        return scipy.special.ndtr(
            bias + shifted / np.maximum(1 - self._jackknife.acceleration(quantity) * shifted, 1e-9)
        )

    @cached_property
    def _jackknife(self) -> Jackknife:
        units = len(self.fit.source.rows[0].design.units()[1])
        settings = replace(self.settings, device=self.settings.device.local())
        return leave_out(
            self.fit, MOST_ACCELERATION_GROUPS if units > MOST_ACCELERATION_GROUPS else None, settings, None
        )

    def _design(self) -> str:
        drawn = "normal samples"
        if not self.parametric:
            design = self.fit.source.rows[0].design
            drawn = "replicates" if design.clusters is None else "replicates of whole clusters"
            drawn += "" if design.strata is None else " within strata"
        return f"{len(self.status):,} {drawn} (seed {self.settings.seed})"

    def _by_variable(self) -> list[pd.DataFrame]:
        home = self.salience()[np.arange(len(self.fit.loadings)), np.abs(self.fit.group_loadings).argmax(axis=1)]
        shares = {"Keeps factor": self.item_stability, f"Salient ({SALIENT})": home}
        return [percentages(pd.DataFrame(shares, self.fit.variables))]

    def _congruence_summary(self) -> dict[str, np.ndarray]:
        congruence = self._store.distribution("congruence")
        return {"Mean": 1 + congruence.sums.mean, "5th percentile": congruence.quantile(0.05)}

    def _tables(self, style: Style) -> dict[str, pd.DataFrame]:
        table = pd.DataFrame(self._congruence_summary(), self.fit.factors).T
        own = (
            {"Your statistic, with 95% percentile intervals": style.table(self.statistic.to_frame(), 1)}
            if self._function
            else {}
        )
        return {"Congruence of the replicates with the estimate": style.table(table, more=1)} | own

    def _extras(self) -> dict[str, Any]:
        return {
            "congruence": {name.lower(): row.tolist() for name, row in self._congruence_summary().items()},
            "salience": self.salience().tolist(),
            "item_stability": self.item_stability.tolist(),
        }
