"""Spreading a long job over the cores, with progress and a clean stop."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing
from functools import lru_cache
from itertools import islice
from typing import Any, TypeVar

import jax
import numpy as np
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

Result = TypeVar("Result")

SECONDS_BEFORE_PROGRESS = 2
CHUNKS_AHEAD = 3  # for each thread

_worker = threading.local()


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_chunks(work: Callable[[np.ndarray], Result], numbers: np.ndarray, chunk_size: int, **options: Any) -> Result:
    """The results of `each_chunk`, joined."""
    joined, done = None, 0
    with closing(each_chunk(work, numbers, chunk_size, **options)) as results:
        for chunk, result in results:
            if joined is None:
                joined = jax.tree.map(lambda leaf: np.empty_like(leaf, shape=(len(numbers), *leaf.shape[1:])), result)
            for whole, part in zip(jax.tree.leaves(joined), jax.tree.leaves(result), strict=True):
                whole[done : done + len(chunk)] = part
            done += len(chunk)
    return joined  # type: ignore[return-value]


def each_chunk(
    work: Callable[[np.ndarray], Result],
    numbers: np.ndarray,
    chunk_size: int,
    *,
    threads: int | None = None,
    progress: bool | None = None,
    label: str = "",
) -> Generator[tuple[np.ndarray, Result], None, None]:
    """Consecutive chunks of `numbers`, in order, each with its `work(chunk)`. Only a few are held at once.

    Compiled code releases the GIL, so threads suffice. Progress shows by default where a person can see it.
    """
    threads = threads or available_cores()
    rounds = -(-len(numbers) // (chunk_size * threads))
    chunks = np.array_split(numbers, min(rounds * threads, len(numbers)))
    if progress is None:
        progress = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    bar = tqdm(total=len(numbers), desc=label, disable=not progress, delay=SECONDS_BEFORE_PROGRESS, leave=False)
    cancelled = threading.Event()
    pool = ThreadPoolExecutor(threads, initializer=lambda: setattr(_worker, "cancelled", cancelled))
    blas = _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas")  # its threads would fight ours
    try:
        submitted = (pool.submit(work, chunk) for chunk in chunks)
        pending = deque(islice(submitted, CHUNKS_AHEAD * threads))
        for chunk in chunks:
            yield chunk, pending.popleft().result()
            pending.extend(islice(submitted, 1))
            bar.update(len(chunk))
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)
        blas.restore_original_limits()
        bar.close()


@lru_cache(maxsize=1)
def _thread_pools(modules_imported: int) -> ThreadpoolController:
    """The search for libraries takes milliseconds, so it is repeated only after an import."""
    return ThreadpoolController()


def stop_if_cancelled() -> None:
    """Let a worker leave its chunk once the caller has been interrupted."""
    if hasattr(_worker, "cancelled") and _worker.cancelled.is_set():
        raise CancelledError
