"""The posterior density of a confirmatory model, over coordinates that have no bounds and no units."""

from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxfa.core.discrepancies import Joint, value_of
from jaxfa.core.structure import Structure
from jaxfa.errors import InputError, listed
from jaxfa.inference.posterior.model import LEAST_STARTING_SHARE
from jaxfa.inference.posterior.priors import log_inverse_gamma
from jaxfa.linalg import AnyArray, identity, inverse_and_logdet, namespace
from jaxfa.models.cfa.fit import Confirmatory
from jaxfa.models.cfa.quantities import Quantities
from jaxfa.models.cfa.specification import Groups

LARGEST_STARTING_CORRELATION = 0.95


class Coordinates(NamedTuple):
    """For each free parameter: the log of a variance, the atanh of a covariance's correlation, or else its value."""

    origins: AnyArray  # of the intercepts
    units: AnyArray
    is_variance: AnyArray
    is_covariance: AnyArray
    # 2 x parameters: the two variances of a covariance, by their numbers if they are free and their values if not.
    numbers: AnyArray
    values: AnyArray

    @classmethod
    def of(cls, model: Groups, estimate: np.ndarray, units: np.ndarray) -> Self:
        columns, is_variance = model.columns, model.is_variance
        kinds = [is_variance, (columns.op == "~~") & ~is_variance, columns.op == "~1", np.isin(columns.op, ("=~", "~"))]
        variances, covariances, intercepts, _ = of_kind = [model.free_among(kind) for kind in kinds]
        if mixed := model.names(np.sum(of_kind, axis=0) > 1):
            raise InputError(f"{listed(mixed)} are held equal, but have different kinds of prior. Let them differ.")
        numbers, values = np.zeros((2, model.free), np.int32), np.ones((2, model.free))
        for own in reversed(model.each):  # so that a covariance that is shared goes by its first row
            by_name = {row.lhs: row for row in own.rows if row.key == (row.lhs, "~~", row.lhs)}
            for row in reversed(own.rows):
                if row.free and covariances[row.free - 1]:
                    pair = by_name[row.lhs], by_name[row.rhs]
                    numbers[:, row.free - 1] = [side.free for side in pair]
                    values[:, row.free - 1] = [0 if side.free else side.value for side in pair]
        if empty := model.names(((numbers == 0) & (values <= 0)).any(axis=0)):
            raise InputError(f"{listed(empty)} has a variance that is fixed at zero, so it can only be zero too.")
        return cls(estimate * intercepts, units, variances, covariances, numbers, values)

    def free(self, positions: AnyArray) -> AnyArray:
        """Of one position or a stack."""
        xp, direct = namespace(positions), self._direct(positions)
        return xp.where(self.is_covariance, xp.tanh(positions) * self._largest_covariances(direct), direct)

    def near(self, free: np.ndarray) -> np.ndarray:
        """A position for an estimate, which may be a Heywood case."""
        shares = (free - self.origins) / self.units
        position = np.where(self.is_variance, np.log(np.maximum(shares, LEAST_STARTING_SHARE)), shares)
        correlations = free / self._largest_covariances(self._direct(position))
        limit = LARGEST_STARTING_CORRELATION
        return np.where(self.is_covariance, np.arctanh(correlations.clip(-limit, limit)), position)

    def _direct(self, positions: AnyArray) -> AnyArray:
        xp = namespace(positions)
        return self.origins + self.units * xp.where(self.is_variance, xp.exp(positions * self.is_variance), positions)

    def _largest_covariances(self, direct: AnyArray) -> AnyArray:
        xp = namespace(direct)
        variances = self.values + xp.concat([xp.zeros_like(direct[..., :1]), direct], axis=-1)[..., self.numbers]
        return xp.sqrt(variances[..., 0, :] * variances[..., 1, :])


def parameter_units(fit: Confirmatory) -> np.ndarray:
    """For each row, what a standardised value of 1 stands for: by the sample's variances, and the fit's for factors."""
    units = []
    for model, covariances in zip(fit.specifications.each, fit.moments.covariances, strict=True):
        of_factors = np.abs(Quantities(model, fit.free).factor_covariances.diagonal())
        deviations = np.sqrt(np.r_[covariances.diagonal(), np.where(of_factors > 0, of_factors, 1)])
        (left, right), op = (deviations[side] for side in model.sides), model.columns.op
        units.append(np.select([op == "=~", op == "~", op == "~~"], [right / left, left / right, left * right], left))
    return np.concatenate(units)


class ConfirmatoryDensity(NamedTuple):
    coordinates: Coordinates
    structure: Structure  # a stack, with one for each group
    discrepancy: Joint
    cases: AnyArray
    precisions: AnyArray  # of each coordinate's normal prior, or 0
    variance_shape: AnyArray
    variance_scales: AnyArray
    covarying: AnyArray  # the places of the variables whose residuals do

    def log_prior(self, position: Array) -> Array:
        """Each correlation is uniform, but for those that together make no positive definite matrix."""
        own = self.coordinates
        variances = log_inverse_gamma(position * own.is_variance, self.variance_shape, self.variance_scales)
        correlations = -2 * jnp.logaddexp(position, -position)
        each = variances * own.is_variance + correlations * own.is_covariance - self.precisions * position**2 / 2
        parts = self.structure.parts(own.free(lax.stop_gradient(position)))
        stacks = parts.factor_residuals, parts.residuals[:, self.covarying[:, None], self.covarying]
        logdets = sum(_log_determinant(matrix) for stack in stacks for matrix in stack if matrix.size)
        return each.sum() + jnp.where(jnp.isfinite(logdets), 0, -jnp.inf)

    def log_likelihood(self, position: Array) -> Array:
        return -self.cases * value_of(self.coordinates.free(position), self.discrepancy, self.structure, None)


def _log_determinant(covariances: Array) -> Array:
    """NaN unless they are positive definite, leaving out any variance that is fixed at zero."""
    return inverse_and_logdet(covariances + identity(covariances) * (covariances == 0))[1]
