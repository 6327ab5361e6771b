"""Summaries of replicates that can be merged, so that the replicates themselves need not be kept."""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfa.linalg import AnyArray, full_precision, namespace

BINS = 512  # near the 95% limits, each is a thirtieth of a standard error wide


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


class Histogram(NamedTuple):
    """Of each cell's deviations. The bins are narrowest within `scale` of zero, and the outermost have no end."""

    counts: AnyArray  # the bins lie on the last axis
    scale: AnyArray
    least: AnyArray
    most: AnyArray

    def quantile(self, probability: Any) -> np.ndarray:
        below = self.counts.cumsum(axis=-1)
        rank = np.asarray(probability)[..., None] * below[..., -1:]
        place = np.minimum((below < rank).sum(axis=-1, keepdims=True), BINS - 1)
        upto, inside = (np.take_along_axis(part, place, axis=-1) for part in (below, self.counts))
        low, high = (self._edge(place[..., 0] + side) for side in (0, 1))
        return high - (high - low) * ((upto - rank) / np.maximum(inside, 1))[..., 0]

    def share_below(self, deviation: Any) -> np.ndarray:
        place = _bin(np.broadcast_to(deviation, self.scale.shape), self.scale)
        low, high = self._edge(place), self._edge(place + 1)
        part = np.clip((deviation - low) / np.maximum(high - low, 1e-30), 0, 1)
        shares = np.clip(place[..., None] + part[..., None] - np.arange(BINS), 0, 1)
        return (self.counts * shares).sum(axis=-1) / self.counts.sum(axis=-1)

    def _edge(self, place: np.ndarray) -> np.ndarray:
        squashed = 2 * place / BINS - 1
        return np.clip(self.scale * squashed / np.maximum(1 - abs(squashed), 1e-30), self.least, self.most)


class Tally(NamedTuple):
    sums: Sums
    histogram: Histogram | None

    def merged(self, other: Self) -> "Tally":
        """In NumPy, and in float64 however the parts were made."""
        sums = Sums(*(np.add(mine, theirs, dtype=float) for mine, theirs in zip(self.sums, other.sums, strict=True)))
        if (mine := self.histogram) is None or (theirs := other.histogram) is None:
            return Tally(sums, None)
        ends = np.minimum(mine.least, theirs.least), np.maximum(mine.most, theirs.most)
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
    ends = deviations.min(axis=0, where=counted, initial=jnp.inf), deviations.max(0, where=counted, initial=-jnp.inf)
    return Tally(sums, Histogram(counts.reshape(*estimate.shape, BINS), scale, *ends))


def _bin(deviations: AnyArray, scale: AnyArray) -> AnyArray:
    xp = namespace(deviations)
    squashed = xp.nan_to_num(deviations / (abs(deviations) + scale))
    return xp.minimum(((squashed + 1) * (BINS / 2)).astype("int32"), BINS - 1)
