"""The sampling error of a confirmatory model's estimates, as lavaan has it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxfa import batch
from jaxfa.core.discrepancies import Joint
from jaxfa.core.structure import Implied
from jaxfa.limits import require_memory
from jaxfa.linalg import scaled_inverse
from jaxfa.models.cfa.estimator import Estimator, JointMetric, by_group, whitened
from jaxfa.models.cfa.sample_statistics import SampleStatistics
from jaxfa.models.cfa.specification import Groups


@dataclass(frozen=True, eq=False)
class Inference:
    model: Groups  # as it is solved, with any exploratory block in echelon form
    statistics: SampleStatistics
    estimator: Estimator
    free: np.ndarray

    @property
    def basis(self) -> str:
        method = self.statistics.method
        if method == "dwls" or (method == "uls" and self.statistics.structure.ordinal):
            return "shifted"
        return {"ml": "plain", "gls": "plain", "uls": "browne"}.get(method, method)

    @property
    def n(self) -> int:
        return self.statistics.source.n

    @property
    def groups(self) -> int:
        return len(self.model.each)

    @property
    def cases(self) -> int:
        return self.statistics.cases

    @property
    def discrepancy(self) -> Joint:
        return self.statistics.of_sample.discrepancy

    @cached_property
    def implied(self) -> Implied:
        """A stack, with one for each group."""
        return self.estimator.implied(self.free)

    @cached_property
    def metric(self) -> JointMetric:
        return self.estimator.metric(self.discrepancy, self.implied)

    @cached_property
    def jacobian(self) -> np.ndarray:
        """Parameters x the stacked moments of every group."""
        return self.estimator.jacobian(self.free)

    @cached_property
    def whitened_jacobian(self) -> np.ndarray:
        return self.metric(self.jacobian)

    def whitened_influences(self, metric: JointMetric) -> list[np.ndarray]:
        """For each group, of its units on its own moments."""
        return list(map(whitened, metric.each, self.statistics.unit_influences, strict=True))

    @cached_property
    def covariances(self) -> np.ndarray:
        """Of the estimates."""
        jacobian = self.whitened_jacobian
        observed = self.basis == "mlr" or self.statistics.source.missing == "fiml"
        bread = scaled_inverse(self.hessian if observed else jacobian @ jacobian.T)
        if self.basis in ("plain", "wls"):
            return bread / self.cases
        parts = list(enumerate(by_group(jacobian, self.groups)))
        if self.basis == "browne":
            meat: Any = sum(
                own @ _normal_covariances(batch.take(self.statistics.sample, g)) @ own.T for g, own in parts
            )
        elif self.basis == "mlr":
            meat = self.scores.T @ self.scores
        else:
            influences = self.whitened_influences(self.metric)
            gradients = self.statistics.of_all_units([influences[group] @ own.T for group, own in parts])
            meat = gradients.T @ gradients
        return bread @ meat @ bread / self.cases

    @cached_property
    def hessian(self) -> np.ndarray:
        return self.estimator.hessian(self.discrepancy, self.free)

    @cached_property
    def scores(self) -> np.ndarray:
        """The units of every group x parameters."""
        each = [self.statistics.by_unit(group, self._scores(group)) for group in range(self.groups)]
        return self.statistics.of_all_units(each) / self.n**0.5

    def _scores(self, group: int) -> np.ndarray:
        statistics, implied = self.statistics, batch.take(self.implied, group)
        if statistics.by_rows:
            return self.estimator.scores(self.discrepancy, self.free, group)[statistics.members[group]]
        # A row's score is its own moments' residual, weighed along each parameter.
        means = statistics.moments.means[group] if implied.means is None else implied.means
        centred, metric = statistics.source.rows[0].values[statistics.members[group]] - means, self.metric.each[group]
        jacobian, scores = by_group(self.whitened_jacobian, self.groups)[group] / self.metric.shares[group] ** 0.5, []
        for block in np.array_split(centred, -(-centred.size * centred.shape[1] // 2**22)):
            own = Implied(block, block[:, :, None] * block[:, None, :] - implied.covariances)
            scores.append(metric(statistics.structure.stacked(own)) @ jacobian.T)
        return np.concatenate(scores)


def _normal_covariances(moments: Implied) -> np.ndarray:
    matrix = moments.covariances
    (left, right), means = np.tril_indices(len(matrix)), 0 if moments.means is None else len(matrix)
    require_memory(32 * len(left) ** 2, "The errors of ULS", len(matrix), "variables", power=4)
    whole = np.zeros((means + len(left),) * 2)
    whole[:means, :means] = matrix[:means, :means]
    whole[means:, means:] = (
        matrix[left][:, left] * matrix[right][:, right] + matrix[left][:, right] * matrix[right][:, left]
    )
    return whole
