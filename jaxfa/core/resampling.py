"""Bootstrap resamples. Each depends on nothing but its seed, its number and the design."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxfa.linalg import AnyArray, full_precision


class Urns(NamedTuple):
    """A design as urns of tickets, one urn for each stratum. A ticket names a row or a cluster."""

    tickets: AnyArray  # urn after urn
    first: AnyArray  # for each draw, the position of its urn's first ticket
    size: AnyArray  # and the number of tickets in that urn
    ticket_of_row: AnyArray


def bootstrap_counts(seed: ArrayLike, replicate: ArrayLike, n: int, urns: Urns | None = None) -> Array:
    """How many times one replicate draws each of n rows."""
    # Threefry gives independent streams for any distinct keys, so the two numbers can be the key.
    # Its four-word form fills an array twice as fast as JAX's default. So does Philox, which JAX 0.10 cannot shard.
    key = jax.random.wrap_key_data(jnp.array([seed, replicate, 0, 0], jnp.uint32), impl="threefry4x32")
    # One word a draw is twice as fast as `randint`. It favours no row by more than n parts in 2**32.
    words = jax.random.bits(key, (n if urns is None else len(urns.first),), jnp.uint32)
    drawn = words % n if urns is None else jnp.asarray(urns.tickets)[urns.first + words % urns.size]
    counts = jnp.zeros(n, jnp.int32).at[drawn].add(1, mode="promise_in_bounds")
    return counts if urns is None else counts[urns.ticket_of_row]


@full_precision
def normal_covariances(seed: ArrayLike, replicate: ArrayLike, root: Array, n: Array | int) -> Array:
    """The covariances of n normal rows whose true ones are `root @ root.T`, by Bartlett's decomposition."""
    # The four-word form would make the gamma sampler a hundred times as slow.
    key = jax.random.wrap_key_data(jnp.array([seed, replicate], jnp.uint32), impl="threefry2x32")
    first, second = jax.random.split(key)
    degrees = (n - 1 - jnp.arange(len(root))).astype(root.dtype)
    lengths = jnp.sqrt(jax.random.chisquare(first, jnp.maximum(degrees, 1), dtype=root.dtype))
    triangle = jnp.tril(jax.random.normal(second, root.shape, root.dtype), -1) + jnp.diag(lengths)
    half = root @ (triangle * (degrees > 0))
    return half @ half.T / degrees[0]
