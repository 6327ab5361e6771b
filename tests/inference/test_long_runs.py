"""Accumulated summaries, extended runs and interrupted ones."""

import pickle
import time
import tracemalloc

import numpy as np
import pytest

import jaxfa
from jaxfa.inference import driver, replicates
from jaxfa.results.base import Labels
from tests.support import NINE, assert_close, quietly

COUNT = 20_000


@pytest.fixture(scope="module")
def fit():
    return jaxfa.efa(NINE, 3)


@pytest.fixture(scope="module")
def both(fit):
    return [jaxfa.bootstrap(fit, COUNT, keep=keep) for keep in (True, False)]


@pytest.mark.parametrize("quantity", Labels.QUANTITIES)
def test_accumulated_summaries_are_those_of_the_replicates(both, quantity):
    kept, tallied = both
    assert (kept.accumulated, tallied.accumulated) == (False, True)
    for summary in ("se", "bias"):
        assert_close(*(getattr(getattr(boot, summary), quantity) for boot in both), 1e-12)
    # The Monte Carlo error of a limit is 0.019 standard errors here.
    for method in ("auto", "percentile", "bca"):
        for side in (0, 1):
            exact, binned = (getattr(boot.interval(method=method)[side], quantity) for boot in both)
            assert (np.abs(exact - binned) <= 0.019 * getattr(kept.se, quantity) + 1e-12).all()


def test_an_accumulated_run_answers_everything_else(both):
    kept, tallied = both
    assert_close(tallied.salience(0.4), kept.salience(0.4), 1e-3)
    assert_close(tallied.item_stability, kept.item_stability, 1e-12)
    assert_close(*(boot.to_dict()["congruence"]["5th percentile"] for boot in both), 1e-4)
    assert_close(*(boot.of(lambda s: s.phi[0, 1] ** 2).se for boot in both), 1e-12)
    assert_close(tallied.replicates.loadings, kept.replicates.loadings, 1e-12)
    assert_close(tallied.survivors("phi", 5), kept.replicates.phi[:5], 1e-12)
    assert str(pickle.loads(pickle.dumps(tallied))) == str(tallied)


def test_a_limit_at_the_heywood_bound_is_exact():
    boot = quietly(jaxfa.bootstrap, quietly(jaxfa.efa, NINE, 4, method="ml"), 300, start="warm", keep=False)
    assert boot.interval().lower.uniquenesses.min() >= 0
    assert boot.interval(method="percentile").lower.uniquenesses.min() == pytest.approx(0.005, abs=1e-12)
    assert boot.interval(0.9999, method="percentile").lower.uniquenesses.min() >= 0.005 - 1e-12


def test_a_cell_that_seldom_leaves_its_bound_has_its_limits():
    matrix = [[1, 0.8, 0.8, 0.3], [0.8, 1, 0.59, 0.25], [0.8, 0.59, 1, 0.25], [0.3, 0.25, 0.25, 1]]
    fit = quietly(jaxfa.efa, jaxfa.Correlations(matrix, n=300), 1)
    seed = next(seed for seed in range(200) if jaxfa.bootstrap(fit, 64, seed=seed, start="warm").counts["ok"] == 0)
    boots = [jaxfa.bootstrap(fit, 8000, seed=seed, start="warm", keep=keep) for keep in (True, False)]
    exact, binned = (boot.interval(0.99).upper.uniquenesses[0] for boot in boots)
    assert exact > 0.01
    assert binned == pytest.approx(exact, rel=0.02)


def test_a_confirmatory_run_accumulates():
    fit = jaxfa.cfa("f =~ x1 + x2 + x3\ng =~ x4 + x5 + x6", NINE)
    kept, tallied = (jaxfa.bootstrap(fit, 3000, keep=keep) for keep in (True, False))
    assert_close(tallied.se.estimates, kept.se.estimates, 1e-12)
    assert_close(tallied.interval().upper.phi, kept.interval().upper.phi, 0.002)
    assert_close(tallied.item_stability, kept.item_stability, 1e-12)
    assert kept.congruence.min() > 0.8
    jacks = [jaxfa.jackknife(fit, keep=keep) for keep in (True, False)]
    expected = np.linalg.norm(jacks[0].replicates.loadings - fit.loadings, axis=(1, 2))
    for jack in jacks:
        assert_close(jack.influence, expected, 1e-12)


def test_an_accumulated_jackknife_is_exact(fit):
    kept, tallied = (jaxfa.jackknife(fit, keep=keep) for keep in (True, False))
    assert_close(tallied.to_frame("phi"), kept.to_frame("phi"), 1e-10)
    assert_close(tallied.se.eigenvalues, kept.se.eigenvalues, 1e-12)
    assert tallied.influential().round(9).equals(kept.influential().round(9))


def test_memory_does_not_grow_with_the_replicates(fit, monkeypatch):
    monkeypatch.setattr(replicates, "MOST_BYTES_KEPT", 2**20)
    peaks = []
    for count in (5000, 20_000, 120_000):  # the first compiles
        tracemalloc.start()
        boot = jaxfa.bootstrap(fit, count, threads=1)
        assert boot.accumulated
        assert boot.interval().lower.loadings.shape == (9, 3)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 100_000 * 32  # a number and a status each, where a replicate has 360 bytes


@pytest.mark.parametrize("keep", [True, False])
def test_an_extended_run_is_one_longer_run(fit, keep):
    short = jaxfa.bootstrap(fit, 30, seed=4, keep=keep, statistic=lambda s: s.phi[0, 1])
    extended, whole = short.extend(1000).extend(470), jaxfa.bootstrap(fit, 1500, seed=4, keep=keep)
    assert (len(short.status), extended.settings.replicates) == (30, 1500)
    assert_close(extended.to_frame(), whole.to_frame(), 1e-12)
    assert_close(extended.statistic.se, whole.se.phi[0, 1], 1e-12)


def test_an_extended_run_accumulates_once_it_is_too_long(fit, monkeypatch):
    monkeypatch.setattr(replicates, "MOST_BYTES_KEPT", 2**20)
    short = jaxfa.bootstrap(fit, 2000)
    extended = short.extend(3000)
    assert (short.accumulated, extended.accumulated) == (False, True)
    assert_close(extended.to_frame(), jaxfa.bootstrap(fit, 5000).to_frame(), 1e-12)


@pytest.mark.parametrize(("keep", "threads"), [(True, 1), (True, 2), (False, 2)])
def test_an_interrupted_run_hands_back_what_it_finished(fit, keep, threads, monkeypatch, ctrl_c):
    uninterrupted = driver.replicates

    def interrupting(model, resamples, numbers, effort):
        if numbers[0] == 300:
            time.sleep(0.5)
            ctrl_c()
            time.sleep(0.5)
        return uninterrupted(model, resamples, numbers, effort)

    monkeypatch.setattr(driver, "replicates", interrupting)
    with pytest.raises(jaxfa.Interrupted, match="after 300 replicates") as stop:
        jaxfa.bootstrap(fit, 1000, chunk_size=100, threads=threads, keep=keep)
    monkeypatch.undo()
    partial = stop.value.result
    assert partial.notes == ("The run was interrupted after 300 of 1,000 replicates.",)
    assert_close(partial.to_frame(), jaxfa.bootstrap(fit, 300, keep=keep).to_frame(), 1e-12)
    assert_close(partial.extend(700).to_frame(), jaxfa.bootstrap(fit, 1000, keep=keep).to_frame(), 1e-12)
