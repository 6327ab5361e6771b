"""Minimising with an optax optimiser in place of the step rule of `descend`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array
lazy import optax  # slow to import, and whoever has an optimiser has imported it

from jaxfa.core.descent import Evaluation, Limits, Outcome, outcome_of
from jaxfa.linalg import while_loop


class _State(NamedTuple):
    point: Array
    evaluation: Evaluation
    memory: Any
    iterations: Array


def descend_by(
    optimizer: Any,
    value_at: Callable[[Array], Array],
    evaluate: Callable[[Array], Evaluation],
    retraction: Callable[[Array], Array],
    start: Array,
    limits: Limits,
) -> tuple[Array, Outcome]:
    """The optimiser gets the projected gradient, and each of its steps is retracted. It stops where `descend` would."""
    optimizer, tolerance = optax.with_extra_args_support(optimizer), limits.tolerance_for(start.dtype)

    def distance(evaluation: Evaluation) -> Array:
        return jnp.abs(evaluation.direction).max()

    def advance(state: _State) -> _State:
        point, (value, gradient, _) = state.point, state.evaluation
        search = {"value": value, "grad": gradient, "value_fn": lambda trial: value_at(retraction(trial))}
        step, memory = optimizer.update(gradient, state.memory, point, **search)
        point = retraction(point + step.astype(point.dtype))
        return _State(point, evaluate(point), memory, state.iterations + 1)

    final = while_loop(
        lambda state: (distance(state.evaluation) > tolerance) & (state.iterations < limits.max_iterations),
        advance,
        _State(start, evaluate(start), optimizer.init(start), jnp.int32(0)),
    )
    return final.point, outcome_of(final.evaluation, distance(final.evaluation) <= tolerance, final.iterations)
