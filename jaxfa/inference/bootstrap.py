"""The bootstrap."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Unpack, overload

import numpy as np
import pandas as pd

from jaxfa import batch
from jaxfa.display.cells import Style, percentages
from jaxfa.errors import (
    InputError,
    Interrupted,
    number_between,
    optional_flag,
    random_seed,
    warn_once,
    whole_number,
)
from jaxfa.inference import debiasing
from jaxfa.inference.debiasing import Correction
from jaxfa.inference.fit import ModelFit, checked_fit
from jaxfa.inference.intervals import Degrees, Interval, bca_limit
from jaxfa.inference.jackknife import Jackknife, leave_out
from jaxfa.inference.model import REPLICATE_TOLERANCE
from jaxfa.inference.replicates import Replicates
from jaxfa.inference.resampled import Resampled
from jaxfa.inference.run import ResamplingOptions, ResamplingSettings
from jaxfa.inference.stacks import ManyErrors, Stack, errors_of_each
from jaxfa.inference.statistic import Statistic, evaluated
from jaxfa.limits import MOST_REPLICATES
from jaxfa.resampling.resamples import NormalSamples
from jaxfa.results.base import frozen

SALIENT = 0.3
MOST_ACCELERATION_GROUPS = 5000  # beyond this, more would move no limit visibly


@overload
def bootstrap(
    fit: ModelFit,
    replicates: int = ...,
    *,
    seed: int = ...,
    parametric: bool | None = ...,
    statistic: Callable[[Any], Any] | None = ...,
    keep: bool | None = ...,
    **options: Unpack[ResamplingOptions],
) -> Bootstrap: ...
@overload
def bootstrap(
    fit: Stack,
    replicates: int = ...,
    *,
    seed: int = ...,
    parametric: bool | None = ...,
    statistic: Callable[[Any], Any] | None = ...,
    keep: bool | None = ...,
    **options: Unpack[ResamplingOptions],
) -> ManyErrors: ...
def bootstrap(
    fit: ModelFit | Stack,
    replicates: int = 2000,
    *,
    seed: int = 0,
    parametric: bool | None = None,
    statistic: Callable[[Any], Any] | None = None,
    keep: bool | None = None,
    **options: Unpack[ResamplingOptions],
) -> Bootstrap | ManyErrors:
    """Refit on rows drawn with replacement; or on whole clusters, and within strata, if the fit has them.

    Args:
        fit: The result of `efa`, `cfa` or `estimate`. That of `efa_many` gives errors for each data set.
        seed: Fixes the resamples, whatever the devices, the chunk size and the number of threads.
        parametric: Draw normal samples that have the fit's matrix instead. A declared matrix always does.
        statistic: Your own JAX function of a solution, which has `loadings`, `phi` and the other quantities that
            are resampled. The result's `statistic` has its errors and intervals.
        keep: Whether to keep the replicates, or only accumulate their summaries. By default up to 256 MiB are kept.
            Whatever needs replicates that were not kept, as a statistic does, fits them all again.
        align: `"permutation"` rotates each replicate by the fit's criterion, then matches its factors to
            the estimate's. `"procrustes"` rotates it towards the estimate, which gives smaller errors that
            leave out the uncertainty of the rotation.
        start: `"warm"` starts each replicate from the estimate, and `"cold"` fits it as the estimate was
            fitted. `"auto"` tries both on a pilot sample, and gives further starts to the replicates that need them.
        device: `"cpu"`, `"gpu"`, `"tpu"`, a JAX device or a list of them. By default a job starts on the CPU, and
            a long one moves to an accelerator once that has compiled and proved the faster.
            Under `jax.distributed`, `jax.devices()` shares it among the hosts.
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
    keep = optional_flag("keep", keep)

    def of_one(fit: ModelFit, options: ResamplingOptions) -> Bootstrap:
        checked_fit(fit)
        if statistic is not None:
            _estimate_of(fit, statistic)  # so that a mistake in it shows before the wait
        return resample(fit, replicates, seed, options, parametric=parametric, keep=keep, statistic=statistic)

    result: Bootstrap | ManyErrors
    if isinstance(fit, Stack):
        result = errors_of_each(fit, fit.bare, of_one, options, whole_number("replicates", replicates, 2))
    else:
        result = of_one(fit, options)
    warn_once(result.notes)
    return result


def _estimate_of(fit: ModelFit, statistic: Callable[[Any], Any]) -> Any:
    if not callable(statistic):
        raise InputError(f"statistic takes a function, such as lambda s: s.phi[0, 1], not {statistic!r}.")
    return batch.take(_evaluated(fit, statistic, lambda name: getattr(fit, name)[None]), 0)


def _evaluated(fit: ModelFit, statistic: Callable[[Any], Any], quantity: Callable[[str], np.ndarray]) -> Any:
    model = fit.resamplable_model()
    quantities = {name: quantity(name) for name in fit.labels.QUANTITIES if name not in model.OF_STATISTICS}
    return evaluated(statistic, quantities, model.layout)


def resample(
    fit: ModelFit,
    replicates: int,
    seed: int,
    options: ResamplingOptions,
    *,
    parametric: bool | None = None,
    keep: bool | None = None,
    statistic: Callable[[Any], Any] | None = None,
) -> Bootstrap:
    replicates = whole_number("replicates", replicates, 2, MOST_REPLICATES)
    settings = ResamplingSettings.checked(options, replicates, random_seed(seed), fit.loadings.size)
    own = fit.resamplable_model().limits.tolerance
    tolerance = min(10 * own, max(own, REPLICATE_TOLERANCE))
    planned = Replicates.planned(fit, fit.source.resamples(seed, parametric), settings, tolerance=tolerance, keep=keep)
    return _lengthened(planned.checked(), replicates, statistic)


def _lengthened(replicates: Replicates, count: int, statistic: Callable[[Any], Any] | None) -> Bootstrap:
    fit, finished = replicates.fit, batch.Gathering(count)
    try:
        made = replicates.lengthened(count, finished)
        result = Bootstrap(fit, made, statistic)
        if statistic is not None and result.available:
            _ = result.statistic
    except KeyboardInterrupt:
        if finished.done <= max(replicates.count, 1):
            raise
        raise Interrupted(Bootstrap(fit, replicates.holding(finished), statistic, count), finished.done) from None
    return result


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Resampled):
    _function: Callable[[Any], Any] | None = None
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

    def extend(self, replicates: int, *, device: Any = None) -> Bootstrap:
        """With so many more replicates. It is what one longer run would have given, and this one is unchanged.

        They run on any device that the run was given, unless `device` names another.
        """
        more = whole_number("replicates", replicates, 1, MOST_REPLICATES - len(self.status))
        replicates_so_far = self._replicates
        if device is not None:
            settings = replace(self.settings, device_given=True)
            replicates_so_far = replace(replicates_so_far, settings=settings).on(batch.Placement.of(device))
        result = _lengthened(replicates_so_far, len(self.status) + more, self._function)
        warn_once(result.notes)
        return result

    @cached_property
    def statistic(self) -> Statistic:
        """Of the function that `bootstrap` was given."""
        if self._function is None:
            raise InputError("This bootstrap was given no statistic. Pass one to its method `of`.")
        return self.of(self._function)

    def of(self, statistic: Callable[[Any], Any]) -> Statistic:
        """Errors and intervals for any JAX function of a solution, from these replicates."""
        self.require_available()
        quantity = self._model.quantity

        def of_stack(parameters: object) -> Any:
            return _evaluated(self.fit, statistic, lambda name: quantity(name, parameters))

        return self.summarised(
            _estimate_of(self.fit, statistic), batch.take(self.mapped(of_stack), self.kept), of_stack
        )

    def summarised(self, estimate: Any, replicates: Any, of_stack: Callable[[Any], Any]) -> Statistic:
        """Something with this estimate and these replicates, which `of_stack` gives for a stack of parameters."""
        return Statistic(estimate, replicates, self._degrees, None if self.probes is None else of_stack(self.probes))

    def mapped(self, function: Callable[[Any], Any]) -> Any:
        """A NumPy function of a stack of the model's parameters, for every replicate."""
        return self._replicates.mapped(function)

    def salience(self, threshold: float = SALIENT) -> np.ndarray:
        """The share of replicates in which each loading is at least `threshold` in size."""
        self.require_available()
        threshold = number_between("threshold", threshold, 0, np.inf)
        loadings = self._replicates.distribution("loadings")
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
        model = self.fit.resamplable_model()

        def over_replicates(function: Callable[..., np.ndarray]) -> np.ndarray:
            def work(numbers: np.ndarray) -> np.ndarray:
                return function(model.statistics(self._resamples, numbers), self.check.effort)

            return self.settings.on_cpu().map(work, np.flatnonzero(self.kept), model.layout, "Minima")

        return self.fit.winning_minima(whole_number("most", most, 1), over_replicates)

    def call(self) -> str:
        drawn = f"seed={self.settings.seed}" + (", parametric=True" if self.parametric else "")
        return f"jaxfa.bootstrap(fit, {self.settings.replicates}, {drawn}, {self._options})"

    def _standard_error(self, quantity: str) -> np.ndarray:
        sums = self._sums(quantity)
        return np.sqrt(sums.about_mean / (sums.weight - 1))

    def _quantile(self, method: str, probability: float, quantity: str) -> np.ndarray:
        distribution = self._replicates.distribution(quantity)
        if method == "bca":
            return bca_limit(distribution, self._jackknife.acceleration(quantity), probability)
        return distribution.quantile(probability)

    def _debiased_limit(self, correction: Correction, probability: float, quantity: str) -> np.ndarray:
        distribution, estimate = self._replicates.distribution(quantity), getattr(self.fit, quantity)
        reach = distribution.quantile(probability) - estimate - distribution.sums.mean
        return correction.about_replicates(estimate, reach, self._degrees, probability)

    @cached_property
    def _degrees(self) -> Degrees:
        return Degrees.of_bootstrap(None if self.parametric else self.fit.source.rows[0].design)

    def _errors(self) -> debiasing.Errors:
        return debiasing.drawn_errors(self._model, self._resamples, self.fit.statistics)

    @cached_property
    def _jackknife(self) -> Jackknife:
        units = len(self.fit.source.rows[0].design.units()[1])
        groups = MOST_ACCELERATION_GROUPS if units > MOST_ACCELERATION_GROUPS else None
        return leave_out(self.fit, groups, self.settings.on(self.settings.device.local()), None)

    def _design(self) -> str:
        drawn = "normal samples"
        if not self.parametric:
            design = self.fit.source.rows[0].design
            drawn = "replicates" if design.clusters is None else "replicates of whole clusters"
            drawn += "" if design.strata is None else " within strata"
        return f"{len(self.status):,} {drawn} (seed {self.settings.seed})"

    def _by_variable(self) -> list[pd.DataFrame]:
        if self.fit.loadings.ndim > 2:  # there are groups, and no one table of variables
            return []
        home = self.salience()[np.arange(len(self.fit.loadings)), np.abs(self.fit.group_loadings).argmax(axis=1)]
        shares = {"Keeps factor": self.item_stability, f"Salient ({SALIENT})": home}
        return [percentages(pd.DataFrame(shares, self.fit.variables))]

    def _congruence_summary(self) -> dict[str, np.ndarray]:
        congruence = self._replicates.distribution("congruence")
        return {"Mean": 1 + congruence.sums.mean, "5th percentile": congruence.quantile(0.05)}

    def _tables(self, style: Style) -> dict[str, pd.DataFrame]:
        has_loadings = self.fit.loadings.reshape(-1, len(self.fit.factors)).any(axis=0)
        table = pd.DataFrame(self._congruence_summary(), self.fit.factors)[has_loadings].T
        own = (
            {
                f"Your statistic, with 95% {self.statistic.usual_method} intervals": style.table(
                    self.statistic.to_frame(), 1
                )
            }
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
