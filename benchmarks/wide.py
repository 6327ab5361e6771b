"""Many variables or many factors, by ML and varimax, beside scikit-learn's `FactorAnalysis`."""

import multiprocessing
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import jax
import numpy as np

import jaxfa
from benchmarks.bench import Bench, duration, header, once, peak_gibibytes, row, seconds

SHAPES = (200, 20_000, 10), (3000, 384, 50)  # rows, variables and factors
ONE_START = {"starts": 1, "extraction_starts": 1}
TARGETS = {"One start": 2, "Default starts": 1 / 3, "A replicate": 8}  # times the speed of one of its fits
MOST_GIBIBYTES = 1
REPLICATES = 32


def table(rows: int, variables: int, factors: int) -> np.ndarray:
    """Each variable has one large loading, small ones on all the other factors, and a noise of its own size."""
    random = np.random.default_rng(0)
    pattern = random.normal(0, 0.3 / factors**0.5, (variables, factors))
    pattern[np.arange(variables), np.arange(variables) % factors] = random.uniform(0.4, 0.9, variables)
    noise = random.normal(size=(rows, variables)) * random.uniform(0.5, 1, variables)
    return random.normal(size=(rows, factors)) @ pattern.T + noise


def fitted(data: np.ndarray, factors: int, **starts: Any) -> jaxfa.Fit:
    return jaxfa.efa(data, factors, method="ml", rotation="varimax", device="cpu", **starts)


def log_likelihood(data: np.ndarray, loadings: np.ndarray, uniquenesses: np.ndarray) -> float:
    """Of the mean row, by Woodbury's identity."""
    rows, whitened = (data - data.mean(axis=0)) / uniquenesses**0.5, loadings / uniquenesses[:, None] ** 0.5
    inner, scores = np.eye(loadings.shape[1]) + whitened.T @ whitened, rows @ whitened
    squares = (rows**2).sum() - (np.linalg.solve(inner, scores.T) * scores.T).sum()
    return -(np.log(2 * np.pi * uniquenesses).sum() + np.linalg.slogdet(inner)[1] + squares / len(data)) / 2


def wide(bench: Bench) -> None:
    from sklearn.decomposition import FactorAnalysis

    header("ML and varimax, once compiled", "Rows x variables, factors", "Job", "jaxfa", "scikit-learn's fit", "Ratio")
    details = []
    for rows, variables, factors in SHAPES:
        name, data = f"{rows:,} x {variables:,}, {factors}", table(rows, variables, factors)
        theirs = FactorAnalysis(factors, rotation="varimax")
        peer, fit = seconds(partial(theirs.fit, data), repeats=1), fitted(data, factors, **ONE_START)
        resampled = partial(jaxfa.bootstrap, fit, start="warm", device="cpu", progress=False)
        resampled(2)
        times = (
            seconds(partial(fitted, data, factors, **ONE_START)),
            seconds(partial(fitted, data, factors), repeats=1),
            once(lambda resampled=resampled: resampled(REPLICATES).se.loadings) / REPLICATES,
        )
        for (job, target), ours in zip(TARGETS.items(), times, strict=True):
            row(name, job, duration(ours), duration(peer), bench.ratio(f"{name}: {job}", peer, ours, round(target, 3)))
        deviations = data.std(axis=0)
        gain = log_likelihood(data, fit.loadings * deviations[:, None], fit.uniquenesses * deviations**2)
        gain -= log_likelihood(data, theirs.components_.T, theirs.noise_variance_)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            peak = pool.submit(peak_of_fit, rows, variables, factors).result()
        bench.missed += [f"{name}: likelihood"] * bool(gain < 0) + [f"{name}: memory"] * (peak > MOST_GIBIBYTES)
        details.append((name, f"{rows * gain:.2g}", f"{peak:.2f} GiB"))
    header("From one start", "Rows x variables, factors", "Log likelihood, less scikit-learn's", "Peak memory")
    for cells in details:
        row(*cells)


def peak_of_fit(rows: int, variables: int, factors: int) -> float:
    """Of a new process, with its data and its compilation."""
    warnings.simplefilter("ignore")
    jax.config.update("jax_platforms", "cpu")
    fitted(table(rows, variables, factors), factors, **ONE_START)
    return peak_gibibytes()
