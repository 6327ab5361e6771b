"""Bootstrap resamples. Each depends on nothing but its seed, its number and the design."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jaxfa.linalg import AnyArray, full_precision, repeated

THREEFRY_ROUNDS, KEY_PARITY = 20, 0x1BD11BDA
THREEFRY_ROTATIONS = ((10, 26), (11, 21), (13, 27), (23, 5), (6, 20), (17, 11), (25, 10), (18, 20))


class Urns(NamedTuple):
    """A design as urns of tickets, one urn for each stratum. A ticket names a row or a cluster."""

    tickets: AnyArray  # urn after urn
    first: AnyArray  # for each draw, the position of its urn's first ticket
    size: AnyArray  # and the number of tickets in that urn
    ticket_of_row: AnyArray


@full_precision
def bootstrap_counts(seed: ArrayLike, replicate: ArrayLike, n: int, urns: Urns | None = None) -> Array:
    """How many times one replicate draws each of n rows. The seed is a whole number or a JAX key."""
    draws = n if urns is None else len(urns.first)
    return counts_in_blocks(seed, replicate, draws, urns, rows=n, block=draws)


def counts_in_blocks(
    seed: ArrayLike,
    replicate: ArrayLike,
    draws: Array | int,
    urns: Urns | None,
    *,
    rows: int,
    block: int,
    dtype: str = "int32",
) -> Array:
    """The same, where the number of draws may be traced, and the rows and urns padded."""

    def add_block(number: Array, counts: Array) -> Array:
        places = (number * block).astype(jnp.uint32) + jnp.arange(block, dtype=jnp.uint32)
        # One word a draw is twice as fast as `randint`. It favours no row by more than n parts in 2**32.
        words = random_words(seed, replicate, places)
        if urns is None:
            drawn = lax.rem(words, jnp.uint32(draws))
        else:
            first, size = (lax.dynamic_slice_in_dim(part, number * block, block) for part in (urns.first, urns.size))
            drawn = jnp.asarray(urns.tickets)[first + words % size]
        return counts.at[drawn].add((places < jnp.uint32(draws)).astype(dtype), mode="promise_in_bounds")

    counts = repeated(jnp.uint32(-(-draws // block)), add_block, jnp.zeros(rows, dtype))
    return counts if urns is None else counts[urns.ticket_of_row]


def is_key(seed: object) -> bool:
    """Whether it is a JAX key, of the typed kind or the older pair of words, and not a whole number."""
    return isinstance(seed, Array) and (seed.ndim > 0 or jnp.issubdtype(seed.dtype, jax.dtypes.prng_key))


def normal_draws(seed: Any, shape: tuple[int, ...]) -> AnyArray:
    """From a JAX key; or from a whole number, in NumPy, which waits for no compiler."""
    return jax.random.normal(seed, shape) if is_key(seed) else np.random.default_rng(seed).standard_normal(shape)


def random_words(seed: ArrayLike, replicate: ArrayLike, places: Array) -> Array:
    """Threefry-4x32 (Salmon et al., 2011), whose streams are independent for any distinct keys.

    These are the words of `jax.random.bits` under the key (seed, replicate, 0, 0), which cannot begin at a given place.
    """
    zero = jnp.uint32(0)
    low, high = jax.random.bits(seed, (2,), "uint32") if is_key(seed) else (jnp.uint32(seed), zero)
    key = [low, jnp.uint32(replicate), high, zero]
    key.append(key[0] ^ key[1] ^ key[2] ^ KEY_PARITY)

    def mixed(left: Array, right: Array, bits: int) -> tuple[Array, Array]:
        return left + right, (right << bits | right >> 32 - bits) ^ (left + right)

    a, b, c, d = key[0], key[1] + places, key[2], zero
    for done in range(1, THREEFRY_ROUNDS + 1):
        first, second = THREEFRY_ROTATIONS[(done - 1) % 8]
        (a, d), (c, b) = mixed(a, b, first), mixed(c, d, second)
        if done % 4 == 0:
            a, b, c, d = (word + key[(done // 4 + place) % 5] for place, word in enumerate((a, b, c, d)))
            d += done // 4
    return a ^ b ^ c ^ d


@full_precision
def normal_covariances(seed: ArrayLike, replicate: ArrayLike, root: Array, n: Array | int) -> Array:
    """The covariances of n normal rows whose true ones are `root @ root.T`, by Bartlett's decomposition."""
    # The four-word Threefry would make the gamma sampler a hundred times as slow.
    if is_key(seed):
        key = jax.random.fold_in(seed, replicate)
    else:
        key = jax.random.wrap_key_data(jnp.array([seed, replicate], jnp.uint32), impl="threefry2x32")
    first, second = jax.random.split(key)
    degrees = (n - 1 - jnp.arange(len(root))).astype(root.dtype)
    lengths = jnp.sqrt(jax.random.chisquare(first, jnp.maximum(degrees, 1), dtype=root.dtype))
    triangle = jnp.tril(jax.random.normal(second, root.shape, root.dtype), -1) + jnp.diag(lengths)
    half = root @ (triangle * (degrees > 0))
    return half @ half.T / degrees[0]
