"""What polychoric and polyserial correlations share: thresholds, and the climb to a likelihood's peak."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import ndtri

from jaxfa.core.derivatives.implicit import change_in
from jaxfa.linalg import epsilon

FAR = 100.0  # stands for an infinite threshold
LARGEST_Z = float(np.arctanh(0.999))
LONGEST_STEP = 0.2
MOST_STEPS = 100


def thresholds(margins: Array) -> Array:
    """The normal quantiles between categories. An empty category has two that are equal, or one far out."""
    below = jnp.cumsum(margins, axis=0)[:-1]
    above = jnp.cumsum(margins[::-1], axis=0)[-2::-1]
    share = jnp.where(below < above, below, above) / (below + above)  # `minimum` has no slope at a median split
    tail = jnp.where(share > 0, ndtri(jnp.where(share > 0, share, 0.5)), -FAR)
    return jnp.where(below < above, tail, -tail)


def normal_density(x: Array) -> Array:
    return jnp.exp(-(x**2) / 2) / (2 * np.pi) ** 0.5


class _Climb(NamedTuple):
    z: Array
    low: Array
    high: Array
    done: Array
    carry: Any
    steps: Array


def climb(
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

    def advance(state: _Climb) -> _Climb:
        slope, bend = derivatives(state.z, state.carry)
        low, high = jnp.where(slope > 0, state.z, state.low), jnp.where(slope < 0, state.z, state.high)
        step = jnp.where(bend < 0, -slope / bend, jnp.sign(slope))
        to = jnp.clip(state.z + jnp.clip(step, -LONGEST_STEP, LONGEST_STEP), -LARGEST_Z, LARGEST_Z)
        to = jnp.where((to < low) | (to > high), (low + high) / 2, to)
        to = jnp.where(state.done, state.z, to)
        done = ~(jnp.abs(to - state.z) > last_step)
        return _Climb(to, low, high, done, move(state.carry, state.z, to), state.steps + 1)

    edge = jnp.full_like(start, jnp.inf)
    final = lax.while_loop(
        lambda state: ~state.done.all() & (state.steps < MOST_STEPS),
        advance,
        _Climb(start, -edge, edge, settled, carry, jnp.int32(0)),
    )
    return final.z, final.carry, final.done.all() & jnp.isfinite(final.z).all()


def step_to_peak(z: Array, slope: Array, bend: Array, settled: Array) -> Array:
    """The Newton step from the end of a climb, which carries its derivative."""
    free = ~settled & (jnp.abs(z) < LARGEST_Z)
    return free * change_in(slope) / lax.stop_gradient(jnp.where(free, -bend, 1))
