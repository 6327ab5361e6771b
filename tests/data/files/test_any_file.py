"""Whatever the dialect and the clutter, a file gives its table or is refused. It never gives other numbers."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxfa
from jaxfa.data.files import bulk
from jaxfa.data.files.delimited import split
from jaxfa.data.frames import as_numbers

AGREE = ["Strongly disagree", "Disagree", "Neither", "Agree", "Strongly agree"]
COMMENTS = ["", "", "fine", "too long, really", 'a 5" screen', "two\nlines", "1,3", "it's ok; I think", "-", "2.1"]
TITLES = [["Our survey"], ["Wave 1, spring; final"], ["Exported", "2024-03-01"], [], ["N = 120"]]
FOOTNOTES = [["Source: our own survey"], ["Note. 1 = never, 5 = always"], [], ["Cases", "120"], ["* p < .05"]]
EXTRAS = {
    "id": lambda random, rows: [str(row + 1) for row in range(rows)],
    "code": lambda random, rows: [f"P{row:03}" for row in random.permutation(rows)],
    "time": lambda random, rows: [f"3/1/2024 10:{row % 60:02}" for row in range(rows)],
    "comment": lambda random, rows: list(random.choice(COMMENTS, rows)),
    "devices": lambda random, rows: list(random.choice(["1", "2", "1,3", "2,3"], rows)),
    "": lambda random, rows: list(random.choice(["", "9", "check"], rows, p=random.dirichlet([0.3] * 3))),
}


def random_file(seed, *, damaged):
    """Its bytes, the options to read it with, and the numbers in it."""
    random = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[random.integers(len(choices))]

    rows, size, decimal, kind = (
        one_of(4, 9, 30, 150),
        one_of(2, 3, 6, 14),
        one_of(".", ".", ","),
        one_of(0, 0, 1, 2, 3, "words"),
    )
    values = (
        random.normal(3, 2, (rows, size)).round(kind)
        if kind in (1, 2, 3)
        else random.integers(1, 6, (rows, size)) * 1.0
    )
    values[:, 1:][random.random((rows, size - 1)) < one_of(0, 0.1)] = np.nan
    gap, names = one_of("", "", "NA", "."), [one_of("q{}", "Item {}", "I am, at times, x{}").format(0)] * size
    names = [name.replace("0", str(place)) for place, name in enumerate(names)]

    def cell(value):
        if np.isnan(value):
            return gap
        return AGREE[int(value) - 1] if kind == "words" else f"{value:g}".replace(".", decimal)

    table = [list(names), *([cell(value) for value in row] for row in values)]
    for name in random.permutation(list(EXTRAS))[: random.integers(4)]:
        place = one_of(0, len(table[0]), random.integers(len(table[0])))
        for row, extra in zip(table, [name, *EXTRAS[name](random, rows)], strict=True):
            row.insert(place, str(extra))
    if random.random() < 0.2:
        table.insert(1, [name and f"How true is {name}\nof you, today?" for name in table[0]])
    if random.random() < 0.2 and kind != "words" and not np.isnan(values).all(axis=0).any():
        means = {
            name: f"{mean:.2f}".replace(".", decimal)
            for name, mean in zip(names, np.nanmean(values, axis=0), strict=True)
        }
        table.append([means.get(name, "" if place else "Mean") for place, name in enumerate(table[0])])
        if table[0][0] in names and (size < 3 or kind):
            table.pop()  # without a label, it is as good a case as any
    if damaged:
        row = table[random.integers(2, rows)]
        one_of(lambda: row.pop(random.integers(len(row))), lambda: row.insert(random.integers(len(row)), "2"))()
    width, padded = len(table[0]), random.random() < 0.5
    titles, notes = ([one_of(*lines) for _ in range(one_of(0, 0, 1, 2))] for lines in (TITLES, FOOTNOTES))
    if table[0][0] in ("comment", ""):  # there any note could be a case's own text
        notes = []
    titles, notes = ([line + [""] * (width - len(line)) * padded for line in lines] for lines in (titles, notes))
    text = io.StringIO()
    dialect = {"delimiter": one_of(",", ",", ";", "\t", "|"), "lineterminator": one_of("\n", "\r\n")}
    csv.writer(text, quoting=one_of(csv.QUOTE_MINIMAL, csv.QUOTE_ALL), **dialect).writerows(titles + table + notes)
    options = {"columns": names, "levels": AGREE if kind == "words" else None}
    return text.getvalue().encode(one_of("utf-8", "utf-8-sig", "utf-16")), options, values


def is_read(path, seed, *, damaged=False):
    content, options, values = random_file(seed, damaged=damaged)
    path.write_bytes(content)
    try:
        found = as_numbers(jaxfa.read(path, **options))
    except jaxfa.InputError:
        return False
    np.testing.assert_array_equal(found, values, err_msg=f"seed {seed}")
    return True


@settings(max_examples=300)
@given(seed=st.integers(0, 2**32), damaged=st.booleans())
def test_a_file_gives_its_table_or_is_refused(tmp_path_factory, seed, damaged):
    is_read(tmp_path_factory.getbasetemp() / "any.csv", seed, damaged=damaged)


def test_few_sound_files_are_refused(tmp_path):
    assert np.mean([is_read(tmp_path / "any.csv", seed) for seed in range(200)]) > 0.9


@pytest.mark.parametrize("dialect", [{}, {"sep": ";", "decimal": ","}])
@pytest.mark.parametrize("oddity", ["", "blank", "header", "total", "ticks", "short", "quote"])
def test_a_large_file_is_read_as_a_small_one_would_be(tmp_path, monkeypatch, dialect, oddity):
    random, rows, sep = np.random.default_rng(0), 3000, dialect.get("sep", ",")
    table = pd.DataFrame({name: EXTRAS[name](random, rows) for name in ("code", "comment")})
    table = table.assign(
        score=random.normal(size=rows).round(3), rating=random.integers(1, 6, rows), words=random.choice(AGREE, rows)
    )
    table.loc[::7, "score"] = np.nan
    names, first = table[:1500].to_csv(index=False, **dialect).split("\n", 1)
    middle = {
        "blank": ";;;;\n\n",
        "header": names + "\n",
        "total": "Total;;3;9;\n",
        "ticks": 'P1;;3;"3,4";Agree\n',
        "short": "P1;;3;Agree\n",
        "quote": 'P1;"so-so;1;2;Agree\nP2;5";1;2;Agree\n',
    }.get(oddity, "")
    rest = table[1500:].to_csv(index=False, header=False, **dialect)
    (path := tmp_path / "large.csv").write_text(f"Title\n{names}\n{first}{middle.replace(';', sep)}{rest}Source: us")

    def outcome():
        try:
            frame = jaxfa.read(path, levels=AGREE, exclude="comment")
        except jaxfa.InputError as error:
            return str(error)
        return frame.astype(object).fillna("").to_dict("list"), frame.attrs

    expected = outcome()
    monkeypatch.setattr(bulk, "END", 4096)
    assert outcome() == expected
    if oddity in ("", "blank", "total"):
        assert split(path.read_bytes(), None, None).bulk is not None
