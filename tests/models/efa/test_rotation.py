import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxfa
from jaxfa import criteria
from tests.support import NINE, PATTERN, PHI, R, assert_close, assert_same_factors, quietly

UNROTATED = np.array(R["extraction"]["ml"])
TARGET = np.array(R["target"], dtype=float)
SIMPLE = PATTERN @ np.linalg.cholesky(PHI)
CASES = {
    "oblimin": ("oblimin", {}),
    "oblimin_normalised": ("oblimin", {"normalize": True}),
    "oblimin_gamma": (criteria.oblimin(gamma=0.3), {}),
    "varimax": ("varimax", {}),
    "quartimax": ("quartimax", {}),
    "equamax": ("equimax", {}),
    "parsimax": ("parsimax", {}),
    "cf_varimax": ("cf-varimax", {}),
    "cf_facparsim": ("cf-facparsim", {}),
    "geomin": ("geomin", {}),
    "geomin_orthogonal": (criteria.geomin(epsilon=0.05), {"oblique": False}),
    "target": (criteria.target(TARGET), {}),
    **{name: (name, {}) for name in ("bentler", "infomax", "entropy", "mccammon", "tandem1", "tandem2")},
    **{name: (name, {}) for name in ("binormamin", "varimin", "simplimax")},
    "bi_quartimin": ("bi-quartimin", {}),
    "bi_geomin": ("bi-geomin", {}),
    "bi_geomin_orthogonal": ("bi-geomin", {"oblique": False}),
    "cureton_mulaik": ("cf-varimax", {"normalize": "cureton-mulaik"}),
    "echelon": (criteria.target(np.where(np.tri(24, 4), np.nan, 0)), {"oblique": False}),
}


def quartimin(loadings):
    squares = loadings**2
    return jnp.sum(squares * (squares.sum(axis=1, keepdims=True) - squares))


@pytest.mark.parametrize("case", CASES)
def test_rotations_match_gparotation(case):
    criterion, options = CASES[case]
    assert_same_factors(jaxfa.rotate(UNROTATED, criterion, **options), **R["rotation"][case], atol=1e-5)


def test_oblimax_matches_gparotation():
    assert_same_factors(jaxfa.efa(NINE, 2, method="ml", rotation="oblimax"), **R["rotation"]["oblimax"], atol=1e-4)


def test_criterion_values_match_their_formulas():
    loadings = np.random.default_rng(0).uniform(-1, 1, (5, 3))
    q, pairs = loadings**2, lambda n: [(a, b) for a in range(n) for b in range(n) if a != b]
    rows, columns = sum(q[:, j] @ q[:, m] for j, m in pairs(3)), sum(q[i] @ q[h] for i, h in pairs(5))
    cells, weights = np.where(loadings > 0, 0.5, np.nan), np.arange(15).reshape(5, 3)
    expected = {
        criteria.oblimin(0.4): rows - 0.4 / 5 * sum(q[:, j].sum() * q[:, m].sum() for j, m in pairs(3)),
        criteria.crawford_ferguson(0.3): 0.7 * rows + 0.3 * columns,
        criteria.geomin(0.02): ((q + 0.02).prod(axis=1) ** (1 / 3)).sum(),
        criteria.target(cells, weights): np.nansum(weights * (loadings - cells) ** 2),
    }
    for criterion, value in expected.items():
        assert float(criterion(loadings)) == pytest.approx(value, rel=1e-5)


def test_the_reported_criterion_is_that_of_the_reported_loadings():
    result = jaxfa.rotate(UNROTATED, "oblimin")
    assert result.criterion == pytest.approx(float(quartimin(result.loadings)))


@pytest.mark.parametrize("power", [2, 4])
def test_promax_follows_spss(power):
    varimax = jaxfa.rotate(UNROTATED, "varimax").loadings
    directions = varimax / np.linalg.norm(varimax, axis=1, keepdims=True)
    transform = np.linalg.lstsq(varimax, np.sign(directions) * np.abs(directions) ** power)[0]
    transform *= np.sqrt(np.linalg.inv(transform.T @ transform).diagonal())
    result = jaxfa.rotate(UNROTATED, "promax" if power == 4 else criteria.promax(power))
    assert_same_factors(result, varimax @ transform, np.linalg.inv(transform.T @ transform))


def test_a_users_function_equals_the_same_criterion_built_in():
    assert_close(jaxfa.rotate(UNROTATED, quartimin).loadings, jaxfa.rotate(UNROTATED, "oblimin").loadings)


def test_a_users_function_keeps_the_order_and_signs_that_it_cares_about():
    wanted = PATTERN * [1, -1, 1]
    assert_close(jaxfa.rotate(SIMPLE, lambda loadings: ((loadings - wanted) ** 2).sum()).loadings, wanted)


def test_a_users_function_sees_the_current_value_of_what_it_reads():
    state = {}

    def distance(loadings):
        return ((loadings - state["wanted"]) ** 2).sum()

    for state["wanted"] in (PATTERN, PATTERN[:, ::-1]):
        assert_close(jaxfa.rotate(SIMPLE, distance).loadings, state["wanted"])


def test_a_users_function_can_take_phi_and_parameters():
    def penalised(loadings, phi, weight):
        return quartimin(loadings) + weight * (phi**2).sum()

    free, held = (jaxfa.rotate(SIMPLE, criteria.custom(penalised, weight=weight)) for weight in (0, 100))
    assert_same_factors(free, PATTERN, PHI)
    assert_close(held.phi, np.eye(3), 0.01)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda loadings: loadings**2, "one number"),
        (lambda loadings: jnp.log(loadings).sum(), "NaN"),
        (lambda loadings: np.linalg.det(loadings.T @ loadings), "jax.numpy"),
        (lambda loadings: 1.0 if loadings.sum() > 0 else 0.0, "jax.numpy.where"),
        (criteria.geomin, r"geomin\(\.\.\.\)"),
    ],
)
def test_a_broken_criterion_says_what_to_change(function, message):
    with pytest.raises(jaxfa.InputError, match=message):
        jaxfa.rotate(SIMPLE, function)


def test_a_target_keeps_its_order_signs_and_names():
    names = [f"item{number}" for number in range(9)]
    wanted = pd.DataFrame(PATTERN * [-1, 1, 1], names, ["weak", "strong", "middling"])
    result = jaxfa.rotate(pd.DataFrame(SIMPLE, names), criteria.target(wanted.iloc[::-1]))
    pd.testing.assert_frame_equal(result.to_frame(), wanted, atol=1e-6, check_names=False)


def test_a_target_of_zeros_alone_finds_ten_factors():
    pattern = np.kron(np.eye(10), [[0.5], [0.6], [0.7]])
    unrotated = pattern @ np.linalg.cholesky(0.3 + 0.7 * np.eye(10)) @ jaxfa.core.random_starts(10, 2, seed=9)[1]
    assert_close(jaxfa.rotate(unrotated, criteria.target(np.where(pattern, np.nan, 0))).loadings, pattern)


def test_target_weights_count():
    heavy = np.where(np.arange(24)[:, None] < 12, 50.0, 1.0) * np.ones(4)
    misses = [
        np.nansum((jaxfa.rotate(UNROTATED, criteria.target(TARGET, weights)).loadings - TARGET)[:12] ** 2)
        for weights in (heavy, None)
    ]
    assert misses[0] < 0.95 * misses[1]


@pytest.mark.parametrize("starts", [1, None])
def test_a_stationary_identity_is_left(starts):
    result = jaxfa.rotate([[0.6, 0.4]] * 3 + [[0.6, -0.4]] * 3, "varimax", starts=starts)
    assert_close(np.sort(np.abs(result.loadings), axis=1), [[0.2 / 2**0.5, 1 / 2**0.5]] * 6)
    assert len(result.minima) == 1


def test_an_optimal_solution_stays_put():
    once = jaxfa.rotate(UNROTATED, "varimax")
    twice = jaxfa.rotate(once.loadings, "varimax")
    assert_close(twice.loadings, once.loadings)
    assert_close(twice.rotation_matrix, np.eye(4))


@pytest.mark.parametrize("rotation", ["varimax", "oblimin", "promax"])
def test_a_zero_row_stays_zero_under_normalisation(rotation):
    loadings = UNROTATED.copy()
    loadings[5] = 0
    result = jaxfa.rotate(loadings, rotation, normalize=True)
    assert result.converged
    assert not result.loadings[5].any()


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_tolerance_does_not_depend_on_the_units(scale):
    assert_close(jaxfa.rotate(UNROTATED * scale).loadings / scale, jaxfa.rotate(UNROTATED).loadings)


def test_many_starts_list_the_minima_and_never_do_worse_than_one():
    loadings = np.random.default_rng(3).uniform(-0.5, 0.5, (24, 4))
    many = jaxfa.rotate(loadings, "geomin")
    values = [minimum.criterion for minimum in many.minima]
    assert len(values) > 1
    assert values == sorted(values)
    assert values[0] == many.criterion <= jaxfa.rotate(loadings, "geomin", starts=1).criterion + 1e-9
    assert sum(minimum.starts for minimum in many.minima) == 128
    reseeded = jaxfa.rotate(loadings, "geomin", seed=1)
    assert_close(reseeded.loadings, many.loadings, 1e-5)
    assert [m.starts for m in reseeded.minima] != [m.starts for m in many.minima]


def test_collapsed_factors_never_win():
    with pytest.raises(jaxfa.InputError, match="collapsed"):
        jaxfa.rotate(UNROTATED, criteria.oblimin(gamma=5))
    status, value = np.array([jaxfa.Status.COLLAPSED, jaxfa.Status.OK]), np.array([-1e9, 1.0])
    assert jaxfa.core.descent.best(jaxfa.core.Outcome(value, status, None, None)) == 1


def test_a_tie_in_sign_or_order_is_broken_by_name():
    loadings = pd.DataFrame(np.kron(np.eye(2), [[0.7], [-0.7], [0.5], [-0.5]]), list("hgfedcba"))
    forward, backward = (jaxfa.rotate(rows, "varimax").to_frame() for rows in (loadings, loadings.iloc[::-1, ::-1]))
    pd.testing.assert_frame_equal(forward, backward.iloc[::-1], atol=1e-6)


@pytest.mark.parametrize("rotation", [*criteria.NAMED, criteria.target([[-1], [-1], [np.nan]])])
@pytest.mark.slow
def test_one_factor_is_only_given_its_sign(rotation):
    loadings = np.array([[-0.8], [-0.6], [0.3]])
    sign = 1 if isinstance(rotation, criteria.Criterion) else -1
    assert_close(quietly(jaxfa.rotate, loadings, rotation).loadings, sign * loadings)


def test_a_penalty_that_acts_only_on_large_loadings_still_pins_its_column():
    def target(loadings):
        return quartimin(loadings) + 10 * (jnp.maximum(loadings[3:6, 0] ** 2 - 0.4, 0) ** 2).sum()

    result = quietly(jaxfa.rotate, SIMPLE, target)
    assert float(target(result.loadings)) == pytest.approx(result.criterion, abs=1e-6)
