"""Sharing a job among the processes of `jax.distributed`. They meet only at its start and its end."""

import zlib
from typing import Any

import jax
import numpy as np

from jaxfa.batch.trees import length, padded, take
from jaxfa.errors import InputError


def own_share(numbers: np.ndarray, job: bytes) -> np.ndarray:
    """`job` tells this job from any other."""
    checksum = np.uint32(zlib.crc32(numbers.tobytes(), zlib.crc32(job)))
    if len(np.unique(_from_all(checksum))) > 1:
        raise InputError("The processes were given different jobs. Give each the same data, options and seed.")
    return np.array_split(numbers, jax.process_count())[jax.process_index()]


def every_share(stack: Any, total: Any) -> list[tuple[Any, Any]]:
    """What each process has made of its share, in order."""
    counts = _from_all(np.int32(length(stack)))
    stacks, totals = _from_all((padded(stack, counts.max()), total))
    return [(take(stacks, (host, slice(count))), take(totals, host)) for host, count in enumerate(counts)]


def _from_all(tree: Any) -> Any:
    from jax.experimental import multihost_utils  # slow to import

    with jax.enable_x64(True):
        return multihost_utils.process_allgather(tree)
