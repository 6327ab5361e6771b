"""What a result has to show, and its rendering as plain text."""

import shutil
import textwrap
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field

import pandas as pd

ASSUMED_TERMINAL = 120, 24  # columns and lines, where the output is not one
LEAST_WIDTH = 60
CONTROL_CATEGORIES = ("Cc", "Cf", "Zl", "Zp")  # Unicode's controls, format marks, and line and paragraph separators


@dataclass(frozen=True)
class Report:
    title: str
    facts: dict[str, str] = field(default_factory=dict)  # the settings, by name
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # of formatted cells, by caption
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        width = max(shutil.get_terminal_size(fallback=ASSUMED_TERMINAL).columns, LEAST_WIDTH)
        indent = max(map(len, self.facts), default=0) + 2
        head = [self.title]
        head += [_paragraph(f"{name}:".ljust(indent), fact, width) for name, fact in self.facts.items()]
        tables = [f"{caption}\n{_table(cells, width)}" for caption, cells in self.tables.items()]
        notes = "\n".join(_paragraph("Note: ", note, width) for note in self.notes)
        return "\n\n".join(filter(None, ["\n".join(head), *tables, notes]))


def printable(text: object) -> str:
    """Users' text with its control characters spelled out, so that it cannot act on a terminal."""
    return "".join(
        repr(character)[1:-1] if unicodedata.category(character) in CONTROL_CATEGORIES else character
        for character in str(text)
    )


def _paragraph(lead: str, text: str, width: int) -> str:
    return textwrap.fill(printable(text), width, initial_indent=lead, subsequent_indent=" " * len(lead))


def _table(cells: pd.DataFrame, width: int) -> str:
    """Right-aligned columns, continued below when they do not fit across."""
    stub = padded(["", *cells.index], left=True)
    blocks = [stub]
    for position, name in enumerate(cells.columns):
        column = padded([name, *cells.iloc[:, position]], left=False)
        if blocks[-1] is not stub and _width(blocks[-1][0]) + 2 + _width(column[0]) > width:
            blocks.append(stub)
        blocks[-1] = [f"{line}  {cell}" for line, cell in zip(blocks[-1], column, strict=True)]
    return "\n\n".join("\n".join(line.rstrip() for line in block) for block in blocks)


def padded(cells: Iterable[object], *, left: bool) -> list[str]:
    texts = [printable(cell) for cell in cells]
    widest = max(map(_width, texts))
    spaces = [" " * (widest - _width(text)) for text in texts]
    return [text + space if left else space + text for text, space in zip(texts, spaces, strict=True)]


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))
