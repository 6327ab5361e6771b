"""A confirmatory model: from its free parameters to the means and covariances that it implies.

The functions here have no loop that depends on the data, and take a stack in NumPy as readily as one model in JAX.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import numpy as np

from jaxfa.linalg import AnyArray, identity, namespace

SYMMETRIC = (2, 3)  # the places in `Parts` of the two covariance matrices


class Parts(NamedTuple):
    loadings: AnyArray  # of the variables on the factors
    higher: AnyArray  # of the factors on the factors
    factor_residuals: AnyArray  # their covariances, less what higher factors explain
    residuals: AnyArray  # the variables' covariances, less what the factors explain
    intercepts: AnyArray  # a column, as is the next
    factor_intercepts: AnyArray


class Implied(NamedTuple):
    means: AnyArray  # None without a mean structure
    covariances: AnyArray


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Structure:
    fixed: Parts
    places: Parts  # each cell's free parameter, from 1; or 0
    depth: int = field(metadata={"static": True})  # the most steps from a factor down to a first-order one
    ordinal: bool = field(metadata={"static": True})  # each variable is a latent response with unit variance
    has_means: bool = field(metadata={"static": True})

    def parts(self, free: AnyArray) -> Parts:
        xp = namespace(free)
        padded = xp.concat([xp.zeros_like(free[..., :1]), free], axis=-1)
        return Parts(*(fixed + padded[..., places] for fixed, places in zip(self.fixed, self.places, strict=True)))

    def effects(self, parts: Parts, of: AnyArray) -> AnyArray:
        """`of @ inv(I - higher)`, whose series ends because no factor is its own indicator."""
        total = of
        for _ in range(self.depth):
            total = of + total @ parts.higher
        return total

    def factor_covariances(self, parts: Parts) -> AnyArray:
        effects = self.effects(parts, identity(parts.higher))
        return effects @ parts.factor_residuals @ effects.mT

    def implied(self, parts: Parts) -> Implied:
        effects = self.effects(parts, parts.loadings)
        covariances = effects @ parts.factor_residuals @ effects.mT + parts.residuals
        if self.ordinal:
            covariances = namespace(covariances).where(identity(covariances) > 0, 1, covariances)
        means = (parts.intercepts + effects @ parts.factor_intercepts)[..., 0] if self.has_means else None
        return Implied(means, covariances)

    def stacked(self, moments: Implied) -> AnyArray:
        """Any means, then the lower triangle, as one vector. Ordinal variables have no variances in it."""
        rows, columns = np.tril_indices(moments.covariances.shape[-1], -self.ordinal)
        cells = moments.covariances[..., rows, columns]
        return namespace(cells).concat([moments.means, cells], axis=-1) if self.has_means else cells
