"""A report as HTML, Markdown or LaTeX, and a frame as CSV. In each, users' text stays text."""

import csv
import html
import re
from collections.abc import Callable, Iterator

import pandas as pd

from jaxfa.display.cells import Salient
from jaxfa.display.report import Report, padded, printable

NUMERIC = re.compile(r"[-\d.,% ]*(?: [\[(][-\d., ]*[\])])?")  # an estimate, and any interval or standard error
LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # after a line break they would be its arguments
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "`": r"\textasciigrave{}",
    '"': r"\textquotedbl{}",
}
LATEX_LINE = 76  # characters that fit across a page
LATEX_SHRUNK = 125  # and that do once the table is scaled down
LATEX_PAGE = 45  # rows that fit down one
# Only what could open markup is escaped, so that `p < .001`, `f =~ x_1` and `0.5 [0.4, 0.6]` stay as they are.
MARKDOWN_MARKS = re.compile(r"[\\`*|]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[{:])|\[(?=[\[^])|~(?=~*[^\s~].*~)")
# Entities work in every dialect, and stop a bare address from becoming a link.
MARKDOWN_ENTITIES = re.compile(r"&(?=#?\w+;)|<(?![\s.\d=])|\$|@(?=\S)|:(?=//|\w+:)|(?<=www)\.", re.IGNORECASE)
FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")  # noqa: RUF001
SIGNED = re.compile(r" *[+-]([0-9][0-9.,]*|[.,][0-9]+)([eE][+-]?[0-9]+)? *")  # a number, which runs nothing


def as_html(report: Report) -> str:
    """A fragment, for a page or a notebook."""
    facts = "".join(f"<dt>{escaped(name)}</dt><dd>{escaped(fact)}</dd>" for name, fact in report.facts.items())
    parts = [f"<p><strong>{escaped(report.title)}</strong></p>"] if report.title else []
    if facts:
        parts.append(f"<dl>{facts}</dl>")
    parts += [_html_table(caption, cells) for caption, cells in report.tables.items()]
    parts += [f'<p class="note"><em>Note.</em> {escaped(note)}</p>' for note in report.notes]
    # The classes keep a notebook from typesetting a name that has dollar signs in it.
    return '<div class="jaxfa tex2jax_ignore mathjax_ignore">{}</div>'.format("\n".join(parts))


def escaped(text: object) -> str:
    return html.escape(printable(text))


def _html_table(caption: str, cells: pd.DataFrame) -> str:
    header, *body = _rows(cells, escaped, "<strong>{}</strong>")
    head = "".join(f'<th scope="col">{name}</th>' for name in header)
    rows = [
        f'<tr><th scope="row">{stub}</th>{"".join(f"<td>{cell}</td>" for cell in rest)}</tr>' for stub, *rest in body
    ]
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    key = f'<p class="note">{key}</p>' if (key := _key_to_bold(cells)) else ""
    return f'<p class="caption">{escaped(caption)}</p><div style="overflow-x: auto" tabindex="0">{table}</div>{key}'


def _key_to_bold(cells: pd.DataFrame) -> str:
    salient = next((cell for cell in cells.to_numpy(object).flat if isinstance(cell, Salient)), None)
    return "" if salient is None else f"Standardised loadings of {salient.least:g} or more in size are in bold."


def as_markdown(report: Report) -> str:
    facts = "\n".join(f"- {_markdown(name)}: {_markdown(fact)}" for name, fact in report.facts.items())
    parts = [f"**{_markdown(report.title)}**" if report.title else "", facts]
    for caption, cells in report.tables.items():
        by_column = zip(*_rows(cells, _markdown, "**{}**"), strict=True)
        stubs, *columns = (padded([*column, "---"], left=not place) for place, column in enumerate(by_column))
        header, *body, spacers = zip(stubs, *columns, strict=True)
        rule = [":".ljust(len(spacers[0]), "-"), *(":".rjust(len(spacer), "-") for spacer in spacers[1:])]
        lines = "\n".join(f"| {' | '.join(line)} |" for line in (header, rule, *body))
        parts += [f"*{_markdown(caption)}*", lines, _key_to_bold(cells)]
    return "\n\n".join(filter(None, [*parts, *(f"*Note.* {_markdown(note)}" for note in report.notes)])) + "\n"


def _markdown(text: object) -> str:
    text = MARKDOWN_ENTITIES.sub(lambda found: f"&#{ord(found[0])};", printable(text))
    return MARKDOWN_MARKS.sub(r"\\\g<0>", text)


def as_latex(report: Report) -> str:
    """Floats that need the packages booktabs, graphicx and longtable. The settings go under the first."""
    remarks = [f"{name}: {fact}." for name, fact in report.facts.items()] + list(report.notes)
    tables = report.tables or {report.title: pd.Series(report.facts).to_frame("")}
    floats: list[str] = []
    for caption, cells in tables.items():
        for number, block in enumerate(_blocks(cells)):
            note = "" if floats or not report.tables else " ".join(remarks)
            floats.append(_latex_table(f"{caption} (continued)" if number else caption, block, note))
    return "\n\n".join(floats) + "\n"


def _blocks(cells: pd.DataFrame) -> Iterator[pd.DataFrame]:
    (stub, *widths), first = _widths(cells), 0
    line = LATEX_LINE if len(cells) > LATEX_PAGE else LATEX_SHRUNK  # a table that runs over pages cannot be scaled
    for last in range(1, len(widths) + 1):
        if last == len(widths) or stub + sum(widths[first : last + 1]) > line:
            yield cells.iloc[:, first:last]
            first = last


def _widths(cells: pd.DataFrame) -> list[int]:
    return [max(map(len, column)) + 2 for column in zip(*_rows(cells, str), strict=True)]


def _latex_table(caption: str, cells: pd.DataFrame, note: str) -> str:
    header, *body = (" & ".join(row) + r" \\" for row in _rows(cells, _latex, r"{{\bfseries\boldmath {}}}"))
    columns, title = "l" + "r" * cells.shape[1], rf"\caption{{{_latex(caption)}}}"
    note = f"{_key_to_bold(cells)} {note}".strip()
    remark = [rf"\par\smallskip\noindent{{\footnotesize \textit{{Note.}} {_latex(note)}\par}}"] if note else []
    head, foot = [r"\toprule", header, r"\midrule"], [*body, r"\bottomrule"]
    if len(body) > LATEX_PAGE:
        start = [rf"\begin{{longtable}}{{{columns}}}", title + r" \\", *head, r"\endfirsthead", *head, r"\endhead"]
        return "\n".join([*start, *foot, r"\end{longtable}", *remark])
    table = [rf"\begin{{tabular}}{{{columns}}}", *head, *foot, r"\end{tabular}"]
    if sum(_widths(cells)) > LATEX_LINE:
        table = [r"\resizebox{\linewidth}{!}{%", *table[:-1], table[-1] + "}"]
    if note:
        table += [r"\par\raggedright", *remark]
    start = [r"\begin{table}[htbp]", r"\centering\small", title]
    return "\n".join([*start, *table, r"\end{table}"])


def _latex(text: object) -> str:
    safe = "".join(LATEX.get(character, character) for character in printable(text))
    return re.sub(r"(?<![\d-])-(?=\d)", "$-$", safe) if NUMERIC.fullmatch(str(text)) else safe.replace("--", "-{}-")


def _rows(cells: pd.DataFrame, render: Callable[[str], str], bold: str = "{}") -> list[list[str]]:
    rows = [
        ["", *cells.columns],
        *([stub, *row] for stub, row in zip(cells.index, cells.to_numpy(object), strict=True)),
    ]
    return [
        [(bold if isinstance(cell, Salient) else "{}").format(render(_unpadded(str(cell)))) for cell in row]
        for row in rows
    ]


def _unpadded(cell: str) -> str:
    """The spaces that line up an interval's limits in a terminal only look ragged elsewhere."""
    return re.sub(r"(?<=[\[ ]) ", "", cell) if NUMERIC.fullmatch(cell) else cell


def is_unlabelled(frame: pd.DataFrame) -> bool:
    return frame.index.names == [None] and frame.index.equals(pd.RangeIndex(len(frame)))


def as_csv(frame: pd.DataFrame) -> str:
    """Numbers keep every digit. Text that a spreadsheet would take for a formula gets an apostrophe before it."""

    def inert(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and FORMULA.match(value) and not SIGNED.fullmatch(value) else value

    names = [" ".join(map(str, name)) if isinstance(name, tuple) else name for name in frame.columns]
    flat = frame.set_axis(names, axis="columns").reset_index(drop=is_unlabelled(frame), allow_duplicates=True)
    flat = flat.apply(lambda column: column if column.dtype.kind in "biuf" else column.astype(object).map(inert))
    # Quotes keep a semicolon from starting a new cell where a spreadsheet splits on those.
    return flat.rename(columns=inert).to_csv(index=False, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
