"""What a new process waits for: imports and compilation."""

import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import jaxfa
from benchmarks.bench import Bench, duration, header, once, row, seconds, simulate

COMMANDS = (
    "check",
    "retain",
    "fit -k K",
    "fit -k K --bootstrap 1000",
    "fit -k K+2 --bootstrap 1000",
    "fit -k K --jackknife",
    "fit -k K --errors sandwich",
    "fit -k K --correlation polychoric --rotation geomin",
    "fit -k K --report PAGE",
    "score -k K",
    "reliability --bootstrap 1000",
    "cfa --model MODEL",
)
FIRST_FIT = """
import sys, time
from jaxfa import efa, read
data = read(sys.argv[1])
start = time.perf_counter()
efa(data, 5)
print(time.perf_counter() - start)
"""


def startup(bench: Bench) -> None:
    file = bench.file("bfi")
    each = bench.peer("baseline", file, 5, 2000)
    baseline = each and each * 2000
    header("Waiting times on bfi", "Job", "jaxfa", "Baseline", "Over baseline")

    for name, options in {"jaxfa fit --bootstrap 2000": ("--bootstrap", "2000"), "jaxfa fit": ()}.items():
        empty, warm = map(
            statistics.median, zip(*(command("fit", file, "--factors", 5, *options) for _ in range(3)), strict=True)
        )
        peer = baseline if options else None
        row(f"`{name}`, empty cache", duration(empty), duration(peer), bench.ratio(name, peer, empty, 4))
        row(f"`{name}`, warm cache", duration(warm), duration(peer), bench.ratio(name, peer, warm, 6))
    psych = bench.peer("fa", file, 5, 10)
    for name, target in {"empty": None, "warm": 1 / 5}.items():
        first = statistics.median(first_fit(file, warm=name == "warm") for _ in range(3))
        ratio = bench.ratio(f"first fit, {name} cache", psych, first, target)
        row(f"`efa`, first call after the import, {name} cache, beside psych", duration(first), duration(psych), ratio)
    row("`efa`, later calls", duration(seconds(partial(jaxfa.efa, jaxfa.read(file), 5), repeats=9)), "", "")


def commands(bench: Bench) -> None:
    files = {
        "250 x 14, 3 weak": (bench.saved("weak", simulate(250, 14, 3, strength=0.4, seed=1)), 14, 3),
        "20,000 x 70, 7": (bench.saved("large", simulate(20_000, 70, 7, seed=1)), 70, 7),
    }
    header("Each command with an empty cache, and with a warm one", "Command", *files)
    for job in COMMANDS:
        cells = []
        for file, variables, factors in files.values():
            items = [" + ".join(f"item{item}" for item in range(first, variables, factors)) for first in range(factors)]
            (model := bench.scratch / "model.txt").write_text(
                "\n".join(f"f{n} =~ {one}" for n, one in enumerate(items))
            )
            given = {"K": factors, "K+2": factors + 2, "MODEL": model, "PAGE": bench.scratch / "page.html"}
            subcommand, *options = (given.get(word, word) for word in job.split())
            cells.append(", ".join(map(duration, command(subcommand, file, *options))))
        row(f"`{job}`", *cells)


def command(*words: object) -> tuple[float, float]:
    """Seconds with an empty cache, and then with that cache."""
    with tempfile.TemporaryDirectory() as cache:
        arguments, environment = (
            [sys.executable, "-m", "jaxfa", *map(str, words)],
            os.environ | {"JAXFA_CACHE_DIR": cache, "JAXFA_NO_CACHE": "0"},
        )
        run = partial(subprocess.run, arguments, env=environment, capture_output=True, check=True)
        return once(run), once(run)


def first_fit(file: Path, *, warm: bool) -> float:
    with tempfile.TemporaryDirectory() as cache:
        settings = {"JAXFA_CACHE_DIR": cache, "JAXFA_NO_CACHE": "0"}
        command = [sys.executable, "-Wignore", "-c", FIRST_FIT, str(file)]
        return [float(subprocess.check_output(command, env=os.environ | settings)) for _ in range(1 + warm)][-1]
