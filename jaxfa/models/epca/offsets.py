"""A known term in the log of each row's expected counts, such as its size or the time for which it was observed."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from jaxfa.data.design import by_row
from jaxfa.data.frames import as_numbers, as_pandas
from jaxfa.errors import InputError, listed

BY_TOTAL, BY_ROW = "total", "values"
WIDEST = 50.0  # of the offsets' range. A wider one is of sizes, and not of their logarithms


class Offsets(NamedTuple):
    """Where a fit's offsets came from, which is where those of new rows must come from."""

    kind: str | None  # `BY_TOTAL`, `BY_ROW`, or None if there are none
    column: str | None = None  # that held them
    means: Any = None  # for totals: of each column of counts, and 0 for the others

    @classmethod
    def of(cls, offset: Any, data: Any) -> Self:
        if offset is None:
            return cls(None)
        if not isinstance(offset, str):
            return cls(BY_ROW)
        if offset in (columns := as_pandas(data).columns):
            return cls(BY_ROW, offset)
        if offset.lower() != BY_TOTAL:
            raise InputError(
                f"offset takes 'total', a value for each row, or the name of a column. There is no column {offset!r} "
                f"among {listed(columns)}."
            )
        return cls(BY_TOTAL)

    def read(self, offset: Any, data: Any, index: pd.Index) -> pd.Series:
        """Those that the user gives for the rows of some data."""
        if isinstance(offset := self.column if offset is None else offset, str):
            frame = as_pandas(data)
            offset = frame[offset].to_numpy() if offset in frame else None
        if offset is None:
            place = f"the column {self.column!r}, or " if self.column else ""
            raise InputError(f"The fit has offsets, so new rows need them too. Give {place}offset=, a value for each.")
        return as_numbers(by_row("offset", offset, index).to_frame("offset"))["offset"]

    def of_totals(self, values: np.ndarray, index: pd.Index | None = None) -> np.ndarray:
        """The log of each row's total over that of an average row which has the same columns."""
        totals, usual = np.nan_to_num(values) @ (self.means > 0), ~np.isnan(values) @ self.means
        if (empty := (totals == 0) & (usual > 0)).any():
            rows = listed(np.flatnonzero(empty) if index is None else index[empty])
            raise InputError(f"The counts are all zero in the rows {rows}, so no offset fits them. Leave those out.")
        return np.log(np.divide(totals, usual, out=np.ones_like(usual), where=usual > 0))[:, None]

    @property
    def description(self) -> str:
        if self.kind == BY_TOTAL:
            return "the log of each row's total count"
        return f"the column {self.column!r}" if self.column else "given for each row"


def checked(offsets: pd.Series) -> np.ndarray:
    """As a column."""
    if offsets.isna().any():
        raise InputError(f"The offset is missing in the rows {listed(offsets.index[offsets.isna()])}. Fill it in.")
    if np.ptp(offsets) > WIDEST:
        raise InputError(
            f"The offsets run from {offsets.min():g} to {offsets.max():g}. They are added to the log of the mean, so "
            "give the logarithm of each row's size."
        )
    return offsets.to_numpy()[:, None]
