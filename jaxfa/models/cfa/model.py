"""A confirmatory model as one stage. Replicates start from the estimate, and are scaled by its information."""

from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from jaxfa import batch
from jaxfa.core import Outcome, Status
from jaxfa.core.discrepancies import Frame
from jaxfa.core.status import flagged, usable
from jaxfa.inference.model import Model, Stage
from jaxfa.linalg import AnyArray
from jaxfa.models.cfa.estimator import ROUNDS, Estimator
from jaxfa.models.cfa.quantities import Parameters, Quantities
from jaxfa.models.cfa.sample_statistics import Observed, SampleStatistics
from jaxfa.models.cfa.signs import aligned
from jaxfa.models.cfa.specification import Specification
from jaxfa.resampling.resamples import Resamples

WEIGHTS_AT_ONCE = 2**22


class Solution(NamedTuple):
    free: np.ndarray
    outcome: Outcome


@dataclass(frozen=True, kw_only=True)
class Solver(Stage[Observed, np.ndarray, Solution]):
    estimator: Estimator
    origins: np.ndarray  # the cold starts; once the model is fitted, the first is the estimate
    rounds: int = ROUNDS  # of scoring from each; only the full number goes on to L-BFGS
    frame: Frame | None = None  # the estimate's

    def cold_starts(self, problems: Observed, count: int) -> np.ndarray:
        return batch.repeat(self.origins[:count], batch.length(problems))

    def warm_start(self, problems: Observed, *, moved: bool) -> np.ndarray:
        return batch.repeat(self.origins[0], batch.length(problems))

    def restart(self, solution: Solution) -> np.ndarray:
        return solution.free

    def descend(self, problems: Observed, starts: np.ndarray) -> Solution:
        assert self.frame
        found, valid = _unsolved(problems, starts), usable(problems.status)
        if not valid.any():
            return found
        discrepancies = batch.take(problems.discrepancy, valid)
        ended = self.estimator.descend(discrepancies, starts[valid], self.frame, self.limits.tolerance)
        return batch.put(found, valid, Solution(*ended))

    def descend_from_afar(self, problems: Observed, starts: np.ndarray) -> Solution:
        """Each under its own information."""
        found = _unsolved(problems, starts)
        for place in np.flatnonzero(usable(problems.status)):
            problem = batch.take(problems.discrepancy, place), starts[place], self.limits.tolerance
            ended = (
                self.estimator.estimate(*problem)
                if self.rounds == ROUNDS
                else self.estimator.scored(*problem, self.rounds)
            )
            found = batch.put(found, place, Solution(*ended))
        return found


def _unsolved(problems: Observed, starts: np.ndarray) -> Solution:
    nothing = np.full(len(starts), np.nan, starts.dtype)
    return Solution(starts, Outcome(nothing, problems.status, np.zeros_like(problems.status), nothing))


@dataclass(frozen=True, eq=False, kw_only=True)
class ConfirmatoryModel(Model[Observed, Parameters]):
    specification: Specification
    sample: SampleStatistics
    keys: AnyArray = None  # of the sums that omega describes, once the model is fitted

    HAS_LOCAL_MINIMA = STAYS_ON_DEVICE = False

    @property
    def at_once(self) -> int:
        sample = self.sample
        each = sample.source.rows[0].design.rows if sample.needs_weights else 1
        each += len(sample.source.variables) ** 4 // 4 if sample.method == "wls" else 0
        return int(np.clip(WEIGHTS_AT_ONCE // each, 1, super().at_once))

    def statistics(self, resamples: Resamples, numbers: np.ndarray) -> Observed:
        moments = None if self.sample.by_rows else resamples.moments(numbers)
        weights = resamples.weights(numbers) if self.sample.needs_weights else None
        return self.sample.of_resamples(moments, weights, self.layout)

    def parameters(self, statistics: Observed, solutions: list) -> tuple[Parameters, np.ndarray]:
        """A Heywood case here is any solution that is not admissible."""
        (free, outcome), solver = solutions[0], cast(Solver, self.stages[0])
        assert solver.frame
        free = np.where(usable(outcome.status)[:, None], free, solver.origins[0])
        status = np.maximum(outcome.status, flagged(~Quantities(self.specification, free).admissible, Status.HEYWOOD))
        free = aligned(self.specification, free, solver.origins[0], solver.frame.units**-2)
        return Parameters(free, statistics.thresholds), status

    def quantity(self, name: str, parameters: Parameters) -> np.ndarray:
        quantities = Quantities(self.specification, parameters.free)
        if name == "omega":
            return quantities.omega(self.keys, self.sample.item_scores(parameters.thresholds))
        return getattr(quantities, name)
