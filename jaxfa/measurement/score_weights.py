"""The weights that make factor scores from standardised variables, for a row that has them all or lacks some."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from jaxfa.linalg import diagonal, matrix_power

METHODS = {
    "regression": "Thurstone's regression",
    "bartlett": "Bartlett's",
    "anderson-rubin": "Anderson and Rubin's",
    "tenberge": "ten Berge's",
    "component": "component",
    "unit": "unit-weighted",
    "sum": "keyed sum",
    "mean": "keyed mean",
}
NEED_INVERSE = ("regression", "tenberge")
RIDGE = 1e-9  # lets a singular matrix be inverted, and moves no weight visibly
# Where an unbiased score would vary this many times as much as its factor, the row says nothing about that factor.
UNDETERMINED = 100


class Measurement(NamedTuple):
    """What scores need of a fit, for its standardised variables. The arrays may be those of a stack of fits."""

    loadings: np.ndarray
    phi: np.ndarray
    residuals: np.ndarray  # the covariances of the unique parts
    matrix: np.ndarray  # what a regression on the variables inverts
    components: bool = False  # of a principal components analysis
    means: np.ndarray | None = None  # of the variables in their own units, if the model has any
    factor_means: np.ndarray | float = 0.0
    levels: tuple[np.ndarray, ...] = ()  # of a hierarchy: for each order, the factors with none above them so far

    @property
    def implied(self) -> np.ndarray:
        return self.loadings @ self.phi @ self.loadings.mT + self.residuals

    def at_level(self, level: np.ndarray) -> "Measurement":
        """The same model in terms of some factors alone, with what the others add as part of the residuals."""
        others, phi = np.delete(np.arange(len(self.phi)), level), self.phi[np.ix_(level, level)]
        through_others = self.loadings[:, others] @ self.phi[np.ix_(others, level)] @ np.linalg.pinv(phi)
        loadings = self.loadings[:, level] + through_others
        return Measurement(loadings, phi, self.implied - loadings @ phi @ loadings.T, self.matrix)


@dataclass(frozen=True, eq=False)
class ModelWeights:
    """Each method starts from the loadings times the inverse of some matrix, and then rescales them."""

    method: str
    model: Measurement

    @cached_property
    def complete(self) -> np.ndarray:
        """Variables x factors."""
        return self._rescaled(self._unscaled)

    def without(self, absent: np.ndarray) -> np.ndarray:
        """Rows x variables x factors, for rows x the variables that each lacks. An undetermined factor's are NaN."""
        # The inverse for the variables that are present follows from the block of the whole inverse that is not.
        inverse_rows = self._precision[absent]
        block = np.take_along_axis(inverse_rows, absent[:, None, :], axis=2)
        unscaled = self._unscaled - inverse_rows.mT @ np.linalg.solve(block, self._unscaled[absent])
        unscaled[np.arange(len(absent))[:, None], absent] = 0
        if self._method == "regression":
            return self._rescaled(unscaled)
        variances = diagonal(self._inverse_information(unscaled)).mT
        return np.where(variances > UNDETERMINED * self.model.phi.diagonal(), np.nan, self._rescaled(unscaled))

    @property
    def _method(self) -> str:
        """A principal component is a sum of the variables, so its regression on them is exact."""
        return "regression" if self.model.components and self.method == "component" else self.method

    @cached_property
    def _metric(self) -> np.ndarray:
        model = self.model
        match self._method:
            case "bartlett":  # gives what the residuals' own matrix would, and allows a residual of zero
                return model.implied
            case "anderson-rubin":
                return model.residuals
            case "component":
                return np.eye(model.matrix.shape[-1])
        return model.matrix

    @cached_property
    def _precision(self) -> np.ndarray:
        return np.linalg.inv(self._metric + RIDGE * np.eye(len(self._metric)))

    @cached_property
    def _unscaled(self) -> np.ndarray:
        if self.model.components:  # their loadings lie within the span of the matrix, even if it is singular
            return np.linalg.pinv(self._metric, rtol=RIDGE, hermitian=True) @ self.model.loadings
        return np.linalg.solve(self._metric, self.model.loadings)

    def _rescaled(self, unscaled: np.ndarray) -> np.ndarray:
        match self._method:
            case "regression":
                return unscaled @ self.model.phi
            case "tenberge":
                root = matrix_power(self.model.phi, 0.5)
                return self._uncorrelated(unscaled @ root) @ root
            case "anderson-rubin":
                return self._uncorrelated(unscaled)
        return unscaled @ self._inverse_information(unscaled)

    def _inverse_information(self, unscaled: np.ndarray) -> np.ndarray:
        information = self.model.loadings.mT @ unscaled
        return np.linalg.inv(information + RIDGE / diagonal(self.model.phi) * np.eye(information.shape[-1]))

    def _uncorrelated(self, weights: np.ndarray) -> np.ndarray:
        values, vectors = np.linalg.eigh(weights.mT @ self.model.matrix @ weights)
        least = np.finfo(float).eps * values[..., -1:] + np.finfo(float).tiny
        return weights @ (vectors * np.maximum(values, least)[..., None, :] ** -0.5 @ vectors.mT)


@dataclass(frozen=True, eq=False)
class LevelWeights:
    """A higher factor has no loadings of its own, so each level of a hierarchy is scored as if it were the only one."""

    method: str
    model: Measurement

    @cached_property
    def complete(self) -> np.ndarray:
        return self._joined([weights.complete for weights in self._by_level])

    def without(self, absent: np.ndarray) -> np.ndarray:
        return self._joined([weights.without(absent) for weights in self._by_level])

    @cached_property
    def _by_level(self) -> list[ModelWeights]:
        return [ModelWeights(self.method, self.model.at_level(level)) for level in self.model.levels]

    def _joined(self, by_level: list[np.ndarray]) -> np.ndarray:
        """A factor that is on several levels takes its weights from the lowest."""
        first_places = np.unique(np.concatenate(self.model.levels), return_index=True)[1]
        return np.concatenate(by_level, axis=-1)[..., first_places]


@dataclass(frozen=True, eq=False)
class UnitWeights:
    """A row that lacks some of a scale's items gets the mean of the rest in their place."""

    keys: np.ndarray
    units: np.ndarray | float = 1.0  # what each item's standard score counts for, apart from its key

    @property
    def complete(self) -> np.ndarray:
        return self.keys * self.units

    def without(self, absent: np.ndarray) -> np.ndarray:
        keys = np.repeat(self.keys[None], len(absent), axis=0)
        keys[np.arange(len(absent))[:, None], absent] = 0
        present = np.abs(keys).sum(axis=1, keepdims=True)
        return keys * self.units * np.abs(self.keys).sum(axis=0) / np.where(present > 0, present, np.nan)


Weights = ModelWeights | LevelWeights | UnitWeights
