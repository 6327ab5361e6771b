import gc
import os
import signal
import threading
from pathlib import Path

import jax
import matplotlib as mpl
import numpy as np
import pytest
from hypothesis import settings

gc.set_threshold(100_000)  # traces pile up over a run, and collecting among them often is slow
mpl.use("agg")
jax.config.update("jax_num_cpu_devices", 3)  # they are shared only by a long job, or when asked for

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    """The workers share their compiled programs, and leave the user's own cache alone."""
    os.environ.setdefault("JAXFA_CACHE_DIR", str(tmp_path_factory.getbasetemp().parent / "jaxfa-cache"))


MAPS, MOST_MAPS = Path("/proc/self/maps"), 40_000


@pytest.fixture(autouse=True, scope="module")
def room_to_compile():
    """What the tests compile for themselves takes memory maps, and XLA aborts at Linux's limit of 65,530."""
    if MAPS.exists() and MAPS.read_bytes().count(b"\n") > MOST_MAPS:
        jax.clear_caches()
        gc.collect()


@pytest.fixture(autouse=True)
def own_arrays(request):
    """JAX remembers the precision in which it first met a NumPy array, so no test may pass one on to the next."""
    for name, value in list(vars(request.module).items()):
        if type(value) is np.ndarray:
            setattr(request.module, name, value.copy(order="K"))


@pytest.fixture
def ctrl_c():
    """A shell makes its background jobs ignore the signal."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save
