"""A confirmatory model: from its free parameters to the moments that it implies.

The functions here have no loop that depends on the data, and take a stack in NumPy as readily as one model in JAX.
The structures of several groups may be stacked too. They then share one vector of free parameters.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import numpy as np

from jaxfa.linalg import AnyArray, diagonal, identity, namespace

SYMMETRIC = (2, 3)  # the places in `Parts` of the two covariance matrices


class Parts(NamedTuple):
    """A variable that predicts others, or covaries with a factor, is one more factor, which it measures exactly."""

    loadings: AnyArray  # of the variables on the factors
    higher: AnyArray  # of the factors on the factors: loadings and regressions alike
    factor_residuals: AnyArray  # their covariances, less what other factors explain
    residuals: AnyArray  # the variables' covariances, less what the factors explain
    intercepts: AnyArray  # a column, as is the next
    factor_intercepts: AnyArray
    thresholds: AnyArray = None  # variables x thresholds, if any variable is ordinal
    scales: AnyArray = None  # a column of one over the deviation of each latent response


class Implied(NamedTuple):
    """The latent response behind an ordinal variable is standardised."""

    means: AnyArray  # None without a mean structure
    covariances: AnyArray
    thresholds: AnyArray = None


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Structure:
    fixed: Parts
    places: Parts  # each cell's free parameter, from 1; or 0
    depth: int = field(metadata={"static": True})  # the most steps along the paths among the factors
    cuts: tuple[int, ...] = field(metadata={"static": True})  # each variable's thresholds; empty if none has any
    has_means: bool = field(metadata={"static": True})
    # A latent response's parameter is its residual variance, and not its scale.
    theta: bool = field(default=False, metadata={"static": True})

    @property
    def ordinal(self) -> bool:
        """Whether any variable is."""
        return bool(self.cuts)

    @property
    def is_ordinal(self) -> np.ndarray:
        return np.array(self.cuts, int) > 0

    def parts(self, free: AnyArray) -> Parts:
        xp = namespace(free)
        padded = xp.concat([xp.zeros_like(free[..., :1]), free], axis=-1)
        return jax.tree.map(lambda fixed, places: fixed + padded[..., places], self.fixed, self.places)

    def effects(self, parts: Parts, of: AnyArray) -> AnyArray:
        """`of @ inv(I - higher)`, whose series ends because no path leads back to its start."""
        total = of
        for _ in range(self.depth):
            total = of + total @ parts.higher
        return total

    def factor_covariances(self, parts: Parts) -> AnyArray:
        effects = self.effects(parts, identity(parts.higher))
        return effects @ parts.factor_residuals @ effects.mT

    def responses(self, parts: Parts) -> Implied:
        """The moments in the model's own units. A residual variance that follows from a scale is left out."""
        effects = self.effects(parts, parts.loadings)
        covariances = effects @ parts.factor_residuals @ effects.mT + parts.residuals
        means = (parts.intercepts + effects @ parts.factor_intercepts)[..., 0] if self.has_means else None
        return Implied(means, covariances, parts.thresholds)

    def scales(self, parts: Parts, covariances: AnyArray) -> AnyArray:
        """What standardises each latent response, and 1 for a continuous variable."""
        if not self.theta:
            return parts.scales
        return namespace(covariances).where(self.is_ordinal[:, None], diagonal(covariances), 1) ** -0.5

    def implied(self, parts: Parts) -> Implied:
        means, covariances, thresholds = self.responses(parts)
        if not self.ordinal:
            return Implied(means, covariances)
        xp, scales = namespace(covariances), self.scales(parts, covariances)
        if means is not None:
            thresholds, means = thresholds - means[..., None], xp.where(self.is_ordinal, 0, means)
        return Implied(
            means, xp.where(np.diag(self.is_ordinal), 1, covariances * scales * scales.mT), thresholds * scales
        )

    def pairs(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns of the covariances that the data tell: the lower triangle, less any unit variances."""
        rows, columns = np.tril_indices(size)
        known = (rows == columns) & (self.is_ordinal[rows] if self.ordinal else False)
        return rows[~known], columns[~known]

    def stacked(self, moments: Implied) -> AnyArray:
        """Any thresholds, any means of continuous variables, and then the `pairs`, as one vector."""
        pieces = [moments.covariances[(..., *self.pairs(moments.covariances.shape[-1]))]]
        if self.has_means:
            pieces.insert(0, moments.means[..., np.flatnonzero(~self.is_ordinal)] if self.ordinal else moments.means)
        if self.ordinal:
            used = np.arange(max(self.cuts)) < np.array(self.cuts)[:, None]
            pieces.insert(0, moments.thresholds[(..., *np.nonzero(used))])
        return namespace(pieces[-1]).concat(pieces, axis=-1)
