"""Sharing a job among the processes of `jax.distributed`. They meet only at its start and its end.

A collective gives up after 30 seconds and cannot be interrupted. So the processes first wait for each other in the
key-value store of JAX's coordinator, where one that fails or exits also says so. JAX itself notices one that is killed.
"""

import atexit
import itertools
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax._src.distributed import global_state  # the store has no public name
lazy from jax.experimental import multihost_utils  # slow to import

from jaxfa.batch.trees import length, padded, take
from jaxfa.errors import InputError

SHORTEST_WAIT, LONGEST_WAIT = 0.005, 0.5  # seconds between two looks at the store
EXITED = "jaxfa/exited"

_jobs = itertools.count()


@dataclass
class SharedJob:
    name: str
    own: np.ndarray  # the numbers that fall to this process
    last_look: float = 0

    def watched(self, work: Callable) -> Callable:
        """`work`, which stops soon after another process has failed."""

        def checked_first(chunk: np.ndarray) -> Any:
            if time.monotonic() - self.last_look > LONGEST_WAIT:
                self._raise_any_failure()
            return work(chunk)

        return checked_first

    def meet(self, stage: str) -> None:
        """Wait until every process has come this far, however long that takes."""
        _post(f"{self.name}/{stage}")
        pause = SHORTEST_WAIT
        while True:
            exited = _read(EXITED)  # first, since a process may arrive and then exit
            absent = set(range(jax.process_count())) - set(_read(f"{self.name}/{stage}"))
            if not absent:
                return
            self._raise_any_failure()
            if gone := absent & set(exited):
                raise RuntimeError(f"Process {min(gone)} exited before the {stage} of a job that it was to share.")
            time.sleep(pause := min(2 * pause, LONGEST_WAIT))

    def every_share(self, stack: Any, total: Any) -> list[tuple[Any, Any]]:
        """What each process has made of its share, in order."""
        counts = _from_all(np.int32(length(stack)))
        stacks, totals = _from_all((padded(stack, counts.max()), total))
        return [(take(stacks, (host, slice(count))), take(totals, host)) for host, count in enumerate(counts)]

    def _raise_any_failure(self) -> None:
        self.last_look = time.monotonic()
        if failures := _read(f"{self.name}/failed"):
            host = min(failures)
            raise FailedElsewhere(f"Process {host} stopped during a shared job, with {failures[host]}")


class FailedElsewhere(RuntimeError):
    """It is not passed on, so that every process names the first cause."""


@contextmanager
def sharing(numbers: np.ndarray, mark: bytes) -> Iterator[SharedJob]:
    """All enter and leave this together, or else all raise an error. `mark` tells this job from any other."""
    job = SharedJob(f"jaxfa/{next(_jobs)}", np.array_split(numbers, jax.process_count())[jax.process_index()])
    checksum = np.uint32(zlib.crc32(numbers.tobytes(), zlib.crc32(mark)))
    try:
        job.meet("start")
        if agreed := len(np.unique(_from_all(checksum))) == 1:
            yield job
            job.meet("end")
    except BaseException as error:
        if not isinstance(error, FailedElsewhere):
            _post(f"{job.name}/failed", repr(error))
        raise
    if not agreed:
        raise InputError("The processes were given different jobs. Give each the same data, options and seed.")


def _post(topic: str, message: str = "yes") -> None:
    store: Any = global_state.client
    with suppress(jax.errors.JaxRuntimeError):  # the next read will say that the store has gone
        store.key_value_set(f"{topic}/{global_state.process_id}", message, allow_overwrite=True)


def _read(topic: str) -> dict[int, str]:
    """What each process has posted."""
    store: Any = global_state.client
    try:
        return {int(key.rpartition("/")[2]): message for key, message in store.key_value_dir_get(topic)}
    except jax.errors.JaxRuntimeError as error:
        raise FailedElsewhere("Process 0, which coordinates the shared job, no longer answers.") from error


@atexit.register  # it runs before JAX's own, which waits for the other processes
def _say_goodbye() -> None:
    if global_state.client is not None:
        _post(EXITED)


def _from_all(tree: Any) -> Any:
    with jax.enable_x64(True):
        return multihost_utils.process_allgather(tree)
