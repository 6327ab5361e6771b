"""Any table of observations as a pandas frame of floats, with NaN for gaps."""

import os
from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from jaxfa.errors import InputError, listed


def as_pandas(data: Any) -> pd.DataFrame:
    """A frame with distinct text names. Columns that have no names become V1, V2 and so on."""
    if isinstance(data, str | os.PathLike):
        raise InputError(f"Pass the data, not the name of its file: jaxfa.read({str(data)!r}).")
    if isinstance(data, pd.DataFrame):
        frame = data
    elif isinstance(other := nw.from_native(data, pass_through=True), nw.DataFrame | nw.LazyFrame):
        table = other.lazy().collect()
        frame = pd.DataFrame({name: _from_narwhals(table[name]) for name in table.columns})
    else:
        frame = _from_array(data)
    names = pd.Index([str(name) for name in frame.columns])
    if names.has_duplicates:
        raise InputError(f"More than one column is named {listed(names[names.duplicated()].unique())}. Rename them.")
    return frame.set_axis(names, axis="columns")


def as_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """Ordered categories become 1, 2, 3 and so on, unless they are numbers already."""
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes):
        columns = {name: _numbers(column) for name, column in frame.items()}
        if text := [name for name, column in columns.items() if column is None]:
            raise InputError(_not_numbers(frame, text))
        frame = pd.DataFrame(columns, index=frame.index)
    values = frame.to_numpy(float, copy=True)
    if (infinite := np.isinf(values).any(axis=0)).any():
        raise InputError(
            f"There are infinite values in {listed(frame.columns[infinite])}. Correct them, or make them missing."
        )
    return pd.DataFrame(values, frame.index, frame.columns, copy=False)


def _from_narwhals(column: nw.Series) -> Any:
    if isinstance(column.dtype, nw.Enum):
        return pd.Categorical(column.to_list(), list(column.dtype.categories), ordered=True)
    if column.dtype == nw.Categorical and column.implementation.is_pyarrow():
        return column.to_native().to_pandas().array  # narwhals would lose the order of its categories
    return column.cast(nw.Float64).to_numpy() if column.dtype.is_numeric() else column.to_list()


def _from_array(data: Any) -> pd.DataFrame:
    try:
        if isinstance(data, Mapping):
            return pd.DataFrame(dict(data))
        array = np.asanyarray(data)
    except ValueError as error:
        raise InputError(f"The data is not a rectangular table: {error}") from None
    if array.dtype.names:
        return pd.DataFrame(array)
    if array.ndim != 2:
        raise InputError(f"Expected a table with rows and columns, not an array of shape {array.shape}.")
    return pd.DataFrame(array, columns=[f"V{number + 1}" for number in range(array.shape[1])])


def _numbers(column: pd.Series) -> np.ndarray | None:
    if isinstance(column.dtype, pd.CategoricalDtype):
        values = _numbers(column.cat.categories.to_series())
        if column.cat.ordered and (values is None or (np.diff(values) <= 0).any()):
            values = np.arange(1.0, len(column.cat.categories) + 1)
        return None if values is None else np.append(values, np.nan)[column.cat.codes]
    if column.dtype.kind in "cmM":
        return None
    try:
        return pd.to_numeric(column).to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        return None


def _not_numbers(frame: pd.DataFrame, names: list[Any]) -> str:
    column = frame[names[0]].dropna().astype(str)
    offenders = column[pd.to_numeric(column, errors="coerce").isna()]
    example = f": {names[0]!r} has {offenders.iloc[0][:40]!r} in row {offenders.index[0]}" if len(offenders) else ""
    return f"There are values that are not numbers in {listed(names)}{example}. Recode them, or leave the column out."
