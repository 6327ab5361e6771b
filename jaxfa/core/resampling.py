"""Resamples, as row weights."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array


def bootstrap_rows(seed: Any, replicate: Any, n: int) -> Array:
    """The n rows that one replicate draws. They depend on nothing but the arguments."""
    # Philox gives independent streams for any distinct keys, so the two numbers can be the key.
    key = jax.random.wrap_key_data(jnp.array([seed, replicate], jnp.uint32), impl="philox4x32")
    # One word a draw is twice as fast as `randint`. It favours no row by more than n parts in 2**32.
    return jax.random.bits(key, (n,), jnp.uint32) % n


def bootstrap_counts(seed: Any, replicate: Any, n: int) -> Array:
    """How many times one replicate draws each of n rows."""
    return jnp.zeros(n, jnp.int32).at[bootstrap_rows(seed, replicate, n)].add(1, mode="promise_in_bounds")
