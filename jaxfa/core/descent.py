"""The one minimiser, for extraction and rotation alike: scaled gradient projection.

Step lengths are Barzilai-Borwein's, chosen by the ABBmin rule (Frassoldati, Zanghirati and Zanni, 2008)
and guarded by a non-monotone search. The search is flattened into the loop, one trial point an iteration,
so that the lanes of a `vmap` never wait for each other's backtracking.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike

from jaxfa.core.status import Status, flagged, usable
from jaxfa.linalg import LANES, AnyArray, epsilon, namespace, while_loop

LONGEST_MOVE = 0.3  # in any one coordinate; they are all of order 1
SHORTEST_MOVE = 30  # roundings; after less, the change in the gradient is noise, and so is the next step
SUFFICIENT_DECREASE = 1e-4
BACKTRACKING = 4  # what a step is divided by when its trial point is rejected
EXPANSION = 3  # and multiplied by where the curvature is not positive
SHORT_STEP_RATIO = 0.8  # ABBmin takes a short step when that is less than this share of the long one
FLAT_GRADIENT = 10  # roundings
VALUES_REMEMBERED = 8
SHORT_STEPS_REMEMBERED = 4


class Limits(NamedTuple):
    """When a solver stops: once its next move is within `tolerance` in every coordinate, or at a count."""

    tolerance: Any = None  # None takes it from the precision
    max_iterations: Any = 5000

    def tolerance_for(self, dtype: DTypeLike) -> float | AnyArray:
        return default_tolerance(dtype) if self.tolerance is None else self.tolerance

    def goes_on(self, unconverged: Array, iterations: Array) -> Array:
        return unconverged & (iterations < self.max_iterations)


class Impatient(Limits):
    """For the lanes of a `vmap` named `LANES`. They all stop once only a few stragglers are left."""

    STRAGGLERS = 1 / 512

    def goes_on(self, unconverged: Array, iterations: Array) -> Array:
        running = super().goes_on(unconverged, iterations)
        return running & (lax.pmean(running.astype("float32"), LANES) > self.STRAGGLERS)


def default_tolerance(dtype: DTypeLike) -> float:
    return 1e-8 if jnp.dtype(dtype) == jnp.float64 else 2e-5


class Evaluation(NamedTuple):
    value: Array
    gradient: Array  # projected onto the moves that the constraints allow
    direction: Array  # the gradient times a positive definite guess at the inverse Hessian


class Outcome(NamedTuple):
    """How a solver ended. `value` is on a scale where changes of order 1 are large."""

    value: AnyArray
    status: AnyArray
    iterations: AnyArray
    gradient_norm: AnyArray


class _State(NamedTuple):
    point: Array
    evaluation: Evaluation
    step: Array
    recent_values: Array
    recent_short_steps: Array
    distance: Array  # of the next full move; NaN ends the loop
    iterations: Array


def descend(
    evaluate: Callable[[Array], Evaluation], retraction: Callable[[Array], Array], start: Array, limits: Limits
) -> tuple[Array, Outcome]:
    """Minimise from `start`. `retraction` takes a point back to the set that the constraints allow."""
    tolerance, rounding = limits.tolerance_for(start.dtype), epsilon(start)

    def unfinished(state: _State) -> Array:
        stalled = state.step * state.distance < rounding
        return limits.goes_on((state.distance > tolerance) & ~stalled, state.iterations)

    def advance(state: _State) -> _State:
        point = retraction(state.point - state.step * state.evaluation.direction)
        evaluation = evaluate(point)
        first = state.iterations < 0
        moved = point - state.point
        predicted = (moved * state.evaluation.gradient).sum()
        # Near a minimum the values differ only by rounding, and the gradient alone leads the way.
        slack = rounding ** (2 / 3) * (1 + jnp.abs(state.evaluation.value))
        ceiling = state.recent_values.max() + SUFFICIENT_DECREASE * jnp.minimum(predicted, 0) + slack
        step, short_steps = _next_step(state, evaluation, moved, predicted)
        distance = jnp.abs(evaluation.direction).max()
        flat = jnp.abs(evaluation.gradient).max() < FLAT_GRADIENT * rounding
        accepted = _State(
            point,
            evaluation,
            jnp.clip(jnp.where(first, 1, step), SHORTEST_MOVE * rounding / distance, LONGEST_MOVE / distance),
            jnp.where(first, evaluation.value, _prepend(evaluation.value, state.recent_values)),
            jnp.where(first, jnp.inf, short_steps),
            jnp.where(flat, 0, distance),
            state.iterations + 1,
        )
        rejected = state._replace(step=state.step / BACKTRACKING, iterations=state.iterations + 1)
        accept = first | ((evaluation.value <= ceiling) & jnp.isfinite(distance))
        return jax.tree.map(lambda new, old: jnp.where(accept, new, old), accepted, rejected)

    # The first iteration moves nowhere and evaluates the start, so `evaluate` is compiled only once.
    still, one = jnp.zeros_like(start), jnp.ones((), start.dtype)
    initial = _State(
        start,
        Evaluation(one, still, still),
        one,
        jnp.zeros(VALUES_REMEMBERED, start.dtype),
        jnp.full(SHORT_STEPS_REMEMBERED, jnp.inf, start.dtype),
        one,
        jnp.int32(-1),
    )
    final = while_loop(unfinished, advance, initial)
    return final.point, outcome_of(final.evaluation, final.distance <= tolerance, final.iterations)


def outcome_of(evaluation: Evaluation, converged: Array, iterations: Array) -> Outcome:
    status = flagged(~(converged & jnp.isfinite(evaluation.value)), Status.NOT_CONVERGED)
    return Outcome(evaluation.value, status, iterations, jnp.abs(evaluation.gradient).max())


def _next_step(state: _State, evaluation: Evaluation, moved: Array, predicted: Array) -> tuple[Array, Array]:
    gradient_change = evaluation.gradient - state.evaluation.gradient
    curvature = (moved * gradient_change).sum()
    long = -state.step * predicted / curvature
    short = curvature / (gradient_change * (evaluation.direction - state.evaluation.direction)).sum()
    short_steps = _prepend(jnp.where(short > 0, short, jnp.inf), state.recent_short_steps)
    step = jnp.where((short > 0) & (short < SHORT_STEP_RATIO * long), short_steps.min(), long)
    return jnp.where((curvature > 0) & (step > 0), step, EXPANSION * state.step), short_steps


def _prepend(newest: Array, history: Array) -> Array:
    return jnp.concatenate([newest[None], history[:-1]])


def clearly_lower(value: AnyArray, other: AnyArray) -> AnyArray:
    """Whether `value` is the lower of two minima by more than the solver's error."""
    return value < other - epsilon(value) ** 0.55 * (1 + abs(other))


def best(outcomes: Outcome) -> AnyArray:
    """Along the last axis of NumPy or JAX outcomes, the first start to reach the lowest valid minimum."""
    xp = namespace(outcomes.value)
    valid = usable(outcomes.status)
    eligible = xp.where(valid.any(axis=-1, keepdims=True), valid, outcomes.status != Status.COLLAPSED.value)
    eligible &= xp.isfinite(outcomes.value)
    values = xp.where(eligible, outcomes.value, xp.finfo(outcomes.value.dtype).max / 2)
    return xp.argmin(clearly_lower(values.min(axis=-1, keepdims=True), values), axis=-1)


def best_attempt[Attempts](attempts: Attempts) -> Attempts:
    """Of a record with an `outcome` for each start. It sums, since explicit sharding makes an index ambiguous."""
    outcomes = attempts.outcome  # type: ignore[attr-defined]
    is_best = jnp.arange(len(outcomes.value)) == best(outcomes)

    def chosen(leaf: Array) -> Array:
        return jnp.where(is_best.reshape(-1, *[1] * (leaf.ndim - 1)), leaf, 0).sum(axis=0).astype(leaf.dtype)

    return jax.tree.map(chosen, attempts)
