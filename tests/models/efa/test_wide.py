"""Data with more columns than rows, and sparse data, whose matrix is never formed."""

import json
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from sklearn import decomposition

import jaxfa
from jaxfa.matrices import wide
from jaxfa.models.efa import wide_model
from jaxfa.models.efa.wide_fit import WideFit
from jaxfa.sklearn import FactorAnalysis
from tests.support import NINE, assert_close, quietly


def simulated(rows, size):
    random = np.random.default_rng(0)
    pattern = np.eye(2)[np.arange(size) % 2] * random.uniform(0.6, 1, (size, 1)) * [1, 0.8]
    return (random.normal(size=(rows, 2)) @ pattern.T + 0.7 * random.normal(size=(rows, size))).clip(0)


WIDE = simulated(60, 300)
SPARSE = scipy.sparse.csr_matrix(WIDE)


@pytest.fixture(scope="module")
def ml():
    return jaxfa.efa(WIDE, 2, method="ml")


@pytest.mark.parametrize("method", ["pca", "minres"])
def test_the_wide_route_equals_the_dense_one(method, monkeypatch):
    weights = np.linspace(1, 3, len(WIDE))
    options = {"method": method, "weights": weights, "correlation": "covariance"}
    fit = jaxfa.efa(WIDE, 2, **options)
    boot = jaxfa.bootstrap(fit, 4, start="warm")
    assert isinstance(fit, WideFit)
    assert "moments" not in vars(fit.source)
    monkeypatch.setattr(wide_model, "SOLVERS", ())
    dense = quietly(jaxfa.efa, WIDE, 2, **options)
    for name in ("loadings", "phi", "uniquenesses", "eigenvalues", "residuals", "variance_share"):
        assert_close(getattr(fit, name), getattr(dense, name))
    assert_close(boot.replicates.loadings, jaxfa.bootstrap(dense, 4, start="warm").replicates.loadings, 1e-5)
    for scores in ("bartlett", "component", "regression" if method == "pca" else "anderson-rubin"):
        assert_close(*(jaxfa.scores(one, method=scores).values for one in (fit, dense)), 1e-5)
    scores = jaxfa.scores(fit, method="component" if method == "pca" else "bartlett")
    assert_close(scores.covariance, np.cov(scores.values.T, aweights=weights, ddof=0) * 60 / 59)


def test_ml_has_scikit_learns_solution_and_scores(ml):
    theirs = decomposition.FactorAnalysis(2, tol=1e-9, svd_method="lapack").fit(WIDE)
    assert_close(ml.uniquenesses * WIDE.var(axis=0), theirs.noise_variance_, 1e-5)
    ours = FactorAnalysis(2, method="ml").fit(WIDE)
    predicted = theirs.transform(WIDE) @ theirs.components_ + theirs.mean_
    assert_close(ours.inverse_transform(ours.transform(WIDE)), predicted, 1e-4)
    assert ours.score(WIDE) == pytest.approx(theirs.score(WIDE), abs=0.03)  # our deviations divide by n - 1


def test_a_row_with_missing_values_is_scored_from_the_rest(ml):
    rows = WIDE[:2].copy()
    rows[0, :100] = np.nan
    loadings, (_, means, deviations) = ml.loadings[100:], ml.source.scaling
    implied = loadings @ ml.phi @ loadings.T + np.diag(ml.uniquenesses[100:])
    expected = ((rows[0] - means) / deviations)[100:] @ np.linalg.solve(implied, loadings @ ml.phi)
    assert_close(jaxfa.scores(ml, rows, impute=True).values[0], expected)


def test_a_wide_fit_is_resampled_exported_and_saved(ml, tmp_path):
    boot = jaxfa.bootstrap(ml, 16, start="warm")
    assert_close(boot.replicates.uniquenesses[3], jaxfa.efa(WIDE[boot.rows(3)], 2, method="ml").uniquenesses, 1e-5)
    assert "V300" in str(boot)
    json.dumps([ml.to_dict(), boot.to_dict()], allow_nan=False)
    jaxfa.save(ml, tmp_path / "fit.json")
    loaded = jaxfa.load(tmp_path / "fit.json")
    assert str(loaded) == str(ml)
    with pytest.raises(jaxfa.InputError, match="saved without one"):
        _ = loaded.residuals
    with pytest.raises(jaxfa.InputError, match="Resample the rows"):
        jaxfa.bootstrap(ml, 4, parametric=True)
    assert_close(*(jaxfa.scores(one, WIDE, method="anderson-rubin").values for one in (loaded, ml)), 1e-12)


def test_sparse_rows_give_what_dense_ones_do(ml, monkeypatch):
    monkeypatch.setattr(wide, "MOST_ROWS_DECOMPOSED", 10)
    fit = jaxfa.efa(SPARSE, 2, method="ml")
    assert_close(fit.loadings, ml.loadings)
    assert_close(jaxfa.scores(fit).values, jaxfa.scores(ml).values)
    assert_close(jaxfa.scores(ml, SPARSE[:5]).values, jaxfa.scores(ml).values[:5])
    assert_close(*(jaxfa.bootstrap(one, 4, start="warm").replicates.loadings for one in (fit, ml)), 1e-5)
    assert_close(*(jaxfa.efa(data, 2, method="pca").loadings for data in (SPARSE, WIDE)))


def test_tall_sparse_rows_get_their_matrix():
    fit, dense = jaxfa.efa(scipy.sparse.coo_array(NINE), 3), jaxfa.efa(NINE.to_numpy(), 3)
    assert fit.indices.chi_square == pytest.approx(dense.indices.chi_square)
    assert_close(*(jaxfa.bootstrap(one, 4, start="warm").replicates.loadings for one in (fit, dense)), 1e-5)
    with pytest.raises(jaxfa.InputError, match="sparse"):
        jaxfa.standard_errors(fit)


def test_sparse_rows_are_never_made_dense():
    random = np.random.default_rng(0)
    cells = random.integers(0, 20_000, 400_000), np.arange(400_000) % 20_000
    table = scipy.sparse.coo_array((random.random(400_000), cells), (20_000, 20_000))
    table = table + scipy.sparse.coo_array(
        (np.full(4000, 30.0), (np.arange(4000) % 8, np.arange(4000) // 8)), table.shape
    )
    tracemalloc.start()
    try:
        fit = jaxfa.efa(table, 1, method="pca", rotation=None)
        assert jaxfa.scores(fit).values.var(ddof=1) == pytest.approx(1)
        assert tracemalloc.get_traced_memory()[1] < 2**27
    finally:
        tracemalloc.stop()
    with pytest.raises(jaxfa.InputError, match="limit is 5,000"):
        _ = fit.residuals


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jaxfa.efa(SPARSE, 2, correlation="polychoric"), "sparse matrix cannot give"),
        (lambda: jaxfa.efa(SPARSE * np.nan, 2), "missing or infinite"),
        (lambda: jaxfa.efa(scipy.sparse.hstack([SPARSE, np.zeros((60, 1))]), 2), "no variation in 'V301'"),
        (lambda: jaxfa.efa(SPARSE, 2, columns="V1:V9"), "columns does not apply"),
        (lambda: jaxfa.efa_many([SPARSE], 2), "sparse csr_matrix.*toarray"),
        (lambda: jaxfa.efa(object(), 2), "not a object"),
        (lambda: jaxfa.efa(WIDE, 59, method="ml"), "at most 58 factors"),
        (lambda: jaxfa.efa(simulated(40, 5001), 2, method="dwls"), "Only PCA, minres and ML"),
    ],
)
def test_what_cannot_be_done_is_refused_with_a_remedy(call, message):
    with pytest.raises(jaxfa.InputError, match=message):
        call()
