"""Running any core function over many problems. Nothing here knows any statistics."""

from jaxfa.batch.chunks import in_chunks
from jaxfa.batch.programs import Layout, apply, apply_to_stack
from jaxfa.batch.trees import concatenate, length, put, repeat, take

__all__ = [
    "Layout",
    "apply",
    "apply_to_stack",
    "concatenate",
    "in_chunks",
    "length",
    "put",
    "repeat",
    "take",
]
