"""Tables in other formats."""

import csv
import io
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import jaxfa
from tests.support import HOSTILE, NINE


@pytest.fixture(scope="module")
def hostile():
    return jaxfa.efa(NINE.set_axis(HOSTILE, axis="columns"), 3)


def parsed(page):
    """The tags of some HTML, and its pieces of text."""
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(page)
    return tags, texts


def test_names_stay_text_in_html_and_markdown(hostile):
    rendered = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(hostile.to_markdown())
    for page in (hostile._repr_html_(), rendered):
        tags, texts = parsed(page)
        assert set(HOSTILE) <= set(texts)
        assert not tags & {"script", "img", "a", "b", "code", "s"}


def test_markdown_reads_as_text_and_salient_loadings_are_bold():
    fit = jaxfa.efa(NINE.add_suffix("_a"), 3)
    text = fit.to_markdown() + fit.indices.to_markdown() + jaxfa.efa(NINE, 2).indices.to_markdown()
    assert "p < .001" in text
    assert not {"&", "\\"} & set(text)
    assert len({len(line) for line in fit.to_markdown(table="loadings").splitlines() if line[:1] == "|"}) == 1
    boot, salient = jaxfa.bootstrap(fit, 50), (np.abs(fit.loadings) >= 0.6).sum()
    for result in (fit, boot):
        assert result.to_latex(table="loadings", bold=0.6, sort=True).count("bfseries") == salient
        assert " h2 " in result.to_markdown(table="loadings")
    assert "bold" not in fit.to_html(bold=None)


def test_names_stay_text_in_latex(hostile):
    lines = hostile.to_latex(table="loadings").splitlines()
    stubs = [line.split(" & ")[0] for line in lines[lines.index(r"\midrule") + 1 : lines.index(r"\bottomrule")]]
    assert stubs[3] == r"\$\textbackslash{}input\{x\}\$ 5\% \#1"
    assert stubs[4] == r"{[}link{]}(http://example.org)"
    assert {line.count(" & ") for line in lines if line.endswith(r"\\")} == {5}


def test_a_wide_and_long_latex_table_is_split_to_fit_the_page():
    text = jaxfa.rotate(np.kron(np.eye(14), np.full((4, 1), -0.7)), "none").to_latex(table="loadings")
    assert text.count(r"\begin{longtable}") == 2
    assert "(continued)" in text


def test_csv_keeps_every_digit_and_makes_no_formula(hostile):
    rows = list(csv.reader(io.StringIO(hostile.to_csv())))
    assert [row[0].removeprefix("'") for row in rows[1:]] == HOSTILE
    assert not any(row[0].startswith(tuple("=+-@")) for row in rows)
    assert np.array([row[1:] for row in rows[1:]], float).tolist() == hostile.loadings.tolist()


def test_every_result_goes_to_every_format():
    fit = jaxfa.efa(NINE, 3)
    boot, scores = jaxfa.bootstrap(fit, 50), jaxfa.scores(fit)
    results = [
        *(fit, boot, fit.indices, fit.minima, scores, scores.compare(NINE.index < 156), boot.of(lambda s: s.phi)),
        *(jaxfa.correlate(NINE), jaxfa.adequacy(NINE), jaxfa.retention(NINE), jaxfa.reliability(fit)),
        *(jaxfa.higher_order(fit), jaxfa.split_half(fit, 10), jaxfa.compare(fit, fit), jaxfa.assign(fit)),
    ]
    for result in results:
        assert "<dl>" in result._repr_html_() or "<table>" in result._repr_html_()
        assert r"\toprule" in result.to_latex()
        assert result.to_markdown().strip()
        assert len(pd.read_csv(io.StringIO(result.to_csv()))) == len(result.to_frame())
    assert "90% normal" in boot.to_markdown(table="correlations", level=0.9, method="normal")


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path, monkeypatch, hostile):
    file = tmp_path / "table.md"
    file.write_text("old")
    file.chmod(0o600)
    with monkeypatch.context() as patched:
        patched.setattr("os.fsync", lambda _: (_ for _ in ()).throw(OSError(28, "No space left on device")))
        with pytest.raises(jaxfa.InputError, match="No space left"):
            hostile.to_markdown(file)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    hostile.to_markdown(file)
    assert (file.read_text(encoding="utf-8"), file.stat().st_mode & 0o777) == (hostile.to_markdown(), 0o600)
