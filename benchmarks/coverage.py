"""How often each kind of 95% interval holds the true value, which is the same pipeline's on the population matrix."""

import multiprocessing
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

import jaxfa
from benchmarks.bench import Bench, header, row
from jaxfa import core
from jaxfa.batch.chunks import available_cores
from jaxfa.results.measures import best_pairs

DATASETS, REPLICATES, STUDENTISED_REPLICATES = 1000, 1000, 400
TAILS = np.array([0.025, 0.975])
ACCEPTED = 93, 97  # percent, from n = 300

PATTERN = np.kron(np.eye(3), [[0.75], [0.7], [0.6], [0.55]])
PHI = [[1, 0.25, 0.35], [0.25, 1, 0.45], [0.35, 0.45, 1]]
POPULATIONS = {
    "normal": jaxfa.Population(PATTERN, PHI),
    "skewed": jaxfa.Population(PATTERN, PHI, skewness=2),
    "ordinal": jaxfa.Population(PATTERN, PHI, thresholds=[-1.3, -0.6, 0.1, 0.9]),
    "crowded": jaxfa.Population(np.kron(np.eye(4), [[0.7], [0.6], [0.6], [0.5], [0.5]]), 0.5),
}
CELLS = [*product(("normal", "skewed", "ordinal"), (100, 300, 1000)), ("crowded", 300)]


def coverage(bench: Bench) -> None:
    with ProcessPoolExecutor(available_cores(), multiprocessing.get_context("spawn")) as pool:
        records = {
            cell: pd.DataFrame(pool.map(hits, [(*cell, number) for number in range(DATASETS)], chunksize=25))
            for cell in CELLS
        }
    table = 100 * pd.DataFrame({cell: frame.mean() for cell, frame in records.items()})
    header("Coverage of 95% intervals, in percent", "Of", "Interval", *(f"{kind} {n:,}" for kind, n in CELLS))
    for (part, method), shares in table.sort_index(
        key=lambda keys: keys.map(lambda key: key[0]), kind="stable"
    ).iterrows():
        row(part, method, *("" if np.isnan(share) else f"{share:.1f}" for share in shares))
        held = shares[[cell for cell in CELLS if cell[1] >= 300]]
        if method == "default" and part != "Structure" and not held.between(*ACCEPTED).all():
            bench.missed.append(f"coverage of {part}")
    row("Data sets", "with no interval", *(frame["Phi", "default"].isna().sum() for frame in records.values()))


def hits(task: tuple[str, int, int]) -> dict[tuple[str, str], float]:
    """For one data set, the share of each part's cells that each kind of interval covers."""
    warnings.simplefilter("ignore")
    kind, n, number = task
    data, truth = POPULATIONS[kind].numbered(n, np.array([number]), seed=1)[0], true_fit(kind)
    fit = jaxfa.efa(data, len(truth.factors), correlation="polychoric" if kind == "ordinal" else "pearson")
    overlap = truth.loadings.T @ fit.loadings
    move = np.zeros_like(overlap)
    move[best_pairs(overlap)] = np.sign(overlap[best_pairs(overlap)])
    true = {"loadings": truth.loadings @ move, "phi": move.T @ truth.phi @ move, "structure": truth.structure @ move}
    large = np.abs(true["loadings"]) > 0.3
    parts = {
        "Large loadings": ("loadings", large),
        "Zero loadings": ("loadings", ~large),
        "Phi": ("phi", np.tri(len(move), k=-1, dtype=bool)),
        "Structure": ("structure", np.ones_like(large)),
    }
    return {
        (part, method): ((limits[name][0] <= true[name]) & (true[name] <= limits[name][1]))[cells].mean()
        for method, limits in intervals(fit, data, number, studentise=n == 300 and kind in ("normal", "skewed")).items()
        for part, (name, cells) in parts.items()
        if name in limits
    }


@cache
def true_fit(kind: str) -> jaxfa.Fit:
    population = POPULATIONS[kind]
    return jaxfa.efa(jaxfa.Correlations(population.matrix, n=1000), len(population.phi))


def intervals(fit: jaxfa.Fit, data: np.ndarray, seed: int, *, studentise: bool) -> dict[str, dict[str, Any]]:
    """The lower and upper limits of each quantity, by each method that is not refused."""
    makers = {
        "": lambda: jaxfa.bootstrap(fit, REPLICATES, seed=seed, threads=1),
        "jackknife, ": lambda: jaxfa.jackknife(fit, threads=1),
        "sandwich": lambda: jaxfa.standard_errors(fit),
        "information": lambda: jaxfa.standard_errors(fit, method="information"),
    }
    found: dict[str, dict[str, Any]] = {}
    for name, make in makers.items():
        try:
            errors = make()
            resampled = name in ("", "jackknife, ")
            for method in ("auto", *errors.INTERVALS) if resampled else errors.INTERVALS:
                lower, upper, *_ = errors.interval(method=method)
                label = name + method.replace("auto", "default") if resampled else name
                found[label] = {
                    one: (getattr(lower, one), getattr(upper, one)) for one in ("loadings", "phi", "structure")
                }
        except jaxfa.InputError:
            continue
        if isinstance(errors, jaxfa.Bootstrap):
            found |= {method: {"phi": limits} for method, limits in other_ways(errors).items()}
            found |= {"studentised": {"phi": studentised(errors, data)}} if studentise else {}
    return found


def other_ways(boot: jaxfa.Bootstrap) -> dict[str, Any]:
    """Textbook remedies for Phi, which jaxfa does not offer because they cover no better."""
    off = 1 - np.eye(len(boot.fit.phi))
    estimate, replicates, z = boot.fit.phi * off, boot.survivors("phi") * off, ndtri(TAILS)[:, None, None]
    shares = ndtr(2 * ndtri(np.clip((replicates < estimate).mean(axis=0), 0.001, 0.999)) + z)
    return {
        "Fisher's z": np.tanh(np.arctanh(estimate) + z * np.arctanh(replicates).std(axis=0)),
        "bias-corrected percentile": np.take_along_axis(
            np.sort(replicates, 0), (shares * len(replicates)).astype(int).clip(max=len(replicates) - 1), 0
        ),
        "normal, less the bias": estimate - boot.bias.phi + z * boot.se.phi,
    }


def studentised(boot: jaxfa.Bootstrap, data: np.ndarray) -> np.ndarray:
    """The bootstrap-t, in which each replicate is divided by its own sandwich error."""
    fit, numbers = boot.fit, np.arange(STUDENTISED_REPLICATES)
    with jax.enable_x64(True):
        phi, errors = map(np.asarray, _with_errors(data, boot.settings.seed, numbers, fit.loadings, fit.structure))
    pivots = (phi - fit.phi) / (errors + np.eye(len(fit.phi)))
    return fit.phi - jaxfa.standard_errors(fit).se.phi * np.nanquantile(pivots, TAILS[::-1], axis=0)


@jax.jit
def _with_errors(data: Any, seed: Any, numbers: Any, loadings: Any, structure: Any) -> Any:
    def phi_of(weights: Any) -> Any:
        unrotated = core.extract(core.correlate(data, weights), loadings.shape[1]).loadings
        rotation = core.rotate(unrotated, "oblimin", starts=core.start_near(unrotated, structure)[None])
        return (core.align(rotation.solution, loadings).phi,) * 2

    def replicate(number: Any) -> Any:
        weights = core.bootstrap_counts(seed, number, len(data)).astype(float)
        slopes, phi = jax.jacrev(phi_of, has_aux=True)(weights)
        return phi, jnp.sqrt(slopes**2 @ weights)

    return jax.lax.map(replicate, numbers)
