"""Finding the names of a file's columns."""

import re
from collections import Counter
from statistics import median

import numpy as np
import pandas as pd

from jaxfa.data.files.grid import Grid
from jaxfa.data.files.habits import Habits, Row
from jaxfa.data.files.numerals import is_number
from jaxfa.data.screening import ID_NAME
from jaxfa.errors import InputError

Top = dict[int, list[str]]  # the first rows that are not blank, by their numbers
LONGEST_SCALE = 10  # a first row that counts further than this is no row of ratings
NAMES_A_CASE = re.compile(rf"{ID_NAME.pattern}|(?i:.*(name|code|time|date|mail).*)")
DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+.*")  # which marks a title
NO_ITEM = ("Response", "Open-Ended Response")  # what SurveyMonkey writes under a question that has one column
FEWEST_LABELS = 10  # for numbers in no order to be taken as row labels


def filled(row: Row) -> int:
    return sum(map(bool, row))


def header_row(top: Top, habits: Habits) -> int:
    """The first of the fullest rows above the cases. Titles are too short to count."""
    usual = median(map(filled, top.values()))

    def is_wide(row: Row) -> bool:
        has_corner = not row[0] and filled(row) > 1  # above a column of row labels
        lacks_one_name = usual > filled(row) >= max(usual - 1, 2) and not habits.has_answers(row)
        return filled(row) + has_corner > (usual + 1) / 2 or filled(row) >= usual or lacks_one_name

    wide = {number: row for number, row in top.items() if is_wide(row)}
    first_case = next((number for number, row in wide.items() if habits.has_answers(row)), np.inf)
    if above := {number: row for number, row in wide.items() if number < first_case}:
        above = {number: row for number, row in above.items() if not any(map(DATE.fullmatch, row))} or above
        fullest = max(map(filled, above.values()))
        # One short of the fullest still counts, for the sake of a column that has no name.
        return next(number for number, row in above.items() if filled(row) >= fullest - (filled(row) > 2))
    first, row = next(iter(wide.items()))
    names = list(filter(None, row))
    starts = (0, 1) if len(names) > LONGEST_SCALE or not row[0] else (0,)
    if any(names == [str(start + place) for place in range(len(names))] for start in starts):
        return first
    raise InputError(
        f"Row {first + 1} of the file holds {'numbers' if any(map(is_number, row)) else 'answers'} where the names "
        f"should be. Set header to 0 if the columns have no names, or to {first + 1} if those are their names."
    )


def is_wording(row: Row, later: list[Row], habits: Habits) -> bool:
    """Whether a row between the names and the cases describes the columns."""
    lacks_identifier = not row[0] and all(other[0] for other in later)
    return (
        bool(habits.misfits(row))
        and not any(map(is_number, row))
        and (lacks_identifier or not habits.could_be_case(row))
    )


def names_in_two_rows(upper: Row, lower: Row) -> list[str] | None:
    """Where a question spans several columns, with its items in the row below. None if these rows are not so."""
    questions = [next(filter(None, upper[place::-1]), "") for place in range(len(upper))]
    spanned = [bool(question and item and not own) for question, item, own in zip(questions, lower, upper, strict=True)]
    named_above_alone = any(name and not item for name, item in zip(upper, lower, strict=True))
    if not (any(spanned) and named_above_alone and filled(upper) > 1) or any(
        is_number(cell) or DATE.fullmatch(cell) for cell in upper
    ):
        return None
    names = [
        item if item and item not in NO_ITEM and (not own or any(spanned[place + 1 : place + 2])) else own
        for place, (own, item) in enumerate(zip(upper, lower, strict=True))
    ]
    counts = Counter(names)
    return [
        f"{question} - {name}" if name and counts[name] > 1 and name != question else name
        for question, name in zip(questions, names, strict=True)
    ]


def has_row_labels(grid: Grid, cases: np.ndarray, first_name: str) -> bool:
    """Whether a header is one name short because it leaves out the row labels, as that of R's `write.table` does."""
    labels, following = (grid.stripped(place, cases).to_pandas() for place in (0, 1))
    if not _could_label(labels) or (NAMES_A_CASE.fullmatch(first_name) and not _could_label(following)):
        return False
    if not labels.str.fullmatch(r"\d{1,18}").all():
        return bool((labels != "").all())
    numbers = labels.astype(int).to_numpy()
    is_count = numbers[0] <= 1 and (np.diff(numbers) == 1).all()
    return bool(is_count or (len(numbers) >= FEWEST_LABELS and np.ptp(numbers) < FEWEST_LABELS * len(numbers)))


def _could_label(cells: pd.Series) -> bool:
    return cells.is_unique and not cells.str.fullmatch(r"-?\d*[.,]\d+").any()
