"""A model as the arrows of its path diagram."""

from typing import NamedTuple

import numpy as np
import pandas as pd

LEAST_PATH = 0.3  # by default, of an exploratory model, which has a path from every factor to every variable

Arrows = dict[tuple[str, str], float]


class Paths(NamedTuple):
    variables: list[str]
    factors: list[str]
    loadings: Arrows  # from a factor to a variable or a lower factor
    correlations: Arrows
    sort: bool = True  # whether to group the variables by factor, or keep their order
    least: float = 0.0  # the size below which paths were left out
    regressions: Arrows | None = None  # from a predictor to its outcome
    general: int | None = None  # the place among the factors of a bifactor model's general one


def loading_arrows(loadings: pd.DataFrame, least: float) -> Arrows:
    """Each row's largest loading, and any other of at least this size. A row's largest comes first."""
    arrows: Arrows = {}
    for name, row in loadings.iterrows():
        ranked = row.iloc[np.argsort(-row.abs().to_numpy())]
        arrows |= {
            (str(factor), str(name)): value
            for place, (factor, value) in enumerate(ranked.items())
            if not place or abs(value) >= least
        }
    return arrows


def correlation_arrows(phi: pd.DataFrame, least: float) -> Arrows:
    pairs = np.argwhere(np.triu(phi.abs().to_numpy() >= max(least, 1e-6), 1))
    return {(phi.index[row], phi.columns[column]): float(phi.to_numpy()[row, column]) for row, column in pairs.tolist()}
