"""Reading data files, each format by a library made for it."""

import csv
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import chardet
import clevercsv
import pandas as pd

from jaxfa.data.columns import Patterns, select
from jaxfa.data.frames import as_pandas
from jaxfa.data.grids import observations
from jaxfa.data.matrices import Correlations, Covariances
from jaxfa.data.numerals import is_number
from jaxfa.data.printed_matrices import square
from jaxfa.data.screening import codes_by_column, without_codes
from jaxfa.errors import InputError, choice, listed

EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TYPED = {".sav": "spss", ".zsav": "spss", ".dta": "stata", ".parquet": "parquet", ".pq": "parquet"}
MATRICES = {"correlations": Correlations, "covariances": Covariances}

# A few accented letters among many digits cannot tell one legacy code page from another.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
DELIMITERS = (",", ";", "\t", "|", " ")
LINES_TO_SNIFF = 40


def read(
    path: str | os.PathLike,
    *,
    columns: Patterns = None,
    exclude: Patterns = None,
    missing_codes: Any = None,
    text: Patterns = None,
    blank_rows: bool = False,
    matrix: str | None = None,
    n: int | None = None,
    sheet: str | None = None,
    header: int | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Any:
    """Read a text, Excel, SPSS, Stata or Parquet file as a pandas frame, or as a declared matrix.

    Args:
        columns, exclude, missing_codes: As for `correlate`.
        text: Columns to keep exactly as they are written, such as identifiers with leading zeros.
        blank_rows: Keep a blank row among the others as a row of gaps, so that results line up with the file.
        matrix: `"correlations"` or `"covariances"`, if the file holds such a matrix, full or as a triangle.
        n: The number of rows that the matrix came from.
        sheet: Which sheet of a workbook.
        header: The row that holds the names, counting from 1; 0 if there is none.
        delimiter, decimal, encoding: Of a text file. Like the header, these are found unless given.
    """
    path = Path(path).expanduser()
    kind = "excel" if path.suffix.lower() in EXCEL else TYPED.get(path.suffix.lower(), "text")
    takes = {"text": ("header", "delimiter", "decimal", "encoding"), "excel": ("header", "sheet", "decimal")}
    given = {"sheet": sheet, "header": header, "delimiter": delimiter, "decimal": decimal, "encoding": encoding}
    for name, value in given.items():
        if value is not None and name not in takes.get(kind, ()):
            raise InputError(f"{name} does not apply to {path.name!r}, whose format is {kind}.")
    if (matrix is None) != (n is None):
        raise InputError("A matrix file needs both matrix and n, the number of rows that it came from.")
    decimal = decimal and choice("decimal", decimal, (".", ","))

    with _reading(path, kind):
        if kind == "text":
            table, delimiter = _text(path, encoding, delimiter)
        else:
            table = _sheet(path, sheet) if kind == "excel" else _typed(path, kind)
    if matrix is not None and n is not None:
        if missing_codes is not None:
            raise InputError("missing_codes applies to raw data, not to a matrix.")
        cells = table if kind in takes else pd.DataFrame([table.columns, *table.to_numpy()]).map(_as_text)
        declare = MATRICES[choice("matrix", matrix, MATRICES)]
        declared = declare(square(cells, header, decimal, delimiter, unit=declare is Correlations), n)
        return declared.select(columns, exclude)
    frame = observations(table, header, decimal, delimiter, text, blank_rows) if kind in takes else as_pandas(table)
    names = list(frame.columns)
    return without_codes(frame, codes_by_column(missing_codes, names))[select(names, columns, exclude)]


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        with path.open("rb"):
            yield
    except InputError:
        raise
    except ImportError as error:
        raise InputError(
            f"Reading {path.name!r} needs the extra jaxfa[{kind}]: pip install '.[{kind}]' in jaxfa's folder."
        ) from error
    except Exception as error:  # each reader has exceptions of its own for a damaged file
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {str(path)!r} ({kind}): {reason}") from error


def _text(path: Path, encoding: str | None, delimiter: str | None) -> tuple[pd.DataFrame, str]:
    raw = path.read_bytes()
    encoding = encoding or chardet.detect(raw, include_encodings=ENCODINGS, max_bytes=len(raw) + 1)["encoding"]
    if encoding is None:
        raise InputError(f"{path.name!r} is not text. The other formats are: {', '.join([*EXCEL, *TYPED])}.")
    text = io.StringIO(raw.decode(encoding).removeprefix("\ufeff"), newline=None)
    if delimiter is None:
        sample = "".join(islice(filter(str.strip, text), LINES_TO_SNIFF))
        dialect = clevercsv.Detector().detect(sample, delimiters=list(DELIMITERS))
        if dialect is None:
            raise InputError(f"Cannot tell what separates the columns of {path.name!r}. Give the delimiter.")
        delimiter = dialect.delimiter or ","
    # Rows may differ in length, as a title or a triangle does, and pandas has to be told the longest.
    text.seek(0)
    width = max(map(len, csv.reader(text, delimiter=delimiter, skipinitialspace=True)), default=0)
    text.seek(0)
    options: dict[str, Any] = {"na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}
    return pd.read_csv(text, sep=delimiter, names=range(max(width, 1)), dtype=object, **options), delimiter


def _sheet(path: Path, sheet: str | None) -> pd.DataFrame:
    sheets = pd.read_excel(path, sheet_name=None, header=None, engine="calamine", dtype=object, na_filter=False)
    sheets = {name: cells.map(_as_text) for name, cells in sheets.items() if cells.size}
    with_numbers = [
        name for name, cells in sheets.items() if cells.head(100).map(is_number).any(axis="columns").sum() > 1
    ]
    filled = list(sheets) if sheet else with_numbers or list(sheets)
    if sheet is None and len(filled) == 1:
        sheet = filled[0]
    if sheet not in filled:
        raise InputError(f"The sheets with data in {path.name!r} are: {listed(filled)}. Choose one as the sheet.")
    return sheets[sheet]


def _as_text(cell: Any) -> str:
    """A typed number gains an exponent, so that it cannot be taken for digits with separators."""
    if pd.isna(cell):
        return ""
    return f"{cell:.17e}" if isinstance(cell, float) and cell % 1 else str(cell)


def _typed(path: Path, kind: str) -> pd.DataFrame:
    """Values that SPSS or Stata declares missing become NaN, and labelled values stay numbers."""
    if kind == "spss":
        return pd.read_spss(path, convert_categoricals=False)
    if kind == "stata":
        return pd.read_stata(path, convert_categoricals=False)
    return pd.read_parquet(path)
