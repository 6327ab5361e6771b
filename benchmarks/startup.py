"""What a new process waits for: imports and compilation."""

import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial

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
        row(f"`{name}`, empty cache", duration(empty), duration(peer), bench.ratio(name, peer, empty, 2))
        row(f"`{name}`, warm cache", duration(warm), duration(peer), bench.ratio(name, peer, warm))
    first = [float(subprocess.check_output([sys.executable, "-Wignore", "-c", FIRST_FIT, str(file)])) for _ in range(3)]
    row("`efa`, first call after the import", duration(statistics.median(first)), "", "")
    row("`efa`, later calls", duration(seconds(partial(jaxfa.efa, jaxfa.read(file), 5), repeats=9)), "", "")
