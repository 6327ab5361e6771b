"""Alpha, omega and the keys of a scale."""

import numpy as np
import pytest

import jaxfa
from tests.support import (
    ALL24,
    ITEMS,
    NINE,
    THREE,
    R,
    answers,
    assert_close,
    draw,
    exact_sample,
    implied,
    quietly,
    skewed_binary,
)

PSYCH = R["analysis"]


@pytest.fixture(scope="module")
def nine():
    return jaxfa.efa(NINE, 3)


def test_alpha_and_the_item_statistics_match_psych():
    data = ALL24.iloc[:, :6] * [1, -1, 1, 1, 1, -1]
    for reverse in (list(data.columns[[1, 5]]), True):
        found = jaxfa.reliability(data, reverse=reverse)
        assert_close([found.alpha, found.standardized_alpha], [PSYCH["alpha"], PSYCH["standardized_alpha"]])
        for column in ("alpha_without", "item_rest", "item_total"):
            assert_close(found.items[column], PSYCH[column])
    with pytest.warns(jaxfa.FitWarning, match=f"'{data.columns[1]}', '{data.columns[5]}' runs against"):
        jaxfa.reliability(data)


def test_omega_has_its_closed_form_and_the_hierarchical_one_matches_psych():
    equal = jaxfa.reliability(jaxfa.Correlations(implied(np.full((4, 1), 0.7)), 200))
    assert_close([equal.alpha, equal.omega], 0.7935, 5e-5)
    found = jaxfa.reliability(jaxfa.Correlations(ALL24.corr(), 301), factors=4)
    observed, implied_total = found.matrix.sum(), found.model.reproduced.sum() + found.model.uniquenesses.sum()
    # psych divides by the observed variance of the sum, and we by the model's.
    rescaled = np.array([1 - found.omega, found.omega_hierarchical]) * implied_total / observed
    assert_close(rescaled, [1 - PSYCH["omega"], PSYCH["omega_hierarchical"]], 1e-4)


def test_alpha_survives_what_omega_cannot():
    for data, reason in ((ALL24[:20], "20 rows are too few"), (NINE[["x1", "x2"]], "three or more")):
        found = quietly(jaxfa.reliability, data)
        assert found.alpha == pytest.approx(
            data.shape[1] / (data.shape[1] - 1) * (1 - data.var().sum() / data.sum(axis=1).var())
        )
        assert np.isnan(found.omega)
        assert reason in str(found)


def test_each_replicate_of_reliability_is_that_of_its_rows(nine):
    found, rows = jaxfa.reliability(NINE, factors=3, replicates=60), jaxfa.bootstrap(nine, 60).rows(7)
    fresh = quietly(jaxfa.reliability, NINE.iloc[rows], factors=3)
    np.testing.assert_allclose([part[7] for part in found.resampled.replicates], fresh.estimate, atol=1e-5, rtol=0)
    assert found.interval().lower.omega < found.omega < found.interval().upper.omega


def test_each_scale_of_a_fit_is_keyed_and_summed():
    scales = jaxfa.reliability(jaxfa.efa(NINE.assign(x5=-NINE.x5), 3))
    assert scales["F1"].reversed == ["x5"]
    assert scales.alpha[0] == pytest.approx(jaxfa.reliability(NINE[["x4", "x5", "x6"]]).alpha)
    assert "x4 -x5 x6" in str(scales)


def test_a_scale_is_summed_in_the_items_units_however_the_fit_came(tmp_path):
    data = NINE.assign(x4=10 * NINE.x4)
    jaxfa.save(jaxfa.efa(data, 3), tmp_path / "fit.json")
    for fit in (jaxfa.load(tmp_path / "fit.json"), jaxfa.efa(jaxfa.Covariances(data.cov(), 301), 3)):
        assert jaxfa.reliability(fit).alpha[0] == pytest.approx(jaxfa.reliability(data, columns="x4:x6").alpha)


def test_a_scale_counts_only_the_rows_that_have_some_of_it():
    data = NINE.copy()
    data.loc[:199, "x4":"x6"] = np.nan
    fit = jaxfa.efa(data, 3, missing="pairwise", clusters=np.arange(301) // 2).named("verbal", "visual", "speed")
    assert jaxfa.reliability(fit, replicates=20)["verbal"].n == 101


def test_omega_of_ordinal_items_is_the_reliability_of_their_sum():
    factor = draw(np.eye(1), 40_000, 5)
    first, retest = skewed_binary(factor, 1), skewed_binary(factor, 2)
    confirmed = jaxfa.cfa("f =~ y0 + y1 + y2 + y3 + y4", first, correlation="polychoric")
    for found in (
        jaxfa.reliability(first, correlation="polychoric"),
        jaxfa.reliability(jaxfa.efa(first, 1, correlation="tetrachoric"))["F1"],
        jaxfa.reliability(confirmed)["f"],
    ):
        assert_close([found.omega, confirmed.omega[0]], first.sum(axis=1).corr(retest.sum(axis=1)), 0.01)
        assert found.alpha == pytest.approx(jaxfa.reliability(first).alpha)
        assert_close([found.latent_alpha, found.latent_omega], 12.25 / 14.8, 0.01)


def test_ordinal_omega_follows_the_values_that_are_added_up():
    factor, pattern = draw(np.eye(1), 40_000, 5), np.array([[0.9], [0.8], [-0.7], [0.5]])
    first, retest = (
        answers(factor, pattern, seed).map(lambda y: 0 if y < 0 else 1 if y < 1.2 else 10) * [1, 1, 1, 3]
        for seed in (1, 2)
    )
    found = jaxfa.reliability(first, correlation="polychoric", reverse="y2", as_is=True)
    assert_close(found.omega, (first @ found.keys).corr(retest @ found.keys), 0.01)


@pytest.mark.parametrize("options", [{}, {"correlation": "polychoric"}])
def test_each_replicate_of_omega_is_that_of_its_rows(options):
    model, data = "t =~ x4 + x5 + x6 + x1 + x3", ITEMS[["x1", "x3", "x4", "x5", "x6"]]
    fit = jaxfa.cfa(model, data, **options)
    boot = jaxfa.bootstrap(fit, 20)
    rows = data.iloc[boot.rows(7)]
    fresh = quietly(jaxfa.cfa, model, rows, **options)
    assert_close(boot.replicates.omega[7], fresh.omega, 1e-5)
    for found, expected in (
        (jaxfa.reliability(fit, replicates=20)["t"], quietly(jaxfa.reliability, fresh)["t"]),
        (jaxfa.reliability(data, replicates=20, **options), quietly(jaxfa.reliability, rows, **options)),
    ):
        np.testing.assert_allclose([part[7] for part in found.resampled.replicates], expected.estimate, atol=1e-5)


BIFACTOR = np.c_[np.full(12, 0.7), np.kron(np.eye(3), [[0.5], [0.45], [0.4], [0.35]]) * [1.1, 1, 0.95]]
NAMES = [f"y{item}" for item in range(12)]
BIFACTOR_MODEL = "; ".join(f"f{k} =~ " + " + ".join(np.array(NAMES)[BIFACTOR[:, k] > 0]) for k in range(4))


def test_a_trivial_negative_loading_reverses_no_item_and_a_reversed_item_is_named():
    pattern = BIFACTOR.copy()
    pattern[3, 1] = -0.02
    matrix, signs = implied(pattern), np.where(np.arange(12) == 5, -1, 1)
    fit = jaxfa.cfa(BIFACTOR_MODEL, exact_sample(matrix, 500, NAMES) * signs, orthogonal=True, std_lv=True)
    assert_close(fit.omega[:2], [8.4**2 / matrix.sum(), pattern[:4, 1].sum() ** 2 / matrix[:4, :4].sum()])
    assert fit.reversed == {"f0": ["y5"], "f1": [], "f2": ["y5"], "f3": []}
    assert "reversed" in str(fit)


@pytest.mark.parametrize("pattern", [[0.8, 0.7, -0.6, -0.5], [0.7, -0.7, 0.7, -0.7], [0.8, 0.7, 0.1, -0.6, -0.5, -0.1]])
def test_the_order_of_the_columns_plays_no_part_in_the_keys(pattern):
    data = exact_sample(implied(np.array(pattern)[:, None]), 300, list("abcdef")[: len(pattern)])
    orders = [np.random.default_rng(seed).permutation(data.columns) for seed in range(6)]
    found = {frozenset(jaxfa.reliability(data[order], reverse=True).reversed) for order in orders}
    assert found == {frozenset(data.columns[np.array(pattern) < 0])}


@pytest.mark.parametrize("more", ["", "; x7 ~~ x8", "; g =~ visual + textual + speed"])
def test_the_reliability_of_a_confirmatory_fit_is_that_of_its_model(more):
    fit = jaxfa.cfa(THREE + more, NINE)
    scales = jaxfa.reliability(fit)
    assert_close(scales.omega, fit.omega)
    assert scales["textual"].alpha == pytest.approx(jaxfa.reliability(NINE, columns="x4:x6").alpha)


def test_a_bifactor_fit_has_a_scale_of_every_item_and_one_for_each_group():
    data, matrix = exact_sample(implied(BIFACTOR), 500, NAMES), implied(BIFACTOR)
    for fit in (
        jaxfa.cfa(BIFACTOR_MODEL, data, orthogonal=True),
        jaxfa.efa(data, 4, rotation="bi-quartimin", oblique=False),
    ):
        scales = list(jaxfa.reliability(fit).scales.values())
        assert [scale.variables for scale in scales] == [NAMES, NAMES[:4], NAMES[4:8], NAMES[8:]]
        shares = BIFACTOR[:4].sum(axis=0) ** 2 / matrix[:4, :4].sum()
        assert_close(
            [scales[1].omega_hierarchical, scales[1].omega, scales[1].omega_total], [*shares[:2], shares.sum()]
        )
        assert_close([scales[0].omega, scales[0].omega_hierarchical], 8.4**2 / matrix.sum())
