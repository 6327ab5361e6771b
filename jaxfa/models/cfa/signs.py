"""Which way a factor points, where the model fixes its variance and so leaves that open."""

import numpy as np
import pandas as pd
import scipy

from jaxfa.core.structure import Parts
from jaxfa.models.cfa.specification import Specification

# A first indicator with less than this share of the factor's largest loading has its sign by chance.
SOUND_MARKER = 1 / 3


def reflections(model: Specification) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each set of factors that can change sign together and leave the model as it is, lowest order first.

    With each come the signs that this gives to the free parameters.
    """
    value, found = model.table["value"].fillna(0).to_numpy(), []
    for factors in _tied_by_labels(model):
        signs = _signs_of_rows(model, factors)
        by_parameter = model.free_means(signs)
        if (np.abs(by_parameter) == 1).all() and not value[signs < 0].any():
            found.append((factors, by_parameter))
    return found


def upright(model: Specification, free: np.ndarray, standardised: np.ndarray) -> np.ndarray:
    """As in lavaan, a factor points the way of its first indicator; but of most of them, if that one is weak.

    `standardised` has the standardised estimate of each row of the model's table.
    """
    for factors, signs in reflections(model):
        rows = _free_loadings(model, factors).to_numpy()
        loadings, starts = np.nan_to_num(standardised[rows]), model.table["start"].fillna(0).to_numpy()[rows]
        if not loadings.size:
            continue
        if starts.any():
            direction = loadings @ starts
        elif abs(loadings[0]) >= SOUND_MARKER * np.abs(loadings).max():
            direction = loadings[0]
        else:
            direction = (loadings**3).sum()
        if direction < 0:
            free, standardised = free * signs, standardised * _signs_of_rows(model, factors)
    return free


def aligned(model: Specification, free: np.ndarray, estimate: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A stack of replicates, with each factor pointing as in the estimate. `weights` make parameters comparable."""
    for factors, signs in reflections(model):
        own = model.free_among(_free_loadings(model, factors))
        overlap = free[:, own] @ (estimate * weights)[own]
        free = np.where(overlap[:, None] < 0, free * signs, free)
    return free


def _free_loadings(model: Specification, factors: np.ndarray) -> pd.Series:
    return (model.table["op"] == "=~") & model.table["lhs"].isin(factors) & (model.table["free"] > 0)


def _tied_by_labels(model: Specification) -> list[np.ndarray]:
    """Factors that share a loading's label can only change sign together."""
    factors, is_loading = np.array(list(model.indicators)), model.table["op"] == "=~"
    has = np.array([model.free_among(is_loading & (model.table["lhs"] == name)) for name in factors])
    count, sets = scipy.sparse.csgraph.connected_components(has @ has.T)
    return [factors[sets == number] for number in range(count)]


def _signs_of_rows(model: Specification, factors: np.ndarray) -> np.ndarray:
    signs, table = np.where(np.isin(model.factors, factors), -1.0, 1.0)[:, None], model.blank()
    both, same = signs * signs.T, (1 + table.residuals, 1 + table.intercepts)
    return model.read(Parts(table.loadings + signs.T, both, both, *same, signs))
