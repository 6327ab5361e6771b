"""The test of a confirmatory model, and that of its baseline, as lavaan has them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jaxfa.core.structure import Implied, Parts, Structure
from jaxfa.inference.scaled_tests import Tested, corrected, outside
from jaxfa.limits import require_memory
from jaxfa.linalg import scaled_inverse
from jaxfa.models.cfa.estimator import normal_metric
from jaxfa.models.cfa.inference import Inference, whitened
from jaxfa.models.cfa.sample_statistics import LIKELIHOODS
from jaxfa.results.base import Test

BASES = {
    "plain": "normal theory",
    "wls": "distribution-free",
    "mlm": "Satorra-Bentler scaled",
    "mlr": "Yuan-Bentler scaled",
    "shifted": "scaled and shifted",
    "browne": "Browne's residual test",
}


@dataclass(frozen=True, eq=False)
class Tests:
    of: Inference

    @cached_property
    def tested(self) -> Tested:
        trace = _sandwich_trace(self.of.hessian, self.of.scores) if self.of.basis == "mlr" else 0.0
        tested = self._tested(self.of.implied, self.of.jacobian, trace)
        return Tested(Test(df=tested.test.df), np.nan, 1.0) if self.of.statistics.source.rounded else tested

    @cached_property
    def baseline(self) -> Test:
        """Of the model with free means and variances, and nothing else."""
        statistics, structure = self.of.statistics, self.of.statistics.structure
        means, size = statistics.sample.means, len(statistics.sample.covariances)
        own = structure.stacked(Implied(np.ones(size), np.eye(size))) > 0
        jacobian, variances, trace = _unit_vectors(own), statistics.sample.covariances.diagonal(), 0.0
        if statistics.method not in LIKELIHOODS and own.any():
            observed = self.of.metric(structure.stacked(statistics.sample))
            fitted = np.linalg.lstsq(self.of.metric(jacobian).T, observed)[0]
            means, variances = means if means is None else fitted[:size], fitted[-size:]
        elif statistics.by_rows or self.of.basis == "mlr":
            centres, variances, trace = self._marginals()
            means = means if means is None else centres
        return self._tested(Implied(means, np.diag(variances)), jacobian, trace).test

    def _marginals(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Each variable's own mean and variance, and the trace of their sandwich."""
        sample = self.of.statistics.source.rows[0]
        means, variances = sample.marginals()
        present, centred = ~np.isnan(sample.values), np.nan_to_num(sample.values - means)
        scores = [(centred**2 / variances - present) / 2**0.5]
        if self.of.statistics.structure.has_means:
            scores.append(centred / variances**0.5)
        shares = sample.design.row_weights @ present / self.of.n
        return means, variances, float(sum((self.of.by_unit(part) ** 2 / shares).sum() for part in scores))

    def log_likelihood(self) -> float:
        if self.of.statistics.method not in LIKELIHOODS:
            return np.nan
        sample = self.of.statistics.source.sample
        if sample:
            observations = sample.design.row_weights @ (~np.isnan(sample.values)).sum(axis=1)
        else:
            observations = self.of.n * len(self.of.implied.covariances)
        return float(-self.of.n * self._discrepancy_at(self.of.implied) - observations * np.log(2 * np.pi) / 2)

    def _discrepancy_at(self, implied: Implied) -> float:
        return self.of.estimator.at(self.of.discrepancy, implied)[0]

    def _tested(self, implied: Implied, jacobian: np.ndarray, trace: float) -> Tested:
        statistics, df = self.of.statistics, jacobian.shape[1] - len(jacobian)
        statistic = max(2 * self.of.cases * (self._discrepancy_at(implied) - self._least), 0)
        if self.of.basis == "browne":
            normal = normal_metric(statistics.sample.covariances)
            residuals = normal(statistics.structure.stacked(statistics.sample) - statistics.structure.stacked(implied))
            statistic = self.of.cases * (outside(residuals, normal(jacobian)) ** 2).sum()
        if not df or self.of.basis in ("plain", "wls", "browne"):
            return Tested(Test.chi_square(statistic, df), statistic, 1.0)
        if self.of.basis == "mlr":
            scaling = (self._saturated_trace - trace) / df
            return Tested(Test.chi_square(statistic / scaling if scaling > 0 else np.nan, df), statistic, scaling)
        metric = self.of.estimator.metric(self.of.discrepancy, implied)
        influences = outside(whitened(metric, statistics.unit_influences), metric(jacobian))
        return corrected(statistic, df, influences, shifted=self.of.basis == "shifted")

    @cached_property
    def _least(self) -> float:
        return self._discrepancy_at(self.of.statistics.sample)

    @cached_property
    def _saturated_trace(self) -> float:
        statistics = self.of.statistics
        if not statistics.by_rows:
            normal = normal_metric(statistics.sample.covariances)
            return float((whitened(normal, statistics.unit_influences) ** 2).sum())
        free, size = statistics.structure.stacked(statistics.sample), len(statistics.sample.means)
        needed = 32 * len(free) * (len(free) + self.of.n)
        require_memory(needed, "The robust test with missing values", size, "variables", power=4)
        saturated = replace(self.of.estimator, structure=_saturated(size))
        scores = self.of.by_unit(saturated.scores(free, statistics.rows))
        return _sandwich_trace(saturated.hessian(self.of.discrepancy, free), scores)


def _sandwich_trace(hessian: np.ndarray, scores: np.ndarray) -> float:
    return float((scaled_inverse(hessian) * (scores.T @ scores)).sum())


def _unit_vectors(chosen: np.ndarray) -> np.ndarray:
    return (np.flatnonzero(chosen)[:, None] == np.arange(len(chosen))).astype(float)


def _saturated(size: int) -> Structure:
    """With the stacked moments themselves as its parameters."""
    shapes, (left, right) = ((size, 1), (1, 1), (1, 1), (size, size), (size, 1), (1, 1)), np.tril_indices(size)
    fixed, places = (Parts(*(np.zeros(shape, kind) for shape in shapes)) for kind in (float, np.int32))
    places.intercepts[:, 0] = 1 + np.arange(size)
    places.residuals[left, right] = places.residuals[right, left] = 1 + size + np.arange(len(left))
    return Structure(fixed, places, 0, False, True)
