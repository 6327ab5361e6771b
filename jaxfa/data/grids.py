"""Finding the observations in a grid of text cells: past titles, blank rows and footnotes."""

import re
from typing import Any

import numpy as np
import pandas as pd

from jaxfa.data.columns import Patterns, select
from jaxfa.data.numerals import GAPS, cleaned, decimal_mark, is_number, parsed
from jaxfa.errors import InputError, whole_number

ROWS_TO_SEARCH = 100
UNNAMED = re.compile(r"|Unnamed: \d+")
SUMMARY = re.compile(r"(?i)(grand )?(totals?|sums?|means?|averages?|summe|gesamt|mittelwert):?")


def trimmed(grid: pd.DataFrame) -> pd.DataFrame:
    """Without blank rows and columns, and with rows numbered as in the file."""
    grid = grid.set_axis(pd.RangeIndex(1, len(grid) + 1))
    filled = grid.to_numpy() != ""
    if not filled.any():
        raise InputError("The file is empty.")
    return grid.loc[filled.any(axis=1), filled.any(axis=0)]


def observations(
    grid: pd.DataFrame, header: int | None, decimal: str | None, delimiter: str | None, text: Patterns, blank_rows: bool
) -> pd.DataFrame:
    grid = trimmed(grid)
    row = _header_row(grid) if header is None else whole_number("header", header, 0)
    if row and row not in grid.index:
        raise InputError(f"Row {row} of the file is empty, so it cannot be the header.")
    heads = grid.to_numpy()[grid.index.get_loc(row)] if row else None
    body = _data_rows(grid.loc[row + 1 :], heads)
    names = (
        [name.strip() for name in heads] if heads is not None else [f"V{place + 1}" for place in range(grid.shape[1])]
    )
    used = np.array([bool(name) for name in names]) | (body.to_numpy() != "").any(axis=0)
    body, names = body.loc[:, used], [name for name, keep in zip(names, used, strict=True) if keep]
    if names[0] and not names[-1]:
        names = _one_name_short(names, body)

    labels = [name or f"column {place + 1}" for place, name in enumerate(names)]
    verbatim = np.isin(labels, [] if text is None else select(labels, text))
    columns = [pd.factorize(body[place].to_numpy()) for place in body]
    numerals = (cell for (_, texts), kept in zip(columns, verbatim, strict=True) if not kept for cell in texts)
    decimal = decimal or decimal_mark(numerals, delimiter)
    values = [
        (texts if kept else _values(texts, decimal))[picks]
        for (picks, texts), kept in zip(columns, verbatim, strict=True)
    ]
    frame = pd.DataFrame(dict(enumerate(values))).set_axis(labels, axis="columns")
    if UNNAMED.fullmatch(names[0]):  # the row labels that R and pandas write
        return frame.iloc[:, 1:].set_axis(_row_labels(body.iloc[:, 0]))
    if not blank_rows:
        return frame
    repeated_headers = grid.index[grid.index > row].difference(body.index)
    places = body.index - np.searchsorted(repeated_headers, body.index)
    return frame.set_axis(places - places[0]).reindex(range(places[-1] - places[0] + 1))


def _row_labels(texts: pd.Series) -> pd.Index:
    """Whole numbers, if that loses nothing."""
    texts = texts.str.strip()
    return pd.Index(
        texts.astype(int).tolist() if texts.str.fullmatch(r"0|-?[1-9][0-9]{0,17}").all() else texts.tolist()
    )


def _header_row(grid: pd.DataFrame) -> int:
    """The fullest of the rows of text that the table starts with. Titles are too short to count."""
    top = grid.head(ROWS_TO_SEARCH)
    widths = (top != "").sum(axis="columns")
    has_corner = (top.iloc[:, 0] == "") & (widths > 1)  # above a column of row labels
    wide = widths[(widths + has_corner > widths.median() / 2 + 0.5) | (widths >= widths.median())]
    texts = []
    for row in wide.index:
        if _numbers_in(top.loc[row]) >= wide[row] / 2:
            break
        texts.append(row)
    if texts:
        # One short of the fullest still counts, for the sake of an unnamed column of row labels.
        return next(row for row in texts if wide[row] >= wide[texts].max() - (wide[row] > 2))
    first = [cell for cell in top.loc[wide.index[0]] if cell]
    counting = [start for start in (0, 1) if first == [str(start + place) for place in range(len(first))]]
    if counting and (counting == [0] or len(first) > 10 or not top.loc[wide.index[0]].iloc[0]):
        return wide.index[0]
    raise InputError(
        f"Row {wide.index[0]} of the file holds numbers where the names should be. "
        f"Set header to 0 if the columns have no names, or to {wide.index[0]} if those are their names."
    )


def _numbers_in(cells: Any) -> int:
    return sum(map(is_number, cells))


def _data_rows(body: pd.DataFrame, names: np.ndarray | None) -> pd.DataFrame:
    if names is not None:  # files that were joined end to end repeat their header
        body = body[(body.to_numpy() != names).any(axis=1)]
    sample = body.head(ROWS_TO_SEARCH)
    numeric = np.array([_numbers_in(sample[place]) > len(sample) / 2 for place in body])

    def is_remark(cells: pd.Series) -> bool:
        """Text and no numbers, where the other rows have numbers: question wordings, units or a footnote."""
        words = [cell for cell in cells if cleaned(cell) not in GAPS]
        strays = any(cleaned(cell) not in GAPS for cell in cells[numeric]) or (len(words) == 1 and " " in words[0])
        return bool(numeric.any()) and strays and not _numbers_in(cells)

    while len(body) and is_remark(body.iloc[0]):
        body = body.iloc[1:]
    while len(body) and is_remark(body.iloc[-1]):
        body = body.iloc[:-1]
    for row, label in body.iloc[-3:, 0].items():
        if SUMMARY.fullmatch(label.strip()) and (body.iloc[:, 0] == label).sum() == 1:
            raise InputError(f"Row {row} of the file is labelled {label!r}, so it is not a case. Delete it.")
    if body.empty:
        raise InputError("The file has a header but no rows of data.")
    return body


def _one_name_short(names: list[str], body: pd.DataFrame) -> list[str]:
    """R's `write.table` gives its row labels no name, and no place in the header."""
    if names[-2] and body.iloc[:, 0].is_unique and (body.iloc[:, -1] != "").mean() > 0.5:
        return ["", *names[:-1]]
    row = body.index[body.iloc[:, -1] != ""][0]
    raise InputError(f"Row {row} of the file has more values than the header has names. Correct the one or the other.")


def _values(texts: np.ndarray, decimal: str) -> np.ndarray:
    """Numbers where there are, and the text itself elsewhere."""
    if decimal == ".":
        gaps = np.isin(texts, ["", "NA"])
        try:
            return np.where(gaps, "nan", texts).astype(float)
        except ValueError:
            pass  # the slower way below knows more forms
    numbers = [parsed(text, decimal) for text in texts]
    if None not in numbers:
        return np.array(numbers)
    return np.array([text.strip() if n is None else n for text, n in zip(texts, numbers, strict=True)], dtype=object)
