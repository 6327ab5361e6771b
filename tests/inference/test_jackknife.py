import numpy as np
import pytest
from scipy import stats

import jaxfa
from tests.support import NINE, PATTERN, PHI, R, assert_close, draw, implied, matching, quietly


def test_errors_match_r():
    fit = jaxfa.efa(NINE, 3, method="ml")
    errors = jaxfa.jackknife(fit).se.loadings @ np.abs(matching(fit.loadings, R["jackknife"]["loadings"]))
    assert_close(errors, R["jackknife"]["se"], 2e-5)


@pytest.mark.parametrize("method", ["minres", "ml", "pca"])
@pytest.mark.parametrize("groups", [None, 7, 40])
def test_a_replicate_equals_a_fresh_fit_of_its_rows(method, groups):
    jack = jaxfa.jackknife(jaxfa.efa(NINE, 3, method=method), groups=groups)
    for replicate in (0, len(jack.status) - 1):
        fit = jaxfa.efa(NINE.iloc[jack.rows(replicate)], 3, method=method)
        assert_close(jack.replicates.loadings[replicate], fit.loadings @ matching(fit.loadings, jack.fit.loadings))


def test_groups_partition_the_rows_at_random():
    fit = jaxfa.efa(NINE, 3)
    jack = jaxfa.jackknife(fit, groups=40)
    omitted = [np.setdiff1d(np.arange(301), jack.rows(group)) for group in range(40)]
    assert sorted(np.concatenate(omitted)) == list(range(301))
    assert {len(rows) for rows in omitted} == {7, 8}
    assert set(jack.rows(0)) != set(jaxfa.jackknife(fit, groups=40, seed=1).rows(0))
    assert_close(jack.interval(method="normal").upper.phi, fit.phi + stats.t.ppf(0.975, 39) * jack.se.phi)


def test_bias_follows_its_definition():
    jack = jaxfa.jackknife(jaxfa.efa(NINE, 3))
    first = [np.linalg.eigvalsh(NINE.drop(row).corr())[-1] for row in range(301)]
    assert jack.bias.eigenvalues[0] == pytest.approx(300 * (np.mean(first) - jack.fit.eigenvalues[0]))


def test_errors_stay_accurate_when_n_is_large():
    fit = jaxfa.efa(draw(implied(PATTERN, PHI), 50_000), 3)
    jack, boot = jaxfa.jackknife(fit), jaxfa.bootstrap(fit, 2000)
    np.testing.assert_allclose(jack.se.loadings, boot.se.loadings, rtol=0.07)
    assert_close(jack.bias.loadings, jaxfa.jackknife(fit, groups=2000).bias.loadings, 3e-5)


def test_a_planted_outlier_is_the_most_influential_row():
    data = NINE.set_axis([f"pupil {row}" for row in range(301)])
    data.loc["pupil 0", "x1"] = np.nan
    data.loc["pupil 42", ["x1", "x7"]] = 15, -8
    top = jaxfa.jackknife(jaxfa.efa(data, 3)).influential(3)
    assert top.index[0] == "pupil 42"
    assert top.variable.iloc[0] in ("x1", "x7")


def test_the_row_without_which_a_variable_is_constant_is_dropped():
    with pytest.warns(jaxfa.FitWarning, match="1 had a constant variable"):
        jack = jaxfa.jackknife(jaxfa.efa(NINE.assign(rare=np.arange(301) == 9), 3))
    assert list(np.flatnonzero(~jack.kept)) == [9]
    assert np.isfinite(jack.se.loadings).all()


def test_a_wild_value_costs_the_resamples_without_it_no_accuracy():
    data = NINE.assign(x1=NINE.x1.mask(NINE.index == 5, 123456789))
    fit, clean = quietly(jaxfa.efa, data, 3), jaxfa.efa(NINE.drop(5), 3)
    jack, boot = jaxfa.jackknife(fit, start="cold"), jaxfa.bootstrap(fit, 50)
    assert jack.influential(1).index[0] == 5
    assert_close(jack.replicates.communalities[5], clean.communalities)
    assert boot.kept.all()
