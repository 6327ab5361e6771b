"""What is taken as ordinal when the user says nothing."""

import pandas as pd
import pytest

import jaxfa
from tests.support import ITEMS, NINE, THREE, assert_close, quietly

ORDERED = ITEMS.astype(pd.CategoricalDtype(range(5), ordered=True))
BINARY = (NINE.median() < NINE) * 1


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (ORDERED, "polychoric"),
        (BINARY, "tetrachoric"),
        (BINARY + 1, "tetrachoric"),
        (ORDERED[["x1"]].join(NINE.iloc[:, 1:]), "mixed"),
    ],
)
def test_ordered_categories_and_binary_data_are_ordinal_and_the_fit_says_so(data, kind):
    with pytest.warns(jaxfa.FitWarning, match=f"analysed as ordinal, by {kind}"):
        fit = jaxfa.efa(data, 3)
    assert_close(fit.matrix, quietly(jaxfa.correlate, data, method=kind).matrix)
    assert quietly(jaxfa.retention, data, rules="kaiser").source.correlation == kind
    if kind != "mixed":
        confirmed = quietly(jaxfa.cfa, THREE, data)
        assert (confirmed.settings.correlation, confirmed.settings.method) == (kind, "dwls")
        assert_close(confirmed.estimates, quietly(jaxfa.cfa, THREE, data, correlation=kind).estimates)
        assert_close(quietly(jaxfa.efa_many, [data], 3).loadings[0], fit.loadings, 1e-5)


@pytest.mark.parametrize(
    "call",
    [
        lambda data: jaxfa.efa(data, 3, preset="spss"),
        lambda data: jaxfa.efa(data, 3, missing="fiml"),
        lambda data: jaxfa.efa(data, 3, correlation="pearson"),
        lambda data: jaxfa.retention(data, rules="fit", factors=2),
        lambda data: jaxfa.cfa(THREE, data, method="mlr"),
        lambda data: jaxfa.cfa(THREE, data, meanstructure=True),
        lambda data: jaxfa.cfa(THREE + "; x1 ~~ 0.4*x1", data),
    ],
)
def test_options_that_need_pearsons_correlations_get_them(call):
    assert_close(quietly(call, ORDERED).matrix, quietly(call, ITEMS).matrix)
    assert not quietly(call, ORDERED).source.ordinal


def test_other_numbers_stay_pearson():
    assert_close(jaxfa.efa(ITEMS, 3).matrix, ITEMS.corr())
    late = BINARY.assign(x1=[*BINARY.x1[:-1], 2])
    assert jaxfa.efa(late, 3).settings.correlation == "pearson"
