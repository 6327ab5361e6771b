"""The sampling error of a confirmatory model's estimates, as lavaan has it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxfa.core.discrepancies import Discrepancy, Metric
from jaxfa.core.structure import Implied
from jaxfa.limits import require_memory
from jaxfa.linalg import scaled_inverse
from jaxfa.models.cfa.estimator import Estimator
from jaxfa.models.cfa.sample_statistics import LIKELIHOODS, SampleStatistics


@dataclass(frozen=True, eq=False)
class Inference:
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
    def cases(self) -> int:
        """The n of errors and tests, which is one less for least squares."""
        return self.n - (self.statistics.method not in LIKELIHOODS)

    @property
    def discrepancy(self) -> Discrepancy:
        return self.statistics.of_sample.discrepancy

    @cached_property
    def implied(self) -> Implied:
        return self.estimator.implied(self.free)

    @cached_property
    def metric(self) -> Metric:
        return self.estimator.metric(self.discrepancy, self.implied)

    @cached_property
    def jacobian(self) -> np.ndarray:
        """Parameters x stacked moments."""
        return self.estimator.jacobian(self.free)

    @property
    def whitened_jacobian(self) -> np.ndarray:
        return self.metric(self.jacobian)

    @cached_property
    def covariances(self) -> np.ndarray:
        """Of the estimates."""
        jacobian = self.whitened_jacobian
        observed = self.basis == "mlr" or self.statistics.source.missing == "fiml"
        bread = scaled_inverse(self.hessian if observed else jacobian @ jacobian.T)
        if self.basis in ("plain", "wls"):
            return bread / self.cases
        if self.basis == "browne":
            meat = self.jacobian @ _normal_covariances(self.statistics.sample) @ self.jacobian.T
        elif self.basis == "mlr":
            meat = self.scores.T @ self.scores
        else:
            gradients = whitened(self.metric, self.statistics.unit_influences) @ jacobian.T
            meat = gradients.T @ gradients
        return bread @ meat @ bread / self.cases

    @cached_property
    def hessian(self) -> np.ndarray:
        return self.estimator.hessian(self.discrepancy, self.free)

    @cached_property
    def scores(self) -> np.ndarray:
        statistics = self.statistics
        if statistics.by_rows:
            return self.by_unit(self.estimator.scores(self.free, statistics.rows))
        # A row's score is its own moments' residual, weighed along each parameter.
        means = statistics.source.moments.means if self.implied.means is None else self.implied.means
        centred = statistics.source.rows[0].values - means
        jacobian, scores = self.whitened_jacobian, []
        for block in np.array_split(centred, -(-centred.size * centred.shape[1] // 2**22)):
            own = Implied(block, block[:, :, None] * block[:, None, :] - self.implied.covariances)
            scores.append(self.metric(statistics.structure.stacked(own)) @ jacobian.T)
        return self.by_unit(np.concatenate(scores))

    def by_unit(self, scores: np.ndarray) -> np.ndarray:
        return self.statistics.source.rows[0].design.independent(scores) / self.n**0.5


def whitened(metric: Metric, vectors: np.ndarray) -> np.ndarray:
    """A block at a time, since a metric may unpack each vector into a matrix."""
    return np.concatenate([metric(block) for block in np.array_split(vectors, -(-vectors.size // 2**21))])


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
