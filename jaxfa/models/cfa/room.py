"""A confirmatory model among further variables, factors and parameters that play no part in it.

The programs of one fit then serve the next, which has a parameter more or an item fewer.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from jaxfa import batch
from jaxfa.core.discrepancies import Discrepancy, Frame, Likelihood
from jaxfa.core.structure import Implied, Parts, Structure
from jaxfa.inference import padding

SPARE_PARAMETERS, PARAMETERS_STEP = 12, 16


@dataclass(frozen=True, eq=False)
class Room:
    model: Structure
    variables: int
    factors: int
    parameters: int

    @classmethod
    def around(cls, model: Structure, discrepancy: Discrepancy | None = None) -> Self:
        """Of the discrepancies, only the likelihood of complete rows has room for further variables."""
        shape, count = model.fixed.loadings.shape, int(max(places.max() for places in model.places))
        if discrepancy is None or isinstance(discrepancy, Likelihood):
            shape = padding.room_for(*shape) or shape
        usual = batch.rounded_up(count + SPARE_PARAMETERS, PARAMETERS_STEP)
        return cls(model, *shape, *batch.room_for("parameters", (count,), (usual,)))

    @cached_property
    def structure(self) -> Structure:
        """Each further variable has unit variance, and no relation to the others."""
        fixed, places = (
            batch.take(self.parts(batch.repeat(own, 1)), 0) for own in (self.model.fixed, self.model.places)
        )
        return replace(
            self.model, fixed=fixed._replace(residuals=self._square(self.model.fixed.residuals)), places=places
        )

    @property
    def further_variables(self) -> int:
        return self.variables - len(self.model.fixed.loadings)

    @cached_property
    def own_moments(self) -> np.ndarray:
        """Which of the stacked moments are the model's."""
        own = np.arange(self.variables) < len(self.model.fixed.loadings)
        return self.structure.stacked(Implied(own, np.outer(own, own)))

    def parts(self, stack: Parts) -> Parts:
        p, k = self.variables, self.factors
        shapes = (p, k), (k, k), (k, k), (p, p), (p, 1), (k, 1)
        return Parts(*map(padding.padded, stack, shapes))

    def implied(self, moments: Implied) -> Implied:
        means = None if moments.means is None else np.pad(moments.means, (0, self.further_variables))
        return Implied(means, self._square(moments.covariances))

    def discrepancy(self, own: Discrepancy) -> Discrepancy:
        """Each further variable adds a half to its value."""
        return Likelihood(self.implied(own.observed)) if isinstance(own, Likelihood) else own

    def free(self, own: np.ndarray) -> np.ndarray:
        """A vector of parameters, or a stack."""
        return np.pad(own, [(0, 0)] * (own.ndim - 1) + [(0, self.parameters - own.shape[-1])])

    def frame(self, own: Frame) -> Frame:
        return Frame(self.free(own.units), np.pad(own.inverse_information, (0, self.parameters - len(own.units))))

    def _square(self, covariances: np.ndarray) -> np.ndarray:
        return padding.padded(covariances[None], (self.variables,) * 2, 1)[0]
