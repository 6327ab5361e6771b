"""Descriptive statistics, and the table of competing fits."""

import numpy as np
import pandas as pd
import pytest

import jaxfa
from tests.support import ITEMS, NINE, THREE, VALIDATION, assert_close, holed


def test_statistics_match_psych():
    table = jaxfa.describe(holed(NINE)).table
    for name, expected in VALIDATION["describe"].items():
        assert_close(table[name], expected)
    assert_close(table["missing"], holed(NINE).isna().mean())
    assert (jaxfa.describe(holed(NINE), missing="listwise").table["n"] == len(holed(NINE).dropna())).all()


def test_frequencies_repeat_rows_and_weights_leave_the_counts():
    times = 1 + np.arange(301) % 3
    repeated, counted = jaxfa.describe(ITEMS.loc[ITEMS.index.repeat(times)]), jaxfa.describe(ITEMS, frequencies=times)
    assert_close(counted.table, repeated.table)
    assert counted.counts.equals(repeated.counts)
    weighted = jaxfa.describe(ITEMS, weights=times)
    assert_close(weighted.table["mean"], repeated.table["mean"])
    assert weighted.counts.loc["x1", :3].tolist() == np.bincount(ITEMS["x1"]).tolist()


def test_worded_constant_and_empty_columns_are_described():
    words = pd.Categorical(["No", "Yes", "Yes", None], ["No", "Yes"], ordered=True)
    assert jaxfa.describe(pd.DataFrame({"a": words})).counts.to_dict("list") == {"No": [1], "Yes": [2]}
    odd = jaxfa.describe(pd.DataFrame({"same": [0.1] * 5, "none": np.nan}))
    assert (odd.table["sd"].iloc[0], odd.table["missing"].tolist()) == (0, [0, 1])
    assert "100.0%" in str(odd)
    with pytest.raises(jaxfa.InputError, match="no rows"):
        jaxfa.describe(jaxfa.Correlations(NINE.corr(), 301))


def test_competing_fits_are_tested_where_they_are_nested():
    apart, free = jaxfa.cfa(THREE, NINE, orthogonal=True), jaxfa.cfa(THREE, NINE)
    table = jaxfa.compare_fits({"apart": apart, "free": free}).table
    assert table.loc["free", ["bic", "delta_df"]].tolist() == [free.indices.bic, 3]
    assert table.loc["free", "delta_chi_square"] == pytest.approx(apart.indices.chi_square - free.indices.chi_square)
    mixed = jaxfa.compare_fits(free, jaxfa.efa(NINE, 3))
    assert mixed.table[["aic", "delta_df"]].isna().all(axis=None)
    assert "different kinds" in str(mixed)
