"""Replication between halves."""

import numpy as np

import jaxfa
from jaxfa.resampling.splits import Splits
from tests.support import PHI, assert_close, matching, quietly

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
