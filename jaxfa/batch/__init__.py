"""Running any core function over many problems. Nothing here knows any statistics."""

from jaxfa.batch.chunks import each_chunk, in_chunks
from jaxfa.batch.programs import Layout, apply, apply_to_stack, on_device, once
from jaxfa.batch.trees import concatenate, length, put, repeat, take

__all__ = [
    "Layout",
    "apply",
    "apply_to_stack",
    "concatenate",
    "each_chunk",
    "in_chunks",
    "length",
    "on_device",
    "once",
    "put",
    "repeat",
    "take",
]
