"""Many tables of the same variables as one array."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxfa.data import screening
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


def table_lengths(tables: Any) -> np.ndarray:
    """The rows of each table, before any padding."""
    return (
        np.array([len(as_pandas(table)) for table in tables])
        if isinstance(tables, Sequence)
        else np.full(*tables.shape[:2])
    )


def without_codes(stack: np.ndarray, codes: dict[str, list[str]], variables: Sequence[str]) -> np.ndarray:
    if not codes:
        return stack
    rows = pd.DataFrame(stack.reshape(-1, len(variables)), columns=list(variables))
    return screening.without_codes(rows, codes).to_numpy().reshape(stack.shape)


def suspects(stack: np.ndarray, variables: Sequence[str]) -> tuple[list[str], dict[str, list[int]]]:
    """As for one table. A code lies at an end of its column, so the stack is searched whole only if one does."""
    numbers, _ = screening.suspects(pd.DataFrame(stack[0], columns=list(variables)))
    rows = pd.DataFrame(stack.reshape(-1, len(variables)), columns=list(variables), copy=False)
    ends = pd.concat([rows.min(), rows.max()]).dropna()
    if not ends.map(screening.looks_like_code).any():
        return numbers, {}
    distinct = pd.DataFrame({name: pd.Series(rows[name].unique()) for name in variables if name not in numbers})
    return numbers, screening.suspects(pd.concat([distinct, distinct]))[1]  # no value is then a case's own number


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
