"""The rows that are analysed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxfa.data.frames import as_numbers, as_pandas
from jaxfa.errors import InputError, listed

FEWEST_ROWS = 3


@dataclass(frozen=True, eq=False)
class Sample:
    values: np.ndarray
    variables: tuple[str, ...]
    index: pd.Index  # of the rows kept
    dropped: int
    notes: tuple[str, ...]


def complete_rows(data: Any) -> Sample:
    """Check raw data, and drop the rows that have gaps."""
    frame = as_numbers(as_pandas(data))
    if frame.shape[1] < 2 or len(frame) < FEWEST_ROWS:
        raise InputError(
            f"The data has {len(frame)} rows and {frame.shape[1]} columns. "
            f"It needs at least {FEWEST_ROWS} rows and 2 columns."
        )
    gaps = frame.isna()
    if (empty := gaps.all()).any():
        raise InputError(f"There are no values in {listed(frame.columns[empty])}. Leave the column out.")
    kept = frame[~gaps.any(axis="columns")]
    if len(kept) < FEWEST_ROWS:
        raise InputError(_too_few_rows(gaps, len(kept)))
    values = kept.to_numpy()
    constant = np.ptp(values, axis=0) <= 4 * np.finfo(float).eps * np.abs(values).max(axis=0)
    if constant.any():
        when = " once rows with gaps are dropped" if (frame.loc[:, constant].nunique() > 1).any() else ""
        raise InputError(f"There is no variation in {listed(frame.columns[constant])}{when}. Leave the column out.")
    notes = []
    if looks_like_matrix(values):
        notes.append(
            "The data is square and symmetric, and was analysed as raw scores. "
            "If it is a correlation matrix, pass jaxfa.Correlations(matrix, n=...)."
        )
    return Sample(values, tuple(frame.columns), kept.index, len(frame) - len(kept), tuple(notes))


def looks_like_matrix(values: np.ndarray) -> bool:
    return values.shape[0] == values.shape[1] and np.allclose(values, values.T, atol=0)


def _too_few_rows(gaps: pd.DataFrame, complete: int) -> str:
    present = (~gaps).to_numpy(float)
    if len(apart := np.argwhere(present.T @ present == 0)):
        first, second = gaps.columns[apart[0]]
        return f"{first!r} and {second!r} are never observed in the same row. Leave one of them out."
    worst = gaps.sum().sort_values(ascending=False, kind="stable").index[:3]
    return f"Only {complete} rows are complete. The most gaps are in {listed(worst)}: leave those out."
