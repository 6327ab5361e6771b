"""Replicates that were laid out, not drawn, so that a weighted sum of their squares is the variance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxfa import batch
from jaxfa.core.tallies import Sums
from jaxfa.inference import driver
from jaxfa.inference.intervals import Degrees
from jaxfa.inference.model import Effort
from jaxfa.inference.resampled import Resampled

FINEST_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class Replication(Resampled):
    degrees: int | None
    about_mean: bool  # whether the deviations are from the replicates' mean, or from the estimate

    INTERVALS = ("normal",)

    @property
    def coefficients(self) -> np.ndarray:
        """Of each replicate's squared deviation."""
        return self._replicates.weights(np.arange(len(self.status)))

    def _standard_error(self, quantity: str) -> np.ndarray:
        sums = self._sums(quantity)
        return np.sqrt(self._scale(sums) * (sums.about_mean if self.about_mean else sums.second))

    def _bias(self, quantity: str) -> np.ndarray:
        sums, model, error = self._sums(quantity), self._replicates.model, 0
        if quantity not in model.OF_STATISTICS:
            error = getattr(self.fit, quantity) - model.quantity(quantity, self._polished)[0]
        return self._scale(sums) * (sums.first + sums.weight * error)

    def _scale(self, sums: Sums) -> float:
        """The replicates that were kept stand in for any that were dropped."""
        return self.coefficients.sum() / sums.weight

    @property
    def _degrees(self) -> Degrees:
        return Degrees(self.degrees)

    @cached_property
    def _polished(self) -> object:
        """The estimate, to more digits: a jackknife's bias multiplies its error by n."""
        model = self._replicates.model
        if self.fit.settings.dtype == "float64":
            model = model.with_limits(tolerance=FINEST_TOLERANCE)
        return driver.refit(model, batch.repeat(self.fit.statistics, 1), Effort()).parameters
