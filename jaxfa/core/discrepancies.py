"""How far a confirmatory model is from the data, and the descent that makes it least.

Each discrepancy is half of the customary F, up to a constant, and is differentiated by JAX.
"""

from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfa.core.correlations.full_information import FullInformation
from jaxfa.core.descent import Evaluation, Limits, Outcome, descend
from jaxfa.core.optimizers import descend_by
from jaxfa.core.structure import Implied, Structure
from jaxfa.linalg import AnyArray, full_precision, identity, inverse_and_logdet, namespace

STEPS_IN_A_ROUND = 25  # of a descent, before its frame is made afresh
RIDGE = 1e-7  # on an information matrix with a unit diagonal


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class NormalMetric:
    """Whitens stacked moments under normal theory. `root' root` is the inverse of the covariance matrix."""

    root: AnyArray

    def __call__(self, vectors: AnyArray) -> AnyArray:
        size = self.root.shape[-1]
        rows, columns = np.tril_indices(size)
        cell, means = np.empty((size, size), int), vectors.shape[-1] - len(rows)
        cell[rows, columns] = cell[columns, rows] = means + np.arange(len(rows))
        matrices = self.root @ vectors[..., cell] @ self.root.mT
        whitened = matrices[..., rows, columns] / np.sqrt(1 + (rows == columns))
        if not means:
            return whitened
        return namespace(whitened).concat([(self.root @ vectors[..., :means, None])[..., 0], whitened], axis=-1)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class DiagonalMetric:
    root: AnyArray

    def __call__(self, vectors: AnyArray) -> AnyArray:
        return vectors * self.root


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class FullMetric:
    root: AnyArray

    def __call__(self, vectors: AnyArray) -> AnyArray:
        return vectors @ self.root.T


Metric = NormalMetric | DiagonalMetric | FullMetric


class Squares(NamedTuple):
    """ULS, GLS, DWLS and WLS, which differ only in their metric."""

    observed: AnyArray  # stacked
    metric: Metric

    def __call__(self, implied: Implied, structure: Structure, rows: None) -> Array:
        return (self.metric(self.observed - structure.stacked(implied)) ** 2).sum() / 2


class Likelihood(NamedTuple):
    """Minus the mean normal log likelihood, without its `ln(2 pi)`."""

    observed: Implied

    def __call__(self, implied: Implied, structure: Structure, rows: None) -> Array:
        precision, logdet = inverse_and_logdet(implied.covariances)
        squares = self.observed.covariances
        if implied.means is not None:
            squares = squares + jnp.outer(self.observed.means - implied.means, self.observed.means - implied.means)
        return (logdet + (precision * squares).sum()) / 2


class RowLikelihood(NamedTuple):
    """The same, of whatever each row has."""

    weights: AnyArray

    def __call__(self, implied: Implied, structure: Structure, rows: FullInformation) -> Array:
        return self.weights @ rows.deviances(implied.means, implied.covariances) / self.weights.sum() / 2


Discrepancy = Squares | Likelihood | RowLikelihood


class Joint(NamedTuple):
    """The mean discrepancy of one or more groups, whose structures are stacked."""

    groups: Discrepancy  # a stack
    shares: AnyArray  # of the cases

    def __call__(self, implied: Implied, structure: Structure, rows: Any) -> Array:
        return self.shares @ jax.vmap(lambda own, moments: own(moments, structure, rows))(self.groups, implied)


class Frame(NamedTuple):
    """Coordinates for a search, in which each parameter's unit matters about equally to the fit."""

    units: AnyArray
    inverse_information: AnyArray  # in those units


def frame_of(whitened_jacobian: AnyArray) -> Frame:
    xp = namespace(whitened_jacobian)
    units = 1 / xp.where((lengths := xp.linalg.norm(whitened_jacobian, axis=1)) > 0, lengths, 1)
    scaled = whitened_jacobian * units[:, None]
    return Frame(units, xp.linalg.inv(scaled @ scaled.T + RIDGE * identity(units)))


def normal_metric(covariances: AnyArray) -> NormalMetric:
    xp = namespace(covariances)
    return NormalMetric(xp.linalg.inv(xp.linalg.cholesky(covariances)))


def value_of(free: Array, discrepancy: Discrepancy | Joint, structure: Structure, rows: Any) -> Array:
    if isinstance(discrepancy, Joint):
        groups, shares = discrepancy
        if len(shares) <= 1 + isinstance(groups, Likelihood):  # so few are quicker in turn than side by side
            each = (jax.tree.map(itemgetter(group), (groups, structure)) for group in range(len(shares)))
            return shares @ jnp.stack([value_of(free, own, model, rows) for own, model in each])
    return discrepancy(structure.implied(structure.parts(free)), structure, rows)


@full_precision
def minimise(
    discrepancy: Discrepancy | Joint,
    start: Array,
    structure: Structure,
    rows: Any,
    frame: Frame,
    limits: Limits,
    *,
    optimizer: Any = None,
) -> tuple[Array, Outcome]:
    """Where the implied matrix is not positive definite the value is NaN, and is refused."""

    def value_at(point: Array) -> Array:
        return value_of(start + frame.units * point, discrepancy, structure, rows)

    def evaluate(point: Array) -> Evaluation:
        value, gradient = jax.value_and_grad(value_at)(point)
        return Evaluation(value, gradient, frame.inverse_information @ gradient)

    origin = jnp.zeros_like(start)
    if optimizer is None:
        point, outcome = descend(evaluate, jnp.asarray, origin, limits)
    else:
        point, outcome = descend_by(optimizer, value_at, evaluate, jnp.asarray, origin, limits)
    return start + frame.units * point, outcome
