"""Numbers as the cells of a table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jaxfa.errors import number_between, whole_number


@dataclass(frozen=True)
class Style:
    """How to print loadings: `sort` groups variables by factor, and `blank` hides smaller loadings."""

    sort: bool = False
    blank: float = 0.0
    digits: int = 2

    def __post_init__(self) -> None:
        whole_number("digits", self.digits, 0, 15)
        if self.blank != 0:
            number_between("blank", self.blank, 0, np.inf)

    def numbers(self, values: pd.DataFrame) -> pd.DataFrame:
        return values.map(lambda value: f"{value:z.{self.digits}f}")

    def intervals(self, estimate: pd.DataFrame, lower: pd.DataFrame, upper: pd.DataFrame) -> pd.DataFrame:
        def aligned(values: pd.DataFrame) -> pd.DataFrame:
            return self.numbers(values).apply(lambda column: column.str.rjust(column.str.len().max()))

        return self.numbers(estimate) + " [" + aligned(lower) + ", " + aligned(upper) + "]"

    def by_variable(
        self, cells: pd.DataFrame, values: pd.DataFrame, loadings: pd.DataFrame, *beside: pd.DataFrame
    ) -> pd.DataFrame:
        """A variables x factors table, blanked where `values` are small and sorted by the `loadings`."""
        table = pd.concat([cells.mask(values.abs() < self.blank, ""), *beside], axis="columns")
        return table.iloc[by_factor(loadings.to_numpy())] if self.sort else table


def percentages(shares: pd.DataFrame, digits: int = 0) -> pd.DataFrame:
    return shares.map(lambda share: f"{share:z.{digits}%}")


def below_diagonal(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.mask(~np.tri(len(cells), k=-1, dtype=bool), "").iloc[1:, :-1]


def by_factor(loadings: np.ndarray) -> np.ndarray:
    """The order that groups variables under their strongest factor, strongest first."""
    sizes = np.abs(loadings)
    return np.lexsort((-sizes.max(axis=1), sizes.argmax(axis=1)))
