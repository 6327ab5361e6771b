"""The values of the factors that a row's likelihood is summed over."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
from jax import Array

from jaxfa.linalg import AnyArray
from jaxfa.responses.table import Baselines, Responses


class Effects(NamedTuple):
    """The parameters of a mixture. Laid end to end, they come in this order."""

    slopes: AnyArray  # predictors x factors
    baselines: Baselines
    classes: AnyArray  # the log-linear effects on the nodes' weights; normal factors have none


class Nodes(ABC):
    """A pytree. Work that owes nothing to the parameters, or nothing to the rows, is done apart and once."""

    points: AnyArray  # nodes x factors

    NOISE: ClassVar[float]  # the relative change in the objective that its gradient may fail to account for

    @abstractmethod
    def numbers_per_row(self, responses: Responses) -> int:
        """In the largest working array."""

    @abstractmethod
    def of_rows(self, responses: Responses, values: Array) -> Array: ...

    @abstractmethod
    def of_effects(self, responses: Responses, effects: Effects) -> Any: ...

    @abstractmethod
    def joint(self, responses: Responses, of_effects: Any, values: Array, of_rows: Array) -> tuple[Array, Array]:
        """Rows x nodes: the log of a node's weight times the row's likelihood there. And the nodes, or each row's."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SharedNodes(Nodes):
    """Every row has the same ones, so one matrix product gives all the likelihoods."""

    points: AnyArray
    log_weights: AnyArray
    design: AnyArray  # nodes x class effects

    NOISE = 1e-13

    def numbers_per_row(self, responses: Responses) -> int:
        return len(self.points)

    def of_rows(self, responses: Responses, values: Array) -> Array:
        return responses.features(values)

    def of_effects(self, responses: Responses, effects: Effects) -> Any:
        coefficients = responses.coefficients(self.points @ effects.slopes.T, effects.baselines)
        return coefficients.T, jax.nn.log_softmax(self.log_weights + self.design @ effects.classes), effects.baselines

    def joint(self, responses: Responses, of_effects: Any, values: Array, of_rows: Array) -> tuple[Array, Array]:
        coefficients, log_weights, baselines = of_effects
        remainders = responses.remainder(values, baselines).sum(axis=1, keepdims=True)
        return of_rows @ coefficients + log_weights + remainders, self.points
