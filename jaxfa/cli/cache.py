"""Keeping compiled code from one run of the command to the next."""

import os
import sys
from pathlib import Path

import jax
import platformdirs


def enable() -> None:
    """Whoever can write to the cache can run code as its user, so only a private folder will do."""
    folder = Path(os.environ.get("JAXFA_CACHE_DIR") or platformdirs.user_cache_dir("jaxfa"))
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = folder.resolve()
        found = folder.stat()
    except OSError:
        return  # a read-only home only costs time
    if sys.platform != "win32" and (found.st_uid != os.getuid() or found.st_mode & 0o077):
        print(f"jaxfa: not keeping compiled code in {folder}, which is not private to you", file=sys.stderr)
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
