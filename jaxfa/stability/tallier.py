"""What is measured of each replicate, and tallying that in place of keeping it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from jaxfa import batch
from jaxfa.analysis.fit import Fit
from jaxfa.core.status import usable
from jaxfa.core.tallies import tally
from jaxfa.fitting.refitter import Refits
from jaxfa.linalg import full_precision
from jaxfa.results.measures import congruence
from jaxfa.stability.digests import Digest, Tallies

PILOT = 64  # replicates, whose spread sets the bins


class Outline(NamedTuple):
    """What is still known of each replicate once it has been tallied."""

    status: Any
    repaired: Any
    distance: Any  # of its loadings from the estimate's, if it was laid out and not drawn


@dataclass(frozen=True, eq=False)
class Measures:
    """What is summarised of each replicate."""

    fit: Any
    coefficients: np.ndarray | None  # of replicates that were laid out; drawn ones count alike, and have quantiles

    @property
    def exploratory(self) -> bool:
        return isinstance(self.fit, Fit)

    @cached_property
    def names(self) -> list[str]:
        """Eigenvalues cost as much as the rest of a replicate, so they wait until they are wanted."""
        own = [name for name in self.fit.labels.QUANTITIES if name != "eigenvalues"]
        return own + ["congruence", "stays"] * (self.coefficients is None and self.exploratory)

    def estimate(self, name: str) -> np.ndarray:
        ideal = {"congruence": len(self.fit.factors), "stays": len(self.fit.variables)}
        return np.ones(ideal[name], self.fit.loadings.dtype) if name in ideal else getattr(self.fit, name)

    def of(self, name: str, refits: Any) -> Any:
        return exploratory(name, refits, self.fit.loadings) if self.exploratory else self.fit.of_refits(name, refits)

    def weights(self, numbers: np.ndarray) -> np.ndarray:
        return np.ones(len(numbers)) if self.coefficients is None else self.coefficients[numbers]


@dataclass(frozen=True, eq=False)
class Tallier:
    measures: Measures
    scales: dict[str, Any]  # of the bins of each measure that is tallied

    @classmethod
    def piloted(cls, measures: Measures, names: list[str], pilot: Callable[[], dict[str, np.ndarray]]) -> Self:
        if measures.coefficients is not None:
            return cls(measures, dict.fromkeys(names))
        deviations = {name: np.nan_to_num(values - measures.estimate(name)) for name, values in pilot().items()}
        return cls(measures, {name: 2 * (part**2).mean(axis=0) ** 0.5 + 1e-30 for name, part in deviations.items()})

    def digest(self, refits: Any, numbers: np.ndarray, count: int) -> tuple[Any, Any]:
        weights = self.measures.weights(numbers) * (np.arange(len(numbers)) < count)
        if self.measures.exploratory:
            return self._queued(_tally_refits, refits, weights)
        values = {name: self.measures.of(name, refits) for name in self.scales}
        return Outline(refits.status, refits.repaired, None), self._queued(
            _tally, values, weights * usable(refits.status)
        )

    def finish(self, queued: tuple[Any, Any], count: int) -> Digest:
        outline, shares = batch.fetched(queued)
        return Digest(jax.tree.map(lambda leaf: leaf.ravel()[:count], outline), _total(shares))

    def of_values(self, values: dict[str, np.ndarray], weights: np.ndarray) -> Tallies:
        return _total(self._queued(_tally, values, weights))

    def _queued(self, function: Callable, stack: Any, weights: np.ndarray) -> Any:
        shared = ({name: self.measures.estimate(name) for name in self.scales}, self.scales)
        return batch.apply_to_shares(function, (stack, weights), shared, self.measures.fit.layout.dtype)


def exploratory(name: str, refits: Refits, estimate: Any) -> Any:
    """A measure of each of a stack of replicates, in NumPy or JAX. `estimate` is the fit's loadings."""
    loadings = refits.loadings
    match name:
        case "congruence":
            return congruence(loadings, estimate)
        case "stays":  # whether each variable loads most on the factor that it does in the estimate
            return (abs(loadings).argmax(axis=2) == abs(estimate).argmax(axis=1)).astype(loadings.dtype)
        case "distance":
            return ((loadings - estimate) ** 2).sum(axis=(1, 2)) ** 0.5
    return refits.quantity(name)


@full_precision
def _tally_refits(refits: Refits, weights: Any, estimates: dict[str, Any], scales: dict[str, Any]) -> Any:
    values = {name: exploratory(name, refits, estimates["loadings"]) for name in scales}
    distance = exploratory("distance", refits, estimates["loadings"]) if scales["loadings"] is None else None
    outline = Outline(refits.status, refits.repaired, distance)
    return outline, _tally(values, weights * usable(refits.status), estimates, scales)


def _tally(values: dict[str, Any], weights: Any, estimates: dict[str, Any], scales: dict[str, Any]) -> Any:
    return {name: tally(values[name], weights, estimates[name], scales[name]) for name in values}


def _total(shares: Any) -> Tallies:
    return reduce(Tallies.merged, (Tallies(batch.take(shares, one)) for one in range(batch.length(shares))))
