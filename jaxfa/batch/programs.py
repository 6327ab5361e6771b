"""One compiled program for each function and shape, however many problems there are."""

import threading
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxfa.batch.chunks import available_cores, stop_if_cancelled
from jaxfa.batch.lanes import lanes_last
from jaxfa.batch.trees import concatenate, length, repeat, take

Result = TypeVar("Result")

LANES_LAST_CELLS = 512


class Layout(NamedTuple):
    """A program holds `capacity` problems, and solves `lanes` of them at a time under `vmap`."""

    capacity: int
    lanes: int
    dtype: str
    solver: bool = True  # it iterates on small arrays, as opposed to making a few large products

    @classmethod
    def choose(cls, size: int, cells: int, dtype: str) -> Self:
        """For problems that hold `size` x `size` matrices and iterate on `cells` numbers."""
        if not _on_cpu():
            width = power_of_two(min(4096, 2**25 / size**2))
            return cls(width, width, dtype)
        # Each lane waits for the slowest, so on a CPU lanes pay only while they share overheads.
        capacity = power_of_two(min(1024, 2**14 / size, 2**24 / size**2))
        return cls(capacity, min(capacity, 32 if cells <= 64 else 16 if cells <= LANES_LAST_CELLS else 1), dtype)

    def holding(self, most: float) -> Self:
        capacity = min(self.capacity, power_of_two(most))
        return self._replace(capacity=capacity, lanes=min(self.lanes, capacity))

    def for_products(self, most_lanes: float) -> Self:
        return self._replace(lanes=min(self.capacity, power_of_two(most_lanes)), solver=False)

    def for_lapack(self) -> Self:
        """Two threads that each make a batched LAPACK call can deadlock in JAX 0.10 on a CPU."""
        return self._replace(lanes=1) if _on_cpu() else self

    def precision(self) -> Any:
        """A context, local to its thread, in which JAX keeps this layout's dtype."""
        return jax.enable_x64(self.dtype == "float64")


def power_of_two(most: float) -> int:
    return 1 << (max(int(most), 1).bit_length() - 1)


def apply(function: Callable[..., Result], problems: tuple, shared: tuple, layout: Layout, **static: Any) -> Result:
    """`function(*problem, *shared, **static)` for each of a stack of problems, stacked in NumPy."""
    total, options = length(problems), tuple(static.items())
    with _locks[_compiled_map]:
        program = _compiled_map(layout.solver, layout.solver and layout.lanes > 1 and _on_cpu())
    results = []
    for first in range(0, total, layout.capacity):
        stop_if_cancelled()
        count = min(layout.capacity, total - first)
        block = jax.tree.map(partial(_padded, first=first, count=count, layout=layout), problems)
        # Threads that meet a new program at the same moment would each compile it.
        with layout.precision(), _locks[function]:
            result = program(np.int32(count), block, shared, function, options, layout.lanes)
        results.append(take(jax.tree.map(np.asarray, result), slice(count)))
    return concatenate(results)


def apply_to_stack(
    function: Callable[..., Result], problems: tuple, shared: tuple, layout: Layout, **static: Any
) -> Result:
    """As `apply`, for a function that has no loop and takes a stack. On a CPU it needs no compiling."""
    if _on_cpu():
        return function(*problems, *shared, **static)
    return apply(function, problems, shared, layout, **static)


def once(function: Callable[..., Result], arguments: tuple, layout: Layout, **static: Any) -> Result:
    """`function(*arguments, **static)`, compiled as for `apply`, and in NumPy."""
    return take(
        apply(function, (repeat(arguments[0], 1),), arguments[1:], layout.holding(1).for_products(1), **static), 0
    )


def on_device(tree: Result, layout: Layout) -> Result:
    """Large arguments that many calls share, copied once."""
    with layout.precision():
        return jax.device_put(tree)


_locks: defaultdict[Callable, threading.Lock] = defaultdict(threading.Lock)


def _padded(leaf: np.ndarray, first: int, count: int, layout: Layout) -> np.ndarray:
    block = leaf[first : first + count]
    if count == layout.capacity:
        return block
    padded = np.zeros((layout.capacity, *leaf.shape[1:]), leaf.dtype)
    padded[:count] = block
    padded[count : count + -count % layout.lanes] = block[-1]  # spare lanes must not be the slowest
    return padded


def _on_cpu() -> bool:
    return jax.default_backend() == "cpu"


@cache
def _compiled_map(solver: bool, side_by_side: bool) -> Callable:
    wanted: dict[str, Any] = {
        "xla_cpu_multi_thread_eigen": False,  # the cores are busy with other chunks
        "xla_cpu_parallel_codegen_split_count": available_cores(),
        "xla_cpu_prefer_vector_width": 512,
        "xla_backend_optimization_level": 1,  # higher levels cost time and gain nothing here
    }
    if solver:
        wanted["xla_cpu_use_fusion_emitters"] = False  # halves the time to compile
    if side_by_side:
        wanted["xla_cpu_experimental_ynn_fusion_type"] = ""  # its library calls outweigh these small sums
    known = {name: value for name, value in wanted.items() if _on_cpu() and _compiler_knows(name, value)}
    return jax.jit(partial(_map, side_by_side), static_argnums=(3, 4, 5), compiler_options=known)


@cache
def _compiler_knows(name: str, value: Any) -> bool:
    """Options come and go between versions of XLA."""
    try:
        jax.jit(lambda: None, compiler_options={name: value}).lower().compile()
    except jax.errors.JaxRuntimeError:
        return False
    return True


def _map(
    side_by_side: bool, count: Array, problems: tuple, shared: tuple, function: Callable, options: tuple, lanes: int
) -> Any:
    """Solve the first `count` problems. The count is not static, so one fit and a full chunk share code."""
    capacity = length(problems)

    def solve_one(problem: tuple) -> Any:
        return function(*problem, *shared, **dict(options))

    @jax.jit  # so that `eval_shape` and the loop share one trace
    def solve(group: tuple) -> Any:
        if lanes == 1:  # `vmap` would add a masked copy of the state to every turn of a loop
            return jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], solve_one(take(group, 0)))
        solve_lanes = jax.vmap(solve_one)
        return lanes_last(solve_lanes)(group) if side_by_side else solve_lanes(group)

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
