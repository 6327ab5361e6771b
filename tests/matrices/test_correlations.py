from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

import jaxfa
from tests.support import BOTH, ITEMS, NINE, PATTERN, PHI, R, assert_close, assert_same_factors, holed, implied, quietly

CASES = {
    "pairwise": (holed(NINE), "pearson", "pairwise", 1e-7),
    "pairwise_covariance": (holed(NINE), "covariance", "pairwise", 1e-7),
    "spearman": (NINE, "spearman", None, 1e-7),
    "spearman_items": (ITEMS, "spearman", None, 1e-7),
    "spearman_pairwise": (holed(NINE), "spearman", "pairwise", 1e-7),
    "spearman_items_pairwise": (holed(ITEMS), "spearman", "pairwise", 1e-7),
    "fiml": (holed(NINE), "pearson", "fiml", 1e-5),
    "fiml_covariance": (holed(NINE), "covariance", "fiml", 1e-5),
    "polychoric": (ITEMS, "polychoric", None, 1e-5),
    "polychoric_pairwise": (holed(ITEMS), "polychoric", "pairwise", 1e-5),
    "mixed": (BOTH, "mixed", None, 1e-5),
    "mixed_pairwise": (holed(BOTH), "mixed", "pairwise", 2e-5),  # lavaan stops 1.4e-5 short of the peak tested below
}


def of_table(table):
    cells = np.argwhere(np.ones_like(table))
    return jaxfa.correlate(cells, method="polychoric", frequencies=np.ravel(table))


@pytest.mark.parametrize("case", CASES)
def test_matrices_match_r(case):
    data, method, missing, atol = CASES[case]
    result = jaxfa.correlate(data, method=method, missing=missing)
    assert_close(result.matrix, R["correlations"][case], atol)
    assert (result.n, result.variables) == (301, list(NINE))


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_a_replicate_equals_a_fresh_fit_and_frequencies_equal_repeated_rows(case):
    data, method, missing, _ = CASES[case]
    options = {"correlation": method, "missing": missing}
    fit = jaxfa.efa(data, 3, **options)
    boot, jack = jaxfa.bootstrap(fit, 6), jaxfa.jackknife(fit, start="warm")
    for result, replicate in ((boot, 0), (boot, 5), (jack, 17)):
        counts = np.bincount(result.rows(replicate), minlength=301)
        fresh = quietly(jaxfa.efa, data.iloc[result.rows(replicate)], 3, **options)
        assert_same_factors(fresh, result.replicates.loadings[replicate], result.replicates.phi[replicate], 1e-5)
        assert_close(fresh.eigenvalues, result.replicates.eigenvalues[replicate], 1e-8)
    counted = quietly(
        jaxfa.correlate, data, method=method, missing=missing, frequencies=counts * (1 + np.arange(301) % 3)
    )
    repeated = quietly(
        jaxfa.correlate, data.loc[data.index.repeat(counts * (1 + np.arange(301) % 3))], method=method, missing=missing
    )
    assert counted.n == repeated.n
    assert_close(counted.matrix, repeated.matrix, 1e-8)


def test_sampling_weights_match_r_at_any_scale():
    weights = 1 + np.arange(1, 302) % 4
    for scale in (1e-9, 1e9):
        result = jaxfa.correlate(NINE, weights=weights * scale)
        assert result.n == 301
        assert_close(result.matrix, R["correlations"]["weighted"], 1e-7)
    weighted, repeated = (
        jaxfa.correlate(ITEMS, method="polychoric", **{kind: weights}) for kind in ("weights", "frequencies")
    )
    assert_close(weighted.matrix, repeated.matrix, 1e-9)


def test_tetrachorics_of_known_tables():
    assert_close(of_table([[40, 10], [10, 40]]).matrix[0, 1], np.cos(0.2 * np.pi), 1e-9)
    for table, sign in (([[50, 0], [10, 40]], 1), ([[0, 50], [40, 10]], -1)):
        with pytest.warns(jaxfa.FitWarning, match="Empty cells.*V1 with V2"):
            assert_close(of_table(table).matrix[0, 1], sign * R["correlations"]["empty_cell"][0][1], 1e-5)
    with pytest.warns(jaxfa.FitWarning, match="Empty cells"):
        assert_close(of_table(np.diag([20, 30, 40])).matrix[0, 1], 0.999)


@given(st.floats(-0.995, 0.995), st.lists(st.floats(-1.5, 0.5), min_size=2, max_size=2))
def test_a_population_table_gives_back_its_correlation(rho, firsts):
    rows, columns = ([-9, first, first + 0.5, first + 1.3, 9] for first in firsts)

    def cell(row, column):
        def density(x):
            return (
                stats.norm.pdf(x)
                * np.diff(stats.norm.cdf(columns[column : column + 2], rho * x, (1 - rho**2) ** 0.5))[0]
            )

        return integrate.fixed_quad(np.vectorize(density), *np.clip(rows[row : row + 2], -7, 7), n=120)[0]

    result = quietly(of_table, np.rint(1e10 * np.array([[cell(a, b) for b in range(4)] for a in range(4)])))
    assert_close(result.matrix[0, 1], rho, 1e-6)
    assert_close(result.thresholds["V1"], rows[1:-1], 1e-6)


def test_float32_polychorics_are_close_to_float64():
    single = jaxfa.correlate(ITEMS, method="polychoric", dtype="float32").matrix
    assert single.dtype == np.float32
    assert_close(single, R["correlations"]["polychoric"], 5e-4)


def test_any_increasing_recoding_gives_the_same_matrix():
    labels = ["never", "rarely", "sometimes", "often", "always"]
    ordered = ITEMS.apply(lambda column: pd.Categorical.from_codes(column, labels, ordered=True))
    polars = pl.DataFrame({name: pl.Series(list(column), dtype=pl.Enum(labels)) for name, column in ordered.items()})
    for recoded in (20 * ITEMS**2 - 3.5, ordered, polars, pa.Table.from_pandas(ordered)):
        assert_close(jaxfa.correlate(recoded, method="polychoric").matrix, R["correlations"]["polychoric"], 1e-5)


def test_nullable_frames_of_every_library_agree():
    data = holed(ITEMS).astype("Int64").assign(x2=lambda frame: frame.x2.astype("boolean"))
    expected = jaxfa.correlate(holed(ITEMS), missing="pairwise").matrix
    table = pa.Table.from_pandas(data)
    for frame in (
        data,
        data.convert_dtypes(dtype_backend="pyarrow"),
        table,
        pl.from_arrow(table),
        pl.from_arrow(table).lazy(),
    ):
        result = jaxfa.correlate(frame, missing="pairwise")
        assert result.variables == list(NINE)
        assert_close(result.matrix, expected, 1e-12)


@pytest.mark.parametrize("method", ["polychoric", "spearman", "mixed"])
def test_a_category_that_a_resample_lacks_is_handled(method):
    data = (BOTH if method == "mixed" else ITEMS).astype(float)
    data.loc[0, "x1"], data.loc[1, "x2"], data.loc[2, "x3"] = -1, 2, 1.5
    boot = jaxfa.bootstrap(jaxfa.efa(data, 3, correlation=method), 30)
    replicate = next(number for number in range(30) if boot.rows(number)[0] > 2)
    fresh = quietly(jaxfa.correlate, data.iloc[boot.rows(replicate)], method=method)
    assert_close(boot.replicates.eigenvalues[replicate], np.linalg.eigvalsh(fresh.matrix)[::-1], 1e-8)


def test_an_item_that_a_resample_makes_constant_is_counted():
    data = ITEMS.assign(x2=np.arange(301) == 0)
    boot = quietly(jaxfa.bootstrap, quietly(jaxfa.efa, data, 3, correlation="polychoric"), 40)
    assert list(boot.status == jaxfa.Status.CONSTANT) == [0 not in boot.rows(number) for number in range(40)]


def test_mixed_correlations_follow_the_columns_wherever_they_stand():
    order = ["x7", "x1", "x5", "x4", "x9", "x2"]
    result = jaxfa.correlate(BOTH[order], method="mixed")
    assert_close(
        result.matrix, pd.DataFrame(R["correlations"]["mixed"], list(NINE), list(NINE)).loc[order, order], 1e-5
    )
    assert list(result.thresholds) == ["x1", "x4", "x2"]
    one = jaxfa.correlate(BOTH, method="mixed", ordinal="x1")
    assert_close(one.matrix[1:, 1:], BOTH.iloc[:, 1:].corr())
    assert_close(one.matrix[0, 4:], R["correlations"]["mixed"][0][4:], 1e-5)


def test_a_polyserial_is_at_the_peak_of_its_likelihood():
    data = holed(BOTH)
    result = jaxfa.correlate(data, method="mixed", missing="pairwise")
    pair = data.assign(x7=(data.x7 - data.x7.mean()) / data.x7.std(ddof=0))[["x2", "x7"]].dropna()
    cut = stats.norm.ppf((data.x2.dropna() == 0).mean())

    def log_likelihood(rho):
        return stats.norm.logcdf((2 * pair.x2 - 1) * (rho * pair.x7 - cut) / (1 - rho**2) ** 0.5).sum()

    peak = optimize.brentq(lambda rho: log_likelihood(rho + 1e-5) - log_likelihood(rho - 1e-5), -0.5, 0.5)
    assert_close(result.matrix[1, 6], peak, 1e-8)


def test_fiml_removes_the_bias_of_gaps_that_depend_on_other_answers():
    data = pd.DataFrame(np.random.default_rng(0).multivariate_normal([0, 0, 0], 0.6 + 0.4 * np.eye(3), 20_000))
    data.loc[data[0] > 0, 1] = np.nan
    assert jaxfa.correlate(data, missing="fiml").matrix[0, 1] == pytest.approx(0.6, abs=0.02)
    assert jaxfa.correlate(data, missing="pairwise").matrix[0, 1] < 0.5


def test_fiml_maximises_the_likelihood_with_many_gaps_in_a_row():
    data = NINE.iloc[:120, :7].mask(np.random.default_rng(0).random((120, 7)) < np.linspace(0, 0.8, 120)[:, None])
    covariances = jaxfa.correlate(data, method="covariance", missing="fiml").matrix
    rows = [(row[seen], np.ix_(seen, seen), seen) for row in data.to_numpy() if (seen := ~np.isnan(row)).any()]
    precisions = np.zeros((len(rows), 7, 7))
    for precision, (_, block, _) in zip(precisions, rows, strict=True):
        precision[block] = np.linalg.inv(covariances[block])
    filled = data.dropna(how="all").fillna(0).to_numpy()
    mean = np.linalg.solve(precisions.sum(axis=0), np.einsum("nij,nj->i", precisions, filled))
    pulls = np.einsum("nij,nj->ni", precisions, filled - mean)
    assert_close(pulls.T @ pulls - precisions.sum(axis=0), 0, 1e-6)


def test_an_indefinite_estimate_is_repaired_once_for_every_statistic():
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    third = np.arange(300) // 100
    data = pd.DataFrame({"a": x, "b": x + 0.3 * noise, "c": np.where(third == 0, -x, x) - 0.3 * noise})
    data = data.mask(third[:, None] == np.arange(3))
    with pytest.warns(jaxfa.FitWarning, match="repaired") as caught:
        fit = jaxfa.efa(data, 1, method="pca", missing="pairwise")
    assert len(caught) == 1
    assert 0 < fit.eigenvalues[-1] < 2e-4
    assert_close(fit.matrix.diagonal(), 1, 1e-12)
    boot = jaxfa.bootstrap(fit, 10)
    assert boot.repaired.all()
    assert (boot.replicates.eigenvalues > 0).all()
    assert "10 with a repaired matrix" in " ".join(str(boot).split())


def test_heavy_listwise_loss_names_the_costliest_columns():
    data = NINE.assign(x4=NINE.x4.mask(NINE.index < 40), x7=NINE.x7.mask(NINE.index > 295))
    with pytest.warns(jaxfa.FitWarning, match=r"dropped 45 of 301.*'x4' \(40\), 'x7' \(5\).*'fiml'"):
        fit = jaxfa.efa(data.set_axis(data.index + 1000), 3)
    assert list(fit.index) == list(range(1040, 1296))
    assert jaxfa.correlate(data, missing="pairwise").pair_counts[3, 6] == 256


@pytest.mark.parametrize("missing", ["pairwise", "fiml"])
def test_variables_that_never_meet_are_named(missing):
    with pytest.raises(jaxfa.InputError, match="'x1' and 'x2' are never"):
        jaxfa.correlate(NINE.assign(x1=NINE.x1[:150], x2=NINE.x2[150:]), missing=missing)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (
            NINE.assign(x1=NINE.x1[:190], x2=NINE.x2.mask(NINE.index < 190, 5)[150:]),
            {"missing": "pairwise"},
            "'x2' does not vary.*'x1'",
        ),
        (holed(NINE).assign(copy=lambda frame: frame.x1), {"missing": "fiml"}, "linearly dependent"),
        (NINE, {"method": "polychoric"}, "'x7'.*limit is 50. Use mixed"),
        (ITEMS, {"method": "tetrachoric"}, "'x1'.*Use polychoric"),
        (holed(ITEMS), {"method": "polychoric", "missing": "fiml"}, "Use 'pairwise'"),
        (ITEMS, {"ordinal": "x1"}, "only to mixed"),
        (ITEMS, {"wieghts": "x1"}, "Did you mean 'weights'"),
        (np.eye(3, 5001) + np.arange(3)[:, None] ** 2, {}, "limit is 5,000"),
    ],
)
def test_what_cannot_be_estimated_is_refused(data, options, message):
    with pytest.raises(jaxfa.InputError, match=message):
        jaxfa.correlate(data, **options)


def test_dwls_matches_lavaan_whether_given_data_or_correlations():
    expected = np.array(R["correlations"]["dwls"])
    for data, options in ((ITEMS, {"correlation": "polychoric"}), (jaxfa.correlate(ITEMS, method="polychoric"), {})):
        assert_close(jaxfa.efa(data, 3, method="dwls", **options).reproduced, expected @ expected.T, 2e-4)


def test_gls_minimises_its_discrepancy():
    fit, precision = jaxfa.efa(NINE, 3, method="gls"), np.linalg.inv(NINE.corr())

    def discrepancy(point):
        loadings = point[:27].reshape(9, 3)
        misfit = np.eye(9) - precision @ (loadings @ loadings.T + np.diag(point[27:]))
        return np.trace(misfit @ misfit)

    start = jaxfa.efa(NINE, 3)
    best = optimize.minimize(discrepancy, [*start.unrotated.ravel(), *start.uniquenesses], jac="3-point", tol=1e-9).x
    assert_close(fit.uniquenesses, best[27:], 1e-5)
    assert_close(fit.reproduced, best[:27].reshape(9, 3) @ best[:27].reshape(9, 3).T, 1e-5)


@pytest.mark.parametrize(
    ("method", "data", "kind"), [("gls", NINE, "pearson"), ("dwls", ITEMS, "polychoric"), ("dwls", BOTH, "mixed")]
)
def test_gls_and_dwls_recover_a_population_and_resample_as_fresh_fits(method, data, kind):
    assert_same_factors(jaxfa.efa(jaxfa.Correlations(implied(PATTERN, PHI), n=500), 3, method=method), PATTERN, PHI)
    boot = jaxfa.bootstrap(jaxfa.efa(data, 3, method=method, correlation=kind), 4)
    fresh = quietly(jaxfa.efa, data.iloc[boot.rows(3)], 3, method=method, correlation=kind)
    assert_same_factors(fresh, boot.replicates.loadings[3], atol=1e-5)


@pytest.mark.parametrize(("loading", "uses_nodes"), [(0.6, True), (0.8, True), (0.99, False)])
def test_polyserials_at_nodes_are_those_of_the_rows(loading, uses_nodes):
    random = np.random.default_rng(0)
    data = loading * random.normal(size=(1500, 1)) + (1 - loading**2) ** 0.5 * random.normal(size=(1500, 4))
    data[:, :2] = np.digitize(data[:, :2], [-2.2, -0.5, 0.4])
    data[random.random(data.shape) < 0.05] = np.nan
    correlator = jaxfa.core.correlations.mixed(data, np.arange(4) < 2, variances=True)
    assert bool(correlator.nodes) == uses_nodes
    weights = random.poisson(1, 1500) * (data[:, 0] != 0).astype(float)  # one category is left empty
    with jax.enable_x64(True):
        at_nodes, by_rows = (jax.jit(one.__call__)(weights) for one in (correlator, replace(correlator, nodes=0)))
    assert at_nodes.status == 0
    assert_close(at_nodes.matrix, by_rows.matrix, 1e-9)
    assert_close(at_nodes.variances, by_rows.variances, 1e-8)
