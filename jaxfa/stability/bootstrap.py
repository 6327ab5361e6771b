"""The bootstrap."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Unpack

import numpy as np
import pandas as pd
import scipy

from jaxfa import batch
from jaxfa.analysis.fit import Fit
from jaxfa.analysis.minima import Minima
from jaxfa.analysis.source import Source
from jaxfa.core.axes import principal_axes
from jaxfa.display.cells import Style, percentages
from jaxfa.errors import InputError, flag, number_between, random_seed, warn_once, whole_number
from jaxfa.fitting.contest import ANOTHER, winners
from jaxfa.fitting.draws import draws
from jaxfa.fitting.resamples import NormalSamples, Resamples
from jaxfa.limits import MOST_REPLICATES
from jaxfa.results.base import Estimates, frozen
from jaxfa.stability.jackknife import Jackknife, leave_out
from jaxfa.stability.resampled import Resampled
from jaxfa.stability.running import RunOptions, check_resamplable, checked_settings, replicates_of
from jaxfa.stability.statistic import Replicate, Statistic, evaluated
from jaxfa.stability.uncertainty import Interval

SALIENT = 0.3
MOST_ACCELERATION_GROUPS = 5000  # beyond this, more would move no limit visibly


def bootstrap(
    fit: Any,
    replicates: int = 2000,
    *,
    seed: int = 0,
    parametric: bool | None = None,
    statistic: Callable[[Replicate], Any] | None = None,
    **options: Unpack[RunOptions],
) -> "Bootstrap":
    """Refit on rows drawn with replacement; or on whole clusters, and within strata, if the fit has them.

    Args:
        fit: The result of `efa` or `cfa`.
        seed: Fixes the resamples, whatever the chunk size and number of threads.
        parametric: Draw normal samples that have the fit's matrix instead. A declared matrix always does.
        statistic: Your own JAX function of a solution's `loadings`, `phi`, `uniquenesses`, `structure`,
            `communalities` and `variance`. The result's `statistic` has its errors and intervals.
        align: `"permutation"` rotates each replicate by the fit's criterion, then matches its factors to
            the estimate's. `"procrustes"` rotates it towards the estimate, which gives smaller errors that
            leave out the uncertainty of the rotation.
        start: `"warm"` starts each replicate from the estimate, and `"cold"` fits it as the estimate was
            fitted. `"auto"` tries both on a sample, and is warm only if that reaches the same optima.
        chunk_size: The most replicates that a thread takes at once.
        threads: The default is one for each core.
        progress: Whether a long run shows a bar. By default it does in a terminal or a notebook.

    >>> import jaxfa
    >>> boot = bootstrap(jaxfa.efa(jaxfa.example("holzinger9"), 3), 200)
    >>> boot.interval(0.9).lower.loadings.shape
    (9, 3)
    """
    check_resamplable(fit)
    if statistic is not None:
        _estimate_of(fit, statistic)  # so that a mistake in it shows before the wait
    result = replace(resample(fit, replicates, seed, parametric, options), _function=statistic)
    if statistic is not None and result.available:
        _ = result.statistic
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


def resample(fit: Fit, replicates: int, seed: int, parametric: bool | None, options: RunOptions) -> "Bootstrap":
    replicates = whole_number("replicates", replicates, 2, MOST_REPLICATES)
    settings = checked_settings(fit, replicates, random_seed(seed), options)
    resamples = resamples_of(fit.source, seed, parametric)
    # A replicate's last digit is lost in the sampling error.
    tolerance = min(10 * fit.settings.tolerance, max(fit.settings.tolerance, 1e-7))
    brief = fit.loadings.size <= 64 and fit.n * replicates <= 4_000_000
    return Bootstrap(fit, settings, resamples, *replicates_of(fit, resamples, settings, tolerance, brief=brief))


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

    NAME = "bootstrap"
    INTERVALS = ("percentile", "normal", "bca")

    @property
    def parametric(self) -> bool:
        return isinstance(self._resamples, NormalSamples)

    def interval(self, level: float = 0.95, *, method: str | None = None) -> Interval:
        interval = super().interval(level, method=method)
        if interval.method == "bca" and self.parametric:
            raise InputError("A BCa interval needs rows to leave out. Use the method 'percentile' or 'normal'.")
        return interval

    @cached_property
    def statistic(self) -> Statistic:
        """Of the function that `bootstrap` was given."""
        if self._function is None:
            raise InputError("This bootstrap was given no statistic. Pass one to its method `of`.")
        return self.of(self._function)

    def of(self, statistic: Callable[[Replicate], Any]) -> Statistic:
        """Errors and intervals for any JAX function of a solution, from these replicates."""
        self.require_available()
        estimate, solutions = _estimate_of(self.fit, statistic), _solution(self.fit, self.survivors)
        return Statistic(estimate, evaluated(statistic, solutions, self.fit.layout))

    def salience(self, threshold: float = SALIENT) -> np.ndarray:
        """The share of replicates in which each loading is at least `threshold` in size."""
        self.require_available()
        threshold = number_between("threshold", threshold, 0, np.inf)
        return (np.abs(self.survivors("loadings")) >= threshold).mean(axis=0)

    @cached_property
    def item_stability(self) -> np.ndarray:
        """The share of replicates in which each variable loads most on the factor it does in the estimate."""
        self.require_available()
        homes = np.abs(self.survivors("loadings")).argmax(axis=2)
        return frozen((homes == np.abs(self.fit.loadings).argmax(axis=1)).mean(axis=0))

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

        won = pd.Series(self.settings.spread(contest, np.flatnonzero(self.kept), "Minima")).value_counts(normalize=True)
        table = minima.to_frame().reindex([*range(len(minima)), ANOTHER])
        return table.assign(wins=won.reindex(table.index, fill_value=0)).rename(index={ANOTHER: "other"})

    def _standard_error(self, quantity: str) -> np.ndarray:
        return self.survivors(quantity).std(axis=0, ddof=1)

    def _limit(self, method: str, probability: float, quantity: str) -> np.ndarray:
        if method == "normal":
            return super()._limit(method, probability, quantity)
        ordered = getattr(self._ordered, quantity)
        probabilities = np.full(ordered.shape[:-1], probability)
        if method == "bca":
            estimate, acceleration = getattr(self.fit, quantity), self._jackknife.acceleration(quantity)
            probabilities = _bca_probability(probability, self.survivors(quantity), estimate, acceleration)
        return _quantile_by_cell(ordered, probabilities)

    @cached_property
    def _ordered(self) -> Estimates:
        return Estimates(self._sorted_by_cell, self.fit.labels)

    def _sorted_by_cell(self, quantity: str) -> np.ndarray:
        ordered = np.moveaxis(self.survivors(quantity), 0, -1).copy()
        ordered.sort()
        return ordered

    @cached_property
    def _jackknife(self) -> Jackknife:
        units = len(self.fit.source.rows[0].design.units()[1])
        return leave_out(
            self.fit, MOST_ACCELERATION_GROUPS if units > MOST_ACCELERATION_GROUPS else None, self.settings
        )

    def _design(self) -> str:
        drawn = "normal samples"
        if not self.parametric:
            design = self.fit.source.rows[0].design
            drawn = "replicates" + " of whole clusters" * (design.clusters is not None)
            drawn += " within strata" * (design.strata is not None)
        return f"{len(self.status):,} {drawn} (seed {self.settings.seed})"

    def _by_variable(self) -> list[pd.DataFrame]:
        home = self.salience()[np.arange(len(self.fit.loadings)), np.abs(self.fit.loadings).argmax(axis=1)]
        shares = {"Keeps factor": self.item_stability, f"Salient ({SALIENT})": home}
        return [percentages(pd.DataFrame(shares, self.fit.variables))]

    def _congruence_summary(self) -> dict[str, np.ndarray]:
        congruence = self.congruence[self.kept]
        return {"Mean": congruence.mean(axis=0), "5th percentile": np.quantile(congruence, 0.05, axis=0)}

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


def _bca_probability(
    probability: float, values: np.ndarray, estimate: np.ndarray, acceleration: np.ndarray
) -> np.ndarray:
    """Efron's (1987) adjustment of a tail probability for the bias and skew of each cell."""
    # Replicates at a Heywood bound tie with an estimate there, and count half on each side.
    tied = np.isclose(values, estimate, rtol=1e-9, atol=0)
    below = np.where(tied, 0.5, values < estimate).mean(axis=0)
    bias = scipy.special.ndtri(np.clip(below, 0.5 / len(values), 1 - 0.5 / len(values)))
    shifted = bias + scipy.special.ndtri(probability)
    return scipy.special.ndtr(bias + shifted / np.maximum(1 - acceleration * shifted, 1e-9))


def _quantile_by_cell(ordered: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """As `numpy.quantile` along a sorted last axis, with a probability of its own for each cell."""
    position = probabilities[..., None] * (ordered.shape[-1] - 1)
    low, high = (np.take_along_axis(ordered, edge(position).astype(int), axis=-1) for edge in (np.floor, np.ceil))
    return (low + position % 1 * (high - low))[..., 0]
