"""Assigning items, and refining scales."""

import numpy as np
import pandas as pd
import pytest

import jaxfa
from tests.support import PATTERN, PHI, assert_close, implied

POPULATION = jaxfa.Population(np.kron(np.eye(3), [[0.8], [0.7], [0.6]]), PHI)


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
