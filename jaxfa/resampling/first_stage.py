"""The first stage for a stack of weightings of the same rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxfa import batch
from jaxfa.core import Moments, repair
from jaxfa.core.correlations.product_moment import FromComplete, FromPairs
from jaxfa.core.moments import Correlator, Summed, cross_products

MANY_FEATURES = 256


@dataclass(frozen=True, eq=False)
class Matrices:
    correlator: Correlator
    rows: int
    by_pairs: bool  # the cells are estimated apart, so that the matrix may be indefinite
    layout: batch.Layout

    @property
    def summed(self) -> Summed | None:
        return self.correlator if isinstance(self.correlator, Summed) else None

    @property
    def sums_size(self) -> int:
        return len(self.summed.features) ** 2 if self.summed else 1

    @property
    def is_large(self) -> bool:
        """Whether the CPU forms these sooner one at a time, from the rows that have weight, than in a batch."""
        if self.summed is None or not isinstance(self.summed.from_sums, FromComplete):
            return False
        return len(self.summed.features) > MANY_FEATURES and self.summed.features.dtype.kind == "f"

    def layout_for(self, numbers_each: int) -> batch.Layout:
        """A layout for problems of this size, solved one at a time."""
        return self.layout.fitting(numbers_each).for_products(1)

    def of_sample(self, weights: np.ndarray) -> Moments:
        if self.summed is None:
            return batch.take(self.of_weights(weights[None]), 0)
        sums = self.sums(weights)
        if not isinstance(self.summed.from_sums, FromComplete | FromPairs):
            return batch.take(self.of_sums(sums[None]), 0)
        with np.errstate(all="ignore"):  # these need no compiler, and their status reports any failure
            moments = self.mended(self.summed.from_sums(sums))
        return batch.cast(moments, self.layout.dtype)

    def of_weights(self, weights: Any) -> Moments:
        return self.mended(batch.apply(_call, (weights,), (self.correlator,), self.layout_for(self.rows)))

    def of_sums(self, sums: Any) -> Moments:
        assert self.summed
        layout = self.layout_for(self.sums_size)
        if isinstance(self.summed.from_sums, FromComplete):
            layout = layout.for_products(16)
        return self.mended(batch.apply(_call, (sums,), (self.summed.from_sums,), layout))

    def sums(self, weights: np.ndarray) -> Any:
        """Over the rows that have weight, a block at a time."""
        assert self.summed
        features, rows = self.summed.features, np.flatnonzero(weights)
        blocks = np.array_split(rows, -(-len(rows) * len(features) // batch.NUMBERS_AT_ONCE))
        if self.is_large and weights.min() >= 0:  # NumPy halves the work of a product with its own transpose
            scaled = (features[:, block] * np.sqrt(weights[block], dtype=float) for block in blocks)
            return sum(part @ part.T for part in scaled)
        return sum(cross_products(features[:, block].astype(float), weights[block]) for block in blocks)

    def mended(self, moments: Moments) -> Moments:
        if not self.by_pairs:
            return moments
        return repair(moments) if np.ndim(moments.n) == 0 else batch.apply_to_stack(repair, (moments,), (), self.layout)


def _call(argument: Any, function: Any) -> Moments:
    return function(argument.astype(float))
