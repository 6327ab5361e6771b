"""The peak memory of the largest jobs, each in a new process."""

import multiprocessing
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import jax
import numpy as np

import jaxfa
from benchmarks.bench import Bench, duration, header, peak_gibibytes, row

MOST_GIBIBYTES = 2
JOBS = {
    "1,000,000 replicates of bfi": lambda bfi: jaxfa.bootstrap(jaxfa.efa(jaxfa.read(bfi), 5), 1_000_000),
    "190,000 of bfi, the most that are kept": lambda bfi: jaxfa.bootstrap(jaxfa.efa(jaxfa.read(bfi), 5), 190_000),
    "200 replicates of 10,000 x 600, 20 factors": lambda _: jaxfa.bootstrap(
        jaxfa.efa(scores(10_000, 600, 20), 20), 200
    ),
    "The jackknife of 1,000,000 x 25, 5 factors": lambda _: jaxfa.jackknife(jaxfa.efa(scores(10**6, 25, 5), 5)),
}


def scores(rows: int, variables: int, factors: int) -> np.ndarray:
    """Continuous, since ratings would take an eighth of the room."""
    return jaxfa.Population(np.tile(0.65 * np.eye(factors), (variables // factors, 1)), 0.25).sample(rows)


def memory(bench: Bench) -> None:
    header("From the data to every summary, on the CPU", "Job", "Time", "Peak memory of the process")
    for name in JOBS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds, peak = pool.submit(measured, name, bench.file("bfi")).result()
        if peak > MOST_GIBIBYTES:
            bench.missed.append(name)
        row(name, duration(seconds), f"{peak:.2f} GiB")


def measured(name: str, bfi: Path) -> tuple[float, float]:
    warnings.simplefilter("ignore")
    jax.config.update("jax_platforms", "cpu")
    start = time.perf_counter()
    JOBS[name](bfi).to_dict()
    return time.perf_counter() - start, peak_gibibytes()
