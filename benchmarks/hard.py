"""Bootstraps of models with a doubtful factor: their speed for each seed, and what their short cuts cost."""

from functools import partial

import numpy as np
import pandas as pd

import jaxfa
from benchmarks.bench import Bench, duration, header, row, seconds
from benchmarks.resampling import resampled

SEEDS = range(4)
MOST_DIFFERENT, MOST_CHANGE_IN_ERRORS = 0.02, 0.03
ANOTHER_OPTIMUM = 1e-3  # a change in some loading


def cases(bench: Bench) -> dict[str, tuple[pd.DataFrame, int, int, int]]:
    """The data, the factors, the target, and the replicates that R makes."""
    bfi, spi = (jaxfa.read(bench.file(name)).dropna() for name in ("bfi", "spi"))
    return {
        "holzinger24, 5 factors": (jaxfa.example("holzinger24"), 5, 25, 600),
        "bfi, 8 factors": (bfi, 8, 20, 300),
        "500 x 70 of spi, 10 factors": (spi.iloc[:500, :70], 10, 6, 200),
        "spi, 27 factors": (spi, 27, 20, 60),
    }


def hard(bench: Bench) -> None:
    columns = "Baseline", "Best seed", "Worst seed", "Worst over baseline", "Differ from cold", "Change in errors"
    header("Doubtful models: the time for each replicate, and the worst of four seeds", "Data", *columns)
    for name, (data, factors, target, runs) in cases(bench).items():
        baseline = bench.peer("baseline", bench.saved("case", data), factors, runs)
        fit, count = jaxfa.efa(data, factors), 500 if data.shape[1] > 60 else 2000
        repeats = 1 if data.shape[1] > 60 else 3
        times = [seconds(partial(resampled, fit, count, seed), repeats) / count for seed in SEEDS]
        different, change = np.max([against_cold(fit, count, seed) for seed in SEEDS], axis=0)
        if different > MOST_DIFFERENT or change > MOST_CHANGE_IN_ERRORS:
            bench.missed.append(f"accuracy of {name}")
        ratio = bench.ratio(name, baseline, max(times), target)
        row(name, *map(duration, (baseline, min(times), max(times))), ratio, f"{different:.1%}", f"{change:.1%}")


def against_cold(fit: jaxfa.Fit, count: int, seed: int) -> tuple[float, float]:
    """The share of replicates that fresh fits would change, and the mean change in the loadings' standard errors."""
    default, cold = (jaxfa.bootstrap(fit, count, seed=seed, start=start, progress=False) for start in ("auto", "cold"))
    differences = np.abs(default.replicates.loadings - cold.replicates.loadings).max(axis=(1, 2))
    return (differences > ANOTHER_OPTIMUM).mean(), np.abs(default.se.loadings / cold.se.loadings - 1).mean()
