"""Running any core function over many problems. Nothing here knows any statistics."""

from jaxfa.batch.chunks import in_chunks
from jaxfa.batch.programs import Layout, apply, apply_once
from jaxfa.batch.trees import concatenate, repeat, take

__all__ = ["Layout", "apply", "apply_once", "concatenate", "in_chunks", "repeat", "take"]
