"""What a new process waits for: imports and compilation."""

import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import jaxfa
from benchmarks.bench import Bench, duration, header, once, row, seconds

FIRST_FIT = """
import sys, time
from jaxfa import efa, read
start = time.perf_counter()
efa(read(sys.argv[1]), 5)
print(time.perf_counter() - start)
"""


def startup(bench: Bench) -> None:
    file = bench.file("bfi")
    each = bench.peer("baseline", file, 5, 2000)
    baseline = each and each * 2000
    header("Waiting times on bfi", "Job", "jaxfa", "Baseline", "Over baseline")

    def command(*options: str) -> tuple[float, float]:
        """Seconds with an empty cache, and then with that cache."""
        with tempfile.TemporaryDirectory() as cache:
            run = partial(
                subprocess.run,
                [sys.executable, "-m", "jaxfa", "fit", str(file), "--factors", "5", *options],
                env=os.environ | {"JAXFA_CACHE_DIR": cache},
                capture_output=True,
                check=True,
            )
            return once(run), once(run)

    for name, options in {"jaxfa fit --bootstrap 2000": ("--bootstrap", "2000"), "jaxfa fit": ()}.items():
        empty, warm = map(statistics.median, zip(*(command(*options) for _ in range(3)), strict=True))
        peer = baseline if options else None
        row(f"`{name}`, empty cache", duration(empty), duration(peer), bench.ratio(name, peer, empty, 3))
        row(f"`{name}`, warm cache", duration(warm), duration(peer), bench.ratio(name, peer, warm))
    for name, target in {"empty": 2, "warm": 1}.items():
        first = statistics.median(first_fit(file, warm=name == "warm") for _ in range(3))
        if first > target:
            bench.missed.append(f"first fit, {name} cache")
        row(f"`efa`, first call after the import, {name} cache (target {target} s)", duration(first), "", "")
    row("`efa`, later calls", duration(seconds(partial(jaxfa.efa, jaxfa.read(file), 5), repeats=9)), "", "")


def first_fit(file: Path, *, warm: bool) -> float:
    with tempfile.TemporaryDirectory() as cache:
        settings = {"JAX_COMPILATION_CACHE_DIR": cache, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
        command = [sys.executable, "-Wignore", "-c", FIRST_FIT, str(file)]
        return [float(subprocess.check_output(command, env=os.environ | settings)) for _ in range(1 + warm)][-1]
