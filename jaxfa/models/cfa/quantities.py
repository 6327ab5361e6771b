"""What follows from a confirmatory model's parameters, for one estimate or a stack."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxfa.core.structure import Parts
from jaxfa.linalg import AnyArray
from jaxfa.measurement.item_scores import ItemScores
from jaxfa.measurement.omega import ItemSum, deviations_of
from jaxfa.models.cfa.specification import Specification
from jaxfa.results.base import Labels


class Parameters(NamedTuple):
    free: AnyArray
    thresholds: AnyArray  # of ordinal items, or None


@dataclass(frozen=True)
class ParameterLabels(Labels):
    parameters: tuple[tuple[str, str, str], ...]

    QUANTITIES = ("estimates", "standardized", "loadings", "phi", "uniquenesses", "omega")

    def axes(self, quantity: str) -> list[pd.Index]:
        if quantity in ("estimates", "standardized"):
            return [pd.MultiIndex.from_tuples(self.parameters, names=["lhs", "op", "rhs"])]
        return super().axes("variance" if quantity == "omega" else quantity)


@dataclass(frozen=True, eq=False)
class Quantities:
    """Anything that needs the root of a negative variance is NaN."""

    model: Specification
    free: np.ndarray

    @cached_property
    def covariances(self) -> np.ndarray:
        return self.model.structure.implied(self.model.structure.parts(self.free)).covariances

    @cached_property
    def parts(self) -> Parts:
        """An ordinal variable's residual variance is whatever the factors leave."""
        structure = self.model.structure
        parts = structure.parts(self.free)
        if not self.model.ordinal:
            return parts
        explained = (parts.loadings @ structure.factor_covariances(parts) * parts.loadings).sum(axis=-1)
        return parts._replace(residuals=parts.residuals + (1 - explained)[..., None] * np.eye(explained.shape[-1]))

    @cached_property
    def factor_covariances(self) -> np.ndarray:
        return self.model.structure.factor_covariances(self.parts)

    @property
    def estimates(self) -> np.ndarray:
        """For each row of the table of parameters."""
        return self.model.read(self.parts)

    @property
    def standardized(self) -> np.ndarray:
        return self.model.read(self.rescaled(deviations_of(self.covariances), correlate=True))

    @property
    def loadings(self) -> np.ndarray:
        return self.parts.loadings

    @property
    def phi(self) -> np.ndarray:
        """The factors' correlations."""
        deviations = deviations_of(self.factor_covariances)
        return self.factor_covariances / deviations / deviations.mT

    @property
    def uniquenesses(self) -> np.ndarray:
        return self.parts.residuals.diagonal(axis1=-2, axis2=-1)

    @property
    def effects(self) -> np.ndarray:
        """Variables x factors: the loadings, direct or through lower factors, on factors of unit variance."""
        return self.model.structure.effects(self.parts, self.parts.loadings) * deviations_of(self.factor_covariances).mT

    def item_sum(self, keys: np.ndarray, scores: ItemScores | None) -> ItemSum:
        """`scores` are those of ordinal items."""
        continuous = ItemScores.continuous(deviations_of(self.covariances)[..., 0])
        return ItemSum(keys, self.covariances, scores or continuous)

    def omega(self, keys: np.ndarray, scores: ItemScores | None) -> np.ndarray:
        """For each factor, its share of the variance of the keyed sum of its items."""
        effects = self.effects
        shares = [self.item_sum(own, scores).share_of_factor(effects[..., factor]) for factor, own in enumerate(keys.T)]
        return np.stack(shares, axis=-1)

    @property
    def admissible(self) -> np.ndarray:
        return self.definite(self.parts.factor_residuals) & self.definite(self.parts.residuals)

    @staticmethod
    def definite(covariances: np.ndarray) -> np.ndarray:
        """Allowing for variances that are fixed at zero."""
        variances = covariances.diagonal(axis1=-2, axis2=-1)
        if np.count_nonzero(covariances) == np.count_nonzero(variances):
            return (variances >= 0).all(axis=-1)
        deviations = np.sqrt(np.where(variances, np.abs(variances), 1))[..., None]
        return np.linalg.eigvalsh(covariances / deviations / deviations.mT)[..., 0] > -1e-9

    def rescaled(self, variables: np.ndarray, *, correlate: bool) -> Parts:
        """With unit factors, and the variables over these deviations. As in lavaan, a covariance of residuals
        becomes their correlation, and a variance its share of the whole."""
        loadings, higher, own, residuals, intercepts, means = self.parts
        factors = deviations_of(self.factor_covariances)
        return Parts(
            loadings * factors.mT / variables,
            higher * factors.mT / factors,
            _shares(own, factors),
            _shares(residuals, variables) if correlate else residuals,
            intercepts / variables,
            means / factors,
        )


def _shares(residuals: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    own = deviations_of(np.abs(residuals))
    correlations = np.where(residuals, residuals / own / own.mT, 0)
    return np.where(np.eye(residuals.shape[-1]), residuals / deviations**2, correlations)
