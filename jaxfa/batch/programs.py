"""One compiled program for each function and shape, however many problems there are."""

import threading
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxfa.batch.chunks import stop_if_cancelled
from jaxfa.batch.trees import concatenate, length, take

Result = TypeVar("Result")


class Layout(NamedTuple):
    """A program holds `capacity` problems, and solves `lanes` of them at a time under `vmap`."""

    capacity: int
    lanes: int
    dtype: str

    @classmethod
    def choose(cls, size: int, cells: int, dtype: str) -> Self:
        """For problems that hold `size` x `size` matrices and iterate on `cells` numbers."""
        if jax.default_backend() != "cpu":
            width = power_of_two(min(4096, 2**25 / size**2))
            return cls(width, width, dtype)
        # Each lane waits for the slowest, so on a CPU lanes pay only while they share overheads.
        capacity = power_of_two(min(512, 2**14 / size, 2**24 / size**2))
        return cls(capacity, min(capacity, 16 if cells <= 512 else 1), dtype)

    def with_lanes(self, most: float) -> Self:
        return self._replace(lanes=min(self.capacity, power_of_two(most)))

    def precision(self) -> Any:
        """A context, local to its thread, in which JAX keeps this layout's dtype."""
        return jax.enable_x64(self.dtype == "float64")


def power_of_two(most: float) -> int:
    return 1 << (max(int(most), 1).bit_length() - 1)


def apply(
    function: Callable[..., Result], problems: tuple, shared: tuple, layout: Layout, **static: Any
) -> Result:
    """`function(*problem, *shared, **static)` for each of a stack of problems, stacked in NumPy."""
    total, options = length(problems), tuple(static.items())
    results = []
    for first in range(0, total, layout.capacity):
        stop_if_cancelled()
        count = min(layout.capacity, total - first)
        block = jax.tree.map(partial(_padded, first=first, count=count, layout=layout), problems)
        # Threads that meet a new program at the same moment would each compile it.
        with layout.precision(), _dispatch_locks[function]:
            result = _map(np.int32(count), block, shared, function, options, layout.lanes)
        results.append(take(jax.tree.map(np.asarray, result), slice(count)))
    return concatenate(results)


def apply_once(function: Callable[..., Result], arguments: tuple, dtype: str, **static: Any) -> Result:
    """`function(*arguments, **static)`, compiled, with its result in NumPy."""
    with Layout(1, 1, dtype).precision():
        return jax.tree.map(np.asarray, _call(arguments, function, tuple(static.items())))


_dispatch_locks: defaultdict[Callable, threading.Lock] = defaultdict(threading.Lock)


def _padded(leaf: np.ndarray, first: int, count: int, layout: Layout) -> np.ndarray:
    block = leaf[first : first + count]
    if count == layout.capacity:
        return block
    padded = np.zeros((layout.capacity, *leaf.shape[1:]), leaf.dtype)
    padded[:count] = block
    padded[count : count + -count % layout.lanes] = block[-1]  # spare lanes must not be the slowest
    return padded


@partial(jax.jit, static_argnums=(1, 2))
def _call(arguments: tuple, function: Callable, options: tuple) -> Any:
    return function(*arguments, **dict(options))


@partial(jax.jit, static_argnums=(3, 4, 5))
def _map(count: Array, problems: tuple, shared: tuple, function: Callable, options: tuple, lanes: int) -> Any:
    """Solve the first `count` problems. The count is not static, so one fit and a full chunk share code."""
    capacity = length(problems)
    # The inner jit lets `eval_shape` and the loop share one trace.
    solve = jax.jit(jax.vmap(lambda problem: function(*problem, *shared, **dict(options))))
    if lanes == capacity:
        return solve(problems)

    def group(number: Any) -> tuple:
        return jax.tree.map(lambda leaf: lax.dynamic_slice_in_dim(leaf, number * lanes, lanes), problems)

    def solve_group(number: Array, results: Any) -> Any:
        place = partial(lax.dynamic_update_slice_in_dim, start_index=number * lanes, axis=0)
        return jax.tree.map(place, results, solve(group(number)))

    shapes = jax.eval_shape(solve, group(0))
    empty = jax.tree.map(lambda leaf: jnp.zeros((capacity, *leaf.shape[1:]), leaf.dtype), shapes)
    return lax.fori_loop(0, -(-count // lanes), solve_group, empty)
