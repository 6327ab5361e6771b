"""Implicit derivatives against central differences of the solvers themselves."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxfa import core, criteria
from jaxfa.core import correlations
from tests.support import BOTH, ITEMS, NINE, PATTERN, R, assert_close, holed, implied

pytestmark = pytest.mark.slow

TIGHT = core.Limits(1e-13, 20_000)
UNROTATED = np.array(R["extraction"]["ml"])
HEYWOOD = np.array([[1, 0.8, 0.8, 0.3], [0.8, 1, 0.5, 0.35], [0.8, 0.5, 1, 0.2], [0.3, 0.35, 0.2, 1]])
TIED = implied(np.kron(np.eye(3), np.full((3, 1), 0.7)))


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64(True):
        yield


def flat(tree):
    return jnp.concatenate([jnp.ravel(leaf) for leaf in jax.tree.leaves(tree)])


def assert_differentiates(function, point, *, symmetric=False, step=1e-5, atol=1e-5):
    """Forward mode matches central differences along a random direction, and reverse mode is its transpose."""
    random = np.random.default_rng(0)
    direction = random.standard_normal(np.shape(point))
    direction = (direction + direction.T) / 2 if symmetric else direction
    values = jax.jit(lambda at: flat(function(at)))
    differences = (values(point + step * direction) - values(point - step * direction)) / (2 * step)
    mixture = random.standard_normal(differences.shape)

    @jax.jit
    def both_modes(at):
        return jax.jvp(values, (at,), (direction,))[1], jax.grad(lambda at: values(at) @ mixture)(at)

    forward, backward = both_modes(point)
    assert np.abs(differences).max() > 100 * atol
    assert_close(forward, differences, atol)
    assert_close((backward * direction).sum(), forward @ mixture, 1e-8)


@pytest.mark.parametrize("method", ["minres", "ml", "gls", "pca"])
def test_an_extraction_follows_the_covariances(method):
    assert_differentiates(
        lambda matrix: core.extract(matrix, 3, method=method, limits=TIGHT)[:2], NINE.cov().to_numpy(), symmetric=True
    )


@pytest.mark.parametrize("method", ["minres", "ml", "gls", "dwls"])
def test_an_extraction_follows_the_matrix_at_a_heywood_bound(method):
    def extracted(matrix):
        return core.extract(core.moments.standardised(matrix), 1, method=method, limits=TIGHT)

    assert extracted(HEYWOOD).heywood[0]
    assert_differentiates(lambda matrix: extracted(matrix)[:2], HEYWOOD, symmetric=True)


@pytest.mark.parametrize("method", ["minres", "ml", "dwls", "pca"])
def test_rotated_loadings_follow_the_matrix_at_tied_eigenvalues(method):
    def rotated(matrix):
        unrotated = core.extract(core.moments.standardised(matrix), 3, method=method, limits=TIGHT).loadings
        solution = core.rotate(unrotated, "oblimin", starts=2, limits=TIGHT).solution
        return core.align(solution, PATTERN)[:2]

    assert_differentiates(rotated, TIED, symmetric=True)


@pytest.mark.parametrize(
    ("criterion", "options"),
    [
        ("varimax", {}),
        ("promax", {}),
        ("bentler", {}),
        ("cf-varimax", {"normalize": "cureton-mulaik"}),
        (lambda loadings, phi: jnp.sqrt(loadings**2 + 0.05).sum() + (phi**2).sum(), {}),
    ],
)
def test_a_rotation_follows_the_loadings(criterion, options):
    criterion = criteria.resolve(criterion)
    assert_differentiates(lambda at: core.rotate(at, criterion, starts=1, limits=TIGHT, **options)[:4], UNROTATED)


@pytest.mark.parametrize(
    "family",
    [criteria.geomin, lambda power: criteria.promax(30 * power), lambda w: criteria.oblimin() + w * criteria.geomin()],
)
def test_a_rotation_follows_the_parameters_of_its_criterion(family):
    assert_differentiates(lambda at: core.rotate(UNROTATED, family(at), starts=1, limits=TIGHT)[:4], np.array(0.1))


def test_the_whole_pipeline_follows_the_data_and_the_row_weights():
    def pipeline(table):
        unrotated = core.extract(core.correlate(table[:, 1:], table[:, 0]), 3, method="ml", limits=TIGHT).loadings
        return core.arrange(core.rotate(unrotated, "geomin", starts=2, limits=TIGHT).solution)[:2]

    assert_differentiates(pipeline, np.c_[np.ones(len(NINE)), NINE])


@pytest.mark.parametrize(
    "make",
    [
        lambda: correlations.pairwise(holed(NINE).to_numpy()),
        lambda: correlations.spearman(holed(NINE).to_numpy()),
        lambda: correlations.fiml(holed(NINE).to_numpy()),
        lambda: correlations.polychoric(holed(ITEMS).to_numpy(float), variances=True),
        lambda: correlations.mixed(BOTH.to_numpy(), np.arange(9) < 4, variances=True),
    ],
    ids=["pairwise", "spearman", "fiml", "polychoric", "mixed"],
)
def test_every_correlation_follows_the_row_weights(make):
    correlator = make()

    def cells(weights):
        moments = correlator(weights)
        return moments.matrix, moments.variances

    assert_differentiates(cells, np.ones(len(NINE)), step=1e-3)


def test_derivatives_are_finite_where_the_solution_is_not_unique():
    def total(matrix):
        return core.rotate(core.extract(matrix, 4).loadings, lambda loadings: (loadings**2).sum(), starts=1).phi.sum()

    assert np.isfinite(jax.grad(total)(TIED)).all()


def test_second_derivatives_are_refused():
    with pytest.raises(NotImplementedError, match="first derivatives only"):
        jax.hessian(lambda epsilon: core.rotate(UNROTATED, criteria.geomin(epsilon), starts=1).phi.sum())(0.01)
