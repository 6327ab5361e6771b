"""Output that cannot be written or shown."""

import io
from pathlib import Path

import pytest

from tests.support import NINE


@pytest.mark.parametrize(
    ("line", "result"),
    [("fit --save a.json --export b.md", "Pattern loadings"), ("score --export a.csv", '"F1","F2","F3"')],
)
def test_a_full_disk_costs_only_the_file_that_met_it(run, monkeypatch, line, result):
    failures = [OSError(28, "No space left on device")]

    def fsync(_):
        if failures:
            raise failures.pop()

    monkeypatch.setattr("os.fsync", fsync)
    code, out, err = run(f"{line} example:holzinger9 -k 3")
    assert (code, err.count("\n"), result in out, "No space left" in err) == (2, 1, True, True)
    assert Path("b.md").exists() == ("b.md" in line)


def test_a_narrow_console_spells_out_what_it_lacks(run, monkeypatch):
    NINE.rename(columns={"x1": "άγχος"}).to_csv("greek.csv", index=False)
    monkeypatch.setattr("sys.stdout", console := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    code, _, err = run("fit greek.csv -k 3")
    assert (code, err.count("\n"), b"\\u03ac" in console.buffer.getvalue()) == (0, 1, True)
