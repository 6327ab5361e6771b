"""Confidence limits, from a standard error or from how a quantity varies over replicates."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple, Self

import numpy as np
import scipy

from jaxfa.core.tallies import Histogram, Sums, Tally, sums_of
from jaxfa.data.design import Design
from jaxfa.errors import InputError, number_between

TIED = 1e-9  # as replicates at a Heywood bound are with an estimate there
FEWEST_DEGREES = 3  # with fewer, Student's t holds only for an estimate that is linear in the data


class Interval(NamedTuple):
    lower: Any  # in the form of the estimate
    upper: Any
    level: float
    method: str


def tails(level: float) -> tuple[float, float]:
    """The probabilities below an interval's two limits."""
    level = number_between("level", level, 0, 1)
    return (1 - level) / 2, (1 + level) / 2


def critical_value(probability: float, degrees: int | None = None) -> float:
    """Of the normal distribution, or of Student's t."""
    return NormalDist().inv_cdf(probability) if degrees is None else float(scipy.special.stdtrit(degrees, probability))


class Degrees(NamedTuple):
    """Of freedom, where a standard error rests on few clusters, groups or replicate weights."""

    freedom: int | None = None  # None where they are many
    understatement: float = 1.0  # the true variance over that of the replicates

    @classmethod
    def of_bootstrap(cls, design: Design | None) -> Self:
        """Drawing all of m clusters understates the variance. Within small strata, the draws allow for that."""
        if design is None or design.clusters is None:
            return cls()
        strata = design.units()[1]
        count = int(len(strata) - strata.max() - 1)
        return cls(count, 1.0 if strata.any() else (count + 1) / count)

    def critical_value(self, probability: float) -> float:
        return critical_value(probability, self.freedom) * self.understatement**0.5

    def widened(self, estimate: Any, limit: Any, probability: float) -> Any:
        """A limit that was found as if they were many."""
        if self.freedom is None:
            return limit
        return estimate + (limit - estimate) * (self.critical_value(probability) / critical_value(probability))

    @property
    def refusal(self) -> str:
        if self.freedom is None or self.freedom >= FEWEST_DEGREES:
            return ""
        return (
            f"There are too few clusters, groups or replicate weights for an interval: it needs {FEWEST_DEGREES} "
            f"degrees of freedom, and they give {self.freedom}. Use more, or smaller ones."
        )

    def require_enough(self) -> None:
        if self.refusal:
            raise InputError(self.refusal)


@dataclass(frozen=True, eq=False)
class Empirical:
    """The replicates themselves."""

    estimate: np.ndarray
    values: np.ndarray
    weights: np.ndarray

    @cached_property
    def sums(self) -> Sums:
        return sums_of(self.values - self.estimate, self.weights)

    def quantile(self, probability: Any) -> np.ndarray:
        """As `numpy.nanquantile`, but each cell may have a probability of its own."""
        position = np.asarray(probability * np.maximum(self.counts - 1, 0))[..., None]
        low, high = (np.take_along_axis(self._ordered, edge(position).astype(int), -1) for edge in (np.floor, np.ceil))
        return (low + position % 1 * (high - low))[..., 0]

    @cached_property
    def counts(self) -> np.ndarray:
        """Of the values of each cell that are not NaN."""
        if not np.isnan(self._ordered[..., -1]).any():
            return np.full(self._ordered.shape[:-1], len(self.values))
        return (~np.isnan(self._ordered)).sum(axis=-1)

    def share_below(self, value: Any) -> np.ndarray:
        return (self.values < value).mean(axis=0)

    @cached_property
    def _ordered(self) -> np.ndarray:
        ordered = np.moveaxis(self.values, 0, -1).copy()
        ordered.sort()
        return ordered


@dataclass(frozen=True, eq=False)
class Binned:
    """Their sums and their histogram."""

    estimate: np.ndarray
    tally: Tally

    @property
    def sums(self) -> Sums:
        return self.tally.sums

    def quantile(self, probability: Any) -> np.ndarray:
        return self.estimate + self._histogram.quantile(np.broadcast_to(probability, self.estimate.shape))

    def share_below(self, value: Any) -> np.ndarray:
        return self._histogram.share_below(value - self.estimate)

    @property
    def _histogram(self) -> Histogram:
        assert self.tally.histogram
        return self.tally.histogram


Distribution = Empirical | Binned


def bca_limit(distribution: Distribution, acceleration: np.ndarray, probability: float) -> np.ndarray:
    """The quantile at Efron's (1987) adjustment of a tail probability for the bias and skew of each cell."""
    margin, least = TIED * np.abs(distribution.estimate) + np.finfo(float).tiny, 0.5 / distribution.sums.weight
    # Ties count half on each side.
    below = np.mean([distribution.share_below(distribution.estimate + side * margin) for side in (-1, 1)], axis=0)
    bias = scipy.special.ndtri(np.clip(below, least, 1 - least))
    shifted = bias + scipy.special.ndtri(probability)
    return distribution.quantile(scipy.special.ndtr(bias + shifted / np.maximum(1 - acceleration * shifted, 1e-9)))
