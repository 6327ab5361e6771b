"""The permutation test of invariance (Jorgensen, Kite, Chen and Short, 2018).

The groups' labels are shuffled, so that every constraint is true while the model's other faults remain. The statistic
of the configural step is its chi-square, and that of each later step the rise in chi-square. Neither is scaled.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from jaxfa import batch
from jaxfa.core import Status
from jaxfa.core.discrepancies import Squares
from jaxfa.core.status import usable
from jaxfa.errors import InputError
from jaxfa.inference import driver
from jaxfa.inference.model import Effort
from jaxfa.inference.run import Run
from jaxfa.models.cfa.estimator import Estimator
from jaxfa.models.cfa.model import ConfirmatoryModel
from jaxfa.models.cfa.multigroup import MultiGroup
from jaxfa.models.cfa.sample_statistics import Observed, SampleStatistics
from jaxfa.models.cfa.starts import starting_values
from jaxfa.resampling.splits import Relabellings, groups_of_units

TIED = 1e-6  # chi-squares that differ by less


class Permutations(NamedTuple):
    observed: pd.Series  # the statistic of each step
    statistics: pd.DataFrame  # shuffles x steps; NaN where a fit failed
    seed: int

    @property
    def p_values(self) -> pd.Series:
        count = self.statistics.count()
        return (1 + (self.statistics >= self.observed - TIED).sum()) / (1 + count.where(count > 0))

    @property
    def description(self) -> str:
        return f"{len(self.statistics):,} shuffles of the groups (seed {self.seed})"

    @property
    def notes(self) -> tuple[str, ...]:
        failed = self.statistics.isna().any(axis="columns").sum()
        return (f"In {failed:,} shuffles some step could not be fitted. Its p-value leaves them out.",) * bool(failed)


@dataclass(frozen=True, eq=False)
class Shuffles:
    statistics: SampleStatistics
    relabellings: Relabellings
    count: int
    run: Run

    @classmethod
    def checked(cls, statistics: SampleStatistics, count: int, seed: int, run: Run) -> Self:
        sample, matrices = statistics.source.rows
        if sample.design.frequencies is not None or sample.design.replicate_weights is not None:
            raise InputError("Permutations need a row for each case, and no frequencies or replicate weights.")
        groups = groups_of_units(sample.design, statistics.members.argmax(axis=0))
        return cls(statistics, Relabellings(matrices, sample.design, len(statistics.members), seed, groups), count, run)

    def of(self, fits: Mapping[str, MultiGroup]) -> Permutations:
        with batch.using(self.run.on_cpu().device):
            models = [self._near_the_pooled_fit(fit) for fit in fits.values()]
        run = replace(self.run, chunk_size=models[0].at_once)
        numbers = 1 + np.arange(self.count)
        found = run.map(lambda own: self._chi_squares(models, own), numbers, models[0].layout, "Permutations")
        observed = np.diff([fit.tests.tested.unscaled for fit in fits.values()], prepend=0)
        statistics = pd.DataFrame(np.diff(found, prepend=0), pd.Index(numbers, name="shuffle"), list(fits))
        return Permutations(pd.Series(observed, list(fits)), statistics, self.relabellings.seed)

    def _near_the_pooled_fit(self, fit: MultiGroup) -> ConfirmatoryModel:
        """Shuffled groups are all like the whole sample, so its solution is a nearer start than the estimate."""
        model, estimator = ConfirmatoryModel.fitted(fit.inference, fit.settings.tolerance), fit.inference.estimator
        statistics, shares = self.statistics, self.statistics.sizes / self.statistics.sizes.sum()
        weights = shares[:, None] * self.relabellings.design.row_weights
        pooled = batch.take(statistics.of_groups(weights[None], model.layout), 0).discrepancy
        free, outcome = estimator.scored(pooled, fit.inference.free, fit.settings.tolerance)
        if outcome.status != Status.OK:
            return model
        origins = np.array([free, starting_values(fit.inference.model, statistics.sample, shares)])
        solver: Any = model.stages[0]
        return replace(model, stages=(replace(solver, origins=origins, frame=estimator.frame(pooled, free)),))

    def _chi_squares(self, models: list[ConfirmatoryModel], numbers: np.ndarray) -> np.ndarray:
        """Shuffles x steps."""
        groups, solver = self.relabellings.parts, models[0].stages[0]
        weights = self.relabellings.weights((groups * numbers[:, None] + np.arange(groups)).ravel())
        weights = weights.reshape(len(numbers), groups, -1)
        problems = self.statistics.of_groups(weights, solver.layout)
        least = self._least(problems, weights, solver.estimator)  # type: ignore[attr-defined]
        cases = self.statistics.cases
        return 2 * cases * (np.column_stack([_minima(model, problems) for model in models]) - least[:, None])

    def _least(self, problems: Observed, weights: np.ndarray, estimator: Estimator) -> np.ndarray:
        """Each discrepancy at the moments themselves."""
        own, shares = problems.discrepancy
        if isinstance(own, Squares):
            return np.zeros(len(weights))
        if not self.statistics.by_rows:
            covariances = own.observed.covariances  # type: ignore[union-attr]
            with np.errstate(invalid="ignore"):
                return (shares * (np.linalg.slogdet(covariances)[1] + covariances.shape[-1])).sum(axis=1) / 2
        moments = self.statistics.moments_of(weights)
        observed, least = self.statistics.of_weights.observed(moments, weights), np.full(len(weights), np.nan)
        for place in np.flatnonzero(usable(moments.status).all(axis=1)):
            least[place] = estimator.at(*batch.take((problems.discrepancy, observed), place))[0]
        return least


def _minima(model: ConfirmatoryModel, problems: Observed) -> np.ndarray:
    outcome = driver.solve(model, problems, Effort())[0].best.outcome
    if (failed := np.isin(outcome.status, driver.UNSETTLED)).any():
        again = driver.solve(model, batch.take(problems, failed), model.full_effort)[0].best.outcome
        outcome = batch.put(outcome, failed, again)
    return np.where(usable(outcome.status), outcome.value, np.nan)
