"""One analysis of bfi from start to finish, step by step, beside the same steps in R. Each run is a new process."""

import json
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import jaxfa
from benchmarks.bench import Bench, duration, header, row

NEXT_STEP = 4  # times R's, at most
NEXT_STEPS = (
    *("One factor more", "One factor fewer", "One item fewer", "Other rows", "ML, one item fewer"),
    *("CFA, one more parameter", "CFA, one item fewer"),
)
REPLICATES = 500


def model(names: list[str], without: str = "") -> str:
    scales = (" + ".join(name for name in names[first : first + 5] if name != without) for first in range(0, 25, 5))
    return "\n".join(f"f{number} =~ {items}" for number, items in enumerate(scales))


def steps(file: str) -> dict[str, Callable[[], object]]:
    """In the order of sequence.R."""
    data = jaxfa.read(file).dropna()
    names, first, second, shorter = list(data), data[:1500], data[1500:], data.iloc[:, 1:]
    return {
        "Adequacy": lambda: str(jaxfa.adequacy(data)),
        "Parallel analysis": lambda: jaxfa.retention(data, draws=100).suggested,
        "First fit": lambda: jaxfa.efa(data, 5),
        "One factor more": lambda: jaxfa.efa(data, 6),
        "One factor fewer": lambda: jaxfa.efa(data, 4),
        "One item fewer": lambda: jaxfa.efa(shorter, 5),
        "Other rows": lambda: jaxfa.efa(first, 5),
        "First ML fit": lambda: jaxfa.efa(data, 5, method="ml").indices,
        "ML, one item fewer": lambda: jaxfa.efa(shorter, 5, method="ml").indices,
        "First bootstrap": lambda: jaxfa.bootstrap(jaxfa.efa(data, 5), REPLICATES).se.loadings,
        "Bootstrap, other rows": lambda: jaxfa.bootstrap(jaxfa.efa(first, 5), REPLICATES).se.loadings,
        "Bootstrap, one item fewer": lambda: jaxfa.bootstrap(jaxfa.efa(shorter, 5), REPLICATES).se.loadings,
        "Scores": lambda: jaxfa.scores(jaxfa.efa(data, 5)).values,
        "First CFA": lambda: jaxfa.cfa(model(names), second).indices,
        "CFA, one more parameter": lambda: jaxfa.cfa(f"{model(names)}\n{names[15]} ~~ {names[16]}", second).indices,
        "CFA, one item fewer": lambda: jaxfa.cfa(model(names, without=names[-1]), second).indices,
    }


def sequence(bench: Bench) -> None:
    file = str(bench.file("bfi"))
    environment = os.environ | {"JAXFA_CACHE_DIR": str(bench.scratch / "sequence"), "JAXFA_NO_CACHE": "0"}
    command = [sys.executable, "-m", "benchmarks.sequence", file]
    empty, warm = (json.loads(subprocess.check_output(command, env=environment)) for _ in range(2))
    peers = [None] * len(empty)
    if bench.rscript:
        script = [bench.rscript, Path(__file__).with_name("sequence.R"), file, str(REPLICATES)]
        output = subprocess.check_output(script, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}, text=True)
        peers = list(map(float, output.split()))
    header("An analysis of bfi, step by step", "Step", "Empty cache", "Warm cache", "R")
    for name, peer in zip(empty, peers, strict=True):
        if peer and name in NEXT_STEPS and empty[name] > NEXT_STEP * peer:
            bench.missed.append(name)
        row(name, duration(empty[name]), duration(warm[name]), duration(peer))
    totals = sum(empty.values()), sum(warm.values()), sum(peers) if bench.rscript else None
    row("In all", *map(duration, totals))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    times, start = {}, time.perf_counter()
    work = steps(sys.argv[1])
    for function in ("adequacy", "retention", "efa", "bootstrap", "scores", "cfa"):
        getattr(jaxfa, function)
    times["Imports and reading"] = time.perf_counter() - start
    for name, step in work.items():
        start = time.perf_counter()
        step()
        times[name] = time.perf_counter() - start
    print(json.dumps(times))
