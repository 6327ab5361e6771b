"""Replicates that were laid out, not drawn, so that a weighted sum of their squares is the variance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxfa import batch
from jaxfa.core.tallies import Sums
from jaxfa.inference.resampled import Resampled
from jaxfa.inference.run import refitter_for
from jaxfa.models.efa.fit import Fit
from jaxfa.models.efa.model import Effort, Refits

FINEST_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class Replication(Resampled):
    degrees: int | None
    about_mean: bool  # whether the deviations are from the replicates' mean, or from the estimate

    INTERVALS = ("normal",)

    @property
    def coefficients(self) -> np.ndarray:
        """Of each replicate's squared deviation."""
        return self._store.measures.weights(np.arange(len(self.status)))

    def _standard_error(self, quantity: str) -> np.ndarray:
        sums = self._sums(quantity)
        return np.sqrt(self._scale(sums) * (sums.about_mean if self.about_mean else sums.second))

    def _bias(self, quantity: str) -> np.ndarray:
        sums, error = self._sums(quantity), 0
        if isinstance(self.fit, Fit) and quantity != "eigenvalues":
            error = getattr(self.fit, quantity) - self.fit.of_refits(quantity, self._polished)
        return self._scale(sums) * (sums.first + sums.weight * error)

    def _scale(self, sums: Sums) -> float:
        """The replicates that were kept stand in for any that were dropped."""
        return self.coefficients.sum() / sums.weight

    def _degrees(self) -> int | None:
        return self.degrees

    @cached_property
    def _polished(self) -> Refits:
        """The estimate, to more digits: a jackknife's bias multiplies its error by n."""
        tolerance = FINEST_TOLERANCE if self.fit.settings.dtype == "float64" else self.fit.settings.tolerance
        refitter = refitter_for(self.fit, self.settings, tolerance)
        return batch.take(refitter.refit(batch.repeat(self.fit.source.moments, 1), Effort()), 0)
