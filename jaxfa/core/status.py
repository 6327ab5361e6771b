"""How a computation ended."""

from enum import IntEnum
from typing import Any

from jax import Array


class Status(IntEnum):
    """A larger code arises in an earlier stage, so the maximum over the stages names the cause."""

    OK = 0
    HEYWOOD = 1  # converged, with a uniqueness at its bound
    COLLAPSED = 2  # oblique factors merged into one
    NOT_CONVERGED = 3
    SINGULAR = 4  # the method needs the inverse of a matrix that has none
    CONSTANT = 5  # a variable has no variance


def usable(status: Any) -> Any:
    """Which of these codes, in a NumPy or a JAX array, come with a valid solution."""
    return status <= Status.HEYWOOD.value


def flagged(condition: Array, status: Status) -> Array:
    return condition.astype("int32") * status.value
