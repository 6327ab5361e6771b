"""The posterior against MCMCpack, against maximum likelihood where the two must agree, and against ArviZ."""

import json

import arviz
import numpy as np
import pytest
import scipy
from matplotlib.figure import Figure

import jaxfa
from jaxfa.cli.main import main
from jaxfa.inference.posterior.chains import mixing, predictive_p_value
from jaxfa.inference.posterior.model import Scatter
from tests.support import ITEMS, NINE, PATTERN, PHI, THREE, assert_close, draw, exact_sample, holed, implied, quietly

# MCMCfactanal(NINE, 3, mcmc = 1e5, L0 = 1, a0 = 2, b0 = 0.2) in MCMCpack 1.7.1, with each draw standardised.
COMMUNALITIES = [0.495, 0.256, 0.464, 0.725, 0.762, 0.698, 0.515, 0.544, 0.457]
THEIR_DEVIATIONS = [0.0665, 0.0600, 0.0790, 0.0391, 0.0400, 0.0391, 0.1180, 0.0984, 0.0596]
SMALL = {"cross_loadings": 0.1}


@pytest.fixture(scope="module")
def exploratory():
    return jaxfa.posterior(jaxfa.efa(NINE, 3), 8000)


@pytest.fixture(scope="module")
def confirmatory():
    return jaxfa.posterior(jaxfa.cfa(THREE, NINE, std_lv=True), priors=SMALL)


def test_communalities_agree_with_mcmcpack(exploratory):
    assert exploratory.converged
    assert_close(exploratory.mean.communalities, COMMUNALITIES, 0.02)
    np.testing.assert_allclose(exploratory.se.communalities, THEIR_DEVIATIONS, rtol=0.15)


def test_in_a_large_sample_rotated_draws_have_the_errors_of_normal_theory():
    fit = jaxfa.efa(jaxfa.Correlations(implied(PATTERN, PHI), 20_000), 3, method="ml")
    posterior, errors = jaxfa.posterior(fit), jaxfa.standard_errors(fit, method="information")
    assert (np.abs(posterior.mean.loadings - fit.loadings) < 0.25 * errors.se.loadings).all()
    np.testing.assert_allclose(posterior.se.loadings, errors.se.loadings, rtol=0.1)
    np.testing.assert_allclose(posterior.se.phi, errors.se.phi, rtol=0.1, atol=1e-9)


def test_in_a_large_sample_groups_means_and_covariances_have_the_errors_of_maximum_likelihood():
    rows = exact_sample(implied(PATTERN[3:, 1:], PHI[1:, 1:]), 5000, list("abcdef"))
    rows = rows.assign(a=100 * rows.a + 1000, school=np.arange(len(rows)) % 2)
    model = "g =~ a + b + c; h =~ d + e + f; b ~~ e; h ~ g"
    fit = jaxfa.cfa(model, rows, group="school", equal=["loadings", "intercepts"])
    posterior, errors = jaxfa.posterior(fit), fit.parameters["se"].to_numpy()
    assert (np.abs(posterior.mean.estimates - fit.estimates) <= 0.3 * errors).all()
    np.testing.assert_allclose(posterior.se.estimates, errors, rtol=0.1)
    assert 0.1 < posterior.p_value < 0.95
    assert "1 g =~ b" in str(posterior)


def test_small_priors_find_a_cross_loading_that_the_plain_model_lacks(confirmatory):
    table = confirmatory.to_frame("standardized")
    crossing = table[(table["estimate"] == 0).to_numpy()]
    assert (len(crossing), crossing["mean"].idxmax()) == (18, ("visual", "=~", "x9"))
    assert crossing["lower"].max() > 0
    narrow = jaxfa.posterior(jaxfa.cfa(THREE, NINE, std_lv=True), priors={"cross_loadings": 0.001})
    np.testing.assert_allclose(narrow.to_frame("standardized")["se"][crossing.index], 0.001, rtol=0.1)
    assert narrow.p_value < 0.01 < confirmatory.p_value


def test_standardised_priors_owe_nothing_to_the_units(confirmatory):
    scaled = jaxfa.posterior(jaxfa.cfa(THREE, NINE * 10.0 ** np.arange(-4, 5), std_lv=True), priors=SMALL)
    assert_close(scaled.mean.standardized, confirmatory.mean.standardized, 0.02)


def test_priors_that_are_not_standardised_are_in_the_units_of_the_fit():
    priors = jaxfa.Priors(cross_loadings=0.001, variances=(50_000, 40_000), standardised=False)
    posterior = jaxfa.posterior(jaxfa.cfa(THREE, NINE, std_lv=True), priors=priors)
    assert_close(posterior.mean.uniquenesses, 0.8, 0.005)
    assert posterior.se.loadings[4, 0] == pytest.approx(0.001, rel=0.1)


def test_a_heywood_case_has_a_posterior_of_positive_variances():
    pattern = PATTERN.copy()
    pattern[3, 1] = 1.05
    fit = quietly(jaxfa.cfa, THREE, exact_sample(implied(pattern, PHI), 301, NINE.columns), std_lv=True)
    assert fit.heywood == ["x4"]
    assert jaxfa.posterior(fit, priors=SMALL).draws.uniquenesses.min() > 0


@pytest.mark.parametrize("has_means", [False, True])
def test_at_the_true_parameters_the_predictive_p_value_is_uniform(has_means):
    def p_value(seed):
        rows = draw(np.eye(4), 12, seed)
        scatter = Scatter(np.cov(rows.T, bias=has_means), 11, has_means)
        deviance = scatter.cases * (scatter.covariances.trace() + has_means * (rows.mean(axis=0) ** 2).sum())
        return predictive_p_value(np.full(200, deviance), (scatter,), seed)

    assert scipy.stats.kstest([p_value(seed) for seed in range(1500)], "uniform").pvalue > 0.01


def test_r_hat_and_effective_sizes_are_those_of_arviz(exploratory):
    tree = exploratory.to_arviz()
    assert_close(arviz.rhat(tree, var_names="loadings")["loadings"], exploratory.rhat.loadings, 1e-4)
    np.testing.assert_allclose(arviz.ess(tree, var_names="loadings")["loadings"], exploratory.ess.loadings, rtol=0.03)


def test_chains_that_have_not_mixed_are_warned_of(exploratory):
    assert (mixing(exploratory.by_chain("communalities") + np.arange(4)[:, None, None]).rhat > 2).all()
    with pytest.warns(jaxfa.FitWarning, match="have not mixed"):
        assert not jaxfa.posterior(exploratory.fit, 40).converged


@pytest.mark.parametrize("name", ["exploratory", "confirmatory"])
def test_a_posterior_is_saved_plotted_and_reported(request, name, tmp_path):
    posterior = request.getfixturevalue(name)
    jaxfa.save(posterior, tmp_path / "posterior.json")
    loaded = jaxfa.load(tmp_path / "posterior.json")
    assert str(loaded) == str(posterior)
    assert "R-hat" in jaxfa.plot.trace(loaded, ax=Figure().subplots()).get_title()
    assert "95% credible intervals" in jaxfa.report(posterior)


def test_the_command_gives_pythons_draws(exploratory, confirmatory, capsys):
    for options, expected in [
        (["-k", "3", "--draws", "8000"], exploratory),
        (["--model", THREE, "--std-lv", "--cross-loading-sd", "0.1"], confirmatory),
    ]:
        assert main(["posterior", "example:holzinger9", *options, "--json"]) == 0
        assert_close(json.loads(capsys.readouterr().out)["posterior"]["mean"]["loadings"], expected.mean.loadings)


@pytest.mark.parametrize(
    ("fit", "priors", "message"),
    [
        (lambda: jaxfa.efa(NINE, 3, clusters=np.arange(301) // 5), None, "survey design's clusters"),
        (lambda: jaxfa.efa(ITEMS, 3, correlation="polychoric"), None, "does not model polychoric"),
        (lambda: jaxfa.efa(holed(NINE), 3, missing="pairwise"), None, "does not model missing values"),
        (lambda: jaxfa.efa(NINE, 3, method="pca"), None, "does not model principal components"),
        (lambda: jaxfa.efa(NINE, 3), SMALL, "cross_loadings does not apply"),
        (lambda: jaxfa.efa(NINE, 3), {"loadings": 0}, "In the priors, loadings"),
        (lambda: jaxfa.cfa("f =~ x1 + x2 + x3 + x4", NINE), SMALL, "leaves some loadings out"),
        (lambda: jaxfa.cfa("f =~ x1 + a*x2 + x3 + x4; x3 ~~ a*x3", NINE), None, "different kinds of prior"),
    ],
)
def test_what_it_cannot_model_is_refused_by_name(fit, priors, message):
    with pytest.raises(jaxfa.InputError, match=message):
        jaxfa.posterior(quietly(fit), priors=priors)
