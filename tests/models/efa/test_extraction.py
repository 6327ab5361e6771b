import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import minimize

import jaxfa
from jaxfa.core import minres, normal_theory
from tests.support import ALL24, NINE, PATTERN, PHI, R, assert_close, assert_same_factors, draw, implied, quietly


def ml_discrepancy(fit):
    model = fit.reproduced + np.diag(fit.uniquenesses)
    ratio = np.linalg.solve(model, fit.matrix)
    return np.trace(ratio) - np.linalg.slogdet(ratio)[1] - len(model)


@pytest.mark.parametrize(
    ("method", "case"), [("ml", "ml"), ("pca", "pca"), *((m, "minres") for m in ("minres", "uls", "paf"))]
)
def test_loadings_match_r(method, case):
    assert_same_factors(jaxfa.efa(ALL24, 4, method=method, rotation=None), R["extraction"][case], atol=1e-5)


def test_components_of_covariances_match_r():
    fit = jaxfa.efa(ALL24, 4, method="pca", rotation=None, correlation="covariance")
    assert_same_factors(fit, R["extraction"]["pca_covariance"])
    assert_close(fit.matrix, ALL24.cov())


def test_ml_of_covariances_is_that_of_correlations_rescaled():
    scaled = ALL24 * np.logspace(-3, 3, 24)
    fit = jaxfa.efa(scaled, 4, method="ml", rotation=None, correlation="covariance")
    standardised = fit.reproduced / np.outer(scaled.std(), scaled.std())
    assert_close(standardised, jaxfa.efa(ALL24, 4, method="ml", rotation=None).reproduced)


def test_minres_of_covariances_is_a_fixed_point_of_principal_axes():
    fit = jaxfa.efa(NINE, 3, rotation=None, correlation="covariance")
    assert_close(fit.reduced_eigenvalues[:3], fit.variance)


def test_the_reported_matrices_follow_their_definitions():
    fit = jaxfa.efa(ALL24, 4)
    matrix = ALL24.corr().to_numpy()
    assert_close(fit.initial_communalities, R["extraction"]["smc"])
    assert_close(fit.eigenvalues, np.linalg.eigvalsh(matrix)[::-1])
    assert_close(fit.reduced_eigenvalues[:4], (fit.unrotated**2).sum(axis=0))
    assert_close(fit.residuals, matrix - implied(fit.loadings, fit.phi))
    assert_close(fit.variance_share.sum(), fit.communalities.mean())
    assert_close(jaxfa.efa(ALL24, 4, method="pca").initial_communalities, 1)


@pytest.mark.parametrize("factors", [6, 8])
def test_an_overfactored_fit_is_no_worse_than_factanal(factors):
    fit = quietly(jaxfa.efa, ALL24, factors, method="ml", rotation=None)
    assert fit.converged
    assert ml_discrepancy(fit) <= R["extraction"]["overfactored_ml_discrepancy"][factors - 5] + 1e-7


def test_more_extraction_starts_find_minima_that_one_misses():
    samples = [NINE.sample(frac=1, replace=True, random_state=seed) for seed in range(30)]
    one, many = (
        np.array(
            [
                ml_discrepancy(quietly(jaxfa.efa, rows, 4, method="ml", rotation=None, extraction_starts=starts))
                for rows in samples
            ]
        )
        for starts in (1, None)
    )
    assert (many <= one + 1e-8).all()
    assert (many < one - 1e-4).any()


@pytest.mark.parametrize("method", ["minres", "ml"])
def test_a_population_matrix_is_recovered(method):
    fit = jaxfa.efa(jaxfa.Correlations(implied(PATTERN, PHI), n=500), 3, method=method)
    assert_same_factors(fit, PATTERN, PHI)
    assert_close(fit.loadings[[3, 6, 0], [0, 1, 2]], [0.85, 0.7, 0.5])


@pytest.mark.parametrize("method", ["minres", "ml", "pca"])
@pytest.mark.parametrize("factors", [3, 4])
def test_tied_eigenvalues_stay_finite(method, factors):
    matrix = implied(np.kron(np.eye(3), np.full((3, 1), 0.7)))
    fit = quietly(jaxfa.efa, jaxfa.Correlations(matrix, n=500), factors, method=method)
    assert fit.converged
    assert_close(fit.loadings @ fit.phi @ fit.loadings.T, fit.reproduced)
    if method != "pca":
        assert_close(fit.residuals, 0)


@pytest.mark.parametrize("method", ["minres", "paf", "ml"])
def test_a_heywood_case_is_bounded_and_named(method):
    matrix = np.array([[1, 0.8, 0.8], [0.8, 1, 0.5], [0.8, 0.5, 1]])
    with pytest.warns(jaxfa.FitWarning, match="Heywood.*'V1'"):
        fit = jaxfa.efa(jaxfa.Correlations(matrix, n=100), 1, method=method)
    assert fit.heywood == ["V1"]
    assert fit.converged
    assert_close(fit.uniquenesses[0], 0.005, 1e-12)
    if method != "ml":
        residuals = lambda a: ((matrix - np.outer(a, a))[np.triu_indices(3, 1)] ** 2).sum()  # noqa: E731
        bounded = minimize(residuals, [0.9, 0.7, 0.7], bounds=[(0, 0.995**0.5)] * 3, tol=1e-14)
        assert_close(fit.loadings[:, 0], bounded.x)


def test_a_pattern_loading_above_one_is_no_heywood_case():
    pattern = np.array([[1.1, -0.4], [0.7, 0], [0.7, 0], [0.6, 0], [0, 0.7], [0, 0.7], [0, 0.6], [0.5, 0], [0, 0.5]])
    fit = jaxfa.efa(jaxfa.Correlations(implied(pattern, np.array([[1, 0.6], [0.6, 1]])), n=500), 2)
    assert fit.heywood == []
    assert_close(fit.communalities[0], 0.842)


def test_the_spss_preset_follows_the_classical_iteration():
    matrix = NINE.corr().to_numpy()
    communalities, change = 1 - 1 / np.linalg.inv(matrix).diagonal(), 1
    while change >= 0.001:
        values, vectors = np.linalg.eigh(matrix + np.diag(communalities - 1))
        loadings = vectors[:, -3:] * np.sqrt(values[-3:])
        change, communalities = np.abs((loadings**2).sum(axis=1) - communalities).max(), (loadings**2).sum(axis=1)
    assert_same_factors(jaxfa.efa(NINE, 3, method="paf", rotation=None, preset="spss"), loadings, atol=1e-8)
    assert jaxfa.efa(NINE, 3, preset="spss").settings.normalize


def test_a_large_model_is_recovered():
    pattern = np.kron(np.eye(12), np.linspace(0.5, 0.8, 5)[:, None])
    data = draw(implied(pattern), 3000)
    for method in ("minres", "ml"):
        assert_same_factors(jaxfa.efa(data, 12, method=method), pattern, atol=0.08)


@pytest.mark.parametrize("method", ["minres", "ml"])
@pytest.mark.parametrize("factors", [3, 5])
def test_a_tighter_tolerance_moves_nothing(method, factors):
    usual, tight = (quietly(jaxfa.efa, NINE, factors, method=method, tolerance=t) for t in (None, 1e-10))
    assert tight.converged
    assert_close(usual.loadings, tight.loadings, 1e-5)


def test_reaching_the_iteration_limit_is_reported_in_one_warning():
    with pytest.warns(jaxfa.ConvergenceWarning, match="extraction did not.*rotation did not") as caught:
        fit = jaxfa.efa(NINE, 3, max_iterations=2)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert not fit.converged
    with pytest.raises(jaxfa.InputError, match="did not converge"):
        jaxfa.bootstrap(fit)


def test_the_discrepancies_and_their_gradients_match_the_textbook_formulas():
    random = np.random.default_rng(0)
    matrix, loadings, uniquenesses = (
        NINE.corr().to_numpy(),
        random.uniform(-0.5, 0.5, (9, 3)),
        random.uniform(0.2, 0.8, 9),
    )
    off_diagonal = matrix - np.eye(9)

    def least_squares(a):
        return (((matrix - a @ a.T) * (1 - np.eye(9))) ** 2).sum() / 4 - (off_diagonal**2).sum() / 4

    def textbook(a, u):
        model = a @ a.T + jnp.diag(u)
        return (jnp.linalg.slogdet(model)[1] + jnp.trace(jnp.linalg.solve(model, matrix)) - 9) / 2

    with jax.enable_x64(True):
        value, gradient = minres.discrepancy(jnp.asarray(loadings.T), off_diagonal)
        assert_close(value, least_squares(loadings), 1e-12)
        assert_close(gradient.T, jax.grad(least_squares)(loadings), 1e-12)

        scales = jnp.asarray(uniquenesses**-0.5)
        value, by_axes, by_uniquenesses = normal_theory.likelihood(loadings.T * scales, scales, matrix)
        expected = jax.grad(textbook, (0, 1))(loadings, uniquenesses)
        assert_close(value, textbook(loadings, uniquenesses), 1e-12)
        assert_close((by_axes * scales).T, expected[0], 1e-12)
        assert_close(by_uniquenesses / uniquenesses, expected[1], 1e-12)
