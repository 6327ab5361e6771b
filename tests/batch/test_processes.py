"""Processes that live long, or that fork."""

import gc
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from jaxfa import batch
from jaxfa.batch import programs
from jaxfa.core.moments import standardised

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, and a list of memory maps")

FORKED = """
import multiprocessing, jaxfa
def work():
    try:
        jaxfa.efa(jaxfa.example(), 1, method="pca", rotation=None)
    except RuntimeError as error:
        return error
jaxfa.correlate(jaxfa.example())  # which starts JAX, and compiles nothing
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(work).get(60))
"""


def test_a_forked_child_is_told_to_use_spawn():
    assert b"spawn" in subprocess.check_output([sys.executable, "-c", FORKED])


def test_memory_maps_do_not_grow_with_the_shapes_that_were_met(monkeypatch):
    monkeypatch.setattr(programs, "_slots", {})
    monkeypatch.setattr(programs, "MOST_PROGRAMS", 3)
    maps = []
    for sizes in (range(2, 8), range(8, 38)):
        for size in sizes:
            batch.apply(standardised, (np.eye(size)[None],), (), batch.Layout(2, 1, "float64"))
        gc.collect()
        maps.append(Path("/proc/self/maps").read_bytes().count(b"\n"))
    assert maps[1] - maps[0] < 60  # each program has ten or more
