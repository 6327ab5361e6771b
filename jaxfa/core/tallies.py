"""Summaries of replicates that can be merged, so that the replicates themselves need not be kept."""

from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfa.linalg import AnyArray, full_precision, namespace

TIED = 1e-4  # of the scale
BINS = 1024
BINS_PER_E_FOLD = 64  # so each is a 64th of its distance from the estimate wide, out to 1,500 times the scale
LARGEST_RATIO = 1e6  # to the scale: beyond the last bin, and safe to square in float32


class Sums(NamedTuple):
    """Of the replicates' weights, and of their weighted deviations from the estimate and the squares of those."""

    weight: AnyArray
    first: AnyArray
    second: AnyArray

    @property
    def mean(self) -> AnyArray:
        return self.first / self.weight

    @property
    def about_mean(self) -> AnyArray:
        return np.maximum(self.second - self.first * self.mean, 0)


class Extreme(NamedTuple):
    """The largest of some deviations, and how many tie with it, as those at a Heywood bound do."""

    value: AnyArray
    ties: AnyArray

    @classmethod
    def of(cls, values: AnyArray, counts: AnyArray, scale: AnyArray) -> Self:
        """Along the first axis, where each value occurs so many times."""
        xp = namespace(values)
        largest = xp.where(counts > 0, values, -np.inf).max(axis=0)
        return cls(largest, (counts * (values >= largest - TIED * scale)).sum(axis=0))

    def merged(self, other: Self, scale: AnyArray) -> Self:
        return self.of(np.stack([self.value, other.value]), np.stack([self.ties, other.ties]), scale)


class Histogram(NamedTuple):
    """Of each cell's deviations. The bins are narrowest within `scale` of zero, and the outermost have no end."""

    counts: AnyArray  # the bins lie on the last axis
    scale: AnyArray
    below: Extreme  # of the deviations with their signs changed
    above: Extreme

    def quantile(self, probability: float | np.ndarray) -> np.ndarray:
        totals = self.counts.cumsum(axis=-1)
        rank = probability * totals[..., -1]
        place = np.minimum((totals < rank[..., None]).sum(axis=-1, keepdims=True), BINS - 1)
        upto, inside = (np.take_along_axis(part, place, axis=-1)[..., 0] for part in (totals, self.counts))
        low, high = (self._edge(place[..., 0] + side) for side in (0, 1))
        at_ends = [rank <= self.below.ties, rank >= totals[..., -1] - self.above.ties]
        within = high - (high - low) * (upto - rank) / np.maximum(inside, 1)
        return np.select(at_ends, [-self.below.value, self.above.value], within)

    def share_below(self, deviation: float | np.ndarray) -> np.ndarray:
        place = _bin(np.broadcast_to(deviation, self.scale.shape), self.scale)
        low, high = self._edge(place), self._edge(place + 1)
        part = np.clip((deviation - low) / np.maximum(high - low, 1e-30), 0, 1)
        shares = np.clip(place[..., None] + part[..., None] - np.arange(BINS), 0, 1)
        return (self.counts * shares).sum(axis=-1) / self.counts.sum(axis=-1)

    def _edge(self, place: np.ndarray) -> np.ndarray:
        edge = self.scale * np.sinh((place - BINS // 2) / BINS_PER_E_FOLD)
        edge = np.select([place == 0, place == BINS], [-np.inf, np.inf], edge)
        return np.clip(edge, -self.below.value, self.above.value)


class Tally(NamedTuple):
    sums: Sums
    histogram: Histogram | None

    def merged(self, other: Self) -> Tally:
        """In NumPy, and in float64 however the parts were made."""
        sums = Sums(*(np.add(mine, theirs, dtype=float) for mine, theirs in zip(self.sums, other.sums, strict=True)))
        if (mine := self.histogram) is None or (theirs := other.histogram) is None:
            return Tally(sums, None)
        ends = mine.below.merged(theirs.below, mine.scale), mine.above.merged(theirs.above, mine.scale)
        return Tally(sums, Histogram(mine.counts + theirs.counts, mine.scale, *ends))


@full_precision
def sums_of(deviations: AnyArray, weights: AnyArray) -> Sums:
    xp = namespace(deviations)
    return Sums(weights.sum(), xp.tensordot(weights, deviations, 1), xp.tensordot(weights, deviations**2, 1))


def tally(values: Array, weights: Array, estimate: Array, scale: Array | None) -> Tally:
    """Of a stack of replicates. One of no weight is left out, and the histogram counts each of the others once."""
    counted = (weights > 0).reshape(-1, *[1] * estimate.ndim)
    deviations = jnp.where(counted, values - estimate, 0)
    sums = sums_of(deviations, weights)
    if scale is None:
        return Tally(sums, None)
    places = _bin(deviations, scale) + BINS * jnp.arange(estimate.size, dtype=jnp.int32).reshape(estimate.shape)
    counts = jnp.zeros(estimate.size * BINS, jnp.int32).at[places].add(counted, mode="promise_in_bounds")
    ends = [Extreme.of(side, counted, scale) for side in (-deviations, deviations)]
    return Tally(sums, Histogram(counts.reshape(*estimate.shape, BINS), scale, *ends))


def _bin(deviations: AnyArray, scale: AnyArray) -> AnyArray:
    xp = namespace(deviations)
    ratios = xp.nan_to_num(deviations / scale).clip(-LARGEST_RATIO, LARGEST_RATIO).astype("float32")
    arcsinh = xp.sign(ratios) * xp.log(abs(ratios) + xp.sqrt(ratios**2 + 1))  # XLA's own is ten times as slow
    return (arcsinh * BINS_PER_E_FOLD + BINS // 2).clip(0, BINS - 1).astype("int32")
