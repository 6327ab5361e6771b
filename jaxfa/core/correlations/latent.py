"""What polychoric and polyserial correlations share: thresholds, and Newton's method for their likelihoods."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import ndtri

from jaxfa.core.derivatives.implicit import change_in
from jaxfa.linalg import epsilon, while_loop

FAR = 100.0  # stands for an infinite threshold
LARGEST_Z = float(np.arctanh(0.999))
LONGEST_STEP = 0.2
MOST_ITERATIONS = 100


def thresholds(margins: Array) -> Array:
    """The normal quantiles between categories. An empty category has two that are equal, or one far out."""
    below = jnp.cumsum(margins, axis=0)[:-1]
    above = jnp.cumsum(margins[::-1], axis=0)[-2::-1]
    share = jnp.where(below < above, below, above) / (below + above)  # `minimum` has no derivative at a median split
    tail = jnp.where(share > 0, ndtri(jnp.where(share > 0, share, 0.5)), -FAR)
    return jnp.where(below < above, tail, -tail)


def normal_density(x: Array) -> Array:
    return jnp.exp(-(x**2) / 2) / (2 * np.pi) ** 0.5


class _State(NamedTuple):
    z: Array
    low: Array
    high: Array
    done: Array
    carry: Any
    iterations: Array


def maximise(
    derivatives: Callable[[Array, Any], tuple[Array, Array]],
    start: Array,
    settled: Array,
    carry: Any = None,
    move: Callable[[Any, Array, Array], Any] = lambda carry, z, to: carry,
) -> tuple[Array, Any, Array]:
    """Maximise many log likelihoods at once, each over Fisher's z of one correlation.

    Newton's steps are kept inside a bracket around the peak. `derivatives(z, carry)` gives the first two,
    and `move` brings the carry along. Returns z, the carry, and whether all converged.
    """
    # Newton's method doubles the digits, so the step after one of this size would be lost in rounding.
    last_step = epsilon(start) ** (1 / 3)

    def advance(state: _State) -> _State:
        gradient, curvature = derivatives(state.z, state.carry)
        low, high = jnp.where(gradient > 0, state.z, state.low), jnp.where(gradient < 0, state.z, state.high)
        step = jnp.where(curvature < 0, -gradient / curvature, jnp.sign(gradient))
        to = jnp.clip(state.z + jnp.clip(step, -LONGEST_STEP, LONGEST_STEP), -LARGEST_Z, LARGEST_Z)
        to = jnp.where((to < low) | (to > high), (low + high) / 2, to)
        to = jnp.where(state.done, state.z, to)
        done = ~(jnp.abs(to - state.z) > last_step)
        return _State(to, low, high, done, move(state.carry, state.z, to), state.iterations + 1)

    edge = jnp.full_like(start, jnp.inf)
    final = while_loop(
        lambda state: ~state.done.all() & (state.iterations < MOST_ITERATIONS),
        advance,
        _State(start, -edge, edge, settled, carry, jnp.int32(0)),
    )
    return final.z, final.carry, final.done.all() & jnp.isfinite(final.z).all()


def step_to_peak(z: Array, gradient: Array, curvature: Array, settled: Array) -> Array:
    """The Newton step from the result of `maximise`, which carries its derivative."""
    free = ~settled & (jnp.abs(z) < LARGEST_Z)
    return free * change_in(gradient) / lax.stop_gradient(jnp.where(free, -curvature, 1))
