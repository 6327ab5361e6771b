"""The jackknife: leaving out one row, or one group of rows, at a time."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from jaxfa.errors import InputError, random_seed, warn_once, whole_number
from jaxfa.inference.accumulators import Measures
from jaxfa.inference.influence import Influence
from jaxfa.inference.job import Job
from jaxfa.inference.replicates import Store
from jaxfa.inference.replication import FINEST_TOLERANCE, Replication
from jaxfa.inference.run import (
    ResamplingSettings,
    RunOptions,
    check_resamplable,
    check_smooth,
    checked_keep,
    checked_settings,
    refitter_for,
)
from jaxfa.models.efa.fit import Fit
from jaxfa.resampling.omissions import omissions

# Where each replicate has to pass over all the rows, leaving out every one would take time of order n squared.
MOST_SLOW_REPLICATES = 5000
DEFAULT_GROUPS = 1000


def jackknife(
    fit: Any,
    *,
    groups: int | None = None,
    seed: int | None = None,
    keep: bool | None = None,
    **options: Unpack[RunOptions],
) -> "Jackknife":
    """Refit without each row in turn, or without each cluster if the fit has them.

    Args:
        groups: Deal them at random into this many groups, and leave out each group instead. Above 5,000
            of them, a correlation that must be recomputed from all the rows gets 1,000 groups by default.
        seed: Fixes the groups.

    The other options are those of `bootstrap`.

    >>> import jaxfa
    >>> jackknife(jaxfa.efa(jaxfa.example("holzinger9"), 3)).se.loadings.shape
    (9, 3)
    """
    check_resamplable(fit)
    if groups is None and seed is not None:
        raise InputError("seed applies only with groups: leaving out single rows involves no chance.")
    if groups is None and isinstance(fit, Fit):
        check_smooth(fit, "the jackknife")
    if groups is not None:
        groups = whole_number("groups", groups, 2, int(fit.source.rows[0].design.units()[2].sum()))
    result = leave_out(
        fit, groups, checked_settings(fit, groups or fit.n, random_seed(seed or 0), options), checked_keep(keep)
    )
    warn_once(result.notes)
    return result


def leave_out(fit: Fit, groups: int | None, settings: ResamplingSettings, keep: bool | None) -> "Jackknife":
    if fit.settings.dtype != "float64":
        raise InputError("The jackknife's differences are too small for float32. Fit in float64, or bootstrap.")
    sample, matrices = fit.source.rows
    resamples = omissions(matrices, sample.design, groups, settings.seed)
    if groups is None and len(resamples.strata) > MOST_SLOW_REPLICATES and not resamples.subtracts:
        return leave_out(fit, DEFAULT_GROUPS, settings, keep)
    settings = replace(settings, replicates=len(resamples.strata), seed=settings.seed if groups else None)
    units = int(resamples.copies.sum())
    # The replicates differ by about 1 / units, so the solvers' error has to shrink with it.
    tolerance = min(fit.settings.tolerance, max(1e-5 / units, FINEST_TOLERANCE))
    job = Job(refitter_for(fit, settings, tolerance), resamples, settings).checked()
    kind = "group" if groups else "row" if sample.design.clusters is None else "cluster"
    store = Store(job, Measures(fit, resamples.copies * (1 - 1 / resamples.sizes)), keep)
    degrees = None if kind == "row" else resamples.degrees
    return Jackknife(fit, store.lengthened(settings.replicates), degrees, True, kind)


@dataclass(frozen=True, eq=False, repr=False)
class Jackknife(Influence, Replication):
    unit: str  # what each replicate leaves out: a "row", a "cluster" or a "group"

    NAME = "jackknife"

    def acceleration(self, quantity: str) -> np.ndarray:
        """The constant of the BCa interval: a sixth of the skewness of the influence."""
        self.require_available()
        copies, sizes = self._resamples.copies[self.kept], self._resamples.sizes[self.kept]
        deviations = self.survivors(quantity) - getattr(self.fit, quantity) - self._sums(quantity).mean
        influence = (deviations.T * (1 / sizes - 1)).T
        spread, skew = (np.tensordot(copies, influence**power, 1) for power in (2, 3))
        return skew / (6 * np.where(spread > 1e-24, spread, np.inf) ** 1.5)

    @cached_property
    def _change_lengths(self) -> np.ndarray:
        return self._store.distances

    def _changes(self, positions: np.ndarray) -> np.ndarray:
        return self.fit.of_refits("loadings", self._store.refits(positions)) - self.fit.loadings

    def _design(self) -> str:
        seed = f" (dealt at random, seed {self.settings.seed})" if self.unit == "group" else ""
        return f"{len(self.status):,} {self.unit}s left out in turn{seed}"
