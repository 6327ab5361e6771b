"""What is measured of each replicate, and tallying that in place of keeping it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, ClassVar, NamedTuple, Self

import jax
import numpy as np

from jaxfa import batch
from jaxfa.core.status import usable
from jaxfa.core.tallies import BINS, tally
from jaxfa.inference.digests import Digest, Tallies
from jaxfa.models.efa.model import Refits
from jaxfa.results.measures import congruence

PILOT = 64  # replicates, whose spread sets the bins


class Outline(NamedTuple):
    """What is still known of each replicate once it has been tallied."""

    status: Any
    repaired: Any
    distance: Any  # of its loadings from the estimate's, if it was laid out and not drawn


class _Derived(NamedTuple):
    """Confirmatory replicates, whose quantities have been worked out on the host."""

    status: Any
    repaired: Any
    quantities: dict[str, Any]

    def quantity(self, name: str) -> Any:
        return self.quantities[name]


@dataclass(frozen=True, eq=False)
class Measures:
    """What is summarised of each replicate."""

    fit: Any
    coefficients: np.ndarray | None  # of replicates that were laid out; drawn ones count alike, and have quantiles

    @property
    def quantities(self) -> list[str]:
        """Eigenvalues cost as much as the rest of a replicate, so they wait until they are wanted."""
        return [name for name in self.fit.labels.QUANTITIES if name != "eigenvalues"]

    @property
    def names(self) -> list[str]:
        return [*self.quantities, "congruence", "stays"] if self.coefficients is None else self.quantities

    def estimate(self, name: str) -> np.ndarray:
        ideal = {"congruence": len(self.fit.factors), "stays": len(self.fit.variables)}
        return np.ones(ideal[name], self.fit.loadings.dtype) if name in ideal else getattr(self.fit, name)

    def of(self, name: str, refits: Any) -> Any:
        return _measured(name, partial(self.fit.of_refits, refits=refits), self.fit.loadings, self.fit.is_group_factor)

    def weights(self, numbers: np.ndarray) -> np.ndarray:
        return np.ones(len(numbers)) if self.coefficients is None else self.coefficients[numbers]


@dataclass(frozen=True, eq=False)
class Tallier:
    measures: Measures
    scales: dict[str, Any]  # of the bins of each measure that is tallied

    FEWEST: ClassVar[int] = BINS // 4  # or most of the time would go to empty bins

    @classmethod
    def piloted(cls, measures: Measures, names: list[str], pilot: Callable[[], dict[str, np.ndarray]]) -> Self:
        def scale(values: np.ndarray, estimate: np.ndarray) -> np.ndarray:
            # A cell may sit at a bound in all of the pilot, and yet leave it later.
            least = np.nan_to_num(abs(estimate)) / (10 * measures.fit.n**0.5) + 1e-30
            return np.maximum((np.nan_to_num(values - estimate) ** 2).mean(axis=0) ** 0.5, least)

        if measures.coefficients is not None:
            return cls(measures, dict.fromkeys(names))
        return cls(measures, {name: scale(values, measures.estimate(name)) for name, values in pilot().items()})

    def digest(self, refits: Any, numbers: np.ndarray, count: int) -> tuple[Any, Any]:
        if not isinstance(refits, Refits):
            quantities = {name: self.measures.of(name, refits) for name in self.measures.quantities}
            refits = _Derived(refits.status, refits.repaired, quantities)
        weights = self.measures.weights(numbers) * (np.arange(len(numbers)) < count)
        return self._queued(_tally_refits, refits, weights, self.measures.fit.is_group_factor)

    def finish(self, queued: tuple[Any, Any], count: int) -> Digest:
        outline, shares = batch.fetched(queued)
        return Digest(jax.tree.map(lambda leaf: leaf.ravel()[:count], outline), _total(shares))

    def of_values(self, values: dict[str, np.ndarray], weights: np.ndarray) -> Tallies:
        return _total(self._queued(_tally, values, weights))

    def _queued(self, function: Callable, stack: Any, weights: np.ndarray, *more: Any) -> Any:
        shared = ({name: self.measures.estimate(name) for name in self.scales}, self.scales, *more)
        return batch.apply_to_shares(function, (stack, weights), shared, self.measures.fit.layout.dtype)


def _measured(name: str, quantity: Callable[[str], Any], estimate: Any, groups: Any) -> Any:
    """For each of a stack of replicates, in NumPy or JAX. `estimate` is the fit's loadings."""
    match name:
        case "congruence":
            return congruence(quantity("loadings"), estimate)
        case "stays":  # whether each variable loads most on the group factor that it does in the estimate
            homes, home = ((abs(loadings) * groups).argmax(axis=-1) for loadings in (quantity("loadings"), estimate))
            return (homes == home).astype(estimate.dtype)
        case "distance":
            return ((quantity("loadings") - estimate) ** 2).sum(axis=(1, 2)) ** 0.5
    return quantity(name)


def _tally_refits(
    refits: Refits | _Derived, weights: Any, estimates: dict[str, Any], scales: dict[str, Any], groups: Any
) -> Any:
    measured = partial(_measured, quantity=refits.quantity, estimate=estimates["loadings"], groups=groups)
    outline = Outline(refits.status, refits.repaired, measured("distance") if scales["loadings"] is None else None)
    return outline, _tally(
        {name: measured(name) for name in scales}, weights * usable(refits.status), estimates, scales
    )


def _tally(values: dict[str, Any], weights: Any, estimates: dict[str, Any], scales: dict[str, Any]) -> Any:
    return {name: tally(values[name], weights, estimates[name], scales[name]) for name in values}


def _total(shares: Any) -> Tallies:
    return reduce(Tallies.merged, (Tallies(batch.take(shares, one)) for one in range(batch.length(shares))))
