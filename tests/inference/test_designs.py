import numpy as np
import pandas as pd
import psutil
import pytest
from scipy.linalg import hadamard

import jaxfa
from tests.support import ITEMS, NINE, PATTERN, PHI, assert_close, assert_same_factors, draw, implied, quietly

pytestmark = pytest.mark.slow

ROW = np.arange(301)
SURVEY = NINE.assign(
    weight=1 + ROW % 5 / 2, school=ROW // 7 * 10, region=np.where(ROW < 70, "north", "south"), count=1 + ROW % 3
)
DESIGNS = [
    {"weights": "weight"},
    {"frequencies": "count"},
    {"clusters": "school"},
    {"strata": "region", "frequencies": "count"},
    {"weights": "weight", "clusters": "school", "strata": "region", "frequencies": "count"},
]


def fitted(data=SURVEY, **options):
    return quietly(jaxfa.efa, data, 3, columns="x*", **options)


@pytest.mark.parametrize("design", DESIGNS, ids="+".join)
@pytest.mark.parametrize("kind", ["covariance", "spearman", "polychoric"])
def test_every_replicate_is_a_fresh_fit_under_its_weights(design, kind):
    data = SURVEY.assign(**ITEMS) if kind == "polychoric" else SURVEY
    fit = fitted(data, correlation=kind, method="pca", **design)
    for result in (jaxfa.bootstrap(fit, 4), jaxfa.jackknife(fit), jaxfa.jackknife(fit, groups=10)):
        cases, weights = np.bincount(result.rows(3), minlength=301), result.weights(3)
        fresh = fitted(data, correlation=kind, method="pca", frequencies=cases, weights=weights / np.maximum(cases, 1))
        assert_same_factors(fresh, result.replicates.loadings[3], atol=1e-5)


def test_frequencies_resample_as_repeated_rows_do_and_weights_do_not():
    counted, repeated = fitted(frequencies="count"), fitted(SURVEY.loc[SURVEY.index.repeat(SURVEY["count"])])
    assert_close(*(jaxfa.bootstrap(fit, 50).replicates.loadings for fit in (counted, repeated)))
    assert_close(*(jaxfa.bootstrap(fit, 50).interval(method="bca").upper.phi for fit in (counted, repeated)))
    jacks = [jaxfa.jackknife(fit) for fit in (counted, repeated)]
    assert_close(*(jack.se.loadings for jack in jacks))
    assert_close(*(jack.bias.loadings for jack in jacks))
    weighted = fitted(weights="count")
    assert (weighted.n, counted.n) == (301, 601)
    assert_close(weighted.loadings, counted.loadings)
    assert len(jaxfa.bootstrap(weighted, 2).rows(0)) == 301
    assert jaxfa.jackknife(weighted).se.loadings.mean() > 1.3 * jacks[0].se.loadings.mean()


def test_huge_frequencies_are_drawn_without_listing_the_cases():
    fit = fitted(frequencies=np.full(301, 10_000))
    np.testing.assert_allclose(jaxfa.bootstrap(fit, 2000).se.loadings, jaxfa.jackknife(fit).se.loadings, rtol=0.07)


def test_draws_keep_clusters_whole_and_strata_at_their_size():
    counts = pd.Series(np.bincount(jaxfa.bootstrap(fitted(clusters="school"), 2).rows(1), minlength=301))
    assert (counts.groupby(SURVEY.school).nunique() == 1).all()
    assert counts.groupby(SURVEY.school).first().sum() == 43
    rows = jaxfa.bootstrap(fitted(strata="region"), 2).rows(1)
    assert SURVEY.region[rows].value_counts().to_dict() == {"south": 231, "north": 70}
    assert jaxfa.jackknife(fitted(clusters="school")).influence.index.tolist() == list(range(0, 430, 10))


def test_two_clusters_in_each_stratum_give_the_same_errors_by_every_method():
    data = pd.DataFrame(draw(implied(PATTERN, PHI), 3100)).add_prefix("x")
    stratum, half = np.arange(3100) // 100, np.arange(3100) // 50 % 2
    fit = fitted(data, strata=stratum, clusters=half, method="pca")
    jack = jaxfa.jackknife(fit)
    assert jack.degrees == 31
    np.testing.assert_allclose(jaxfa.bootstrap(fit, 2000).se.loadings, jack.se.loadings, rtol=0.08)
    signs = hadamard(32)[:, 1:].T[stratum] * (2 * half[:, None] - 1)
    for fay in (None, 0.5):
        balanced = jaxfa.reweight(
            fitted(data, replicate_weights=1 + signs * (1 - (fay or 0)), method="pca"), "brr", fay=fay
        )
        np.testing.assert_allclose(balanced.se.loadings, jack.se.loadings, rtol=0.08)


def test_supplied_weights_reproduce_the_jackknife_that_they_describe():
    jack = jaxfa.jackknife(fitted(weights="weight", clusters="school"))
    columns = {f"rw{school}": SURVEY.weight * (SURVEY.school != school) for school in SURVEY.school.unique()}
    fit = jaxfa.efa(
        SURVEY.assign(**columns), 3, exclude=["school", "region", "count"], weights="weight", replicate_weights="rw*"
    )
    result = jaxfa.reweight(fit, "jackknife")
    assert_close(*(one.interval(method="normal").upper.loadings for one in (result, jack)))
    assert_close(jaxfa.reweight(fit, scale=4 / 43).se.phi, jaxfa.reweight(fit, "sdr").se.phi)
    assert "43 supplied weights" in str(result)
    with pytest.raises(jaxfa.InputError, match="reweight"):
        jaxfa.bootstrap(fit)


def test_cluster_intervals_cover_where_row_intervals_do_not():
    matrix, clusters = implied(np.full((4, 1), 0.7)), np.arange(600) // 10
    covered = []
    for seed in range(100):
        data = draw(matrix, 60, seed)[clusters] * 0.6**0.5 + draw(matrix, 600, 1000 + seed) * 0.4**0.5
        by_row, by_cluster = (quietly(jaxfa.efa, data, 1, clusters=given) for given in (None, clusters))
        results = (
            jaxfa.bootstrap(by_row, 300, seed=seed),
            jaxfa.bootstrap(by_cluster, 300, seed=seed),
            jaxfa.jackknife(by_cluster),
        )
        intervals = [result.interval() for result in results]
        covered.append([(limits.lower.loadings < 0.7) & (limits.upper.loadings > 0.7) for limits in intervals])
    rows, boot, jack = np.mean(covered, axis=(0, 2, 3))
    assert rows < 0.75
    assert 0.9 < boot < 0.98
    assert 0.9 < jack < 0.98


@pytest.mark.parametrize("kind", ["pearson", "covariance"])
def test_the_parametric_bootstrap_matches_fits_of_normal_samples(kind):
    declared = jaxfa.Covariances(NINE.cov(), n=301)
    boot = jaxfa.bootstrap(jaxfa.efa(declared, 3, correlation=kind), 3000)
    samples = [draw(NINE.cov(), 301, seed).T for seed in range(3000)]
    values = np.linalg.eigvalsh([np.cov(x) if kind == "covariance" else np.corrcoef(x) for x in samples])[:, ::-1]
    np.testing.assert_allclose(boot.se.eigenvalues, values.std(axis=0), rtol=0.06)
    np.testing.assert_allclose(boot.replicates.eigenvalues.mean(axis=0), values.mean(axis=0), rtol=0.01)
    assert "normal samples" in str(boot)
    from_rows = jaxfa.bootstrap(jaxfa.efa(NINE, 3, correlation=kind), 10, parametric=True)
    assert_close(from_rows.replicates.loadings, boot.replicates.loadings[:10], 1e-5)


def test_the_parametric_bootstrap_refuses_what_it_cannot_do():
    with pytest.raises(jaxfa.InputError, match="only for Pearson"):
        jaxfa.bootstrap(jaxfa.efa(ITEMS, 3, correlation="polychoric"), parametric=True)
    with pytest.raises(jaxfa.InputError, match="BCa"):
        jaxfa.bootstrap(jaxfa.efa(jaxfa.Correlations(NINE.corr(), n=301), 3), 10).interval(method="bca")


def test_weights_follow_their_rows():
    data = SURVEY.assign(x1=SURVEY.x1.mask(ROW == 3), weight=SURVEY.weight.mask(ROW == 3).mask(ROW == 8, 0))
    expected = fitted(data.drop([3, 8]), weights="weight")
    shuffled = data.sample(frac=1, random_state=0)
    for fit in (fitted(shuffled, weights=data.weight), fitted(shuffled, weights=shuffled.weight.to_numpy())):
        assert (fit.n, fit.dropped) == (299, 1)
        assert_close(fit.loadings, expected.loadings)


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"weights": ROW - 1}, "row 0, weights is negative"),
        ({"weights": ROW[:10]}, "10 values"),
        ({"weights": 0 * ROW}, "zero"),
        ({"weights": "wieght"}, "Did you mean 'weight'"),
        ({"frequencies": "weight"}, "row 1.*fraction"),
        ({"clusters": np.where(ROW == 4, None, "a")}, "row 4, clusters has no value"),
        ({"clusters": 0 * ROW}, "one cluster"),
        ({"strata": np.where(ROW == 4, "tiny", "rest")}, "stratum 'tiny'"),
        ({"replicate_weights": np.ones((301, 4)), "clusters": "school"}, "does not apply"),
    ],
)
def test_a_bad_design_is_refused(design, message):
    with pytest.raises(jaxfa.InputError, match=message):
        jaxfa.bootstrap(fitted(**design))


def test_a_slow_correlation_gets_a_grouped_jackknife_when_rows_are_many():
    jack = jaxfa.jackknife(jaxfa.efa(draw(implied(np.full((4, 1), 0.7)), 5001), 1, correlation="spearman"))
    assert "1,000 groups" in str(jack)


def test_a_job_too_large_is_refused_with_what_would_fit(monkeypatch):
    fit = jaxfa.efa(NINE, 3)
    with pytest.raises(jaxfa.InputError, match="10,000,000"):
        jaxfa.bootstrap(fit, 10**9)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: type("Memory", (), {"available": 2**27}))
    with pytest.raises(jaxfa.InputError, match=r"About [\d,]+ replicates would fit"):
        jaxfa.bootstrap(fit, 10**6, keep=True)
    with pytest.raises(jaxfa.InputError, match=r"About \d+ variables would fit"):
        jaxfa.correlate(np.random.default_rng(0).integers(0, 7, (100, 400)), method="polychoric")
