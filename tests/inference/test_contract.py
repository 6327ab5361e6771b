"""Every family of models goes through everything. A new one needs only a line in FAMILIES."""

import json
import pickle
from typing import Any, NamedTuple

import jax
import numpy as np
import pytest
from matplotlib.figure import Figure

import jaxfa
from docs.equal_errors import EqualErrors
from jaxfa.cli.main import main
from tests.support import assert_close, draw, implied, quietly

pytestmark = pytest.mark.slow

NAMES = [f"V{number}" for number in range(1, 9)]
MODEL = "f=~V1+V2+V3+V4;g=~V5+V6+V7+V8"
STRUCTURAL = 'efa("a")*f+efa("a")*g=~V2+V3+V4+V5+V6+V7+V8;f+g~V1'
DATA = draw(implied(np.kron(np.eye(2), [[0.8], [0.75], [0.7], [0.6]]), np.array([[1, 0.4], [0.4, 1]])), 1200)
DATA += 0.1 * DATA**2
RATINGS = np.digitize(draw(implied(np.linspace([0.8], [0.6], 8)), 800), [-0.4, 0.5])
CLASSES = np.digitize(np.sign(draw(np.eye(2), 1200, 1)).repeat(4, axis=1) + draw(np.eye(8), 1200), [-0.4, 0.5])


class Family(NamedTuple):
    fit: Any  # of the data, and any options for it
    command: str
    data: np.ndarray = DATA
    replicates: int = 2000


FAMILIES = {
    "exploratory": Family(lambda data, **options: jaxfa.efa(data, 2, **options), "fit -k 2"),
    "confirmatory": Family(lambda data, **options: jaxfa.cfa(MODEL, data, **options), f"cfa --model {MODEL}"),
    "structural": Family(lambda data, **options: jaxfa.cfa(STRUCTURAL, data, **options), f"cfa --model {STRUCTURAL}"),
    "worked": Family(
        lambda data, **options: jaxfa.estimate(EqualErrors(), data, **options),
        "model --family docs.equal_errors:EqualErrors",
    ),
    "items": Family(lambda data, **options: jaxfa.ifa(data, 1, **options), "ifa -k 1", RATINGS, 400),
    "classes": Family(lambda data, **options: jaxfa.lcfa(data, 2, **options), "lcfa -k 2", CLASSES, 600),
    "components": Family(
        lambda data, **options: jaxfa.epca(data, 2, rotation="oblimin", **options),
        "epca -k 2 --rotation oblimin",
        DATA[:800],
        400,
    ),
}


@pytest.fixture(scope="module", params=FAMILIES)
def family(request):
    return FAMILIES[request.param]


@pytest.fixture(scope="module")
def fit(family):
    return family.fit(family.data)


@pytest.fixture(scope="module")
def boot(family, fit):
    return jaxfa.bootstrap(fit, family.replicates, statistic=lambda solution: solution.loadings[1:].sum())


def test_a_replicate_is_a_fresh_fit_of_its_rows(family, fit, boot):
    fresh = family.fit(family.data[boot.rows(3)])
    assert_close(np.sort(np.abs(boot.replicates.loadings[3])), np.sort(np.abs(fresh.loadings)), 1e-5)
    cold = jaxfa.bootstrap(fit, 4, start="cold")
    assert_close(cold.replicates.loadings, boot.replicates.loadings[:4], 1e-5)


def test_the_bootstrap_the_jackknife_and_the_sandwich_agree(fit, boot):
    jack, sandwich = jaxfa.jackknife(fit), jaxfa.standard_errors(fit)
    for name in set(fit.labels.QUANTITIES) - {"eigenvalues"}:  # the small ones nearly tie, and are not smooth there
        np.testing.assert_allclose(getattr(sandwich.se, name), getattr(jack.se, name), rtol=0.02, atol=1e-7)
        np.testing.assert_allclose(getattr(boot.se, name), getattr(jack.se, name), rtol=0.15, atol=1e-7)
    np.testing.assert_allclose(sandwich.influence, jack.influence, rtol=0.1)


def test_a_statistic_has_the_error_of_its_replicates(boot):
    assert boot.statistic.se == pytest.approx(boot.replicates.loadings[:, 1:].sum(axis=(1, 2)).std(ddof=1))


def test_summaries_stand_in_for_replicates(family, fit, boot):
    summarised = jaxfa.bootstrap(fit, family.replicates, keep=False)
    assert_close(summarised.se.loadings, boot.se.loadings, 1e-9)
    assert_close(summarised.interval().lower.uniquenesses, boot.interval().lower.uniquenesses, 0.003)


def test_replicate_weights_that_are_a_jackknife_give_its_errors(family):
    cluster = np.arange(len(family.data)) % 20
    survey = quietly(family.fit, family.data, replicate_weights=(cluster[:, None] != np.arange(20)) * 1.0)
    expected = jaxfa.jackknife(family.fit(family.data, clusters=cluster))
    assert_close(jaxfa.reweight(survey, "jackknife").se.loadings, expected.se.loadings, 1e-5)


def test_the_halves_of_a_large_sample_agree(fit):
    halves = jaxfa.split_half(fit, 20)
    assert min(halves.congruence.min(), halves.score_correlations.min()) > 0.97


def test_scores_have_the_covariance_that_they_claim_and_scales_an_omega(fit):
    scores = jaxfa.scores(fit)
    assert_close(np.cov(scores.values.T), scores.covariance.squeeze(), 0.005)
    assert (np.abs(jaxfa.reliability(fit).omega - jaxfa.reliability(fit).alpha) < 0.05).all()


def test_every_result_goes_to_every_format(fit, boot):
    for result in (fit, boot, jaxfa.standard_errors(fit), jaxfa.jackknife(fit, groups=20)):
        for text in (str(result), result.to_latex(), result.to_markdown(), result.to_html(), result.to_csv()):
            assert "V8" in text
        json.dumps(result.to_dict(), allow_nan=False)


@pytest.mark.parametrize("plot", ["loadings", "residuals", "diagram", "intervals", "factors", "stability"])
def test_every_plot_names_the_variables(boot, plot):
    ax = getattr(jaxfa.plot, plot)(boot, ax=Figure().subplots())
    assert "V8" in [text.get_text() for text in (*ax.texts, *ax.get_yticklabels())]


def test_the_report_has_intervals_and_a_call_that_fits_the_model_again(family, fit, boot):
    assert "95% debiased intervals" in jaxfa.report(boot)
    again = eval(fit.call(), {"jaxfa": jaxfa, "data": family.data, "FAMILY": EqualErrors()})
    assert_close(again.loadings, fit.loadings)


def test_a_saved_fit_prints_plots_and_scores_as_it_did(family, fit, tmp_path):
    jaxfa.save(fit, tmp_path / "fit.json")
    loaded = jaxfa.load(tmp_path / "fit.json")
    assert (str(loaded), loaded.to_csv()) == (str(fit), fit.to_csv())
    assert_close(jaxfa.scores(loaded, family.data).values, jaxfa.scores(fit).values, 1e-12)
    assert jaxfa.plot.diagram(loaded, ax=Figure().subplots()).texts
    jaxfa.save(loaded, tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == (tmp_path / "fit.json").read_text()
    with pytest.raises(jaxfa.InputError, match="loaded from a file"):
        jaxfa.bootstrap(loaded)
    assert str(pickle.loads(pickle.dumps(fit))) == str(fit)


def test_other_devices_give_the_same_numbers(family, fit, boot):
    devices = jax.devices("cpu")
    assert_close(family.fit(family.data, device=devices[-1]).loadings, fit.loadings)
    assert_close(jaxfa.bootstrap(fit, 64, device=devices).replicates.loadings, boot.replicates.loadings[:64], 1e-5)
    assert_close(*(jaxfa.standard_errors(fit, device=one).se.loadings for one in (None, devices[-1])))


def test_the_command_resamples_saves_reports_and_scores(family, fit, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("data.csv", family.data, delimiter=",", header=",".join(NAMES), comments="")
    command, *options = f"{family.command} --errors sandwich --save fit.json --report page.html --json".split()
    assert main([command, "data.csv", *options]) == 0
    assert_close(
        json.loads(capsys.readouterr().out)["analytic"]["se"]["loadings"], jaxfa.standard_errors(fit).se.loadings
    )
    assert "sandwich" in (tmp_path / "page.html").read_text()
    assert main(["score", "data.csv", "--fit", "fit.json", "--json"]) == 0
    first = json.loads(capsys.readouterr().out)["values"][0]
    assert_close([first[factor] for factor in fit.factors], jaxfa.scores(fit).values[0])


def test_the_worked_model_has_its_closed_form():
    fit = jaxfa.estimate(EqualErrors(), DATA)
    values, vectors = np.linalg.eigh(np.corrcoef(DATA.T))
    assert_close(fit.uniquenesses, values[:-1].mean())
    assert_close(fit.loadings[:, 0], np.abs(vectors[:, -1]) * (values[-1] - values[:-1].mean()) ** 0.5)
