"""The matrices of numbered resamples."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfa import batch
from jaxfa.core import Moments, bootstrap_counts
from jaxfa.core.moments import Pearson, cross_products
from jaxfa.core.resampling import bootstrap_rows

WEIGHTS_AT_ONCE = 2**24


class Resamples(Protocol):
    def moments(self, numbers: np.ndarray) -> Moments: ...

    def rows(self, number: int) -> np.ndarray: ...

    def to_check(self, count: int) -> np.ndarray:
        """The numbers of a seeded random sample of resamples."""


def full_sample(correlator: Pearson, dtype: str) -> Moments:
    return jax.tree.map(
        lambda leaf: np.asarray(leaf, dtype if leaf.dtype.kind == "f" else None),
        correlator(np.ones(correlator.features.shape[1])),
    )


@dataclass(frozen=True)
class Draws:
    """Bootstrap resamples."""

    correlator: Pearson
    seed: int
    layout: batch.Layout

    def moments(self, numbers: np.ndarray) -> Moments:
        layout = self.layout.for_products(min(max(self.layout.lanes, 128), WEIGHTS_AT_ONCE / self._n))
        shared = (np.uint32(self.seed), self.correlator)
        return batch.apply(_drawn_moments, (numbers.astype(np.uint32),), shared, layout)

    def to_check(self, count: int) -> np.ndarray:
        return np.arange(count)

    def rows(self, number: int) -> np.ndarray:
        arguments = (np.uint32(self.seed), np.uint32(number))
        return np.array(batch.apply_once(bootstrap_rows, arguments, self.layout.dtype, n=self._n), dtype=int)

    @property
    def _n(self) -> int:
        return self.correlator.features.shape[1]


def _drawn_moments(number: Array, seed: Array, correlator: Pearson) -> Moments:
    counts = bootstrap_counts(seed, number, correlator.features.shape[1])
    return correlator(counts.astype(correlator.features.dtype), batched=True)


@dataclass(frozen=True)
class Omissions:
    """Jackknife resamples: the total sums less those of one group of rows, so n does not enter the cost."""

    correlator: Pearson
    members: np.ndarray  # a group of row positions in each row, padded with -1
    layout: batch.Layout

    def moments(self, numbers: np.ndarray) -> Moments:
        gathered = self.members.shape[1] * len(self.correlator.features)
        layout = self.layout.for_products(min(self.layout.lanes, WEIGHTS_AT_ONCE / gathered))
        return batch.apply(_moments_without, (self.members[numbers],), (self._total, self.correlator), layout)

    def to_check(self, count: int) -> np.ndarray:
        return np.random.default_rng(0).permutation(len(self.members))[:count]

    def rows(self, number: int) -> np.ndarray:
        return np.setdiff1d(np.arange(self.correlator.features.shape[1]), self.members[number])

    @cached_property
    def _total(self) -> Any:
        features = self.correlator.features
        return cross_products(features, np.ones(features.shape[1]))


def _moments_without(rows: Array, total: Array, correlator: Pearson) -> Moments:
    return correlator.from_sums(total - cross_products(correlator.features[:, rows], jnp.where(rows < 0, 0, 1)))
