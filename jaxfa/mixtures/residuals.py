"""The association between each two variables that a mixture leaves unexplained."""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfa import batch
from jaxfa.core.moments import standardised
from jaxfa.mixtures.nodes import Effects, SharedNodes
from jaxfa.mixtures.stage import SINGLY
from jaxfa.responses.table import Responses

TINY = 1e-300  # added to a divisor that may be zero


class Residuals(NamedTuple):
    """Variables x variables. A pair that is never observed together is NaN."""

    correlations: np.ndarray
    bivariate: np.ndarray

    @classmethod
    def restored(cls, record: dict[str, Any], variables: int) -> Self:
        return cls(*(np.array(record[name], float).reshape(variables, variables) for name in cls._fields))


class AtNodes(NamedTuple):
    """A row for each node."""

    weights: Any
    means: Any
    variances: Any
    probabilities: Any  # of every category, in the order of the responses' features


def at_nodes(effects: Effects, nodes: SharedNodes, *, responses: Responses) -> AtNodes:
    coefficients, log_weights, _ = nodes.of_effects(responses, effects)
    means, variances = responses.moments(nodes.points @ effects.slopes.T, effects.baselines)
    return AtNodes(jnp.exp(log_weights), means, variances, jnp.exp(coefficients[responses.indicators].T))


def of_pairs(
    responses: Responses, values: np.ndarray, weights: np.ndarray, effects: Effects, nodes: SharedNodes
) -> Residuals:
    model, indicators = batch.once(_both, (effects, nodes, values), SINGLY, responses=responses)
    present = 1.0 - np.isnan(values)
    cases = (present.T * weights) @ present
    unseen = np.where(cases > 0, 0, np.nan)

    centred = model.means - model.weights @ model.means
    implied = standardised((centred.T * model.weights) @ centred + np.diag(model.weights @ model.variances))
    scores = np.nan_to_num(values - np.nanmean(values, axis=0))
    sums, squares, products = (
        (left.T * weights) @ right for left, right in ((scores, present), (scores**2, present), (scores, scores))
    )
    spreads = np.maximum(cases * squares - sums**2, 0)
    observed = (cases * products - sums * sums.T) / (np.sqrt(spreads * spreads.T) + TINY)

    owners = responses.feature_owners[responses.indicators]
    expected = cases[np.ix_(owners, owners)] * ((model.probabilities.T * model.weights) @ model.probabilities)
    members = (owners[:, None] == np.arange(len(cases))).astype(float)
    within = owners[:, None] == owners
    cells = np.where(within, 0, (indicators.T * weights) @ indicators - expected) ** 2 / (expected + TINY)
    degrees = np.where(members.any(axis=0), members.sum(axis=0) - 1, np.nan)
    bivariate = members.T @ cells @ members / np.outer(degrees, degrees) + np.where(np.eye(len(cases)), np.nan, unseen)
    return Residuals(observed - implied + unseen, bivariate)


def _both(effects: Effects, nodes: SharedNodes, values: Array, *, responses: Responses) -> tuple[AtNodes, Array]:
    return at_nodes(effects, nodes, responses=responses), responses.features(values)[:, responses.indicators]
