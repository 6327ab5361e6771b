"""Tables in other formats, and saved fits."""

import csv
import io
import json
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import jaxfa
from tests.support import HOSTILE, ITEMS, NINE, assert_close, holed, quietly

REFERENCE = Path(__file__).parent / "reference"
SAVED = REFERENCE / "fit-format-2.json"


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


def labelled_items():
    return holed(ITEMS).assign(x1=pd.Categorical.from_codes(ITEMS.x1, ["no", "seldom", "often", "yes"], ordered=True))


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (
            NINE,
            {
                "method": "ml",
                "correlation": "covariance",
                "rotation": lambda loadings: (loadings**4).sum() * -1,
                "oblique": False,
            },
        ),
        (labelled_items(), {"correlation": "polychoric", "missing": "pairwise", "missing_codes": -9}),
    ],
)
def test_a_loaded_fit_prints_and_scores_as_the_one_saved(tmp_path, data, options):
    fit = quietly(jaxfa.efa, data, 3, **options)
    jaxfa.save(fit, tmp_path / "fit.json")
    loaded, new = jaxfa.load(tmp_path / "fit.json"), data.assign(x2=-9).iloc[:20, ::-1]
    assert (str(loaded), str(loaded.indices)) == (str(fit), str(fit.indices))
    assert (quietly(jaxfa.scores, loaded, new).values == quietly(jaxfa.scores, fit, new).values).all()
    jaxfa.save(loaded, tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == (tmp_path / "fit.json").read_text()
    with pytest.raises(jaxfa.InputError, match="loaded from a file"):
        jaxfa.bootstrap(loaded)


@pytest.mark.parametrize(("version", "correlation"), [(1, "pearson"), (2, "polychoric")])
def test_every_format_still_opens_whole(version, correlation):
    loaded = jaxfa.load(REFERENCE / f"fit-format-{version}.json")
    fit = quietly(jaxfa.efa, labelled_items(), 3, correlation=correlation, missing="pairwise", missing_codes=-9)
    found, expected = jaxfa.scores(loaded, labelled_items()), jaxfa.scores(fit)
    assert_close(found.values, expected.values)
    assert_close(found.determinacy, expected.determinacy)
    for quantity in fit.QUANTITIES:
        assert_close(getattr(loaded, quantity), getattr(fit, quantity))


def test_a_fit_of_the_first_format_says_what_it_lacks_and_keeps_its_general_factor():
    with pytest.warns(jaxfa.FitWarning, match="fit and save it again"):
        jaxfa.scores(by_fiml := jaxfa.load(REFERENCE / "fit-format-1-fiml-bifactor.json"), NINE)
    assert by_fiml.general_factor == 0
    ordinal = jaxfa.scores(jaxfa.load(REFERENCE / "fit-format-1-ordinal.json"), ITEMS)
    expected = jaxfa.scores(quietly(jaxfa.efa, ITEMS, 3, correlation="polychoric"))
    assert_close(ordinal.values, expected.values)
    assert_close(ordinal.latent_determinacy, expected.latent_determinacy)
    assert np.isnan(ordinal.determinacy).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:200], "not a whole saved fit"),
        (lambda text: json.dumps(json.loads(text) | {"version": 99}), "Upgrade jaxfa"),
        (lambda text: json.dumps(json.loads(text) | {"phi": [[1]]}), "phi has the wrong shape"),
        (lambda text: text.replace('"means"', '"other"'), "damaged"),
        (lambda text: text.replace('"minres"', '"mine"'), "method is unknown"),
        (lambda text: json.dumps(json.loads(text) | {"deviations": [0] * 9}), "variance is not positive"),
        (lambda text: json.dumps(json.loads(text) | {"phi": np.eye(3).tolist()}), "do not agree"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, change, message):
    (tmp_path / "fit.json").write_text(change(SAVED.read_text()))
    with pytest.raises(jaxfa.InputError, match=message):
        jaxfa.load(tmp_path / "fit.json")
