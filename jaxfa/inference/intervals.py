"""How each cell of a quantity varies over the usable replicates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxfa.core.tallies import Histogram, Sums, Tally, sums_of

TIED = 1e-9  # as replicates at a Heywood bound are with an estimate there


@dataclass(frozen=True, eq=False)
class Kept:
    estimate: np.ndarray
    values: np.ndarray
    weights: np.ndarray

    @cached_property
    def sums(self) -> Sums:
        return sums_of(self.values - self.estimate, self.weights)

    def quantile(self, probability: Any) -> np.ndarray:
        """As `numpy.quantile`, but each cell may have a probability of its own."""
        position = np.broadcast_to(probability, self.estimate.shape)[..., None] * (len(self.values) - 1)
        low, high = (np.take_along_axis(self._ordered, edge(position).astype(int), -1) for edge in (np.floor, np.ceil))
        return (low + position % 1 * (high - low))[..., 0]

    def share_below(self, value: Any) -> np.ndarray:
        return (self.values < value).mean(axis=0)

    @cached_property
    def _ordered(self) -> np.ndarray:
        ordered = np.moveaxis(self.values, 0, -1).copy()
        ordered.sort()
        return ordered


@dataclass(frozen=True, eq=False)
class Tallied:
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


Distribution = Kept | Tallied


def share_below_estimate(distribution: Distribution) -> np.ndarray:
    """Ties count half on each side."""
    margin = TIED * np.abs(distribution.estimate) + np.finfo(float).tiny
    return np.mean([distribution.share_below(distribution.estimate + side * margin) for side in (-1, 1)], axis=0)
