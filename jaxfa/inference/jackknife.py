"""The jackknife: leaving out one row, or one group of rows, at a time."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Unpack, overload

import numpy as np

from jaxfa.errors import InputError, optional_flag, random_seed, warn_once, whole_number
from jaxfa.inference.fit import ModelFit, checked_fit
from jaxfa.inference.influence import Influence
from jaxfa.inference.replicates import Replicates
from jaxfa.inference.replication import FINEST_TOLERANCE, Replication
from jaxfa.inference.run import ResamplingOptions, ResamplingSettings
from jaxfa.inference.stacks import ManyErrors, Stack, errors_of_each
from jaxfa.resampling.omissions import Omissions, omissions

# Where each replicate has to pass over all the rows, leaving out every one would take time of order n squared.
MOST_SLOW_REPLICATES = 5000
DEFAULT_GROUPS = 1000
TOLERANCE_FOR_ONE = 1e-5


@overload
def jackknife(
    fit: ModelFit,
    *,
    groups: int | None = ...,
    seed: int | None = ...,
    keep: bool | None = ...,
    **options: Unpack[ResamplingOptions],
) -> Jackknife: ...
@overload
def jackknife(
    fit: Stack,
    *,
    groups: int | None = ...,
    seed: int | None = ...,
    keep: bool | None = ...,
    **options: Unpack[ResamplingOptions],
) -> ManyErrors: ...
def jackknife(
    fit: ModelFit | Stack,
    *,
    groups: int | None = None,
    seed: int | None = None,
    keep: bool | None = None,
    **options: Unpack[ResamplingOptions],
) -> Jackknife | ManyErrors:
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
    of_one = partial(jackknifed, groups=groups, seed=seed, keep=optional_flag("keep", keep))
    result: Jackknife | ManyErrors
    if isinstance(fit, Stack):
        result = errors_of_each(fit, fit.bare, of_one, options, whole_number("groups", groups or fit.most_cases, 2))
    else:
        result = of_one(fit, options)
    warn_once(result.notes)
    return result


def jackknifed(
    fit: ModelFit,
    options: ResamplingOptions,
    groups: int | None = None,
    seed: int | None = None,
    keep: bool | None = None,
) -> Jackknife:
    checked_fit(fit)
    if groups is None and seed is not None:
        raise InputError("seed applies only with groups: leaving out single rows involves no chance.")
    if groups is None:
        fit.check_smooth("the jackknife")
    else:
        groups = whole_number("groups", groups, 2, int(fit.source.rows[0].design.units()[2].sum()))
    settings = ResamplingSettings.checked(options, groups or fit.n, random_seed(seed or 0), fit.loadings.size)
    return leave_out(fit, groups, settings, keep)


def leave_out(fit: ModelFit, groups: int | None, settings: ResamplingSettings, keep: bool | None) -> Jackknife:
    if fit.settings.dtype != "float64":
        raise InputError("The jackknife's differences are too small for float32. Fit in float64, or bootstrap.")
    sample, matrices = fit.source.rows
    resamples = omissions(matrices, sample.design, groups, settings.seed)
    if groups is None and len(resamples.strata) > MOST_SLOW_REPLICATES and not resamples.subtracts:
        return leave_out(fit, DEFAULT_GROUPS, settings, keep)
    settings = replace(settings, replicates=len(resamples.strata), seed=settings.seed if groups else None)
    units = int(resamples.copies.sum())
    # The replicates differ by about 1 / units, so the solvers' error has to shrink with it.
    tolerance = min(fit.resamplable_model().limits.tolerance, max(TOLERANCE_FOR_ONE / units, FINEST_TOLERANCE))
    coefficients = resamples.copies * (1 - 1 / resamples.sizes)
    planned = Replicates.planned(fit, resamples, settings, tolerance=tolerance, coefficients=coefficients, keep=keep)
    kind = "group" if groups else "row" if sample.design.clusters is None else "cluster"
    return Jackknife(fit, planned.made(), None if kind == "row" else resamples.degrees, True, kind, resamples)


@dataclass(frozen=True, eq=False, repr=False)
class Jackknife(Influence, Replication):
    unit: str  # what each replicate leaves out: a "row", a "cluster" or a "group"
    _omissions: Omissions

    NAME = "jackknife"

    def acceleration(self, quantity: str) -> np.ndarray:
        """The constant of the BCa interval: a sixth of the skewness of the influence."""
        self.require_available()
        copies, sizes = self._omissions.copies[self.kept], self._omissions.sizes[self.kept]
        deviations = self.survivors(quantity) - getattr(self.fit, quantity) - self._sums(quantity).mean
        influence = (deviations.T * (1 / sizes - 1)).T
        spread, skew = (np.tensordot(copies, influence**power, 1) for power in (2, 3))
        return skew / (6 * np.where(spread > 1e-24, spread, np.inf) ** 1.5)

    @cached_property
    def _change_lengths(self) -> np.ndarray:
        return self._replicates.values("distance")

    def _changes(self, positions: np.ndarray) -> np.ndarray:
        return self._quantity("loadings", positions) - self.fit.loadings

    def call(self) -> str:
        groups = f"groups={self.settings.replicates}, seed={self.settings.seed}, " if self.unit == "group" else ""
        return f"jaxfa.jackknife(fit, {groups}{self._options})"

    def _design(self) -> str:
        seed = f" (dealt at random, seed {self.settings.seed})" if self.unit == "group" else ""
        return f"{len(self.status):,} {self.unit}s left out in turn{seed}"
