"""One budget for the working memory of all the programs on the CPU, so that it does not grow with the cores."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

import jax
from jax.stages import Compiled

from jaxfa.batch.chunks import SECONDS_BETWEEN_POLLS, stop_if_cancelled
from jaxfa.limits import free_memory

BUDGET = 2**30
NEGLIGIBLE = 2**22  # bytes, which even hundreds of threads can have at once
SHARE_OF_FREE = 0.5


class Budget:
    """Threads wait here for room. One may always run, and two if the memory is free, however large they are."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._taken = 0
        self._free = 0.0

    @contextmanager
    def taking(self, size: int) -> Iterator[None]:
        with self._changed:
            while self._taken and self._taken + size > min(max(BUDGET, 2 * size), self._free):
                self._changed.wait(SECONDS_BETWEEN_POLLS)
                stop_if_cancelled()
            if not self._taken:
                self._free = SHARE_OF_FREE * free_memory()
            self._taken += size
        try:
            yield
        finally:
            with self._changed:
                self._taken -= size
                self._changed.notify_all()


_budget = Budget()
_sizes: WeakKeyDictionary[Compiled, int] = WeakKeyDictionary()


def run_within_budget(program: Compiled, arguments: tuple) -> Any:
    if (size := _sizes.get(program)) is None:
        needs = program.memory_analysis()
        size = _sizes[program] = needs.temp_size_in_bytes + needs.output_size_in_bytes if needs else 0
    if size <= NEGLIGIBLE:
        return program(*arguments)
    with _budget.taking(size):
        return jax.block_until_ready(program(*arguments))
