"""A short cut for a large file: Arrow reads the plain numbers of its middle as numbers, and never as text.

The two ends stay text, since the titles, names and notes are there. Anything unusual in the middle makes Arrow
fail, and the whole file is then read as text.
"""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.csv

from jaxfa.data.files.grid import Grid
from jaxfa.errors import InputError

END = 2**17  # bytes
FEWEST_ROWS = 300  # in the first end, for it to show what each column holds
EXAMPLES = 150
FEW_TEXTS = 20
MISSING = ["", "NA"]
SMALL_WHOLE, WHOLE = re.compile(r"-?\d{1,3}"), re.compile(r"-?\d{1,15}")


def with_bulk(raw: bytes, split: Callable[[bytes], Grid], parsing: pa.csv.ParseOptions) -> Grid | None:
    if len(raw) < 8 * END:
        return None
    quote = parsing.quote_char.encode()
    parsing.newlines_in_values = quote in raw  # Arrow shares out the lines sooner if it need not look for quotes
    reach = max(END, FEWEST_ROWS * END // max(raw.count(b"\n", 0, END), 1))
    first = _record_start(raw, reach, lambda cut: raw.count(quote, 0, cut))
    last = _record_start(raw, len(raw) - reach, lambda cut: raw.count(quote, cut))
    if not 0 < first < last:
        return None
    try:
        head, ends = split(raw[:first] + b"end"), split(raw[:first] + raw[last:])
        start, length = len(head.order) - 1, int(np.median(head.lengths))
        examples = ends.cells(np.arange(max(start - EXAMPLES, 0), start))
        columns = [{row[place] for row in examples} - set(MISSING) for place in range(length)]
        decimal = "," if any(_has_decimals(cells, ",") for cells in columns) else "."
        types = {str(place): _type(cells, decimal) for place, cells in enumerate(columns)}
        bulk = pa.csv.read_csv(
            pa.BufferReader(pa.py_buffer(raw)[first:last]),
            pa.csv.ReadOptions(column_names=list(types)),
            parsing,
            pa.csv.ConvertOptions(column_types=types, null_values=MISSING, decimal_point=decimal),
        )
    except pa.ArrowInvalid, InputError:
        return None
    order = np.insert(ends.order, start, len(ends.table) + np.arange(len(bulk)))
    return replace(ends, order=order, lengths=np.insert(ends.lengths, start, np.full(len(bulk), length)), bulk=bulk)


def _record_start(raw: bytes, cut: int, quotes: Callable[[int], int]) -> int:
    """That of a line from here on which is outside any quotation, or 0 if there is none nearby."""
    for _ in range(EXAMPLES):
        if not (cut := raw.find(b"\n", max(cut, 0)) + 1) or quotes(cut) % 2 == 0:
            return cut
    return 0


def _has_decimals(cells: set[str], mark: str) -> bool:
    """Ratings with a few double answers have too few different values to pass."""
    return (
        len(cells) > FEW_TEXTS
        and all(re.fullmatch(rf"-?\d*[{mark}]?\d+([eE][-+]?\d+)?", cell) for cell in cells)
        and any(mark in cell for cell in cells)
    )


def _type(cells: set[str], decimal: str) -> pa.DataType:
    if cells and all(map(WHOLE.fullmatch, cells)):
        return pa.int16() if len(cells) <= FEW_TEXTS and all(map(SMALL_WHOLE.fullmatch, cells)) else pa.int64()
    if _has_decimals(cells, decimal):
        return pa.float64()
    return pa.dictionary(pa.int32(), pa.string()) if len(cells) <= FEW_TEXTS else pa.string()
