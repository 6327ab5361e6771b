"""The one minimiser, for extraction and rotation alike: scaled gradient projection.

Step lengths are Barzilai-Borwein's, chosen by the ABBmin rule (Frassoldati, Zanghirati and Zanni, 2008)
and guarded by a non-monotone search. The search is flattened into the loop, one trial point a turn,
so that the lanes of a `vmap` never wait for each other's backtracking.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxfa.core.status import Status, flagged, usable
from jaxfa.linalg import AnyArray, epsilon, namespace

LONGEST_MOVE = 0.3  # in any one coordinate; they are all of order 1
SHORTEST_MOVE = 30  # roundings; after less, the change in the gradient is noise, and so is the next step
SUFFICIENT_DECREASE = 1e-4
VALUES_REMEMBERED = 8
SHORT_STEPS_REMEMBERED = 4


class Limits(NamedTuple):
    """When a solver stops: once its next move is within `tolerance` in every coordinate, or at a count."""

    tolerance: Any = None  # None takes it from the precision
    max_iterations: Any = 5000

    def tolerance_for(self, dtype: Any) -> Any:
        return default_tolerance(dtype) if self.tolerance is None else self.tolerance


def default_tolerance(dtype: Any) -> float:
    return 1e-8 if jnp.dtype(dtype) == jnp.float64 else 2e-5


class Slope(NamedTuple):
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
    slope: Slope
    step: Array
    recent_values: Array
    recent_short_steps: Array
    distance: Array  # of the next full move; NaN ends the loop
    iterations: Array


def descend(
    slope_at: Callable[[Array], Slope], retraction: Callable[[Array], Array], start: Array, limits: Limits
) -> tuple[Array, Outcome]:
    """Minimise from `start`. `retraction` takes a point back to the set that the constraints allow."""
    tolerance, rounding = limits.tolerance_for(start.dtype), epsilon(start)

    def unfinished(state: _State) -> Array:
        stalled = state.step * state.distance < rounding
        return (state.distance > tolerance) & ~stalled & (state.iterations < limits.max_iterations)

    def advance(state: _State) -> _State:
        point = retraction(state.point - state.step * state.slope.direction)
        slope = slope_at(point)
        first = state.iterations < 0
        moved = point - state.point
        predicted = (moved * state.slope.gradient).sum()
        # Near a minimum the values differ only by rounding, and the gradient alone leads the way.
        slack = rounding ** (2 / 3) * (1 + jnp.abs(state.slope.value))
        ceiling = state.recent_values.max() + SUFFICIENT_DECREASE * jnp.minimum(predicted, 0) + slack
        step, short_steps = _next_step(state, slope, moved, predicted)
        distance = jnp.abs(slope.direction).max()
        flat = jnp.abs(slope.gradient).max() < 10 * rounding
        accepted = _State(
            point,
            slope,
            jnp.clip(jnp.where(first, 1, step), SHORTEST_MOVE * rounding / distance, LONGEST_MOVE / distance),
            jnp.where(first, slope.value, _push(slope.value, state.recent_values)),
            jnp.where(first, jnp.inf, short_steps),
            jnp.where(flat, 0, distance),
            state.iterations + 1,
        )
        rejected = state._replace(step=state.step / 4, iterations=state.iterations + 1)
        accept = first | ((slope.value <= ceiling) & jnp.isfinite(distance))
        return jax.tree.map(lambda new, old: jnp.where(accept, new, old), accepted, rejected)

    # The first turn moves nowhere and evaluates the start, so `slope_at` is compiled only once.
    still, one = jnp.zeros_like(start), jnp.ones((), start.dtype)
    initial = _State(
        start,
        Slope(one, still, still),
        one,
        jnp.zeros(VALUES_REMEMBERED, start.dtype),
        jnp.full(SHORT_STEPS_REMEMBERED, jnp.inf, start.dtype),
        one,
        jnp.int32(-1),
    )
    final = lax.while_loop(unfinished, advance, initial)
    return final.point, outcome_of(final.slope, final.distance <= tolerance, final.iterations)


def outcome_of(slope: Slope, converged: Array, iterations: Array) -> Outcome:
    status = flagged(~(converged & jnp.isfinite(slope.value)), Status.NOT_CONVERGED)
    return Outcome(slope.value, status, iterations, jnp.abs(slope.gradient).max())


def _next_step(state: _State, slope: Slope, moved: Array, predicted: Array) -> tuple[Array, Array]:
    gradient_change = slope.gradient - state.slope.gradient
    curvature = (moved * gradient_change).sum()
    long = -state.step * predicted / curvature
    short = curvature / (gradient_change * (slope.direction - state.slope.direction)).sum()
    short_steps = _push(jnp.where(short > 0, short, jnp.inf), state.recent_short_steps)
    step = jnp.where((short > 0) & (short < 0.8 * long), short_steps.min(), long)
    return jnp.where((curvature > 0) & (step > 0), step, 3 * state.step), short_steps


def _push(newest: Array, history: Array) -> Array:
    return jnp.concatenate([newest[None], history[:-1]])


def clearly_lower(value: Any, other: Any) -> Any:
    """Whether `value` is the lower of two minima by more than the solver's error."""
    return value < other - epsilon(value) ** 0.55 * (1 + abs(other))


def best(outcomes: Outcome) -> Any:
    """Along the last axis of NumPy or JAX outcomes, the first start to reach the lowest valid minimum."""
    xp = namespace(outcomes.value)
    valid = usable(outcomes.status)
    eligible = xp.where(valid.any(axis=-1, keepdims=True), valid, outcomes.status != Status.COLLAPSED.value)
    eligible &= xp.isfinite(outcomes.value)
    values = xp.where(eligible, outcomes.value, xp.finfo(outcomes.value.dtype).max / 2)
    return xp.argmin(clearly_lower(values.min(axis=-1, keepdims=True), values), axis=-1)
