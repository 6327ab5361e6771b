"""The core under a researcher's own transformations and settings."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, PartitionSpec
from scipy.optimize import linear_sum_assignment

import jaxfa
from jaxfa import Status, core, criteria
from jaxfa.core import correlations
from jaxfa.core.matching import best_pairing
from tests.support import BOTH, ITEMS, NINE, assert_close, compilations, holed

pytestmark = pytest.mark.slow

SIX = NINE.to_numpy()[:, :6]
MASK = np.arange(len(SIX)) < 250
FIRST_STAGES = {
    "pairwise": (correlations.pairwise, holed(NINE), {}),
    "spearman": (correlations.spearman, holed(NINE), {}),
    "polychoric": (correlations.polychoric, holed(ITEMS), {"categories": 7}),
    "mixed": (lambda data, **facts: correlations.mixed(data, [1, 0, 1], **facts), holed(BOTH), {"categories": 7}),
    "fiml": (correlations.fiml, holed(NINE), {"most_missing": 3}),
}


@pytest.fixture(autouse=True)
def _float64():
    with jax.enable_x64():
        yield


def pipeline(data, weights, seed=0):
    extraction = core.extract(core.correlate(data, weights), 2, starts=6, seed=seed)
    rotation = core.rotate(extraction, "oblimin", starts=2, seed=seed)
    return core.align(core.arrange(rotation.solution), np.kron(np.eye(2), np.ones((3, 1)))).loadings


@pytest.fixture(scope="module")
def expected():
    return jaxfa.efa(SIX[MASK], 2).loadings[:, ::-1]


@pytest.mark.parametrize("name", FIRST_STAGES)
def test_a_first_stage_takes_traced_data_and_a_mask_under_strict_promotion(name):
    stage, data, facts = FIRST_STAGES[name]
    data = data.to_numpy(float)[:, :3]
    if name == "mixed":
        data[:, [0, 2]] = ITEMS.to_numpy()[:, [0, 2]]
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        moments = jax.jit(lambda data, mask: stage(data, **facts)(mask))(data, MASK)
    options = {"missing": "fiml"} if name == "fiml" else {"missing": "pairwise"}
    options |= {"method": name} if name in ("spearman", "polychoric", "mixed") else {}
    options |= {"ordinal": ["V1", "V3"]} if name == "mixed" else {}
    assert (moments.n, moments.status) == (250, Status.OK)
    assert_close(moments.matrix, jaxfa.correlate(data[MASK], **options).matrix, 1e-7)


def test_facts_that_traced_data_belies_show_in_the_status():
    items, ones = ITEMS.to_numpy(float)[:, :2], np.ones(len(ITEMS))
    assert jax.jit(lambda data: correlations.spearman(data, categories=2)(ones).status)(items) == Status.CONSTANT
    with pytest.raises(ValueError, match="categories="):
        jax.jit(correlations.polychoric)(items)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint32, np.float16])
def test_weights_of_any_type_count_as_their_values(dtype):
    moments = correlations.pearson(ITEMS.to_numpy(float))(MASK.astype(dtype))
    assert moments.n == 250
    assert_close(moments.matrix, np.corrcoef(ITEMS[MASK].T), 1e-6)


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
def test_the_pipeline_runs_under_a_callers_sharding_with_keys_and_strict_promotion(kind, expected):
    mesh, split = jax.make_mesh((2,), ("b",), (kind,), devices=jax.devices("cpu")[:2]), PartitionSpec("b")
    each = jax.vmap(lambda weights: pipeline(SIX, weights, jax.random.key(1)))
    if kind == AxisType.Auto:
        each = jax.shard_map(each, mesh=mesh, in_specs=split, out_specs=split)
    with jax.set_mesh(mesh), jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        found = jax.jit(each)(jax.device_put(np.stack([MASK, ~MASK]), split))
    assert_close(np.asarray(found)[0], expected, 1e-6)


def test_keys_give_distinct_resamples():
    keys = jax.random.key(0), jax.random.key(1), jax.random.PRNGKey(0)
    first, second, older = (core.bootstrap_counts(key, 0, 50) for key in keys)
    assert first.sum() == second.sum() == 50
    assert (first != second).any()
    assert (first == older).all()


def test_a_failure_shows_in_the_status_of_every_later_stage():
    data = SIX.copy()
    data[0, 0] = np.nan
    extraction = core.extract(core.correlate(data), 2)
    assert extraction.outcome.status == core.rotate(extraction.loadings, "oblimin").outcome.status == Status.MISSING
    assert core.extract(jnp.corrcoef(data.T), 2).outcome.status == Status.MISSING
    hurried = core.extract(core.correlate(SIX), 2, limits=core.Limits(max_iterations=1))
    assert core.rotate(hurried, "oblimin").outcome.status == Status.NOT_CONVERGED


@pytest.mark.parametrize("make", [criteria.bi_geomin, lambda: lambda loadings: (loadings**2).prod(axis=1).sum()])
def test_the_same_criterion_compiles_once(make):
    unrotated = np.random.default_rng(0).uniform(-0.5, 0.5, (6, 3))
    core.rotate(unrotated, make(), starts=np.eye(3))
    with compilations() as compiled:
        core.rotate(unrotated, make(), starts=np.eye(3))
    assert not compiled


def test_every_named_criterion_is_one_program_however_often_it_is_made():
    for make in criteria.names.FAMILIES.values():
        assert jax.tree.structure(make()) == jax.tree.structure(make())


def test_a_criterion_can_be_differentiated_and_differentiated_by():
    loadings = np.random.default_rng(0).uniform(-1, 1, (6, 2))
    criterion = criteria.geomin(0.05) + 2 * criteria.target(np.full((6, 2), 0.5))
    by_criterion = jax.grad(lambda criterion: criterion(loadings))(criterion)
    (_, geomin), (by_weight, _) = by_criterion.terms
    assert_close(by_weight, ((loadings - 0.5) ** 2).sum())
    assert_close(geomin.parameters["epsilon"], jax.grad(lambda epsilon: criteria.geomin(epsilon)(loadings))(0.05))
    assert_close(jax.grad(criteria.target(np.zeros((6, 2))))(loadings), 2 * loadings)


def test_the_pairing_is_the_best_even_among_ties():
    gains = np.random.default_rng(0).normal(size=(300, 7, 7))
    gains[100:200], gains[200:] = gains[100:200].round(), gains[200:] + 3 * gains[200:, :, :1]
    pairs = np.asarray(jax.jit(jax.vmap(best_pairing))(gains))
    assert (pairs.sum(axis=1) == 1).all()
    assert (pairs.sum(axis=2) == 1).all()
    best = [gain[linear_sum_assignment(gain, maximize=True)].sum() for gain in gains]
    assert_close((gains * pairs).sum(axis=(1, 2)), best, 1e-12)


def test_the_pure_forms_give_what_the_public_functions_do():
    def analysis(weights):
        moments = core.correlate(SIX, weights)
        ml = core.extract(moments, 2, method="ml")
        scores = core.score_weights(ml.loadings, np.eye(2), ml.uniquenesses, moments.matrix, method="bartlett")
        return core.fit_indices(moments, ml), scores, core.parallel_analysis(moments, draws=20, of_factors=True, seed=2)

    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        indices, weights, parallel = jax.jit(analysis)(MASK)
    fit = jaxfa.efa(SIX[MASK], 2, method="ml", rotation=None)
    assert_close(indices, [getattr(fit.indices, name) for name in indices._fields])
    assert_close(weights, jaxfa.scores(fit, method="bartlett").weights)
    public = jaxfa.retention(SIX[MASK], rules="parallel", parallel="factors", draws=20, seed=2)
    assert_close(parallel.chance, public.table["parallel"])
    assert parallel.factors == public.suggested["parallel"]


def test_a_fit_index_has_its_derivative():
    def chi_square(weights):
        moments = core.correlate(SIX, weights)
        return core.fit_indices(moments, core.extract(moments, 1, method="ml")).chi_square

    both, ones, step = jax.jit(lambda at, way: jax.jvp(chi_square, (at,), (way,))), np.ones(len(SIX)), 1e-4 * MASK
    (above, _), (below, _) = both(ones + step, step), both(ones - step, step)
    assert float(both(ones, step)[1]) == pytest.approx(float(above - below) / 2, rel=1e-5)


def test_a_confirmatory_model_is_cfas_and_has_its_derivative():
    turned, pattern = SIX * [1, -1, 30, 1, 1, 1], np.kron(np.eye(2), np.ones((3, 1)))
    pattern[2, 1] = 1

    def estimates(weights):
        moments = correlations.pearson(turned, covariance=True)(weights)
        found = core.confirm(moments._replace(matrix=moments.matrix * (moments.n - 1) / moments.n), pattern)
        return jnp.vstack([found.loadings, found.phi]), found.outcome.status

    both = jax.jit(lambda at, way: jax.jvp(estimates, (at,), (way,), has_aux=True))
    ones, step = np.ones(len(SIX)), 1e-3 * MASK
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        (found, change, status), above, below = (both(ones + move, step) for move in (0, step, -step))
    fit = jaxfa.cfa("f =~ V1 + V2 + V3\ng =~ V4 + V5 + V6 + V3", turned, std_lv=True)
    assert status == Status.OK
    assert_close(found, np.vstack([fit.loadings, fit.phi]), 1e-5)
    assert_close(change * 1e3, (above[0] - below[0]) * 1e3 / 2, 1e-3)
