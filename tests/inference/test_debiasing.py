"""The default interval: its bias against what it claims to be, and its width where there are few clusters."""

import numpy as np
import pytest
from scipy import stats

import jaxfa
from jaxfa.inference.debiasing import DRAWS, MOVES, Correction
from tests.support import NINE, assert_close, matching

CROWDED = jaxfa.Population(np.kron(np.eye(3), [[0.75], [0.7], [0.6]]), 0.65)


def correction_of(function, at):
    errors = stats.norm.ppf((np.arange(DRAWS) + 0.5) / DRAWS)
    return Correction.of(function(at), function(at + np.outer(errors / errors.std(), MOVES).ravel()))


def test_a_linear_estimate_needs_no_correction():
    assert_close(correction_of(lambda x: 3 * x, 2.0), [0, 0, 1, 0], 1e-12)


def test_the_bias_of_a_square_is_the_variance():
    bias, doubt, shrinkage, skew = correction_of(np.square, 5.0)
    assert_close([bias, doubt, shrinkage], [1, 0, 1], 1e-12)
    assert skew > 0


def test_the_default_interval_is_centred_where_the_estimate_is_not():
    estimates, centres, pairs = [], [], np.tril_indices(3, -1)
    for seed, data in enumerate(CROWDED.numbered(400, np.arange(40), seed=0)):
        fit = jaxfa.efa(data, 3)
        move = matching(fit.loadings, CROWDED.pattern)
        intervals = [one.interval() for one in (jaxfa.bootstrap(fit, 100, seed=seed), jaxfa.standard_errors(fit))]
        estimates.append((move.T @ fit.phi @ move)[pairs])
        centres.append([(move.T @ (one.lower.phi + one.upper.phi) @ move)[pairs].mean() / 2 for one in intervals])
    assert np.mean(estimates) < 0.65 - 0.04
    assert_close(np.mean(centres, axis=0), 0.65, 0.025)


def test_replicate_weights_and_a_statistic_get_the_same_correction():
    data = CROWDED.sample(400)
    boot = jaxfa.bootstrap(jaxfa.efa(data, 3), 300)
    lower, upper, *_ = boot.interval()
    own = boot.of(lambda solution: solution.phi).interval()
    assert_close([own.lower.clip(-1, 1), own.upper.clip(-1, 1)], [lower.phi, upper.phi], 1e-9)
    survey = jaxfa.efa(data, 3, replicate_weights=np.transpose([boot.weights(number) for number in range(300)]))
    limits = jaxfa.reweight(survey, "bootstrap").interval()
    assert_close(limits.lower.phi + limits.upper.phi, lower.phi + upper.phi, 0.08)
    assert (limits.lower.phi + limits.upper.phi > 2 * survey.phi + 0.03)[np.tril_indices(3, -1)].all()


def test_few_clusters_widen_a_percentile_interval():
    boot = jaxfa.bootstrap(jaxfa.efa(NINE, 3, clusters=np.arange(301) % 6), 200)
    reach = np.quantile(boot.replicates.loadings, 0.975, axis=0) - boot.fit.loadings
    widening = stats.t.ppf(0.975, 5) / stats.norm.ppf(0.975) * (6 / 5) ** 0.5
    assert_close(boot.interval(method="percentile").upper.loadings, boot.fit.loadings + widening * reach, 1e-10)


@pytest.mark.parametrize("make", [jaxfa.standard_errors, jaxfa.jackknife, lambda fit: jaxfa.bootstrap(fit, 20)])
def test_three_clusters_give_errors_but_no_interval(make):
    errors = make(jaxfa.efa(NINE, 3, clusters=np.arange(301) % 3))
    assert (errors.se.loadings > 0).all()
    assert "too few clusters" in str(errors)
    assert "interval" not in errors.to_dict()
    with pytest.raises(jaxfa.InputError, match="too few clusters"):
        errors.interval()
