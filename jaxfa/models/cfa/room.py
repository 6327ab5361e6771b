"""A confirmatory model among further variables, factors and parameters that play no part in it.

The programs of one fit then serve the next, which has a parameter more or an item fewer.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from jaxfa import batch
from jaxfa.core.discrepancies import Frame, Joint, Likelihood
from jaxfa.core.structure import Implied, Parts, Structure
from jaxfa.inference import padding

SPARE_PARAMETERS, PARAMETERS_STEP = 12, 16


@dataclass(frozen=True, eq=False)
class Room:
    model: Structure  # a stack, with one for each group
    variables: int
    factors: int
    parameters: int

    @classmethod
    def around(cls, model: Structure, discrepancy: Joint, count: int) -> Self:
        """Of the discrepancies, only the likelihood of complete rows has room for further variables."""
        shape = model.fixed.loadings.shape[1:]
        if isinstance(discrepancy.groups, Likelihood):
            shape = padding.room_for(*shape) or shape
        usual = batch.rounded_up(count + SPARE_PARAMETERS, PARAMETERS_STEP)
        return cls(model, *shape, *batch.room_for("parameters", (count,), (usual,)))

    @cached_property
    def structure(self) -> Structure:
        """Each further variable has unit variance, and no relation to the others."""
        fixed, places = map(self._parts, (self.model.fixed, self.model.places))
        fixed = fixed._replace(residuals=self._square(self.model.fixed.residuals))
        return replace(self.model, fixed=fixed, places=places)

    @property
    def further_variables(self) -> int:
        return self.variables - self.model.fixed.loadings.shape[1]

    def _parts(self, stack: Parts) -> Parts:
        p, k = self.variables, self.factors
        shapes = (p, k), (k, k), (k, k), (p, p), (p, 1), (k, 1)
        return Parts(*map(padding.padded, stack, shapes, strict=False), *stack[len(shapes) :])

    def implied(self, moments: Implied) -> Implied:
        means = None if moments.means is None else padding.padded(moments.means, (self.variables,))
        return Implied(means, self._square(moments.covariances), moments.thresholds)

    def discrepancy(self, own: Joint) -> Joint:
        """Each further variable adds a half to its value."""
        if not isinstance(own.groups, Likelihood):
            return own
        return own._replace(groups=Likelihood(self.implied(own.groups.observed)))

    def free(self, own: np.ndarray) -> np.ndarray:
        """A vector of parameters, or a stack."""
        return np.concatenate([own, np.zeros((*own.shape[:-1], self.parameters - own.shape[-1]), own.dtype)], axis=-1)

    def frame(self, own: Frame) -> Frame:
        return Frame(self.free(own.units), padding.padded(own.inverse_information[None], (self.parameters,) * 2)[0])

    def _square(self, covariances: np.ndarray) -> np.ndarray:
        return padding.padded(covariances, (self.variables,) * 2, 1)
