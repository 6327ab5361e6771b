"""Omega: the share of the variance of a sum of items that factors account for (McDonald, 1999).

For ordinal items it is that of the sum of their scores (Green and Yang, 2009).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxfa.linalg import diagonal
from jaxfa.measurement.item_scores import ItemScores


def deviations_of(covariances: np.ndarray) -> np.ndarray:
    """As a column, with NaN for a variance that is not positive."""
    variances = diagonal(covariances)
    return np.sqrt(np.where(variances > 0, variances, np.nan))


@dataclass(frozen=True, eq=False)
class ItemSum:
    """The keyed sum of some of a model's variables, for one estimate or a stack."""

    keys: np.ndarray  # 1 or -1 for each variable in the sum, and 0 for the others
    implied: np.ndarray  # the model's covariances of all the variables, or of their latent responses
    scores: ItemScores

    def share_of_factor(self, loadings: np.ndarray) -> np.ndarray:
        """From each variable's loading on a factor of unit variance."""
        own = loadings[..., self._items, None]
        return self._variance(own * own.mT) / self._total

    def share_of(self, covariances: np.ndarray) -> np.ndarray:
        """From a part of the implied covariances."""
        return self._variance(self._within(covariances)) / self._total

    def of_latent_responses(self) -> ItemSum:
        return ItemSum(self.keys, self.implied, ItemScores.continuous(np.ones(len(self.keys))))

    @cached_property
    def _items(self) -> np.ndarray:
        return np.flatnonzero(self.keys)

    @cached_property
    def _total(self) -> np.ndarray:
        total = self._variance(self._within(self.implied))
        return np.where(total > 0, total, np.nan)

    def _within(self, covariances: np.ndarray) -> np.ndarray:
        return covariances[..., self._items[:, None], self._items]

    def _variance(self, part: np.ndarray) -> np.ndarray:
        deviations = deviations_of(self.implied)[..., self._items, :]
        keys = self.keys[self._items]
        return self.scores.select(self._items).covariances(part / deviations / deviations.mT) @ keys @ keys
