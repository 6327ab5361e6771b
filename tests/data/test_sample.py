"""Pairs with few rows, and the columns of a design."""

import numpy as np
import pandas as pd
import pytest

import jaxfa
from tests.support import NINE, assert_close, draw


def overlapping(rows):
    data = NINE.copy()
    data.iloc[:140, 0] = data.iloc[140 + rows :, 8] = np.nan
    return data


@pytest.mark.parametrize(
    "options", [{"missing": "pairwise"}, {"missing": "fiml"}, {"missing": "pairwise", "method": "spearman"}]
)
def test_a_correlation_from_a_handful_of_rows_is_refused_by_name(options):
    with pytest.raises(jaxfa.InputError, match="'x1' and 'x9' are observed together in only 5 of 301"):
        jaxfa.correlate(overlapping(5), **options)


def test_a_correlation_from_few_rows_draws_a_warning():
    with pytest.warns(jaxfa.FitWarning, match="'x1' and 'x9' are observed together in only 20"):
        jaxfa.correlate(overlapping(20), missing="pairwise")


def test_whatever_uses_n_uses_as_many_rows_as_the_correlations_rest_on():
    noise = draw(np.eye(12), 2000)
    sparse = np.where(np.random.default_rng(1).random(noise.shape) < 0.7, np.nan, noise)
    uneven = np.random.default_rng(2).lognormal(0, 1.3, 2000)
    for data, options in ((sparse, {"missing": "pairwise"}), (noise, {"weights": uneven})):
        matrix = jaxfa.correlate(data, **options)
        assert matrix.effective_n == pytest.approx(1 / (matrix.matrix[np.tril_indices(12, -1)] ** 2).mean(), rel=0.3)
        assert jaxfa.retention(matrix, rules=["ekc", "parallel"], permute=False).suggested == {"ekc": 0, "parallel": 0}
        assert jaxfa.adequacy(matrix).sample_size["comrey_lee"] not in ("excellent", "very good")


def test_a_design_column_is_no_variable_however_it_is_passed():
    data = NINE.assign(school=np.arange(301) // 10)
    for clusters in (data.school, data.school.to_numpy(), data.school.astype(str), data.school[::-1]):
        assert jaxfa.correlate(data, clusters=clusters).variables == list(NINE)
    data = NINE.assign(w=1 + np.arange(301) % 3 / 2)
    for weights in (data.w, list(data.w), data.w / data.w.mean()):
        assert_close(jaxfa.correlate(data, weights=weights).matrix, jaxfa.correlate(data, weights="w").matrix)
    data = NINE.assign(r1=1 + np.arange(301) % 2, r2=2 - np.arange(301) % 2)
    assert jaxfa.correlate(data, replicate_weights=data[["r1", "r2"]]).variables == list(NINE)
    with pytest.warns(jaxfa.FitWarning, match="name of the column 'x1', which was analysed too"):
        assert jaxfa.correlate(NINE, strata=NINE.x1 > 5).variables == list(NINE)


def test_a_series_is_matched_by_label_or_refused():
    weights, fit = pd.Series(np.linspace(1, 2, 301), range(1000, 1301)), jaxfa.efa(NINE, 3)
    for call in (
        lambda: jaxfa.efa(NINE, 3, weights=weights),
        lambda: jaxfa.scores(fit).compare(weights > 1.5),
        lambda: jaxfa.compare_groups(fit, weights > 1.5),
    ):
        with pytest.raises(jaxfa.InputError, match="by label, but it has none labelled '0'"):
            call()
    twice = pd.concat([NINE, NINE])
    assert jaxfa.correlate(twice, weights=pd.Series(1.0, twice.index)).n == 602
