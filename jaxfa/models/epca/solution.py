"""One weighting of the rows, from a start to components whose scores have unit variance."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxfa.core import Limits, Outcome, Status
from jaxfa.core.status import flagged
from jaxfa.inference.rows import RowWeights
from jaxfa.linalg import AnyArray, full_precision
from jaxfa.models.epca.objective import (
    Components,
    Table,
    Units,
    deviances,
    having,
    null_baselines,
    shifted,
)
from jaxfa.models.epca.solver import minimise
from jaxfa.responses.families import Categorical
from jaxfa.responses.table import Baselines, Responses

VANISHED = 1e-6  # a component's singular value, as a share of the largest or of the root of the null deviance


class Problem(NamedTuple):
    """All but the weights."""

    values: AnyArray
    offsets: AnyArray
    penalty: AnyArray
    scale: AnyArray  # whether normal columns are standardised


class Summary(NamedTuple):
    """Components without their scores, which are centred and uncorrelated, with unit variance."""

    slopes: AnyArray  # predictors x components
    precision: AnyArray  # the penalty on a row is half of `scores @ precision @ scores`
    baselines: Baselines
    units: Units
    deviances: AnyArray  # of each column
    null_deviances: AnyArray


class Solution(NamedTuple):
    components: Components  # as in a start, with baselines that are measured from those of no components
    summary: Summary
    rank: AnyArray  # the count of components that have not vanished
    outcome: Outcome


def prepared(weights: Array, problem: Problem, responses: Responses) -> tuple[Table, Units, Baselines]:
    """The table in its units, and the baselines that fit it with no components."""
    table = Table(problem.values, problem.offsets, weights)
    units = Units.of(table, responses, scale=problem.scale)
    return (table := units.applied(table)), units, null_baselines(table, responses)


def summarised(
    components: Components, table: Table, units: Units, null: Baselines, penalty: Array, responses: Responses
) -> Summary:
    scores, slopes, baselines = components
    means = table.weights @ scores / table.weights.sum()
    root = jnp.linalg.cholesky((scores - means).T * table.weights @ (scores - means) / (table.weights.sum() - 1))
    # The two deviances are at the same dispersions, or they could not be compared.
    pairs = zip(null, baselines, strict=True)
    null = tuple(own._replace(log_dispersion=fitted.log_dispersion) for own, fitted in pairs)
    return Summary(
        slopes @ root,
        penalty * root.T @ root,
        shifted(baselines, slopes @ means, responses),
        units,
        deviances(scores @ slopes.T, baselines, table, responses),
        deviances(jnp.zeros((1, len(slopes))), null, table, responses),
    )


@full_precision
def solve(
    rows: RowWeights, start: Components, problem: Problem, limits: Limits, *, responses: Responses, signed: bool
) -> Solution:
    table, units, null = prepared(rows.weights, problem, responses)
    size = deviances(jnp.zeros((1, responses.width)), null, table, responses).sum()
    status = jnp.maximum(rows.status, flagged(_lacks_a_category(table, responses), Status.CONSTANT))
    limits = limits._replace(max_iterations=jnp.where(status == Status.OK, limits.max_iterations, 0))
    start = start._replace(baselines=jax.tree.map(jnp.add, start.baselines, null))
    found, outcome = minimise(start, table, problem.penalty, size, limits, responses, signed=signed)

    sizes = jnp.linalg.eigvalsh(found.slopes.T @ found.slopes)
    rank = (sizes > VANISHED * jnp.maximum(sizes[-1], jnp.sqrt(size))).sum()
    status = jnp.maximum(status, flagged(jnp.isfinite(outcome.value) & (rank < len(sizes)), Status.SINGULAR))
    return Solution(
        found._replace(baselines=jax.tree.map(jnp.subtract, found.baselines, null)),
        summarised(found, table, units, null, problem.penalty, responses),
        rank,
        outcome._replace(status=jnp.maximum(status, outcome.status)),
    )


def _lacks_a_category(table: Table, responses: Responses) -> Array:
    """One that a resample never has would need an infinite intercept."""
    if not having(responses, Categorical).any():
        return jnp.array(False)
    return (table.weights @ responses.features(table.values) <= 0)[responses.indicators].any()
