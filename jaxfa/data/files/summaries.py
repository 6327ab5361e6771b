"""Rows of means, standard deviations and totals, which are no cases."""

import re

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from jaxfa.data.files.column import Column
from jaxfa.data.files.grid import Grid
from jaxfa.data.files.habits import Habits, Row
from jaxfa.data.files.numerals import is_number

LABELS = (
    r"(?i)^ *((grand |sub-?)?(totals?|sums?|means?|averages?)|medians?|variances?|counts?|minimum|maximum|"
    r"(standard|std?\.?) ?(dev(iations?|\.)?|error)|summe|gesamt|mittelwert|m|s\.?d\.?|std|avg|se|n|min|max) ?:? *$"
)
LONGEST_INITIALS = 3  # a label no longer than this may as well be someone's name
LAST_ROWS, COLUMNS_TO_CHECK = 12, 6
FEWEST_CASES = 3
ROWS_AT_ONCE = 10_000
COINCIDENCE = 2e-4  # the greatest chance that a case would match a statistic as well as a row without a label does
UNLIKE_ANY_CASE = 0.01  # the chance of a value far beyond a column's range, or of a fraction among whole numbers


def labelled_summaries(grid: Grid, rows: np.ndarray, habits: Habits) -> np.ndarray:
    """Those of the rows whose first cell says that they are summaries."""
    place = next((place for place in range(grid.width) if grid.is_filled(place, rows[:LAST_ROWS]).any()), 0)
    rows = rows[grid.as_text(place, rows)]
    cells = grid.column(place, rows)
    labels = pc.unique(cells.filter(pc.match_substring_regex(cells, LABELS)))
    if not len(labels):
        return rows[:0]
    words = habits.holds_words(place)

    def is_summary(label: str) -> bool:
        fits = habits.fits(place, label.strip())
        return not words if fits else fits is False or len(label.strip()) > LONGEST_INITIALS

    summaries = labels.filter([is_summary(label) for label in labels.to_pylist()])
    return rows[pc.is_in(cells, summaries).to_numpy()]


def closing_summaries(grid: Grid, rows: np.ndarray, first_cases: list[list[str]], habits: Habits) -> np.ndarray:
    """The last rows, from the first of them whose numbers are a statistic of the rows above, in any language."""
    columns = list(zip(*first_cases, strict=True))
    numeric = [place for place, cells in enumerate(columns) if sum(map(is_number, cells)) > len(cells) / 2]
    places = list(dict.fromkeys([*numeric[:1], *numeric[-COLUMNS_TO_CHECK:]]))
    start = max(len(rows) - LAST_ROWS, FEWEST_CASES)
    candidates = {
        start + offset: row
        for offset, row in enumerate(grid.cells(rows[start:]))
        if not any(habits.fits(place, cell) and not is_number(cell) for place, cell in enumerate(row))
        and (
            len(rows) <= len(first_cases) + LAST_ROWS or any(row[place] not in columns[place] for place in [0, *places])
        )
    }
    if len(places) < 2 or not candidates:
        return rows[:0]
    values = [_numbers(Column(grid, place, rows)) for place in places]
    above = _Statistics(len(places))
    for first in range(0, start, ROWS_AT_ONCE):
        above.add(np.array([column[first : min(first + ROWS_AT_ONCE, start)] for column in values]).T)
    for position in range(start, len(rows)):
        numbers = np.array([column[position] for column in values])
        if row := candidates.get(position):
            labelled = any(
                habits.fits(place, cell) is False for place, cell in enumerate(row) if habits.is_strict(place)
            )
            if above.describe(numbers, _last_digit(row, places), labelled):
                return rows[position:]
        above.add(numbers[None])
    return rows[:0]


def _numbers(column: Column) -> np.ndarray:
    decimal = "," if column.marked and all("," in text for text in column.marked) else "."
    return np.asarray(pd.to_numeric(column.values(decimal), errors="coerce"), float)


def _last_digit(row: Row, places: list[int]) -> float:
    return 10.0 ** -max(len(found[1]) if (found := re.search(r"[.,](\d+)$", row[place])) else 0 for place in places)


class _Statistics:
    """Of each column, over the rows so far."""

    def __init__(self, columns: int) -> None:
        self.count, self.total, self.squares, self.fractions = np.zeros((4, columns))
        self.least, self.greatest = np.full((2, columns), np.nan)

    def add(self, values: np.ndarray) -> None:
        present = np.isfinite(values)
        numbers = np.where(present, values, 0)
        with np.errstate(over="ignore"):
            self.count, self.total = self.count + present.sum(axis=0), self.total + numbers.sum(axis=0)
            self.squares = self.squares + (numbers**2).sum(axis=0)
        self.fractions = self.fractions + (numbers != numbers.round()).sum(axis=0)
        self.least = np.fmin(self.least, np.fmin.reduce(values))
        self.greatest = np.fmax(self.greatest, np.fmax.reduce(values))

    def describe(self, row: np.ndarray, digit: float, labelled: bool) -> bool:
        """Whether a row holds one of these statistics, to its last printed digit, and not by chance."""
        given = np.isfinite(row)
        with np.errstate(all="ignore"):
            spread = self.squares - self.total**2 / self.count
            variances = spread / (self.count - 1), spread / self.count
            far_out = np.abs(row - self.total / self.count) > 2 * (self.greatest - self.least)
            unlike = far_out | ((row % 1 != 0) & (self.fractions == 0))
            chances = np.fmin(digit / np.sqrt(variances[0]), np.where(unlike, UNLIKE_ANY_CASE, 1))
            statistics = (self.total / self.count, self.total, self.count, *variances, *np.sqrt(variances))
            matches = (np.isclose(row, values, rtol=1e-9, atol=digit * 0.501) for values in statistics)
            found = given.sum() > 1 and any(match[given].all() for match in matches)
        return bool(found and chances[given].prod() <= (1 if labelled else COINCIDENCE))
