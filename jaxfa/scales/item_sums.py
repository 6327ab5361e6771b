"""Sum and mean scores, in the items' own units."""

from typing import Any

import numpy as np
import pandas as pd

from jaxfa.errors import InputError, listed
from jaxfa.matrices.source import Source

LEAST_SHARE_OF_RANGE = 0.5  # an item whose answers span no more of its scale's is taken to have a range of its own


def mirrors(keys: np.ndarray, source: Source, limits: Any) -> np.ndarray:
    """Variables x factors: what a reversed item is taken from, which is its lowest plus its highest answer."""
    if limits is not None:
        return np.where(keys < 0, sum(_checked(limits, source)), 0.0)
    found = np.zeros(keys.shape)
    for item, factor in np.argwhere(keys < 0):
        if declared := source.scaling.coding.categories.get(source.variables[item]):
            found[item, factor] = min(declared.values()) + max(declared.values())
        elif source.ranges is None:
            raise InputError(f"Reversing {source.variables[item]!r} needs its lowest and highest answer: give limits.")
        else:  # nobody may have given one item's most extreme answer
            own, scale = source.ranges[:, item], source.ranges[:, keys[:, factor] != 0]
            shared = np.ptp(own) > LEAST_SHARE_OF_RANGE * np.ptp(scale) and not (scale % 1).any()
            found[item, factor] = scale.min() + scale.max() if shared else own.sum()
    return found


def _checked(limits: Any, source: Source) -> tuple[float, float]:
    try:
        lowest, highest = map(float, limits)
    except TypeError, ValueError:
        lowest = highest = np.nan
    if isinstance(limits, str) or not -np.inf < lowest < highest < np.inf:
        raise InputError(f"limits takes the lowest and the highest possible answer, such as (1, 5), not {limits!r}.")
    if source.ranges is not None and (outside := (source.ranges[0] < lowest) | (source.ranges[1] > highest)).any():
        raise InputError(f"{listed(np.array(source.variables)[outside])} has answers outside the limits {limits}.")
    return lowest, highest


def keyed_sums(rows: pd.DataFrame, missing: np.ndarray, keys: np.ndarray, mirrors: np.ndarray) -> np.ndarray:
    """An item that is missing counts as the mean of the row's other items in the scale."""
    present, members = (~missing).astype(float), np.abs(keys)
    totals, counts = np.where(missing, 0, rows.to_numpy()) @ keys + present @ mirrors, present @ members
    return totals * members.sum(axis=0) / np.where(counts > 0, counts, np.nan)
