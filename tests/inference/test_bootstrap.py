import numpy as np
import pytest
from scipy import stats

import jaxfa
from jaxfa import Status
from jaxfa.inference import driver
from tests.support import ALL24, NINE, PATTERN, assert_close, draw, implied, matching, quietly


@pytest.fixture(scope="module")
def boot():
    return jaxfa.bootstrap(jaxfa.efa(NINE, 3), 1000)


def fresh(boot, data, replicate, **options):
    """A plain fit of a replicate's rows, and the move that aligns it."""
    fit = quietly(jaxfa.efa, np.asarray(data)[boot.rows(replicate)], boot.fit.settings.factors, **options)
    return fit, matching(fit.loadings, boot.fit.loadings)


@pytest.mark.parametrize(
    "options",
    [
        *({"method": method} for method in ("minres", "paf", "ml", "pca")),
        {"method": "paf", "preset": "spss", "rotation": "promax"},
        {"method": "ml", "rotation": None},
        {"method": "pca", "rotation": "varimax", "correlation": "covariance"},
        {"method": "ml", "correlation": "covariance"},
        {"rotation": jaxfa.criteria.target(np.where(PATTERN, np.nan, 0))},
    ],
    ids=str,
)
@pytest.mark.parametrize("start", ["auto", "cold"])
def test_a_replicate_equals_a_fresh_fit_of_its_rows(options, start):
    boot = jaxfa.bootstrap(jaxfa.efa(NINE, 3, **options), 12, start=start)
    for replicate in range(12):
        fit, move = fresh(boot, NINE, replicate, **options)
        assert_close(boot.replicates.loadings[replicate], fit.loadings @ move, 1e-5)
        assert_close(boot.replicates.structure[replicate], fit.structure @ move, 1e-5)
        assert_close(boot.replicates.phi[replicate], move.T @ fit.phi @ move, 1e-5)
        assert_close(boot.replicates.communalities[replicate], fit.communalities, 1e-5)
        assert_close(boot.replicates.uniquenesses[replicate], fit.uniquenesses, 1e-5)
        assert_close(boot.replicates.eigenvalues[replicate], fit.eigenvalues, 1e-10)
        assert boot.status[replicate] == (Status.HEYWOOD if fit.heywood else Status.OK)


@pytest.mark.parametrize("method", ["minres", "ml"])
@pytest.mark.slow
def test_an_overfactored_models_errors_are_not_understated(method):
    fit = quietly(jaxfa.efa, NINE, 4, method=method)
    default, warm = (jaxfa.bootstrap(fit, 200, start=start) for start in ("auto", "warm"))
    fits = [fresh(default, NINE, replicate, method=method) for replicate in range(200)]
    errors = np.std([fit.loadings @ move for fit, move in fits], axis=0, ddof=1)
    assert default.check.start == "cold"
    assert "fitted from cold starts" in str(default)
    assert_close(default.se.loadings, errors, 1e-4)
    assert warm.se.loadings.mean() < 0.95 * errors.mean()


def test_local_minima_of_the_rotation_alone_are_noticed():
    assert_as_good_as_cold_starts(jaxfa.efa(ALL24[:120], 4, method="pca", rotation="geomin"), 400, 0)


def assert_as_good_as_cold_starts(fit, count, seed):
    default, cold = (jaxfa.bootstrap(fit, count, seed=seed, start=start) for start in ("auto", "cold"))
    differences = abs(default.replicates.loadings - cold.replicates.loadings).max(axis=(1, 2))
    assert default.check.start == "adaptive"
    assert (differences > 1e-3).mean() <= 0.02
    assert abs(default.se.loadings / cold.se.loadings - 1).mean() < 0.03
    return default


@pytest.mark.parametrize("seed", range(4))
def test_a_doubtful_factor_gets_further_starts_where_they_matter(seed):
    boot = assert_as_good_as_cold_starts(jaxfa.efa(ALL24, 5), 1000, seed)
    shorter = jaxfa.bootstrap(boot.fit, 90, seed=seed, chunk_size=17)
    assert_close(shorter.replicates.loadings, boot.replicates.loadings[:90], 1e-12)


def test_a_well_determined_model_is_checked_and_stays_warm(boot):
    assert boot.check.start == "warm"
    assert boot.check.checked >= 50


@pytest.mark.parametrize("weak", [2, 6])
@pytest.mark.slow
def test_a_large_doubtful_model_gets_as_many_starts_as_it_needs(weak):
    pattern = np.kron(np.eye(12), np.full((5, 1), 0.7))
    pattern[-5 * weak :] *= 0.8
    data = draw(implied(pattern), 1500)
    boot = jaxfa.bootstrap(quietly(jaxfa.efa, data, 11, method="ml"), 20)
    assert boot.check.start == "adaptive"
    for replicate in range(20):
        fit, move = fresh(boot, data, replicate, method="ml")
        assert_close(boot.replicates.loadings[replicate], fit.loadings @ move, 1e-4)


def test_a_seed_fixes_the_replicates_whatever_the_layout(boot):
    for options in ({"chunk_size": 7, "threads": 3}, {"threads": 1}):
        assert_close(
            jaxfa.bootstrap(boot.fit, 100, **options).replicates.loadings, boot.replicates.loadings[:100], 1e-12
        )
    other = jaxfa.bootstrap(boot.fit, 10, seed=1)
    assert not any((other.rows(mine) == boot.rows(theirs)).all() for mine in range(3) for theirs in range(3))


def test_rows_are_drawn_uniformly_and_independently(boot):
    rows = np.array([boot.rows(replicate) for replicate in range(1000)])
    counts = np.array([np.bincount(sample, minlength=301) for sample in rows])
    assert stats.chisquare(np.bincount(rows.ravel(), minlength=301)).pvalue > 0.001
    assert abs(stats.pearsonr(counts[:-1].ravel(), counts[1:].ravel()).statistic) < 0.01
    assert np.mean([len(set(sample)) for sample in rows]) == pytest.approx(301 * (1 - (300 / 301) ** 301), abs=1)


@pytest.mark.parametrize("quantity", ["loadings", "structure", "phi", "communalities", "eigenvalues"])
def test_summaries_follow_their_definitions(boot, quantity):
    values, estimate = getattr(boot.replicates, quantity), getattr(boot.fit, quantity)
    assert_close(getattr(boot.se, quantity), values.std(axis=0, ddof=1), 1e-12)
    assert_close(getattr(boot.bias, quantity), values.mean(axis=0) - estimate, 1e-12)
    assert_close(
        getattr(boot.interval(0.9, method="percentile").lower, quantity), np.percentile(values, 5, axis=0), 1e-12
    )
    assert_close(
        getattr(boot.interval(method="normal").upper, quantity), estimate + 1.959964 * values.std(axis=0, ddof=1)
    )
    bca = boot.interval(method="bca")
    assert (getattr(bca.lower, quantity) <= getattr(bca.upper, quantity)).all()


def test_the_default_interval_is_debiased_but_for_the_eigenvalues(boot):
    default, percentile = boot.interval(), boot.interval(method="percentile")
    assert_close(default.lower.eigenvalues, percentile.lower.eigenvalues, 0)
    assert {boot.method_for(name) for name in ("loadings", "structure", "phi", "communalities")} == {"debiased"}
    assert "Factor correlations, with 95% debiased intervals" in str(boot)


def test_the_debiased_interval_follows_its_definition(boot):
    estimate, values = boot.fit.loadings, boot.replicates.loadings
    up, down, smaller_up, smaller_down = (boot.probes.loadings[move::4] - estimate for move in range(4))
    u, smaller_u = (up - down) / 2, (smaller_up - smaller_down) / 2
    b, smaller_b = (up + down).mean(axis=0) / 2, (smaller_up + smaller_down).mean(axis=0) / 2
    bias = b * np.clip((b * smaller_b).sum() / 0.7**2 / (b**2).sum(), 1, 1.16) ** 3
    s = np.clip(0.7 * (u * smaller_u).mean(axis=0) / (smaller_u**2).mean(axis=0), 0.75, 1) ** 0.7
    q = np.quantile(values, 0.975, axis=0) - values.mean(axis=0)
    expected = estimate - bias + np.hypot(1.04 * q / s**2, 1.959963984540054 * 1.25 * (bias - b))
    assert_close(boot.interval().upper.loadings, expected, 1e-12)


def test_debiased_limits_are_possible_values():
    data = jaxfa.Population(np.kron(np.eye(2), [[0.8]] * 3), 0.7).sample(40)
    boot = quietly(jaxfa.bootstrap, quietly(jaxfa.efa, data, 2), 1000, start="warm")
    lower, upper, *_ = boot.interval(0.999)
    assert max(-lower.phi[0, 1], upper.phi[0, 1]) == 1


def test_the_debiased_interval_finds_correlations_that_the_percentile_one_misses():
    population = jaxfa.Population(np.kron(np.eye(3), [[0.7], [0.6], [0.6]]), 0.55)
    boots = [
        quietly(jaxfa.bootstrap, quietly(jaxfa.efa, data, 3), 400, start="warm") for data in population.sample(301, 40)
    ]

    def coverage(method):
        limits = [[side.phi[np.tril_indices(3, -1)] for side in boot.interval(method=method)[:2]] for boot in boots]
        return np.mean([(lower < 0.55) & (upper > 0.55) for lower, upper in limits])

    assert coverage("percentile") < 0.75
    assert coverage(None) > 0.9


def test_bca_matches_scipy(boot):
    data = NINE.to_numpy()
    known = type("Known", (), {"bootstrap_distribution": boot.replicates.eigenvalues[:, 1]})

    def second_eigenvalue(rows):
        return np.linalg.eigvalsh(np.corrcoef(data[rows].T))[-2]

    expected = stats.bootstrap(
        (np.arange(301),), second_eigenvalue, n_resamples=0, bootstrap_result=known, vectorized=False
    )
    interval = boot.interval(method="bca")
    assert_close([interval.lower.eigenvalues[1], interval.upper.eigenvalues[1]], expected.confidence_interval, 1e-9)


def test_stability_measures_follow_their_definitions(boot):
    loadings, estimate = boot.replicates.loadings, boot.fit.loadings
    first, second = loadings[3, :, 1], estimate[:, 1]
    assert boot.congruence[3, 1] == pytest.approx(first @ second / np.sqrt((first @ first) * (second @ second)))
    assert boot.salience(0.4)[8, 1] == pytest.approx(np.mean(np.abs(loadings[:, 8, 1]) >= 0.4), abs=1e-15)
    assert boot.item_stability[8] == pytest.approx(np.mean(np.abs(loadings[:, 8]).argmax(axis=1) == 2), abs=1e-15)
    assert 0.5 < boot.item_stability[8] < 1 == boot.item_stability[4]


@pytest.mark.parametrize("rotation", ["oblimin", "varimax", "promax", None])
def test_procrustes_brings_each_replicate_at_least_as_close(rotation):
    fit = jaxfa.efa(NINE, 3, rotation=rotation)
    permuted, turned = (jaxfa.bootstrap(fit, 100, align=align).replicates for align in ("permutation", "procrustes"))
    far, near = (np.linalg.norm(replicates.loadings - fit.loadings, axis=(1, 2)) for replicates in (permuted, turned))
    assert (near < far).all()
    assert_close(turned.communalities, permuted.communalities)


def test_constant_resamples_are_counted_and_touch_nothing_else():
    data = NINE[:100].assign(rare=np.arange(100) == 0)
    with pytest.warns(jaxfa.FitWarning, match=r"\d+ had a constant variable") as caught:
        boot = jaxfa.bootstrap(quietly(jaxfa.efa, data, 2), 300)
    lacking = np.array([0 not in boot.rows(replicate) for replicate in range(300)])
    assert len(caught) == 1
    assert ((boot.status == Status.CONSTANT) == lacking).all()
    assert np.isnan(boot.replicates.loadings[lacking]).all()
    assert_close(boot.se.loadings, boot.replicates.loadings[~lacking].std(axis=0, ddof=1))
    assert np.isfinite(boot.se.eigenvalues).all()
    neighbour = np.flatnonzero(lacking[:-1] & ~lacking[1:])[0] + 1
    fit, move = fresh(boot, data.astype(float), neighbour)
    assert_close(boot.replicates.loadings[neighbour], fit.loadings @ move, 1e-5)


def test_too_few_survivors_give_no_interval():
    with pytest.warns(jaxfa.FitWarning, match="singular matrix. Too few"):
        boot = jaxfa.bootstrap(quietly(jaxfa.efa, ALL24[:30], 4, method="ml"), 100)
    assert boot.counts["singular"] > 90
    for summary in (boot.interval, lambda: boot.se):
        with pytest.raises(jaxfa.InputError, match="singular"):
            summary()
    assert "Too few" in " ".join(str(boot).split())
    assert "se" not in boot.to_dict()


def test_a_replicate_that_fails_is_retried(boot):
    moments, model = boot._resamples.moments(np.arange(20)), boot.fit.model
    refits, hopeless = (
        driver.refit(model.with_limits(max_iterations=most), moments, boot.check.effort) for most in (8, 0)
    )
    assert_close(refits.parameters.loadings, boot.replicates.loadings[:20], 1e-5)
    assert (hopeless.status == Status.NOT_CONVERGED).all()
    assert np.isnan(hopeless.parameters.loadings).all()


def test_one_factor_can_be_resampled():
    fit = jaxfa.efa(NINE, 1)
    boot, jack = jaxfa.bootstrap(fit, 1000), jaxfa.jackknife(fit)
    np.testing.assert_allclose(boot.se.loadings, jack.se.loadings, rtol=0.25)
    assert "Factor correlations" not in str(boot) + str(jack)
