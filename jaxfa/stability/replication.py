"""Replicates that were laid out, not drawn, so that a weighted sum of their squares is the variance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxfa import batch
from jaxfa.analysis.fit import Fit
from jaxfa.fitting.refitter import Effort, Refits
from jaxfa.stability.resampled import Resampled
from jaxfa.stability.running import refitter_for

FINEST_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class Replication(Resampled):
    coefficients: np.ndarray  # of each replicate's squared deviation
    degrees: int | None
    about_mean: bool  # whether the deviations are from the replicates' mean, or from the estimate

    INTERVALS = ("normal",)

    def _deviations(self, quantity: str) -> np.ndarray:
        values = self.survivors(quantity)
        centre = np.average(values, 0, self._shares) if self.about_mean else getattr(self.fit, quantity)
        return values - centre

    def _standard_error(self, quantity: str) -> np.ndarray:
        return np.sqrt(np.tensordot(self._shares, self._deviations(quantity) ** 2, 1))

    def _bias(self, quantity: str) -> np.ndarray:
        rough = isinstance(self.fit, Fit) and quantity != "eigenvalues"
        estimate = self.fit.of_refits(quantity, self._polished) if rough else getattr(self.fit, quantity)
        return np.tensordot(self._shares, self.survivors(quantity) - estimate, 1)

    def _degrees(self) -> int | None:
        return self.degrees

    @property
    def _shares(self) -> np.ndarray:
        """The coefficients of the replicates kept, which stand in for any that were dropped."""
        kept = self.coefficients[self.kept]
        return kept * (self.coefficients.sum() / kept.sum())

    @cached_property
    def _polished(self) -> Refits:
        """The estimate, to more digits: a jackknife's bias multiplies its error by n."""
        tolerance = FINEST_TOLERANCE if self.fit.settings.dtype == "float64" else self.fit.settings.tolerance
        refitter = refitter_for(self.fit, self.settings, tolerance)
        return batch.take(refitter.refit(batch.repeat(self.fit.source.moments, 1), Effort()), 0)
