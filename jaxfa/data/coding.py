"""How the analysed columns became numbers, so that new rows can be read in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from jaxfa.data.frames import as_numbers, as_pandas
from jaxfa.data.screening import without_codes
from jaxfa.errors import InputError, listed


@dataclass(frozen=True)
class Coding:
    missing_codes: dict[str, list[str]] = field(default_factory=dict)
    categories: dict[str, dict[str, float]] = field(default_factory=dict)  # of ordered columns, by their labels

    @classmethod
    def of(cls, columns: pd.DataFrame, missing_codes: dict[str, list[str]]) -> Self:
        categories = {}
        for name, dtype in columns.select_dtypes("category").dtypes.items():
            if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
                numbers = as_numbers(pd.Series(dtype.categories, dtype=dtype).to_frame(name))[name]
                categories[str(name)] = dict(zip(map(_label, dtype.categories), numbers.tolist(), strict=True))
        return cls({name: codes for name, codes in missing_codes.items() if name in columns}, categories)

    def read(self, data: Any, variables: Sequence[str]) -> pd.DataFrame:
        """The variables of new data, by name; or in order, from an array that has just those columns."""
        frame = as_pandas(data)
        if list(frame.columns) == [f"V{place + 1}" for place in range(len(variables))] and not hasattr(data, "columns"):
            frame = frame.set_axis(list(variables), axis="columns")
        if absent := [name for name in variables if name not in frame]:
            raise InputError(f"The new data has no column {listed(absent)}. Name its columns as the fit's variables.")
        frame = without_codes(frame[list(variables)], self.missing_codes)
        recoded = {name: self._recoded(frame[name]) for name in frame if name in self.categories}
        return as_numbers(frame.assign(**recoded))

    def _recoded(self, column: pd.Series) -> np.ndarray:
        known, (places, labels) = self.categories[str(column.name)], pd.factorize(column)
        if unknown := [label for label in labels if _label(label) not in known]:
            raise InputError(f"{column.name!r} has {listed(unknown)}, where its categories were {listed(known)}.")
        return np.array([*(known[_label(label)] for label in labels), np.nan])[places]


class Scaling(NamedTuple):
    """How to standardise new rows. A declared matrix has no means, and one of correlations no deviations."""

    coding: Coding
    means: Any
    deviations: Any


def _label(category: object) -> str:
    return str(float(category) if isinstance(category, Real) else category)
