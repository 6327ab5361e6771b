"""Numbers as the cells of a table."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jaxfa.errors import number_between, whole_number

SMALLEST_P = 0.001  # that three places can show
SALIENT = 0.32  # the least loading that counts: a tenth of an item's variance


class Salient(str):
    """A cell that is set in bold, where the format has that."""

    least = SALIENT  # the size that made it so


@dataclass(frozen=True)
class Style:
    """How to print loadings: `sort` groups variables by factor, `blank` hides smaller ones, `bold` marks larger."""

    sort: bool = False
    blank: float = 0.0
    digits: int = 2
    bold: float | None = SALIENT

    def __post_init__(self) -> None:
        whole_number("digits", self.digits, 0, 15)
        if self.blank != 0:
            number_between("blank", self.blank, 0, np.inf)
        if self.bold is not None:
            number_between("bold", self.bold, 0, np.inf)

    def numbers(self, values: pd.DataFrame) -> pd.DataFrame:
        return values.map(self.number)

    def number(self, value: float, more: int = 0) -> str:
        """With `more` digits than the rest, and blank if it is missing."""
        return "" if pd.isna(value) else f"{value:z.{self.digits + more}f}"

    def table(self, frame: pd.DataFrame, more: int = 0) -> pd.DataFrame:
        """Any frame: fractions as numbers, p-values to three places, and all else as it is."""

        def cells(column: pd.Series) -> pd.Series:
            if column.name == "p_value":
                return column.map(lambda p: "" if pd.isna(p) else "<.001" if p < SMALLEST_P else f"{p:.3f}")
            if column.dtype.kind == "f":
                return column.map(lambda value: self.number(value, more))
            return column.astype(object).map(lambda value: "" if pd.isna(value) else str(value))

        return pd.DataFrame({name: cells(frame[name]) for name in frame}, frame.index)

    def intervals(self, estimate: pd.DataFrame, lower: pd.DataFrame, upper: pd.DataFrame) -> pd.DataFrame:
        def aligned(values: pd.DataFrame) -> pd.DataFrame:
            return self.numbers(values).apply(lambda column: column.str.rjust(column.str.len().max()))

        return self.numbers(estimate) + " [" + aligned(lower) + ", " + aligned(upper) + "]"

    def emphasised(self, cells: pd.DataFrame, standardised: np.ndarray) -> pd.DataFrame:
        """With the salient loadings marked. They are the first columns of the cells."""
        marked = cells.to_numpy(object, copy=True)
        for row, column in np.argwhere(np.abs(standardised) >= (self.bold or np.inf)):
            if marked[row, column]:
                marked[row, column] = cell = Salient(marked[row, column])
                cell.least = self.bold or SALIENT
        return pd.DataFrame(marked, cells.index, cells.columns, dtype=object)

    def by_variable(
        self, cells: pd.DataFrame, values: pd.DataFrame, loadings: np.ndarray, *beside: pd.DataFrame
    ) -> pd.DataFrame:
        """A variables x factors table, blanked where `values` are small and sorted by the `loadings`."""
        table = pd.concat([cells.mask(values.abs() < self.blank, ""), *beside], axis="columns")
        return table.iloc[by_factor(loadings)] if self.sort else table


def p_value(p: float) -> str:
    return "p < .001" if p < SMALLEST_P else f"p = {p:.3f}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def band(value: float, floors: Mapping[str, float], otherwise: str) -> str:
    """The customary word for a value: the first whose floor it reaches."""
    return "" if np.isnan(value) else next((word for word, floor in floors.items() if value >= floor), otherwise)


def percentages(shares: pd.DataFrame, digits: int = 0) -> pd.DataFrame:
    return shares.map(lambda share: f"{share:z.{digits}%}")


def below_diagonal(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.mask(~np.tri(len(cells), k=-1, dtype=bool), "").iloc[1:, :-1]


def by_factor(loadings: np.ndarray) -> np.ndarray:
    """The order that groups variables under their strongest factor, strongest first."""
    sizes = np.abs(loadings)
    return np.lexsort((-sizes.max(axis=1), sizes.argmax(axis=1)))
