"""The cells of a text file or a sheet, as they are written."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxfa.limits import require_memory

BYTES_PER_CELL = 24


@dataclass(frozen=True, eq=False)
class Grid:
    """Rows and columns count from 0 here, and from 1 in messages."""

    table: pa.Table  # of text, with short rows padded
    order: np.ndarray  # where each row of the file is in the table
    lengths: np.ndarray  # the number of cells that each row of the file has
    delimiter: str | None = None
    typed: np.ndarray | None = None  # the cells that a sheet stores as fractions, and NaN for the others

    @classmethod
    def of_rows(cls, rows: Sequence[Sequence[str]], delimiter: str | None = None) -> Self:
        lengths = np.array([len(row) for row in rows], int)
        require_memory(BYTES_PER_CELL * len(rows) * lengths.max(initial=0), "Reading the file", len(rows), "rows")
        columns = [pa.array(cells, pa.string()) for cells in zip_longest(*rows, fillvalue="")]
        table = pa.table({str(place): column for place, column in enumerate(columns or [pa.repeat("", len(rows))])})
        return cls(table, np.arange(len(rows)), lengths, delimiter)

    @property
    def width(self) -> int:
        return self.table.num_columns

    def column(self, place: int, rows: np.ndarray) -> pa.ChunkedArray:
        places = self.order[rows]
        if len(places) and (np.diff(places) == 1).all():
            return self.table[place].slice(places[0], len(places))
        return self.table[place].take(places)

    def stripped(self, place: int, rows: np.ndarray) -> pa.ChunkedArray:
        return pc.utf8_trim_whitespace(self.column(place, rows))

    def is_filled(self, place: int, rows: np.ndarray) -> np.ndarray:
        return pc.not_equal(self.stripped(place, rows), "").to_numpy()

    def cells(self, rows: np.ndarray) -> list[list[str]]:
        """Of a few rows, without the spaces around them."""
        columns = [self.stripped(place, rows).to_pylist() for place in range(self.width)]
        return [list(row) for row in zip(*columns, strict=True)]

    def rows_equal_to(self, cells: Sequence[str]) -> np.ndarray:
        rows = np.arange(len(self.order))
        for place, cell in enumerate(cells):
            if len(rows):
                # Files that were joined end to end keep each one's byte-order mark.
                found = pc.utf8_ltrim(self.stripped(place, rows), "\N{BYTE ORDER MARK}")
                rows = rows[pc.equal(found, cell).to_numpy()]
        return rows
