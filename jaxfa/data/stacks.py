"""Many tables of the same variables as one array."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxfa.data.frames import as_numbers, as_pandas
from jaxfa.errors import InputError, listed
from jaxfa.limits import check_variables


def stacked(tables: Any, *, by_rows: bool = False) -> tuple[np.ndarray, tuple[str, ...] | None]:
    """A three-way array, or a list of tables, as floats; and the names of the variables, if they have any.

    The variables are the columns unless `by_rows`. Frames are matched by name, and short tables are padded with NaN.
    """
    if isinstance(tables, Sequence) and not isinstance(tables, str) and len(tables):
        return _from_list(tables, by_rows)
    if np.ndim(tables) != 3 or not np.size(tables):
        raise InputError(f"Expected a list of tables or a three-way array, not something of shape {np.shape(tables)}.")
    check_variables(tables.shape[1 if by_rows else 2])
    return as_numbers(as_pandas(tables.reshape(-1, tables.shape[2]))).to_numpy().reshape(tables.shape), None


def _from_list(tables: Sequence[Any], by_rows: bool) -> tuple[np.ndarray, tuple[str, ...] | None]:
    frames = [as_numbers(as_pandas(table)) for table in tables]
    frames = [frame.T.rename(columns=str) for frame in frames] if by_rows else frames
    names = list(frames[0].columns)
    check_variables(len(names))
    stack = np.full((len(frames), max(map(len, frames)), len(names)), np.nan)
    for number, frame in enumerate(frames):
        if differing := set(frame.columns) ^ set(names):
            raise InputError(f"Table {number} differs from the first in the variables {listed(sorted(differing))}.")
        stack[number, : len(frame)] = frame[names]
    labelled = names != [str(place) for place in range(len(names))]
    return stack.mT if by_rows else stack, tuple(names) if labelled else None
