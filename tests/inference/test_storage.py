"""Saved fits."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxfa
from tests.support import ITEMS, NINE, assert_close, holed, quietly

REFERENCE = Path(__file__).parents[1] / "reference"
SAVED = REFERENCE / "fit-format-2.json"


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
        (lambda text: text.replace('"minres"', '"mine"'), "damaged. Unknown method 'mine'"),
        (lambda text: json.dumps(json.loads(text) | {"deviations": [0] * 9}), "variance is not positive"),
        (lambda text: json.dumps(json.loads(text) | {"phi": np.eye(3).tolist()}), "do not agree"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, change, message):
    (tmp_path / "fit.json").write_text(change(SAVED.read_text()))
    with pytest.raises(jaxfa.InputError, match=message):
        jaxfa.load(tmp_path / "fit.json")
