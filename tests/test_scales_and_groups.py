"""Replication, comparison, scale building and Q-type analysis."""

import numpy as np
import pandas as pd
import pytest

import jaxfa
from jaxfa.resampling.splits import Splits
from tests.support import ALL24, NINE, PATTERN, PHI, assert_close, implied, matching, quietly

POPULATION = jaxfa.Population(np.kron(np.eye(3), [[0.8], [0.7], [0.6]]), PHI)


def tucker(left, right):
    return (left * right).sum(axis=0) / np.sqrt((left**2).sum(axis=0) * (right**2).sum(axis=0))


def test_a_split_is_what_two_plain_fits_of_its_halves_give():
    data = POPULATION.sample(600)
    fit = jaxfa.efa(data, 3)
    found = jaxfa.split_half(fit, 20, seed=4)
    cases = Splits(fit.source.matrices, fit.source.sample.design, 2, 4).cases(np.array([10, 11]))
    assert (cases.sum(axis=0) == 1).all()
    halves = [data[counts > 0] for counts in cases]
    fits = [jaxfa.efa(half, 3) for half in halves]
    moves = [matching(half.loadings, fit.loadings) for half in fits]
    assert_close(found.congruence[5], tucker(*(f.loadings @ move for f, move in zip(fits, moves, strict=True))))
    weights = [jaxfa.scores(f).weights @ move for f, move in zip(fits, moves, strict=True)]
    standard = [(half - half.mean(axis=0)) / half.std(axis=0) for half in halves]
    assert_close(found.score_correlations[5], np.mean([tucker(z @ weights[0], z @ weights[1]) for z in standard], 0))


def test_splits_keep_clusters_whole_and_an_extra_factor_fails_to_replicate():
    fit = quietly(jaxfa.efa, POPULATION.sample(600), 4, clusters=np.arange(600) // 4)
    cases = Splits(fit.source.matrices, fit.source.sample.design, 2, 0).cases(np.arange(4))
    assert not np.ptp(cases.reshape(4, -1, 4), axis=2).any()
    assert quietly(jaxfa.split_half, fit, 20).by_factor["congruence"].min() < 0.7


def test_solutions_are_paired_by_name_and_tested_against_chance():
    fit = jaxfa.efa(ALL24, 4)
    found = jaxfa.compare(fit, -fit.to_frame().iloc[::-1, ::-1], permutations=199)
    assert_close(found.congruence, 1)
    assert list(found.pairs["partner"][:4]) == ["-F1", "-F2", "-F3", "-F4"]
    assert found.p_value == 1 / 200
    noise = np.random.default_rng(0).standard_normal((40, 24, 4))
    assert 0.35 < np.mean([jaxfa.compare(fit, one, permutations=49).p_value for one in noise]) < 0.65


def test_groups_differ_only_if_their_loadings_do():
    labels, first = np.repeat(["a", "b"], [300, 500]), POPULATION.sample(300)
    other = jaxfa.Population(POPULATION.pattern[[0, 1, 5, 3, 4, 2, 6, 7, 8]], PHI).sample(500)
    found = jaxfa.compare_groups(jaxfa.efa(np.vstack([first, other]), 3), labels, permutations=99)
    assert found.p_value == 0.01
    alone = jaxfa.efa(first, 3).loadings
    assert_close(found.loadings["a"], alone @ matching(alone, found.loadings["a"]))
    chances = [
        jaxfa.compare_groups(
            jaxfa.efa(data + (labels == "a")[:, None], 3), labels, permutations=49, start="warm"
        ).p_value
        for data in POPULATION.sample(800, 30)
    ]
    assert 0.35 < np.mean(chances) < 0.65


def test_items_are_assigned_by_a_threshold_or_a_gap():
    loadings = jaxfa.rotate([[0.75, 0.1], [-0.6, 0.35], [0.3, 0.1], [0.4, 0.3], [0, 0.5]], "none")
    by_threshold, by_gap = jaxfa.assign(loadings), jaxfa.assign(loadings, gap=0.2)
    assert list(by_threshold.items["label"]) == ["excellent", "good", "negligible", "poor", "fair"]
    assert by_threshold.scales == {"F1": ["V1", "V4"], "F2": ["V5"]}
    assert by_gap.scales == {"F1": ["V1", "V2"], "F2": ["V5"]}
    assert (by_gap.reversed, by_gap.cross_loading, by_gap.loading_nowhere) == (["V2"], ["V4"], ["V3"])


def test_refinement_drops_the_planted_items_worst_first_and_ends_at_a_plain_fit():
    pattern = np.vstack([POPULATION.pattern, [[0.45, 0, 0.45], [0.15, 0, 0]]])
    data = pd.DataFrame(jaxfa.Population(pattern, PHI).sample(3000)).add_prefix("q")
    found = jaxfa.refine(jaxfa.efa(data, 3, method="ml", rotation="geomin"))
    assert found.log[["variable", "reason"]].to_numpy().tolist() == [["q10", "loads nowhere"], ["q9", "cross-loads"]]
    assert found.satisfied
    assert_close(found.fit.loadings, jaxfa.efa(data.iloc[:, :9], 3, method="ml", rotation="geomin").loadings)


def test_refinement_stops_before_it_starves_a_factor():
    with pytest.warns(jaxfa.FitWarning, match="fewer than 3 items"):
        found = jaxfa.refine(jaxfa.efa(jaxfa.Correlations(implied(PATTERN, PHI), 500), 3), least_communality=0.3)
    assert (found.satisfied, found.dropped) == (False, [])


@pytest.mark.parametrize("method", ["pca", "minres"])
def test_a_q_analysis_finds_types_of_person_in_a_singular_matrix(method):
    random, types = np.random.default_rng(0), np.arange(60) % 4
    data = (random.standard_normal((4, 24))[types] + 0.4 * random.standard_normal((60, 24))) * np.geomspace(1, 1e4, 24)
    fit = jaxfa.q_analysis(data, 3, method=method)
    assert_close(fit.matrix, np.corrcoef((data - data.mean(axis=0)) / data.std(axis=0)))
    assert np.linalg.matrix_rank(fit.matrix) < 24
    similarity = fit.loadings @ fit.loadings.T
    assert similarity[types == types[:, None]].min() > similarity[types != types[:, None]].max()
    assert "60 persons over 24 variables" in str(fit)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jaxfa.q_analysis(ALL24[:40], 2, method="ml"), "persons are too many"),
        (lambda: jaxfa.compare_groups(jaxfa.efa(NINE, 3), np.arange(301) % 3), "one of two labels"),
        (lambda: jaxfa.compare_groups(jaxfa.efa(NINE, 3), "school"), "not the name of a column"),
        (lambda: jaxfa.compare(PATTERN, PATTERN[1:]), "no names to match"),
        (lambda: jaxfa.higher_order(jaxfa.efa(NINE, 3, rotation="varimax")), "oblique rotation"),
        (lambda: jaxfa.split_half(jaxfa.efa(jaxfa.Correlations(NINE.corr(), 301), 3)), "no rows"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises(jaxfa.InputError, match=message):
        call()


def test_a_difference_in_level_is_no_difference_in_loadings():
    groups = np.arange(1000) % 2
    data = POPULATION.sample(1000) + 2 * np.outer(groups, [1, -1, 0, 1, -1, 0, 0, 0, 0])
    assert jaxfa.compare_groups(quietly(jaxfa.efa, data, 3), groups, permutations=19).congruence.min() > 0.98
