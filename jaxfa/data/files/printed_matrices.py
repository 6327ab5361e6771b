"""Finding a symmetric matrix in a grid of text cells, laid out as programs save it or papers print it."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd

from jaxfa.data.files.grid import Grid
from jaxfa.data.files.numerals import decimal_mark, is_number, parsed, possible_marks
from jaxfa.errors import InputError
from jaxfa.limits import MOST_VARIABLES

MARKS = re.compile(r"[*\N{DAGGER}\N{DOUBLE DAGGER}]+$")  # of significance
NO_VALUE = re.compile(r"[-\N{EN DASH}\N{EM DASH}]+|\(.*\)")  # a dash, or a reliability on the diagonal
DESCRIPTIVES = re.compile(r"(?i)m|means?|s\.?d\.?|n|alpha|\N{GREEK SMALL LETTER ALPHA}")
FINEST_PLACE = 40
NUMBERING = re.compile(r"^\d+[.)]\s+")


def square(grid: Grid, header: int | None, decimal: str | None, *, unit: bool) -> pd.DataFrame:
    """A labelled square frame, with NaN in any cells that were left out. `unit` implies a diagonal of ones."""
    heads, labels, cells = _layout(_filled_cells(grid).map(_bare), header)
    numbers = ((f"row {row}", cell) for row, texts in zip(cells.index, cells.to_numpy(), strict=True) for cell in texts)
    values = _numbers(cells, decimal or decimal_mark(numbers, None if unit else grid.delimiter))
    if unit and _lacks_first_row(values):
        values = np.vstack([np.full_like(values[0], np.nan), values])
        labels = labels and [heads[-values.shape[1]] if heads else "V1", *labels]
    values = values[:, : max(len(values), np.flatnonzero(~np.isnan(values).all(axis=0)).max() + 1)]
    values = np.pad(values, ((0, 0), (0, max(len(values) - values.shape[1], 0))), constant_values=np.nan)
    if values.shape[0] != values.shape[1] or np.isnan(values[:, -2:]).all():
        raise InputError(f"The file has {len(cells)} rows of {cells.shape[1]} values, which is no square or triangle.")
    if unit:
        np.fill_diagonal(values, np.nan_to_num(values.diagonal(), nan=1))
    if labels and set(labels) <= set(heads):
        return pd.DataFrame(values, labels, [head for head in heads if head in labels][-len(labels) :])
    named_above = len(heads) == len(values) and (not labels or all(map(is_number, labels)))
    names = heads if named_above else labels or [f"V{place + 1}" for place in range(len(values))]
    return pd.DataFrame(values, names, names)


def _filled_cells(grid: Grid) -> pd.DataFrame:
    """Without blank rows and columns, and with rows numbered as in the file."""
    rows = np.setdiff1d(np.arange(len(grid.order)), grid.rows_equal_to([""] * grid.width))
    if not 0 < len(rows) < 2 * MOST_VARIABLES:
        raise InputError(f"The file has {len(rows):,} rows, which is no square or triangle.")
    cells = np.array(grid.cells(rows), object)
    if grid.fractions is not None:  # written without a decimal mark, since the sheet's text may have either
        typed = ~np.isnan(grid.fractions[rows])
        cells[typed] = [f"{Decimal(cell).scaleb(FINEST_PLACE):.0f}e-{FINEST_PLACE}" for cell in cells[typed]]
    return pd.DataFrame(cells, rows + 1, dtype=object).loc[:, (cells != "").any(axis=0)]


def _is_one(text: str) -> bool:
    return any(parsed(text, mark) == 1 for mark in possible_marks(text))


def _bare(cell: str) -> str:
    cell = MARKS.sub("", cell.strip())
    return "" if NO_VALUE.fullmatch(cell) else cell


def _header_row(grid: pd.DataFrame) -> int:
    """The last row above the numbers that has several names, or counts the columns. 0 if there is none."""
    found = 0
    for row, cells in zip(grid.index, grid.to_numpy(), strict=True):
        filled = [cell.rstrip(".") for cell in cells if cell]
        numbers = [cell for cell in filled if is_number(cell)]
        if len(numbers) > 1 and any(
            numbers == [str(first + place) for place in range(len(numbers))] for first in (0, 1)
        ):
            return row
        if numbers:
            break
        found = row if len(filled) >= max(2, grid.shape[1] / 2) else found
    return found


def _layout(grid: pd.DataFrame, header: int | None) -> tuple[list[str], list[str], pd.DataFrame]:
    """The names above the matrix, those beside it, and its cells: without titles, descriptives or footnotes."""
    top = _header_row(grid) if header is None else header
    above = grid.to_numpy()[grid.index.get_loc(top)] if top in grid.index else None
    body = grid.loc[top + 1 :]
    numbered = np.flatnonzero(body.map(is_number).any(axis="columns"))
    if not len(numbered):
        raise InputError("The file holds no numbers, so it is not a matrix.")
    has_labels = not body.iloc[:, 0].map(is_number).any() or (above is not None and not above[0])
    first = numbered[0]
    # A first variable with a dash on the diagonal has a label and no numbers.
    if has_labels and first > 0 and (above is not None or not _is_one(body.to_numpy()[first, 1])):
        first -= 1
    body = body.iloc[first : numbered[-1] + 1]
    heads = [] if above is None else [cell for cell in above if cell]
    if not has_labels:
        return heads, [], body
    labels, cells = [NUMBERING.sub("", label) for label in body.iloc[:, 0]], body.iloc[:, 1:]

    def is_descriptive(name: str) -> bool:
        return bool(DESCRIPTIVES.fullmatch(name)) and not (name in heads and name in labels)

    if above is None:
        return heads, labels, cells
    cells = cells.loc[[not is_descriptive(name) for name in labels], [not is_descriptive(name) for name in above[1:]]]
    kept = [[name for name in names if not is_descriptive(name)] for names in (heads, labels)]
    return kept[0], kept[1], cells


def _lacks_first_row(values: np.ndarray) -> bool:
    """A triangle printed without its diagonal has nothing to show for the first variable."""
    return bool(np.isnan(values[0, 1:]).all() and abs(values[0, 0]) < 1 and (values.diagonal() != 1).all())


def _numbers(cells: pd.DataFrame, decimal: str) -> np.ndarray:
    numbers = [[parsed(cell, decimal) for cell in row] for row in cells.to_numpy()]
    for row, values, texts in zip(cells.index, numbers, cells.to_numpy(), strict=True):
        if None in values:
            raise InputError(f"Row {row} of the file has {texts[values.index(None)]!r} where a number should be.")
    return np.array(numbers, dtype=float)
