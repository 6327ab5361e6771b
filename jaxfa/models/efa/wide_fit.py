"""The result of an exploratory model that was fitted without its matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from jaxfa.core.products import in_units
from jaxfa.limits import check_variables
from jaxfa.measurement.item_scores import ItemMoments
from jaxfa.measurement.score_weights import Measurement, Unformed
from jaxfa.models.efa.fit import Fit
from jaxfa.models.efa.solution import Rotated
from jaxfa.models.efa.wide_model import WideExploratory, weighted
from jaxfa.results.base import frozen


@dataclass(frozen=True, eq=False, repr=False)
class WideFit(Fit):
    """Whatever is variables x variables, as the residuals are, is formed only when it is asked for."""

    model: WideExploratory | None
    saved_phi: np.ndarray | None = None  # the `matching_phi` of a loaded fit

    QUANTITIES = (*Rotated.QUANTITIES, "uniquenesses")
    saved_matrix = None

    @property
    def statistics(self) -> Any:
        assert self.source.sample
        return weighted(self.source.sample.design.row_weights, self.source.dtype)

    @cached_property
    def eigenvalues(self) -> np.ndarray:
        rows = cast(WideExploratory, self.resamplable_model()).rows
        return frozen(rows.eigenvalues(rows.moments(self.statistics.weights).matrix))

    @cached_property
    def matching_phi(self) -> np.ndarray:
        """With this for Phi, the model gives the factor scores the covariances that they have in the sample."""
        if self.saved_phi is not None:
            return self.saved_phi
        assert self.model
        loadings, uniquenesses = self._standardised
        weights = loadings * (self.source.variances if self.settings.method == "pca" else 1 / uniquenesses)[:, None]
        matrix = self.model.rows.moments(self.statistics.weights).matrix
        common = (weights.T @ in_units(matrix, matrix.variances[:, None] ** 0.5) - weights.T * uniquenesses) @ weights
        to_factors = np.linalg.pinv(weights.T @ loadings)
        return to_factors @ common @ to_factors.T

    @cached_property
    def measurement(self) -> Measurement:
        loadings, uniquenesses = self._standardised
        matrix = Unformed(loadings, self.matching_phi, uniquenesses)
        return Measurement(loadings, self.phi.astype(float), uniquenesses, matrix, self.settings.method == "pca")

    @cached_property
    def item_moments(self) -> ItemMoments:
        loadings, phi, uniquenesses, matrix, *_ = self.measurement
        return ItemMoments(matrix, loadings @ phi, cast(Any, Unformed(loadings, phi, 0 * uniquenesses)))

    @property
    def residual_correlations(self) -> np.ndarray:
        return self.residuals / np.sqrt(np.outer(self.source.variances, self.source.variances))

    @cached_property
    def reproduced(self) -> np.ndarray:
        check_variables(len(self.variables))
        return super().reproduced

    @property
    def _standardised(self) -> tuple[np.ndarray, np.ndarray]:
        return self.standardised_loadings.astype(float), self.uniquenesses / self.source.variances.astype(float)
