"""What follows from a confirmatory model's parameters, for one estimate or a stack."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxfa.core.structure import Implied, Parts
from jaxfa.errors import listed
from jaxfa.linalg import AnyArray, diagonal
from jaxfa.measurement.item_scores import ItemScores
from jaxfa.measurement.omega import ItemSum, deviations_of
from jaxfa.models.cfa.specification import Groups, Key, Specification
from jaxfa.results.base import Labels

BY_PARAMETER = ("estimates", "standardized")


class Parameters(NamedTuple):
    free: AnyArray  # as the solver has them
    rotated: AnyArray = None  # those that are reported for exploratory blocks, if they have been worked out


@dataclass(frozen=True)
class ParameterLabels(Labels):
    """With groups, a quantity has one more axis in front. Parameters are instead listed group after group."""

    parameters: tuple[Key, ...]
    dependent: tuple[str, ...]
    groups: tuple[Any, ...] = ()

    QUANTITIES = (*BY_PARAMETER, "loadings", "phi", "uniquenesses", "omega", "r_squared")

    def axes(self, quantity: str) -> list[pd.Index]:
        if quantity in BY_PARAMETER:
            keys: Any = [(group, *key) for group in self.groups for key in self.parameters] or self.parameters
            return [pd.MultiIndex.from_tuples(keys, names=["group", "lhs", "op", "rhs"][not self.groups :])]
        groups = [pd.Index(self.groups, name="group")] if self.groups else []
        if quantity == "r_squared":
            return [*groups, pd.Index(self.dependent, name="variable")]
        return groups + super().axes("variance" if quantity == "omega" else quantity)

    def frame(self, quantity: str, values: np.ndarray) -> pd.DataFrame:
        if len(axes := self.axes(quantity)) == 3:
            return pd.DataFrame(values.reshape(-1, len(axes[2])), pd.MultiIndex.from_product(axes[:2]), axes[2])
        frame = super().frame(quantity, values)
        return frame.T if self.groups and len(axes) == 2 else frame

    def cells(self, quantity: str) -> pd.Index:
        if len(axes := self.axes(quantity)) < 3:
            return super().cells(quantity)
        names = [axis.name for axis in axes]
        return pd.MultiIndex.from_product(axes, names=[*names[:2], "other" if names[1] == names[2] else names[2]])


def of_groups(model: Groups, free: np.ndarray, name: str) -> np.ndarray:
    """A quantity of each group, laid out as the labels say."""
    return together([getattr(Quantities(own, free), name) for own in model.each], name, free.ndim - 1)


def together(each: list[np.ndarray], name: str, axis: int = 0) -> np.ndarray:
    if len(each) == 1:
        return each[0]
    return np.concatenate(each, axis) if name in (*BY_PARAMETER, "on_unit_factors") else np.stack(each, axis)


@dataclass(frozen=True, eq=False)
class Quantities:
    """Of one group. Anything that needs the root of a negative variance is NaN."""

    model: Specification
    free: np.ndarray

    @cached_property
    def implied(self) -> Implied:
        return self.model.structure.implied(self.parts)

    @cached_property
    def covariances(self) -> np.ndarray:
        """Of the variables or their latent responses, in the model's own units."""
        return self.model.structure.responses(self.parts).covariances

    @cached_property
    def parts(self) -> Parts:
        """With each latent response's residual variance or scale, whichever follows from the other."""
        structure, count = self.model.structure, len(self.model.factors)
        parts = structure.parts(self.free)
        if not structure.ordinal:
            return parts
        covariances = structure.responses(parts).covariances
        if structure.theta:
            with np.errstate(invalid="ignore"):
                return parts._replace(scales=structure.scales(parts, covariances))
        left = (parts.scales**-2.0 - diagonal(covariances)) * np.diag(structure.is_ordinal)
        copies = structure.fixed.loadings * (np.arange(len(self.model.latent)) >= count)
        copies *= np.isin(self.model.variables, self.model.latent)[:, None]
        return parts._replace(
            residuals=parts.residuals + left * ~copies.any(axis=1),
            factor_residuals=parts.factor_residuals + copies.T @ left @ copies,
        )

    @cached_property
    def factor_covariances(self) -> np.ndarray:
        own = slice(len(self.model.factors))
        return self.model.structure.factor_covariances(self.parts)[..., own, own]

    @property
    def factor_means(self) -> np.ndarray:
        effects = self.model.structure.effects(self.parts, np.eye(len(self.model.latent)))
        return (effects @ self.parts.factor_intercepts)[..., : len(self.model.factors), 0]

    @cached_property
    def estimates(self) -> np.ndarray:
        """For each row of the table of parameters."""
        return self.model.read(self.parts)

    @cached_property
    def _variances(self) -> np.ndarray:
        """Of the variables, and then of the factors."""
        return np.concatenate([diagonal(self.covariances), diagonal(self.factor_covariances)], axis=-2)[..., 0]

    @cached_property
    def residual_variances(self) -> np.ndarray:
        """Of the variables, and then of the factors."""
        rows = np.flatnonzero(self.model.is_variance)
        return self.estimates[..., rows[np.argsort(self.model.sides[0][rows])]]

    @property
    def standardized(self) -> np.ndarray:
        return self._rescaled(np.True_)

    @property
    def on_unit_factors(self) -> np.ndarray:
        """The estimates with only the factors standardised."""
        return self._rescaled(np.arange(self._variances.shape[-1]) >= len(self.model.variables))

    def _rescaled(self, chosen: Any) -> np.ndarray:
        """As in lavaan, a covariance of residuals becomes their correlation, and a variance its share of the whole."""
        whole, own = (
            np.where(chosen, np.sqrt(np.where(variances > 0, variances, np.nan)), 1)
            for variances in (self._variances, np.abs(self.residual_variances))
        )
        (left, right), op = self.model.sides, self.model.columns.op
        left_deviation, right_deviation = whole[..., left], whole[..., right]
        factors = np.select(
            [op == "=~", op == "~", self.model.is_variance, op == "~~", op == "~*~"],
            [
                left_deviation / right_deviation,
                right_deviation / left_deviation,
                left_deviation**-2,
                np.where(self.estimates, 1 / (own[..., left] * own[..., right]), 0),
                left_deviation,
            ],
            1 / left_deviation,
        )
        return self.estimates * factors

    @property
    def r_squared(self) -> np.ndarray:
        """The share of its variance that the model explains, for each dependent variable or factor."""
        dependent = np.isin(self.model.variables + self.model.factors, self.model.dependent)
        variances = self._variances[..., dependent]
        return 1 - self.residual_variances[..., dependent] / np.where(variances > 0, variances, np.nan)

    @cached_property
    def _measured(self) -> Parts:
        return self.model.measured(self.estimates) if self.model.is_structural else self.parts

    @property
    def loadings(self) -> np.ndarray:
        return self._measured.loadings

    @property
    def standardised_loadings(self) -> np.ndarray:
        deviations = np.sqrt(np.abs(diagonal(self.covariances)))
        return np.nan_to_num(self.loadings * deviations_of(self.factor_covariances).mT / deviations)

    @property
    def phi(self) -> np.ndarray:
        """The factors' correlations."""
        deviations = deviations_of(self.factor_covariances)
        return self.factor_covariances / deviations / deviations.mT

    @property
    def uniquenesses(self) -> np.ndarray:
        return self.residual_variances[..., : len(self.model.variables)]

    @property
    def effects(self) -> np.ndarray:
        """Variables x factors: the loadings, direct or through lower factors, on factors of unit variance."""
        return self.model.structure.effects(self._measured, self.loadings) * deviations_of(self.factor_covariances).mT

    @property
    def on_factors(self) -> tuple[np.ndarray, np.ndarray]:
        """The regression of the variables on the factors, and the covariances that it leaves."""
        if not self.model.is_structural:
            return self.parts.loadings, self.parts.residuals
        among = self.model.structure.factor_covariances(self.parts)[..., : len(self.model.factors)]
        slopes = self.parts.loadings @ among @ np.linalg.pinv(self.factor_covariances)
        return slopes, self.covariances - slopes @ self.factor_covariances @ slopes.mT

    def item_sum(self, keys: np.ndarray, steps: np.ndarray | None) -> ItemSum:
        """`steps` are how much the score of an ordinal item rises at each of its thresholds."""
        deviations = deviations_of(self.covariances)[..., 0]
        if steps is None:
            return ItemSum(keys, self.covariances, ItemScores.continuous(deviations))
        slopes = np.where(self.model.structure.is_ordinal, 0, deviations)
        return ItemSum(keys, self.covariances, ItemScores(self.implied.thresholds, steps, slopes))

    def omega(self, keys: np.ndarray, steps: np.ndarray | None) -> np.ndarray:
        """For each factor, its share of the variance of the keyed sum of its items."""
        effects, none = self.effects, np.full(self.free.shape[:-1], np.nan)
        shares = [
            self.item_sum(own, steps).share_of_factor(effects[..., factor]) if own.any() else none
            for factor, own in enumerate(keys.T)
        ]
        return np.stack(shares, axis=-1)

    @property
    def admissible(self) -> np.ndarray:
        return self.definite(self.parts.factor_residuals) & self.definite(self.parts.residuals)

    def improprieties(self, place: str) -> list[str]:
        """In words, why one estimate is not admissible. `place` says in which group."""
        if negative := np.array(self.model.variables + self.model.factors)[self.residual_variances < 0].tolist():
            return [f"The variance of {listed(negative)} is below zero{place}. The model may be wrong, or n too small."]
        what = "residuals" if self.definite(self.parts.factor_residuals) else "factors"
        note = f"The covariances of the {what} are not positive definite{place}: two of them may be one thing."
        return [] if self.admissible else [note]

    @staticmethod
    def definite(covariances: np.ndarray) -> np.ndarray:
        """Allowing for variances that are fixed at zero."""
        variances = covariances.diagonal(axis1=-2, axis2=-1)
        if np.count_nonzero(covariances) == np.count_nonzero(variances):
            return (variances >= 0).all(axis=-1)
        deviations = np.sqrt(np.where(variances, np.abs(variances), 1))[..., None]
        return np.linalg.eigvalsh(covariances / deviations / deviations.mT)[..., 0] > -1e-9
