"""Noticing a fork that JAX cannot survive: its threads are lost, and whatever waits for them hangs."""

import os
import sys

_parents_with_threads: set[int] = set()


def refuse_if_forked() -> None:
    if _parents_with_threads - {os.getpid()}:
        raise RuntimeError(
            "This process was forked after JAX had started its threads, and would hang. Start workers by spawn, "
            "as in multiprocessing.get_context('spawn').Pool(), or use threads."
        )


def _before_fork() -> None:
    # JAX has no public way to ask this without starting them.
    has_started = getattr(sys.modules.get("jax._src.xla_bridge"), "backends_are_initialized", None)
    if has_started and has_started():
        _parents_with_threads.add(os.getpid())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork)
