"""Any table of observations as a pandas frame of floats, with NaN for missing values."""

import os
import re
import sys
from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import scipy

from jaxfa.data.levels import answers_found
from jaxfa.errors import AnswersInWords, InputError, listed

LONGEST_QUOTED = 40  # characters of a cell, in a message


def as_pandas(data: Any) -> pd.DataFrame:
    """A frame with distinct text names. Columns that have no names become V1, V2 and so on."""
    if isinstance(data, str | os.PathLike):
        raise InputError(f"Pass the data, not the name of its file: jaxfa.read({str(data)!r}).")
    if is_sparse(data):
        raise InputError(f"This does not take a sparse {type(data).__name__}. Pass its .toarray(), or part of it.")
    if isinstance(data, pd.DataFrame):
        frame = _with_categories(data)
    elif isinstance(data, pa.Table | pa.RecordBatch):  # narwhals would lose the order of its categories
        frame = data.to_pandas(ignore_metadata=True)
    elif isinstance(other := nw.from_native(data, pass_through=True), nw.DataFrame | nw.LazyFrame):
        table = other.lazy().collect()
        frame = pd.DataFrame({name: _from_narwhals(table[name]) for name in table.columns})
    else:
        frame = _from_array(data)
    names = pd.Index([str(name) for name in frame.columns.tolist()])
    if names.has_duplicates:
        raise InputError(f"More than one column is named {listed(names[names.duplicated()].unique())}. Rename them.")
    return frame.set_axis(names, axis="columns")


def is_sparse(data: object) -> bool:
    """Whoever has a sparse matrix has imported its module, which the others need not wait for."""
    return "scipy.sparse" in sys.modules and scipy.sparse.issparse(data)


def as_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """Ordered categories become 1, 2, 3 and so on, unless they are numbers already."""
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in set(frame.dtypes)):
        columns = {name: _numbers(column) for name, column in frame.items()}
        if text := [name for name, column in columns.items() if column is None]:
            raise _not_numbers(frame, text)
        frame = pd.DataFrame(columns, index=frame.index)
    values = frame.to_numpy(float, copy=True)
    if (infinite := np.isinf(values).any(axis=0)).any():
        raise InputError(
            f"There are infinite values in {listed(frame.columns[infinite])}. Correct them, or make them missing."
        )
    return pd.DataFrame(values, frame.index, frame.columns, copy=False)


def _with_categories(frame: pd.DataFrame) -> pd.DataFrame:
    """Arrow's dictionaries become pandas' categories, which keep their order."""
    for place, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.ArrowDtype) and pa.types.is_dictionary(dtype.pyarrow_dtype):
            frame = frame.copy(deep=False)
            frame.isetitem(place, pa.array(frame.iloc[:, place]).to_pandas().array)
    return frame


def _from_narwhals(column: nw.Series) -> pd.Categorical | np.ndarray | list:
    if isinstance(column.dtype, nw.Enum):
        return pd.Categorical(column.to_list(), list(column.dtype.categories), ordered=True)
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
    if array.ndim == 0:
        raise InputError(f"Expected a data frame or an array with rows and columns, not a {type(data).__name__}.")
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
    except TypeError, ValueError:
        return None


def _not_numbers(frame: pd.DataFrame, names: list[Any]) -> InputError:
    lead = f"There are values that are not numbers in {listed(names)}"
    if answers := answers_found(frame[names]):
        return AnswersInWords(f"{lead}.", answers)
    column = frame[names[0]].dropna().astype(str)
    if len(offenders := column[pd.to_numeric(column, errors="coerce").isna()]):
        text, row = frame.attrs.get("first_texts", {}).get(names[0], (None, None))
        place = f"row {row} of the file" if text == offenders.iloc[0] else f"row {offenders.index[0]}"
        lead += f": {names[0]!r} has {offenders.iloc[0][:LONGEST_QUOTED]!r} in {place}"
        if re.fullmatch(r"\d+,\d+", offenders.iloc[0]):
            lead += ". If that is a number and no double answer, read the file with decimal set to ','"
    return InputError(f"{lead}. Recode them, declare them as missing codes, or leave the column out.")
