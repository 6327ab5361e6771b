"""How often the recommended number of factors is the true one, beside each single rule."""

import multiprocessing
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

import jaxfa
from benchmarks.bench import Bench, header, row
from jaxfa.limits import available_cores
from jaxfa.models.efa.options import most_factors

DATASETS, DRAWS, SEED = 40, 200, 2027
MEAN_TARGET, CELL_TARGET = 90, 70  # percent; the second wherever a single rule reaches it
SCENARIOS = ("normal", "a weak factor", "model error", "binary", "skewed")
SKEWED = ndtri([0.5, 0.75, 0.88, 0.96])


class Cell(NamedTuple):
    factors: int
    items: int  # on each factor
    correlation: float
    n: int
    scenario: str

    def population(self) -> jaxfa.Population:
        pattern = np.kron(np.eye(self.factors), np.linspace(0.8, 0.6, self.items)[:, None])
        if self.scenario == "a weak factor":
            pattern[-self.items :, -1] = np.linspace(0.55, 0.45, self.items)
        thresholds = {
            "binary": np.random.default_rng(SEED).permutation(np.linspace(-1.2, 1.2, len(pattern)))[:, None],
            "skewed": [SKEWED if item % 2 else -SKEWED[::-1] for item in range(len(pattern))],
        }.get(self.scenario)
        if self.scenario == "model error":
            return jaxfa.Population(pattern, self.correlation, model_error=0.15, seed=self.n + self.items)
        return jaxfa.Population(pattern, self.correlation, thresholds=thresholds)


SIZES = (200, 500, 2000)
SHAPES = ((3, 3), (4, 4), (2, 6), (4, 8))  # factors, and items on each
CELLS = [
    *(Cell(*shape, *rest) for shape in SHAPES for rest in product((0.0, 0.3, 0.6), SIZES, SCENARIOS)),
    *(Cell(1, 12, 0.0, *rest) for rest in product(SIZES, SCENARIOS)),
]


def retention(bench: Bench) -> None:
    with ProcessPoolExecutor(available_cores(), multiprocessing.get_context("spawn")) as pool:
        right = pd.DataFrame(
            pool.map(percent_right, CELLS, chunksize=15), pd.MultiIndex.from_tuples(CELLS, names=Cell._fields)
        )
    header("Data sets in which the number of factors is right, in percent", "Cells", *right)
    row(f"All {len(right)}", *right.mean().map("{:.1f}".format))
    for part in ("correlation", "items", "n", "scenario"):
        for value, shares in right.groupby(part, sort=False).mean().iterrows():
            row(f"{part}: {value}", *shares.map("{:.0f}".format))

    others = right.drop(columns="recommended")
    short = right[(right["recommended"] < CELL_TARGET) & (others.max(axis="columns") >= CELL_TARGET)].index
    header(f"Cells in which only another rule reaches {CELL_TARGET}%", *Cell._fields, "recommended", "best rule")
    for cell in short:
        row(*cell, f"{right['recommended'][cell]:.0f}", f"{others.loc[cell].idxmax()} {others.loc[cell].max():.0f}")
    if right["recommended"].mean() < MEAN_TARGET:
        bench.missed.append("the mean accuracy of the recommended number of factors")
    if len(short):
        bench.missed.append(f"the recommended number of factors in {len(short)} cells")


def percent_right(cell: Cell) -> pd.Series:
    """The single rules see Pearson's correlations."""
    warnings.simplefilter("ignore")
    counts = []
    for data in cell.population().sample(cell.n, DATASETS, seed=SEED):
        matrix = jaxfa.correlate(data, as_is=True)
        found = jaxfa.retention(matrix, draws=DRAWS)
        by_factors = jaxfa.retention(matrix, rules="parallel", parallel="factors", draws=DRAWS)
        by_bic = jaxfa.retention(matrix, rules="fit", factors=min(cell.factors + 1, most_factors(data.shape[1])))
        others = {"parallel, of factors": by_factors.suggested["parallel"], "BIC": by_bic.suggested.get("fit")}
        counts.append({"recommended": found.recommended, **found.suggested, **others})
    return 100 * (pd.DataFrame(counts) == cell.factors).mean()
