"""Sums of criteria, targets for Phi, criteria with corners, other optimisers, local minima and paths."""

import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxfa
from jaxfa import criteria
from jaxfa.models.efa.options import make_rotator
from tests.support import ALL24, NINE, PATTERN, PHI, R, assert_close, assert_same_factors, quietly

pytestmark = pytest.mark.slow

UNROTATED = np.array(R["extraction"]["ml"])
SIMPLE = PATTERN @ np.linalg.cholesky(PHI)


@pytest.fixture(scope="module")
def rivals():
    return jaxfa.efa(ALL24, 5, rotation=criteria.geomin(0.003))


def test_values_match_their_formulas():
    loadings = np.random.default_rng(0).uniform(-1, 1, (5, 3))
    sizes, wanted = np.sqrt(loadings**2 + 1e-5), np.array([[1, 0.2, np.nan], [0.2, 1, 0], [np.nan, 0, 1]])
    expected = {
        criteria.lp(0.5): (sizes**0.5).sum(),
        criteria.component_loss(): (1 - np.exp(-sizes)).sum(),
        criteria.component_loss(jnp.tanh): np.tanh(sizes).sum(),
        criteria.simplimax(4): np.sort(loadings.ravel() ** 2)[:4].sum(),
        criteria.phi_target(wanted): 2 * (0.1**2 + 0.5**2),
        2 * criteria.lp(1) - criteria.lp(2) * np.float64(0.5): 2 * sizes.sum() - (sizes**2).sum() / 2,
        sum([criteria.lp(1), lambda loadings: loadings.sum()]): sizes.sum() + loadings.sum(),
    }
    for criterion, value in expected.items():
        assert float(criterion(loadings, PHI)) == pytest.approx(value, rel=1e-5)


@pytest.mark.parametrize("case", ["lp", "lp_orthogonal"])
def test_lp_matches_gparotation_to_the_tolerance_that_sets_its_smoothing(case):
    assert_same_factors(jaxfa.rotate(UNROTATED, "lp", oblique=case == "lp"), **R["rotation"][case], atol=1e-3)


@pytest.mark.parametrize(
    "criterion", [criteria.lp(1, 1e-8), criteria.component_loss(smoothing=1e-8), criteria.simplimax(38)]
)
def test_sparse_criteria_find_exact_zeros_beside_cross_loadings(criterion):
    pattern = np.vstack([PATTERN, PATTERN, [[0.5, 0.3, 0], [0, 0.3, 0.6]]])
    assert_same_factors(jaxfa.rotate(pattern @ np.linalg.cholesky(PHI), criterion), pattern, PHI, atol=5e-4)


@pytest.mark.parametrize("name", sorted(set(criteria.NAMED) - {"equimax", "quartimin"}))
def test_every_criterion_is_finite_with_one_factor_and_with_a_zero_row(name):
    for loadings in (UNROTATED[:, :1], np.vstack([UNROTATED, np.zeros(4)])):
        assert np.isfinite(criteria.NAMED[name](loadings))


def test_a_general_factor_stays_first_in_the_estimate_and_its_replicates():
    pattern = np.c_[np.full(12, 0.35), np.kron(np.diag([0.8, 0.75, 0.7]), [[1], [0.9], [0.8], [0.95]])]
    data = jaxfa.Population(pattern).sample(50_000)
    fit = quietly(jaxfa.efa, data, 4, method="pca", rotation="bi-quartimin", oblique=False)
    turned = jaxfa.rotate(pattern[:, ::-1], "bi-quartimin", oblique=False)
    assert_close(turned.loadings, pattern)
    assert turned.variance[0] < turned.variance[1]
    rotator = fit.model.rotator
    swapped = jaxfa.core.Solution(pattern[None, :, [1, 0, 3, 2]], np.eye(4)[None], np.eye(4)[None])
    assert_close(rotator.aligned(swapped, pattern).loadings[0], pattern[:, [1, 0, 2, 3]])


def test_a_target_for_phi_pulls_the_correlations_as_far_as_its_weight_says():
    pulled = [jaxfa.rotate(UNROTATED, "oblimin" + w * criteria.phi_target(np.zeros((4, 4)))) for w in (1e-9, 1e3)]
    assert_same_factors(pulled[0], **R["rotation"]["oblimin"], atol=1e-5)
    assert_same_factors(pulled[1], jaxfa.rotate(UNROTATED, "oblimin", oblique=False).loadings, np.eye(4), atol=2e-3)


@pytest.mark.parametrize(
    "pull",
    [criteria.phi_target(np.full((3, 3), 0.3)), lambda loadings, phi: ((phi - 0.3) ** 2).sum()],
    ids=["built in", "own"],
)
def test_factors_that_can_change_sign_only_together_are_still_aligned(pull):
    fit = jaxfa.efa(NINE, 3, rotation=criteria.oblimin() + pull, starts=8)
    cold, warm = (jaxfa.bootstrap(fit, 40, start=start).replicates.loadings for start in ("cold", "warm"))
    assert (fit.loadings.sum(axis=0) > 0).all()
    assert_close(cold, warm, 1e-5)


def test_a_labelled_target_within_a_sum_is_matched_by_name():
    fit = jaxfa.efa(NINE, 3)
    target = fit.to_frame().set_axis(["a", "b", "c"], axis="columns")[["c", "a", "b"]].iloc[::-1]
    found = jaxfa.rotate(fit, criteria.oblimin() + criteria.target(target))
    assert found.factors == ["c", "a", "b"]
    assert_close(found.loadings, fit.loadings[:, [2, 0, 1]])


def test_a_criterion_that_calls_lapack_runs_one_lane_at_a_time():
    def own_bentler(loadings):
        products = (loadings**2).T @ loadings**2
        return jnp.log(products.diagonal()).sum() - jnp.linalg.slogdet(products)[1]

    fit = jaxfa.efa(NINE, 3, rotation=own_bentler, starts=4)
    assert fit.model.rotator.layout.lanes == 1
    assert_close(fit.loadings, jaxfa.efa(NINE, 3, rotation="bentler").loadings)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: criteria.promax() + criteria.geomin(), "Promax minimises no single value"),
        (lambda: criteria.geomin() * criteria.geomin(), "weight must be a finite number"),
        (lambda: criteria.phi_target(np.zeros((2, 3))), "must be square"),
        (lambda: criteria.phi_target(np.eye(2)) + criteria.target(PATTERN), "different numbers of factors"),
        (lambda: jaxfa.rotate(SIMPLE, criteria.phi_target(np.eye(2))), "target is 2 x 2"),
        (lambda: jaxfa.rotate(SIMPLE, optimizer="adam"), "optax optimiser"),
        (lambda: jaxfa.rotate(SIMPLE, criteria.geomin() + (lambda x: x**2)), "must return one number"),
        (lambda: jaxfa.rotate(np.vstack([SIMPLE, [0, 0, 0]]), lambda x: jnp.sqrt(x**2).sum()), "gradient is NaN"),
        (lambda: jaxfa.rotation_path(SIMPLE, "geomin", epsilon=0.1), "a list of values"),
        (lambda: jaxfa.rotation_path(SIMPLE, "geomin", kappa=[0, 1]), "unexpected keyword argument 'kappa'"),
        (lambda: jaxfa.rotation_path(SIMPLE, "oblimin", gamma=[0, 0.2, 0.1]), "rising or falling"),
        (lambda: jaxfa.rotate(SIMPLE).adopt(1), "from 0 to 0"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises(jaxfa.InputError, match=message):
        call()


@pytest.mark.parametrize("oblique", [True, False])
@pytest.mark.parametrize("optimizer", [optax.lbfgs(), optax.sgd(0.2, momentum=0.8)], ids=["lbfgs", "momentum"])
def test_an_optax_optimiser_reaches_the_same_minimum(optimizer, oblique):
    found = jaxfa.rotate(UNROTATED, "cf-varimax", oblique=oblique, optimizer=optimizer, starts=2)
    assert_close(found.loadings, jaxfa.rotate(UNROTATED, "cf-varimax", oblique=oblique).loadings)
    assert "by optax" in str(found)


def test_it_is_the_optimiser_that_takes_the_steps():
    with pytest.warns(jaxfa.ConvergenceWarning):
        jaxfa.rotate(UNROTATED, optimizer=optax.sgd(1e-9), starts=1, max_iterations=200)


def test_each_minimum_is_described(rivals):
    table, second = rivals.minima.to_frame(), rivals.minima[1]
    assert table["criterion"].is_monotonic_increasing
    assert table["share"].sum() == pytest.approx(1)
    assert set(table["kind"]) == {"minimum"}
    assert table["congruence"][0] == pytest.approx(1)
    assert 0.5 < second.congruence < 0.9999
    assert second.hyperplane_count == (abs(second.loadings) < 0.1).sum()
    squares = second.loadings**2
    assert second.complexity == pytest.approx((squares.sum(axis=1) ** 2 / (squares**2).sum(axis=1)).mean())
    assert "hyperplane count" in str(rivals.minima)


def test_the_hessian_tells_a_minimum_from_a_saddle_and_a_ridge():
    crossed = np.array([[0.6, 0.4]] * 3 + [[0.6, -0.4]] * 3)
    rotator = make_rotator("varimax", None, crossed.shape, {})
    assert rotator.least_curvature(crossed, np.eye(2)) < -0.1
    assert jaxfa.rotate(crossed, "varimax").minima[0].kind == "minimum"
    loose = criteria.target(np.where(np.arange(27).reshape(9, 3) == 1, 0, np.nan))
    assert quietly(jaxfa.rotate, SIMPLE, loose).minima[0].kind == "ridge"


def test_an_adopted_minimum_is_a_whole_fit_whose_replicates_follow_it(rivals):
    fit = rivals.adopt(1)
    assert_close(fit.loadings, rivals.minima[1].loadings)
    assert_close(fit.unrotated @ fit.rotation_matrix, fit.structure)
    assert_close(fit.communalities, rivals.communalities)
    assert "minimum 1 (adopted)" in str(fit)
    assert_close(fit.adopt(0).loadings, rivals.loadings)
    large = quietly(jaxfa.efa, jaxfa.Correlations(rivals.matrix, 10**8), 5, rotation=criteria.geomin(0.003)).adopt(1)
    assert_close(jaxfa.bootstrap(large, 20, start="cold").replicates.loadings.mean(axis=0), fit.loadings, 0.002)


def test_the_bootstrap_tells_how_often_each_minimum_wins(rivals):
    wins = jaxfa.bootstrap(rivals, 60, start="warm").minima(2)["wins"]
    assert list(wins.index) == [0, 1, "other"]
    assert wins.sum() == pytest.approx(1)
    assert (wins > 0).all()
    certain = jaxfa.efa(jaxfa.Correlations(rivals.matrix, 10**8), 5, rotation=criteria.geomin(0.003))
    assert jaxfa.bootstrap(certain.adopt(1), 10, start="warm").minima()["wins"][0] == 1


def test_a_path_holds_the_rotation_at_each_value_with_its_factors_aligned():
    path = jaxfa.rotation_path(UNROTATED, "crawford-ferguson", kappa=[0, 0.05, 0.3, 1])
    for kappa, loadings, phi in zip(path.values, path.loadings, path.phi, strict=True):
        assert_same_factors(jaxfa.rotate(UNROTATED, criteria.crawford_ferguson(kappa)), loadings, phi)
    assert np.abs(np.diff(path.loadings, axis=0)).max() < 0.25
    assert not path.jumps.any()
    assert path.to_frame("phi").shape == (4, 16)


def test_a_path_flags_the_step_where_another_minimum_takes_over():
    def two_wells(tilt):
        """Its minimum leaps from one sign of the first loading to the other as the tilt passes zero."""
        return criteria.custom(
            lambda x, tilt: ((x[0, 0] - x[1, 0]) ** 2 - 0.25) ** 2 + tilt * (x[0, 0] - x[1, 0]) - x[2, 0] ** 2 / 100,
            tilt=tilt,
        )

    loadings = np.array([[0.5, 0.5], [0.5, -0.5], [0.7, 0]])
    path = jaxfa.rotation_path(loadings, two_wells, tilt=[-0.3, -0.1, 0.05, 0.3], oblique=False, starts=16)
    assert path.jumps.tolist() == [False, False, True, False]
    assert "yes" in str(path)


def test_a_path_goes_on_past_a_collapse():
    with pytest.warns(jaxfa.FitWarning, match="gamma = 2"):
        path = jaxfa.rotation_path(UNROTATED, "oblimin", gamma=[2, 0, -1])
    assert np.isnan(path.loadings[0]).all()
    assert_close(path.loadings[1], jaxfa.rotate(UNROTATED).loadings)
