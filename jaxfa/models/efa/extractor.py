"""Extraction for a stack of matrices."""

from dataclasses import dataclass, replace

import numpy as np

from jaxfa import batch
from jaxfa.core import Extraction, Limits, Moments, extraction
from jaxfa.core.extraction import NEEDS_INVERSE, SEARCHED, Factors
from jaxfa.inference.driver import lowest_minima

# With many variables the minima lie far apart in value, so a rough run of each start picks the winner.
MANY_VARIABLES = 50
ROUGH_TOLERANCE = 2e-3


@dataclass(frozen=True)
class Extractor:
    method: str
    factors: int
    starts: int
    seed: int
    limits: Limits
    layout: batch.Layout
    width: int = 0  # the factors are padded to this many with zeros, which stay so: one program then serves several

    def cold(self, moments: Moments, count: int) -> Extraction:
        """From the first `count` starts, which owe nothing to any earlier fit."""
        if self.method == "pca":
            return batch.apply_to_stack(extraction.components, (moments,), (), self.layout, factors=self.factors)
        if self.method == "spss-paf":
            layout = self.layout.for_lapack()
            return batch.apply(extraction.extract_as_spss, (moments,), (self.limits,), layout, factors=self.factors)
        static = {"factors": self.factors, "method": self.method}
        origins = batch.apply_to_stack(extraction.first_axes, (moments.matrix,), (), self.layout, **static)
        starts = extraction.varied_starts(origins, self.factors, count, self.seed)
        return self.on_principal_axes(self.lowest(moments, starts))

    def lowest(self, moments: Moments, starts: Factors) -> Extraction:
        """For each matrix, the best minimum that its starts, which lie on the second axis, lead to."""
        moments = self._screened(moments)
        if moments.matrix.shape[-1] <= MANY_VARIABLES:
            return lowest_minima(self._descend, moments, starts, self.layout.capacity)[0]
        rough = replace(self, limits=self.limits._replace(tolerance=ROUGH_TOLERANCE))
        leaders, _ = lowest_minima(rough._descend, moments, starts, self.layout.capacity)
        return self._descend(moments, Factors(leaders.loadings, leaders.uniquenesses))

    def on_principal_axes(self, extractions: Extraction) -> Extraction:
        return batch.apply_to_stack(extraction.on_principal_axes, (extractions,), (), self.layout, method=self.method)

    def warm(self, moments: Moments, estimate: Factors) -> Extraction:
        if self.method not in SEARCHED:
            return self.cold(moments, 1)
        return self._descend(self._screened(moments), batch.repeat(estimate, len(moments.matrix)))

    def _screened(self, moments: Moments) -> Moments:
        # Without the fields that extraction ignores, every kind of correlation shares one program.
        moments = Moments(moments.matrix, moments.n, moments.status, moments.variances)
        if self.method not in NEEDS_INVERSE:
            return moments
        return moments._replace(status=batch.apply(extraction.invertibility, (moments,), (), self.layout.for_lapack()))

    def _descend(self, moments: Moments, starts: Factors) -> Extraction:
        if self.width > self.factors:
            padding = ((0, 0), (0, 0), (0, self.width - self.factors))
            padded = starts._replace(loadings=np.pad(starts.loadings, padding))
            found = replace(self, width=0)._descend(moments, padded)
            return found._replace(loadings=found.loadings[..., : self.factors])
        return batch.apply(extraction.extract_from, (moments, starts), (self.limits,), self.layout, method=self.method)
