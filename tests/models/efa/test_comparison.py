"""Comparing solutions and groups."""

import numpy as np
import pytest

import jaxfa
from tests.support import ALL24, NINE, PATTERN, PHI, assert_close, matching, quietly

POPULATION = jaxfa.Population(np.kron(np.eye(3), [[0.8], [0.7], [0.6]]), PHI)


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
    pooled = jaxfa.efa(np.vstack([first, other]), 3)
    found, cold = (jaxfa.compare_groups(pooled, labels, permutations=99, start=start) for start in ("auto", "cold"))
    assert found.p_value == cold.p_value == 0.04  # three shuffles have another optimum
    alone = jaxfa.efa(first, 3).loadings
    assert_close(found.loadings["a"], alone @ matching(alone, found.loadings["a"]))
    chances = [
        jaxfa.compare_groups(
            jaxfa.efa(data + (labels == "a")[:, None], 3), labels, permutations=49, start="warm"
        ).p_value
        for data in POPULATION.sample(800, 30)
    ]
    assert 0.35 < np.mean(chances) < 0.65


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jaxfa.q_analysis(ALL24[:40], 2, method="gls"), "persons are too many"),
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
