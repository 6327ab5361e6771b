"""What a user writes to add a model, and how that meets the interface of all models."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxfa import batch
from jaxfa.core import Limits, Moments, Outcome, repair
from jaxfa.core.descent import Evaluation, descend
from jaxfa.core.moments import Correlator
from jaxfa.core.status import usable
from jaxfa.inference.model import Model, Stage
from jaxfa.linalg import AnyArray, full_precision


class Family(ABC):
    """A factor model as pure JAX functions of one problem. Make it a frozen dataclass, and pass one to `estimate`.

    Its parameters are any pytree of real arrays, of order 1 and without constraints.
    """

    TITLE: ClassVar[str]
    STARTS: ClassVar[int] = 8
    AXES: ClassVar[dict[str, tuple[str, ...]]] = {}  # of each further quantity: "variable" or "factor"

    @abstractmethod
    def start(self, moments: Moments, key: Array) -> Any:
        """Parameters to search from, drawn with a JAX random key."""

    @abstractmethod
    def objective(self, parameters: Any, moments: Moments) -> Array:
        """The value to minimise."""

    @abstractmethod
    def align(self, parameters: Any, reference: Any | None) -> Any:
        """Of the parameters that fit equally well, those nearest the reference; or, with none, the customary ones."""

    @abstractmethod
    def quantities(self, parameters: Any) -> dict[str, Array]:
        """`loadings`, `phi`, `uniquenesses`, and those in `AXES`."""


class Solution(NamedTuple):
    parameters: Any
    outcome: Outcome


@dataclass(frozen=True, kw_only=True)
class Solver(Stage[Moments, Any, Solution]):
    family: Family
    seed: int
    estimate: Any = None

    def cold_starts(self, problems: Moments, count: int) -> Any:
        layout = self.layout.for_products(1)
        return batch.apply(_starts, (problems,), (np.uint32(self.seed),), layout, family=self.family, count=count)

    def warm_start(self, problems: Moments, *, moved: bool) -> Any:
        return batch.repeat(self.estimate, batch.length(problems))

    def restart(self, solution: Solution) -> Any:
        return solution.parameters

    def descend(self, problems: Moments, starts: Any) -> Solution:
        return batch.apply(_minimum, (problems, starts), (self.limits,), self.layout, family=self.family)


@dataclass(frozen=True, eq=False, kw_only=True)
class FamilyModel(Model[Moments, Any]):
    family: Family
    reference: Any = None

    def parameters(self, statistics: Moments, solutions: list) -> tuple[Any, AnyArray]:
        parameters, outcome = solutions[0]
        return batch.apply(_aligned, (parameters,), (self.reference,), self.layout, family=self.family), outcome.status

    def quantity(self, name: str, parameters: Any) -> AnyArray:
        return batch.apply(_quantities, (parameters,), (), self.layout, family=self.family)[name]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Objective:
    """As a function of the row weights, for the sandwich."""

    correlator: Correlator
    repaired: bool = field(metadata={"static": True})
    family: Family = field(metadata={"static": True})

    def statistics(self, weights: Array) -> Moments:
        moments = repair(self.correlator(weights)) if self.repaired else self.correlator(weights)
        return moments._replace(status=None, sparse=None, repaired=None)

    def objective(self, parameters: Any, statistics: Moments) -> Array:
        return self.family.objective(parameters, statistics)


def _starts(moments: Moments, seed: Array, *, family: Family, count: int) -> Any:
    return jax.lax.map(lambda key: family.start(moments, key), jax.random.split(jax.random.key(seed), count))


@full_precision
def _minimum(moments: Moments, start: Any, limits: Limits, *, family: Family) -> Solution:
    point, unravel = ravel_pytree(start)

    def evaluate(point: Array) -> Evaluation:
        value, gradient = jax.value_and_grad(lambda point: family.objective(unravel(point), moments))(point)
        return Evaluation(value, gradient, gradient)

    limits = limits._replace(max_iterations=jnp.where(usable(moments.status), limits.max_iterations, 0))
    point, outcome = descend(evaluate, jnp.asarray, point, limits)
    return Solution(unravel(point), outcome._replace(status=jnp.maximum(outcome.status, moments.status)))


def _aligned(parameters: Any, reference: Any, *, family: Family) -> Any:
    return family.align(parameters, reference)


def _quantities(parameters: Any, *, family: Family) -> dict[str, Array]:
    return family.quantities(parameters)
