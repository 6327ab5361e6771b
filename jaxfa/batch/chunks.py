"""Spreading a long job over the cores, with progress and a clean stop."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import closing
from functools import lru_cache
from itertools import islice
from typing import Any, Self

import jax
import numpy as np
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from jaxfa.batch import hosts
from jaxfa.batch.devices import for_another_thread, placement
from jaxfa.batch.trees import blocks, length, take
from jaxfa.limits import available_cores

SECONDS_BEFORE_PROGRESS = 2
SECONDS_BETWEEN_POLLS = 0.2
CHUNKS_AHEAD = 3  # for each thread
THREADS_FOR_ACCELERATORS = 4  # they only keep its queue full

_worker = threading.local()


class Gathering:
    """The results of consecutive chunks: a stack of up to `room` problems, and perhaps a total that has `merged`.

    It is whole at every moment, so an interrupted job leaves in it all that was finished.
    """

    def __init__(self, room: int) -> None:
        self._room = room
        self._state: tuple[int, Any, Any] = 0, None, None

    def add(self, stack: Any, total: Any = None) -> None:
        (done, joined, earlier), count = self._state, length(stack)
        if joined is None:
            joined = jax.tree.map(lambda leaf: np.empty_like(leaf, shape=(self._room, *leaf.shape[1:])), stack)
        for whole, part in zip(jax.tree.leaves(joined), jax.tree.leaves(stack), strict=True):
            whole[done : done + count] = part
        self._state = done + count, joined, total if earlier is None else earlier.merged(total)

    def run(
        self,
        work: Callable[[np.ndarray], tuple],
        numbers: np.ndarray,
        chunk_size: int,
        job: bytes = b"",
        *,
        until: Callable[[int], bool] | None = None,
        **options: Any,
    ) -> Self:
        """Add what `work` gives for each chunk, `until` a function of the size of the latest says to stop.

        Given a mark of the `job`, the processes in use take a share each.
        """
        if job and 1 < placement().hosts <= len(numbers):
            with hosts.sharing(numbers, job) as shared:
                own = Gathering(len(shared.own)).run(shared.watched(work), shared.own, chunk_size, **options)
            for stack, total in shared.every_share(own.stack, own.total):
                self.add(stack, total)
            return self
        with closing(each_chunk(work, numbers, chunk_size, **options)) as results:
            for chunk, result in results:
                self.add(*result)
                if until and until(len(chunk)):
                    break
        return self

    @property
    def done(self) -> int:
        return self._state[0]

    @property
    def stack(self) -> Any:
        return take(self._state[1], slice(self.done))

    @property
    def total(self) -> Any:
        return self._state[2]


def in_chunks[Result](
    work: Callable[[np.ndarray], Result], numbers: np.ndarray, chunk_size: int, **options: Any
) -> Result:
    """The results of `each_chunk`, joined."""
    return Gathering(len(numbers)).run(lambda chunk: (work(chunk),), numbers, chunk_size, **options).stack


def each_chunk[Result](
    work: Callable[[np.ndarray], Result],
    numbers: np.ndarray,
    chunk_size: int,
    *,
    threads: int | None = None,
    progress: bool | None = None,
    label: str = "",
) -> Generator[tuple[np.ndarray, Result]]:
    """Consecutive chunks of `numbers`, in order, each with its `work(chunk)`. Only a few are held at once.

    Compiled code releases the GIL, so threads suffice. Progress shows by default where a person can see it.
    """
    if threads == 1 and hasattr(_worker, "cancelled"):  # a worker's own job needs no further thread
        yield from ((chunk, work(chunk)) for chunk in blocks(numbers, chunk_size))
        return
    if placement().on_cpu:
        threads = threads or available_cores()
        rounds = -(-len(numbers) // (chunk_size * threads))  # so that every thread gets as many chunks
        chunks = np.array_split(numbers, min(rounds * threads, len(numbers)))
    else:
        threads, chunks = threads or THREADS_FOR_ACCELERATORS, blocks(numbers, chunk_size)
    work = for_another_thread(work)
    bar = progress_bar(len(numbers), label, progress)
    cancelled = threading.Event()
    pool = ThreadPoolExecutor(threads, initializer=lambda: setattr(_worker, "cancelled", cancelled))
    blas = _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas")  # its threads would fight ours
    try:
        submitted = (pool.submit(work, chunk) for chunk in chunks)
        pending = deque(islice(submitted, CHUNKS_AHEAD * threads))
        for chunk in chunks:
            # Ctrl-C does not end an endless wait on Windows, or once polars has set its own handler.
            while not wait([pending[0]], SECONDS_BETWEEN_POLLS).done:
                stop_if_cancelled()
            yield chunk, pending.popleft().result()
            pending.extend(islice(submitted, 1))
            bar.update(len(chunk))
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)
        blas.restore_original_limits()
        bar.close()


def progress_bar(total: int, label: str, progress: bool | None) -> tqdm:
    if progress is None:
        progress = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    return tqdm(total=total, desc=label, disable=not progress, delay=SECONDS_BEFORE_PROGRESS, leave=False)


@lru_cache(maxsize=1)
def _thread_pools(modules_imported: int) -> ThreadpoolController:
    """The search for libraries takes milliseconds, so it is repeated only after an import."""
    return ThreadpoolController()


def stop_if_cancelled() -> None:
    """Let a worker leave its chunk once the caller has been interrupted."""
    if hasattr(_worker, "cancelled") and _worker.cancelled.is_set():
        raise CancelledError
