"""Extraction for a stack of matrices."""

from dataclasses import dataclass

from jaxfa import batch
from jaxfa.core import Extraction, Limits, Moments
from jaxfa.core.extraction import (
    SEARCHED,
    Factors,
    extract_directly,
    extract_from,
    first_axes,
    varied_starts,
)
from jaxfa.fitting.search import lowest_minima


@dataclass(frozen=True)
class Extractor:
    method: str
    factors: int
    starts: int
    seed: int
    limits: Limits
    layout: batch.Layout

    def cold(self, moments: Moments) -> Extraction:
        """From starts that owe nothing to any earlier fit."""
        static = {"factors": self.factors, "method": self.method}
        if self.method not in SEARCHED:
            return batch.apply(extract_directly, (moments,), (self.limits,), self.layout, **static)
        origins = batch.apply(first_axes, (moments,), (), self.layout, **static)
        starts = varied_starts(origins, self.factors, self.starts, self.seed)
        return lowest_minima(self._descend, moments, starts, self.layout.capacity)

    def warm(self, moments: Moments, estimate: Factors) -> Extraction:
        if self.method not in SEARCHED:
            return self.cold(moments)
        return self._descend(moments, batch.repeat(estimate, len(moments.matrix)))

    def _descend(self, moments: Moments, starts: Factors) -> Extraction:
        return batch.apply(extract_from, (moments, starts), (self.limits,), self.layout, method=self.method)
