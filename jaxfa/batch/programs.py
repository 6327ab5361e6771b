"""Applying a function of one problem to a stack of them, with one compiled program however many there are."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from math import ceil
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.stages import Compiled

from jaxfa.batch import compiler, memory
from jaxfa.batch.chunks import stop_if_cancelled
from jaxfa.batch.devices import Placement, may_wait, placement, using, waiting
from jaxfa.batch.layout import Layout, power_of_two
from jaxfa.batch.rooms import rounded_up
from jaxfa.batch.trees import blocks, concatenate, length, padded, take
from jaxfa.linalg import AnyArray

SUBSET_SHARE = 1 / 8  # smaller blocks would leave an accelerator idle, and larger ones would be mostly repeats
MOST_PROGRAMS = 64  # in memory. Each takes up to some hundreds of memory maps, of which Linux allows 65,530

_slots: dict[Hashable, _Slot] = {}
_lookup = threading.Lock()


def apply[Result](
    function: Callable[..., Result], problems: tuple, shared: tuple, layout: Layout, **static: Any
) -> Result:
    """`function(*problem, *shared, **static)` for each of a stack of problems, stacked in NumPy."""
    total, capacity = length(problems), layout.capacity
    if not may_wait():
        stop_if_cancelled()
        return _launch(function, total, problems, shared, layout, static)
    results = []
    for first in range(0, total, capacity):
        stop_if_cancelled()
        count, width = min(capacity, total - first), layout.width(total)
        # Spare lanes repeat the last problem, so that they are not the slowest.
        in_lanes = count + -count % layout.lanes if placement().on_cpu else width
        block = padded(take(problems, slice(first, first + count)), width, repeated_to=in_lanes)
        results.append(take(fetched(_launch(function, count, block, shared, layout, static)), slice(count)))
    return concatenate(results)


def apply_to_stack[Result](
    function: Callable[..., Result], problems: tuple, shared: tuple, layout: Layout, **static: Any
) -> Result:
    """As `apply`, for a function that has no loop and takes a stack. On a CPU it needs no compiling."""
    if placement().on_cpu and may_wait():
        return function(*problems, *shared, **static)
    return apply(function, problems, shared, layout.for_products(1), **static)


def apply_to_shares[Result](function: Callable[..., Result], stack: tuple, shared: tuple, dtype: str) -> Result:
    """`function(*share, *shared)` for each device's share of a stack, which is padded with zeros."""
    devices = len(placement().ids)
    if may_wait():
        each = -(-length(stack) // devices)
        stack = padded(stack, devices * power_of_two(2 * each - 1))  # rounded up, so that there are few shapes
    shares = jax.tree.map(lambda leaf: leaf.reshape(devices, -1, *leaf.shape[1:]), stack)
    return apply(function, shares, shared, Layout(1, 1, dtype, solver=False))


def once[Result](function: Callable[..., Result], arguments: tuple, layout: Layout, **static: Any) -> Result:
    """`function(*arguments, **static)`, compiled as for `apply`, and in NumPy."""
    with using(placement().first()):
        problems = (repeat(arguments[0], 1),)
        return take(apply(function, problems, arguments[1:], layout.holding(1).for_products(1), **static), 0)


@contextmanager
def without_waiting(layout: Layout) -> Iterator[None]:
    """Within this, stages are only queued: each takes a whole stack and leaves it on the devices."""
    with waiting(False), layout.precision():
        yield


@contextmanager
def back_on_host() -> Iterator[None]:
    """Within this, stages run on the CPU and give NumPy arrays, whatever surrounds it."""
    with waiting(True), using(Placement.host()):
        yield


def subsets(chosen: AnyArray, share: float = SUBSET_SHARE) -> list[np.ndarray]:
    """The places of the chosen problems.

    For a stack that stays on the devices, where each size is a program, they come in blocks that are each this
    share of the stack. The last block is filled up with repeats.
    """
    places = np.flatnonzero(np.asarray(chosen))
    if may_wait():
        return [places] if len(places) else []
    size = rounded_up(ceil(share * len(chosen)), len(placement().ids))
    return [padded(block, size, repeated_to=size) for block in blocks(places, size)]


def fetched[Result](tree: Result) -> Result:
    return jax.tree.map(np.asarray, tree)


def on_device[Result](tree: Result, layout: Layout) -> Result:
    """Large arguments that many calls share, copied once."""
    with layout.precision(), using(placement()):
        return jax.device_put(tree)


def repeat[Result](tree: Result, count: int) -> Result:
    """One problem as `count` problems, with no copy on the host."""
    xp: ModuleType = np if may_wait() else jnp
    return jax.tree.map(lambda leaf: xp.broadcast_to(leaf, (count, *np.shape(leaf))), tree)


def _launch(function: Callable, count: int, block: tuple, shared: tuple, layout: Layout, static: dict[str, Any]) -> Any:
    place = placement().local()
    each = length(block) // len(place.ids)
    counts = np.clip(count - each * np.arange(len(place.ids)), 0, each).astype(np.int32)
    plan = compiler.Plan.of(function, static, layout.holding(each), place)
    arguments = counts, block, shared
    leaves, structure = jax.tree.flatten(arguments)
    with layout.precision(), using(place):
        slot = _slot(plan, place, layout.dtype, structure, *map(_kind, leaves))
        with slot.lock:  # threads that meet a new program at the same moment would each compile it
            slot.program = slot.program or compiler.compiled(plan, place, arguments)
        if place.on_cpu and may_wait():
            return memory.run_within_budget(slot.program, arguments)
        return slot.program(*arguments)


@dataclass
class _Slot:
    program: Compiled | None = None
    lock: AbstractContextManager = field(default_factory=threading.Lock)


def _slot(*key: Hashable) -> _Slot:
    with _lookup:
        _slots[key] = slot = _slots.pop(key, None) or _Slot()  # the latest to be used comes last
        if len(_slots) > MOST_PROGRAMS:
            del _slots[next(iter(_slots))]
        return slot


def _kind(leaf: object) -> tuple:
    if isinstance(leaf, np.ndarray | np.generic):
        return leaf.shape, leaf.dtype
    return (jax.typeof(leaf), leaf.sharding) if isinstance(leaf, jax.Array) else (type(leaf),)
