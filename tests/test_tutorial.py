"""The tutorial prints what its page shows, and its numbers are R's. reference/tutorial.R holds the calls."""

import json
import re
from contextlib import chdir, redirect_stdout
from io import StringIO
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest

import jaxfa
from tests.support import assert_close, matching

pytestmark = pytest.mark.slow

PAGE = (Path(__file__).parent.parent / "docs" / "tutorial.md").read_text(encoding="utf-8")
R = json.loads((Path(__file__).parent / "reference" / "tutorial.json").read_text())
INDICES = ("df", "robust_cfi", "robust_rmsea")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder, scope = tmp_path_factory.mktemp("tutorial"), {}
    with chdir(folder), redirect_stdout(StringIO()) as printed:
        for example in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
            exec(example, scope)
    plt.close("all")
    return SimpleNamespace(**scope, printed=printed.getvalue(), folder=folder)


def test_the_page_shows_what_it_prints(made):
    assert made.printed.split() == " ".join(re.findall(r"```text\n(.*?)```", PAGE, re.DOTALL)).split()
    assert len(list(made.folder.glob("table*.html"))) == 5


def test_the_descriptive_statistics_are_psychs(made):
    for name, expected in R["describe"].items():
        assert_close(made.described.to_frame()[name], expected, 1e-5)


def test_the_exploratory_fit_is_psychs_and_its_test_is_lavaans(made):
    fit, expected = made.efa, R["efa"]
    order = matching(fit.loadings, expected["loadings"])
    assert fit.n == expected["n"]
    assert_close(made.adequacy.kmo, expected["kmo"], 1e-5)
    assert_close(fit.loadings @ order, expected["loadings"], 1e-4)
    assert_close(order.T @ fit.phi @ order, expected["phi"], 1e-4)
    assert fit.indices.chi_square == pytest.approx(expected["chi_square"], rel=1e-4)
    assert_close([getattr(fit.indices, name) for name in INDICES], [expected[name] for name in INDICES], 1e-4)


def test_the_confirmatory_fit_is_lavaans_and_its_validity_is_semtools(made):
    indices, expected = made.cfa.indices, R["cfa"]
    assert indices.chi_square == pytest.approx(expected["chi_square"], rel=1e-4)
    for name in (*INDICES, "srmr"):
        assert_close(getattr(indices, name), expected[name], 1e-4)
    for name in ("std_all", "std_se"):
        assert_close(made.cfa.parameters.query("op == '=~'")[name], expected[name], 1e-4)
    assert_close(made.validity.ave, expected["ave"], 1e-4)
    assert_close(made.validity.htmt, expected["htmt"], 1e-4)


def test_the_ladder_is_lavaans(made):
    table, expected = made.ladder.table, R["invariance"]
    np.testing.assert_allclose(table["chi_square"], expected["table"]["chi_square"], rtol=1e-4)
    np.testing.assert_allclose(table["delta_chi_square"][1:], expected["delta_chi_square"], rtol=1e-3)
    for name in ("df", "cfi"):
        assert_close(table[name], expected["table"][name], 1e-4)
    assert_close(made.ladder.mean_differences["d"], expected["d"], 1e-4)
    assert_close(made.partial.mean_differences["d"], expected["partial_d"], 1e-4)
    assert_close(table["robust_rmsea"]["configural"], expected["robust_rmsea"], 1e-4)


def test_items_that_are_harder_for_one_group_fail_the_scalar_step(made):
    """The robust CFI of ordinal items cannot see this, so the verdict must not rest on it."""
    survey = made.survey.copy()
    women = survey["gender"] == "women"
    ranks = survey.loc[women, "C2"].rank(method="first", pct=True)
    survey.loc[women, "C2"] = np.searchsorted([0.15, 0.4, 0.6, 0.85, 0.97], ranks) + 1 + 0 * ranks
    ladder = jaxfa.invariance(made.model, survey, group="gender", correlation="polychoric", through="scalar")
    assert ladder.table["delta_robust_cfi"].min() > -0.01
    assert ladder.supported == "metric"
