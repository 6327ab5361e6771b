"""The sampling error of a confirmatory model's estimates, and its test, as lavaan has them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from jaxfa.analysis.results import Test
from jaxfa.confirmatory.evidence import LIKELIHOODS, Evidence
from jaxfa.core.discrepancies import Discrepancy, Metric
from jaxfa.core.structure import Implied, Parts, Structure
from jaxfa.fitting.structural import Estimator, normal_metric
from jaxfa.limits import require_memory

BASES = {
    "plain": "normal theory",
    "wls": "distribution-free",
    "mlm": "Satorra-Bentler scaled",
    "mlr": "Yuan-Bentler scaled",
    "shifted": "scaled and shifted",
    "browne": "Browne's residual test",
}


class Tested(NamedTuple):
    test: Test
    unscaled: float
    scaling: float


@dataclass(frozen=True, eq=False)
class Inference:
    evidence: Evidence
    estimator: Estimator
    free: np.ndarray

    @property
    def basis(self) -> str:
        method = self.evidence.method
        if method == "dwls" or (method == "uls" and self.evidence.structure.ordinal):
            return "shifted"
        return {"ml": "plain", "gls": "plain", "uls": "browne"}.get(method, method)

    @property
    def n(self) -> int:
        return self.evidence.source.n

    @property
    def cases(self) -> int:
        """The n of errors and tests, which is one less for least squares."""
        return self.n - (self.evidence.method not in LIKELIHOODS)

    @property
    def discrepancy(self) -> Discrepancy:
        return self.evidence.discrepancy[0]

    @cached_property
    def implied(self) -> Implied:
        return self.estimator.implied(self.free)

    @cached_property
    def metric(self) -> Metric:
        return self.estimator.metric(self.discrepancy, self.implied)

    @cached_property
    def slopes(self) -> np.ndarray:
        """Parameters x stacked moments."""
        return self.estimator.slopes(self.free)

    @cached_property
    def covariances(self) -> np.ndarray:
        """Of the estimates."""
        slopes = self.metric(self.slopes)
        observed = self.basis == "mlr" or self.evidence.source.missing == "fiml"
        bread = _inverse(self._hessian if observed else slopes @ slopes.T)
        if self.basis in ("plain", "wls"):
            return bread / self.cases
        if self.basis == "browne":
            meat = self.slopes @ _normal_covariances(self.evidence.sample) @ self.slopes.T
        else:
            pushes = (
                self._scores if self.basis == "mlr" else whitened(self.metric, self.evidence.unit_influences) @ slopes.T
            )
            meat = pushes.T @ pushes
        return bread @ meat @ bread / self.cases

    @cached_property
    def _hessian(self) -> np.ndarray:
        return self.estimator.hessian(self.discrepancy, self.free)

    @cached_property
    def _scores(self) -> np.ndarray:
        evidence = self.evidence
        if evidence.has_gaps:
            return self._by_unit(self.estimator.scores(self.free, evidence.rows))
        # A row's score is its own moments' residual, weighed along each slope.
        sample, structure = evidence.source.rows[0], evidence.structure
        centred = sample.values - (evidence.source.moments.means if self.implied.means is None else self.implied.means)
        slopes, scores = self.metric(self.slopes), []
        for block in np.array_split(centred, -(-centred.size * centred.shape[1] // 2**22)):
            own = Implied(block, block[:, :, None] * block[:, None, :] - self.implied.covariances)
            scores.append(self.metric(structure.stacked(own)) @ slopes.T)
        return self._by_unit(np.concatenate(scores))

    def _by_unit(self, scores: np.ndarray) -> np.ndarray:
        return self.evidence.source.rows[0].design.independent(scores) / self.n**0.5

    @cached_property
    def tested(self) -> Tested:
        trace = (_inverse(self._hessian) * (self._scores.T @ self._scores)).sum() if self.basis == "mlr" else 0
        return self._tested(self.implied, self.slopes, trace)

    @cached_property
    def baseline(self) -> Test:
        """Of the model with free means and variances, and nothing else."""
        evidence, structure = self.evidence, self.evidence.structure
        means, size = evidence.sample.means, len(evidence.sample.covariances)
        own = structure.stacked(Implied(np.ones(size), np.eye(size))) > 0
        slopes, variances, trace = _unit_vectors(own), evidence.sample.covariances.diagonal(), 0.0
        if evidence.method not in LIKELIHOODS and own.any():
            fitted = np.linalg.lstsq(self.metric(slopes).T, self.metric(structure.stacked(evidence.sample)))[0]
            means, variances = means if means is None else fitted[:size], fitted[-size:]
        elif evidence.has_gaps or self.basis == "mlr":
            centres, variances, trace = self._marginals()
            means = means if means is None else centres
        return self._tested(Implied(means, np.diag(variances)), slopes, trace).test

    def _marginals(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Each variable's own mean and variance, and the trace of their sandwich."""
        sample = self.evidence.source.rows[0]
        weights = sample.design.row_weights[:, None] * ~np.isnan(sample.values)
        means = np.average(np.nan_to_num(sample.values), 0, weights)
        centred = np.nan_to_num(sample.values - means)
        variances = np.average(centred**2, 0, weights)
        scores = [
            (centred**2 / variances - (weights > 0)) / 2**0.5,
            *[centred / variances**0.5] * self.evidence.structure.has_means,
        ]
        return (
            means,
            variances,
            float(sum((self._by_unit(part) ** 2 * self.n / weights.sum(axis=0)).sum() for part in scores)),
        )

    def log_likelihood(self) -> float:
        if self.evidence.method not in LIKELIHOODS:
            return np.nan
        sample = self.evidence.source.sample
        values = (
            sample.design.row_weights @ (~np.isnan(sample.values)).sum(axis=1)
            if sample
            else self.n * len(self.implied.covariances)
        )
        return float(-self.n * self.estimator.at(self.discrepancy, self.implied)[0] - values * np.log(2 * np.pi) / 2)

    def _tested(self, implied: Implied, slopes: np.ndarray, trace: float) -> Tested:
        evidence, df = self.evidence, slopes.shape[1] - len(slopes)
        statistic = max(2 * self.cases * (self.estimator.at(self.discrepancy, implied)[0] - self._least), 0)
        if self.basis == "browne":
            normal = normal_metric(evidence.sample.covariances)
            residuals = normal(evidence.structure.stacked(evidence.sample) - evidence.structure.stacked(implied))
            statistic = self.cases * (outside(residuals, normal(slopes)) ** 2).sum()
        if not df or self.basis in ("plain", "wls", "browne"):
            return Tested(Test.chi_square(statistic, df), statistic, 1.0)
        if self.basis == "mlr":
            scaling = (self._saturated_trace - trace) / df
            return Tested(Test.chi_square(statistic / scaling if scaling > 0 else np.nan, df), statistic, scaling)
        metric = self.estimator.metric(self.discrepancy, implied)
        return corrected(
            statistic, df, outside(whitened(metric, evidence.unit_influences), metric(slopes)), self.basis == "shifted"
        )

    @cached_property
    def _least(self) -> float:
        return self.estimator.at(self.discrepancy, self.evidence.sample)[0]

    @cached_property
    def _saturated_trace(self) -> float:
        evidence = self.evidence
        if not evidence.has_gaps:
            return float((whitened(normal_metric(evidence.sample.covariances), evidence.unit_influences) ** 2).sum())
        free = evidence.structure.stacked(evidence.sample)
        require_memory(
            32 * len(free) * (len(free) + self.n),
            "The robust test with gaps",
            len(evidence.sample.means),
            "variables",
            power=4,
        )
        saturated = replace(self.estimator, structure=_saturated(len(evidence.sample.means)))
        scores = self._by_unit(saturated.scores(free, evidence.rows))
        return float((_inverse(saturated.hessian(self.discrepancy, free)) * (scores.T @ scores)).sum())


def corrected(statistic: float, df: int, errors: np.ndarray, shifted: bool) -> Tested:
    """Match the mean of a chi-square, or its variance too, given each unit's push on the whitened residuals."""
    mean = (errors**2).sum()
    if not shifted:
        return Tested(Test.chi_square(statistic * df / mean, df), statistic, mean / df)
    gram = errors.T @ errors if errors.shape[1] < len(errors) else errors @ errors.T
    scaling = np.sqrt((gram**2).sum() / df)
    return Tested(Test.chi_square((statistic - mean) / scaling + df, df), statistic, scaling)


def outside(vectors: np.ndarray, spanning: np.ndarray) -> np.ndarray:
    """What is left of some vectors outside the span of others."""
    basis = np.linalg.qr(spanning.T)[0]
    return vectors - vectors @ basis @ basis.T


def whitened(metric: Any, vectors: np.ndarray) -> np.ndarray:
    """A block at a time, since a metric may unpack each vector into a matrix."""
    return np.concatenate([metric(block) for block in np.array_split(vectors, -(-vectors.size // 2**21))])


def _unit_vectors(chosen: np.ndarray) -> np.ndarray:
    return (np.flatnonzero(chosen)[:, None] == np.arange(len(chosen))).astype(float)


def _inverse(information: np.ndarray) -> np.ndarray:
    units = np.abs(information.diagonal()) ** -0.5
    return np.linalg.inv(information * units * units[:, None]) * units * units[:, None]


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


def _saturated(size: int) -> Structure:
    """With the stacked moments themselves as its parameters."""
    shapes, (left, right) = ((size, 1), (1, 1), (1, 1), (size, size), (size, 1), (1, 1)), np.tril_indices(size)
    fixed, places = (Parts(*(np.zeros(shape, kind) for shape in shapes)) for kind in (float, np.int32))
    places.intercepts[:, 0] = 1 + np.arange(size)
    places.residuals[left, right] = places.residuals[right, left] = 1 + size + np.arange(len(left))
    return Structure(fixed, places, 0, False, True)
