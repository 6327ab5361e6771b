"""The scores of any rows, with the components held fixed. A row that was fitted gets the scores that it had."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfa import batch
from jaxfa.core import Limits
from jaxfa.core.descent import Evaluation, descend
from jaxfa.core.status import usable
from jaxfa.inference.rows import Scored
from jaxfa.models.epca.objective import Table, misfit
from jaxfa.models.epca.solution import Summary
from jaxfa.models.epca.solver import ridged_inverse
from jaxfa.responses.table import Responses

LIMITS = Limits(1e-10, 1000)
STRIDE = 5.0  # the unit of a move, in standard deviations of the scores
MOST_LANES, CELLS_AT_ONCE = 64, 4096


def row_scores(values: np.ndarray, offsets: np.ndarray | None, summary: Summary, responses: Responses) -> Scored:
    """A row that has no finite scores, as may happen with no penalty, gets NaN."""
    layout = batch.Layout(1024, 1, "float64").fitting(values.shape[1])
    layout = layout.for_products(min(MOST_LANES, CELLS_AT_ONCE / values.shape[1]))
    scores, errors = batch.apply(_of_row, (values, offsets), (summary,), layout, responses=responses)
    return Scored(np.asarray(scores), np.asarray(errors))


def _of_row(values: Array, offset: Array | None, summary: Summary, *, responses: Responses) -> tuple[Array, Array]:
    row = summary.units.applied(Table(values[None], offset, jnp.ones(1)))

    def value_at(scores: Array) -> Array:
        own = misfit((summary.slopes @ scores)[None], summary.baselines, row, responses)
        return own + scores @ summary.precision @ scores / 2

    def covariances(scores: Array) -> Array:
        return ridged_inverse(jax.hessian(value_at)(scores))

    def evaluate(point: Array) -> Evaluation:
        value, gradient = jax.value_and_grad(value_at)(STRIDE * point)
        return Evaluation(value / size, STRIDE * gradient / size, covariances(STRIDE * point) @ gradient / STRIDE)

    size = (summary.slopes**2).sum()
    point, outcome = descend(evaluate, jnp.asarray, jnp.zeros_like(summary.precision[0]), LIMITS)
    found = STRIDE * point, jnp.sqrt(covariances(STRIDE * point).diagonal())
    return tuple(jnp.where(usable(outcome.status), part, jnp.nan) for part in found)  # type: ignore[return-value]
