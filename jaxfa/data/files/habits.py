"""What the cases of a file look like, so that titles, wordings and notes can be told from them."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from jaxfa.data.files.numerals import is_missing, is_number, number_of_answer
from jaxfa.data.levels import answer_key

RECURRING = 3  # rows that a word must be in, to count as an answer
FREE_TEXT = 0.25  # a column with a smaller share of answers holds identifiers, dates or comments
LONGEST_REFUSAL = 2  # words, as in "Don't know"

Row = Sequence[str]


class Habits:
    def __init__(self, rows: Sequence[Row], declared: Collection[str]) -> None:
        """From the first rows of a file, and any answers or missing codes that the user has named."""
        distinct = {tuple(row) for row in rows}
        in_rows = Counter(word for row in distinct for word in set(map(answer_key, row)))
        self._words = {*map(answer_key, declared), *(word for word, count in in_rows.items() if count >= RECURRING)}
        self._columns = [[cell for cell in column if not is_missing(cell)] for column in zip(*distinct, strict=True)]
        self._shapes = [
            Counter(map(_shape, cells) if sum(map(self.is_answer, cells)) < FREE_TEXT * len(cells) else ())
            for cells in self._columns
        ]
        self._is_coded = [
            2 * sum(any(map(str.isdigit, cell)) for cell in cells) > len(cells) for cells in self._columns
        ]

    def is_answer(self, cell: str) -> bool:
        if is_missing(cell):
            return False
        return is_number(cell) or answer_key(cell) in self._words or number_of_answer(cell) is not None

    def holds_words(self, place: int) -> bool:
        """Whether a column is one of answers in words."""
        cells = self._columns[place]
        return sum(self.is_answer(cell) and not is_number(cell) for cell in cells) > len(cells) / 2

    def is_strict(self, place: int) -> bool:
        """Whether a column is one of numbers, codes or dates, where a word stands out."""
        return self._is_coded[place]

    def fits(self, place: int, cell: str) -> bool | None:
        """Whether a case could have this cell in this column. None where it says nothing, as a name does."""
        if is_missing(cell):
            return None
        if self.is_answer(cell):
            return True
        has_digits = any(map(str.isdigit, cell))
        if self._shapes[place][_shape(cell)] < 2 or (self._is_coded[place] and not has_digits):
            return False
        return True if has_digits else None

    def misfits(self, row: Row) -> list[str]:
        return [cell for place, cell in enumerate(row) if self.fits(place, cell) is False]

    def has_answers(self, row: Row) -> bool:
        """Whether a row is more like a case than like a row of names."""
        fitting = sum(bool(self.fits(place, cell)) for place, cell in enumerate(row))
        return fitting >= max(len(set(self.misfits(row))), 1)

    def could_be_case(self, row: Row) -> bool:
        """A respondent may have given no numbers: only an identifier, or the same refusal throughout."""
        if not (misfits := self.misfits(row)) or self.has_answers(row):
            return True
        is_brief = len(misfits[0].split()) <= LONGEST_REFUSAL and not misfits[0].endswith("?")
        return is_brief and len(misfits) > 1 and len(set(misfits)) == 1


def _shape(cell: str) -> str:
    """
    >>> _shape("P17"), _shape("3/1/2024 10:05")
    ('a9', '9/9/9 9:9')
    """
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", cell))
