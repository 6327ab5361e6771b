"""How often a 95% interval holds the true value, which is the same analysis of the population's matrix."""

import multiprocessing
import os
import warnings
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import jaxfa
from benchmarks.bench import Bench, header, row
from jaxfa import Population
from jaxfa.limits import available_cores
from jaxfa.results.measures import best_pairs

DATASETS, REPLICATES = 200, 400
ACCEPTED, LEAST_OF_REAL, WIDEST = (93, 97.5), 90, 1.4
LARGE = 0.4  # loading
BETWEEN_CLUSTERS = 0.05  # the share of the variance
METHODS: dict[str, dict[str, Any]] = {
    "Bootstrap": {"errors": "bootstrap", "replicates": REPLICATES},
    "Jackknife": {"errors": "jackknife"},
    "Sandwich": {"errors": "sandwich"},
    "Percentile": {"errors": "bootstrap", "replicates": REPLICATES, "interval": "percentile"},
}
PARTS = ("large", "small", "phi")


class Cell(NamedTuple):
    population: Population | str  # or the name of real data, whose rows are drawn with replacement
    factors: int
    rows: int = 300
    options: dict[str, Any] | None = None
    missing: float = 0
    clusters: int = 0
    confirmatory: bool = False

    @property
    def suits_study(self) -> bool:
        return isinstance(self.population, Population) and not (self.missing or self.clusters or self.confirmatory)


class Found(NamedTuple):
    covered: Any  # methods x parts, in percent
    widths: Any  # over 3.92 true standard errors
    refused: int  # data sets, which are left out


def simple(factors: int, loadings: list[float]) -> np.ndarray:
    return np.kron(np.eye(factors), np.array(loadings)[:, None])


def crossed(pattern: np.ndarray) -> np.ndarray:
    """The third item of each factor also loads 0.3 on the next, and the fifth -0.2 on the one before."""
    place = np.arange(len(pattern))[:, None] % (len(pattern) // pattern.shape[1])
    return pattern + 0.3 * (place == 2) * np.roll(pattern > 0, 1, 1) - 0.2 * (place == 4) * np.roll(pattern > 0, -1, 1)


def zeros_of(pattern: np.ndarray) -> dict[str, Any]:
    return {"rotation": jaxfa.criteria.target(pattern > 0)}


FOUR, FIVE, SIX = [0.75, 0.68, 0.62, 0.55], [0.75, 0.7, 0.65, 0.6, 0.55], [0.7, 0.65, 0.6, 0.6, 0.55, 0.5]
ONE_PAIR = np.eye(4) + 0.7 * np.pad([[0, 1], [1, 0]], (0, 2))
DECAYING = 0.7 ** abs(np.arange(5) - np.arange(5)[:, None])
UNEQUAL = [[1, 0.25, 0.35], [0.25, 1, 0.45], [0.35, 0.45, 1]]

# The form and the constants of the debiased interval were chosen on other samples of populations like these.
TUNED = {
    "2 x 4, 0.7": Cell(Population(simple(2, FOUR), 0.7), 2),
    "3 x 4, 0.3": Cell(Population(simple(3, FOUR), 0.3), 3),
    "3 x 5, 0.7, n = 500": Cell(Population(simple(3, FIVE), 0.7), 3, 500),
    "4 x 5 weak, 0.5": Cell(Population(simple(4, [0.7, 0.6, 0.6, 0.5, 0.5]), 0.5), 4),
    "6 x 4, 0.5, n = 500": Cell(Population(simple(6, FOUR), 0.5), 6, 500),
    "8 x 4, 0.3": Cell(Population(simple(8, FOUR), 0.3), 8),
    "4 x 4, one pair 0.7": Cell(Population(simple(4, FOUR), ONE_PAIR), 4),
    "3 x 6, 0.4, cross-loadings, model error": Cell(Population(crossed(simple(3, SIX)), 0.4, model_error=0.05), 3),
    "5 x 4, 0.4, CF-varimax": Cell(Population(simple(5, FOUR), 0.4), 5, options={"rotation": "cf-varimax"}),
    "4 x 4, 0.5, geomin": Cell(Population(simple(4, FOUR), 0.5), 4, options={"rotation": "geomin"}),
    "4 x 4, 0.6, target": Cell(Population(simple(4, FOUR), 0.6), 4, options=zeros_of(simple(4, FOUR))),
    "4 x 4, 0.5, ML": Cell(Population(simple(4, FOUR), 0.5), 4, options={"method": "ml"}),
    "Rows of holzinger24, 4 factors": Cell("holzinger24", 4),
    "Rows of bfi, 5 factors": Cell("bfi", 5),
    "Rows of ability, 3 factors, Pearson": Cell("ability", 3, options={"correlation": "pearson"}),
}
HELD_OUT = {
    "2 x 6, 0.6": Cell(Population(simple(2, SIX), 0.6), 2),
    "4 x 4, 0.5, n = 1,000": Cell(Population(simple(4, FOUR), 0.5), 4, 1000),
    "5 x 5, 0.6, n = 500": Cell(Population(simple(5, FIVE), 0.6), 5, 500),
    "7 x 4, 0.4, n = 500": Cell(Population(simple(7, FOUR), 0.4), 7, 500),
    "5 x 5, from 0.24 to 0.7, n = 500": Cell(Population(simple(5, FIVE), DECAYING), 5, 500),
    "4 x 6, 0.3, cross-loadings, model error, geomin": Cell(
        Population(crossed(simple(4, SIX)), 0.3, model_error=0.1), 4, options={"rotation": "geomin"}
    ),
    "4 x 5, 0.5, CF-equamax": Cell(Population(simple(4, FIVE), 0.5), 4, options={"rotation": "cf-equamax"}),
    "3 x 6, 0.5, cross-loadings, target": Cell(
        Population(crossed(simple(3, SIX)), 0.5), 3, options=zeros_of(simple(3, SIX))
    ),
    "3 x 5, 0.6, ML": Cell(Population(simple(3, FIVE), 0.6), 3, options={"method": "ml"}),
    "3 x 4, skewed": Cell(Population(simple(3, FOUR), UNEQUAL, skewness=2), 3),
    "3 x 4, ordinal, polychoric": Cell(
        Population(simple(3, FOUR), UNEQUAL, thresholds=[-1.3, -0.6, 0.1, 0.9]),
        3,
        options={"correlation": "polychoric"},
    ),
    "3 x 5, 0.5, a tenth missing, pairwise": Cell(Population(simple(3, FIVE), 0.5), 3, missing=0.1),
    "3 x 4, 0.3, 6 clusters": Cell(Population(simple(3, FOUR), 0.3), 3, clusters=6),
    "3 x 4, 0.3, 20 clusters": Cell(Population(simple(3, FOUR), 0.3), 3, clusters=20),
    "3 x 4, 0.6, CFA, with omega for small loadings": Cell(Population(simple(3, FOUR), 0.6), 3, confirmatory=True),
}
CELLS = HELD_OUT | TUNED


def coverage(bench: Bench) -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each worker has one core
    with ProcessPoolExecutor(available_cores(), multiprocessing.get_context("spawn")) as pool:
        for title, cells in (("held out", HELD_OUT), ("used in tuning", TUNED)):
            header(f"Coverage of large loadings / small loadings / Phi, {title}", "Population", *METHODS, "Widest")
            for name, cell in cells.items():
                if cell.population in ("bfi", "ability") and not bench.data:
                    continue
                summarise(bench, name, studied(name) if cell.suits_study else one_by_one(name, bench.data, pool))


def summarise(bench: Bench, name: str, found: Found) -> None:
    covered, widths, refused = found
    least, most = (LEAST_OF_REAL, 100) if isinstance(CELLS[name].population, str) else ACCEPTED
    if not least <= np.min(covered[:-1]) <= np.max(covered[:-1]) <= most or np.max(widths[:-1]) > WIDEST:
        bench.missed.append(f"coverage of {name}")
    shares = (" / ".join(f"{share:.1f}" for share in method) for method in covered)
    row(name + (f" ({refused} refused)" if refused else ""), *shares, f"{np.max(widths[:-1]):.2f}")


def studied(name: str) -> Found:
    cell, (true_fit, _, parts) = CELLS[name], truth(name, None)
    options = {"rotation": "oblimin", "seed": 1} | (cell.options or {})
    stack = cell.population.sample(cell.rows, DATASETS, seed=1)
    fits = jaxfa.efa_many(stack, cell.factors, align_to=true_fit.loadings, **options)
    estimates = np.hstack([fits.loadings.reshape(DATASETS, -1), fits.phi[:, *np.tril_indices(cell.factors, -1)]])
    spreads = np.array([np.nanstd(estimates, axis=0)[part].mean() for part in parts])
    study = partial(jaxfa.study, cell.population, cell.rows, options.pop("rotation"), datasets=DATASETS, **options)
    results = [study(**method) for method in METHODS.values()]
    covered, widths = (
        np.array([[one[f"{part}_{column}"].mean() for part in PARTS] for one in results])
        for column in ("coverage", "width")
    )
    refused = np.any([one["large_coverage"].isna() for one in results], axis=0).sum()
    return Found(100 * covered, widths / 3.92 / spreads, refused)


def one_by_one(name: str, folder: Path | None, pool: Executor) -> Found:
    """For what `study` cannot draw or fit: real rows, missing values, clusters and confirmatory models."""
    found = np.array(list(pool.map(partial(limits, name, folder), range(DATASETS), chunksize=10)))
    true, parts = truth(name, folder)[1:]
    covered, widths = [], []
    for estimates, lower, upper in (one[:, np.isfinite(one).all(axis=(0, 2))] for one in found.transpose(1, 2, 0, 3)):
        covered.append([100 * ((lower <= true) & (true <= upper))[:, part].mean() for part in parts])
        widths.append([(upper - lower)[:, part].mean() / 3.92 / estimates.std(axis=0)[part].mean() for part in parts])
    return Found(covered, widths, np.isnan(found).any(axis=(1, 2, 3)).sum())


@cache
def real_rows(name: str, folder: Path | None) -> np.ndarray:
    frame = jaxfa.example(name) if name == "holzinger24" or not folder else jaxfa.read(folder / f"{name}.csv")
    return frame.dropna().to_numpy(float)


def fitted(cell: Cell, data: Any, **options: Any) -> Any:
    if not cell.confirmatory:
        return jaxfa.efa(data, cell.factors, **options)
    scales = np.array_split(cell.population.labels.variables, cell.factors)
    return jaxfa.cfa("\n".join(f"f{n} =~ {' + '.join(items)}" for n, items in enumerate(scales)), data, std_lv=True)


def flat(source: Any, move: np.ndarray, cell: Cell) -> np.ndarray:
    """The loadings, then Phi, then any omegas, with the factors moved."""
    phi = (move.T @ source.phi @ move)[np.tril_indices(len(move), -1)]
    return np.concatenate([(source.loadings @ move).ravel(), phi, source.omega if cell.confirmatory else []])


@cache
def truth(name: str, folder: Path | None) -> tuple[Any, np.ndarray, list[np.ndarray]]:
    """The population's fit, its values, and which of them are large loadings, small ones and correlations."""
    cell = CELLS[name]
    if isinstance(cell.population, str):
        matrix = np.corrcoef(real_rows(cell.population, folder).T)
    else:
        matrix = pd.DataFrame(cell.population.matrix, *[list(cell.population.labels.variables)] * 2)
    options = {key: value for key, value in (cell.options or {}).items() if key != "correlation"}
    fit = fitted(cell, jaxfa.Correlations(matrix, n=10**6), **options)
    values = flat(fit, np.eye(cell.factors), cell)
    places, pairs = np.arange(len(values)) - fit.loadings.size, cell.factors * (cell.factors - 1) // 2
    small = places >= pairs if cell.confirmatory else (places < 0) & (abs(values) < LARGE)
    return fit, values, [(places < 0) & (abs(values) >= LARGE), small, (places >= 0) & (places < pairs)]


def drawn(cell: Cell, folder: Path | None, number: int) -> tuple[Any, dict[str, Any]]:
    """One data set, and the options that its design calls for."""
    random = np.random.default_rng([1, number])
    if isinstance(cell.population, str):
        return random.choice(real_rows(cell.population, folder), cell.rows), {}
    values = cell.population.numbered(cell.rows + cell.clusters, np.array([number]), seed=1)[0]
    data = pd.DataFrame(values[: cell.rows], columns=list(cell.population.labels.variables))
    if cell.clusters:
        clusters = np.arange(cell.rows) % cell.clusters
        shared = values[cell.rows :][clusters]
        return (1 - BETWEEN_CLUSTERS) ** 0.5 * data + BETWEEN_CLUSTERS**0.5 * shared, {"clusters": clusters}
    if cell.missing:
        return data.mask(random.random(data.shape) < cell.missing), {"missing": "pairwise"}
    return data, {}


def limits(name: str, folder: Path | None, number: int) -> np.ndarray:
    """For each method, one data set's estimates and limits, with the factors in the order and signs of the truth."""
    warnings.simplefilter("ignore")
    cell, (true_fit, values, _) = CELLS[name], truth(name, folder)
    data, design = drawn(cell, folder, number)
    fit = fitted(cell, data, **cell.options or {}, **design)
    overlap = fit.loadings.T @ true_fit.loadings
    move = np.zeros_like(overlap)
    move[best_pairs(overlap)] = np.sign(overlap[best_pairs(overlap)])
    boot = cache(lambda: jaxfa.bootstrap(fit, REPLICATES, seed=number, threads=1))
    intervals = (
        lambda: boot().interval(),
        lambda: jaxfa.jackknife(fit, threads=1).interval(),
        lambda: jaxfa.standard_errors(fit, threads=1).interval(),
        lambda: boot().interval(method="percentile"),
    )
    found = np.full((len(intervals), 3, len(values)), np.nan)
    for place, interval in enumerate(intervals):
        try:
            ends = [flat(end, move, cell) for end in interval()[:2]]
        except jaxfa.InputError:
            continue
        found[place] = flat(fit, move, cell), *np.sort(ends, axis=0)  # a change of sign swaps the limits
    return found
