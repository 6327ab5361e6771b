import numpy as np
import pandas as pd
import pytest

import jaxfa
from jaxfa import criteria
from tests.support import ALL24, NINE, assert_close, implied, quietly

ROW = np.arange(301)
WIDE = np.random.default_rng(0).normal(size=(27, 28))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"bad": 0.1}, "no variation in 'bad'"),
        ({"bad": np.where(ROW % 2, 0.1 + 0.2, 0.3)}, "no variation in 'bad'"),
        ({"bad": (ROW == 0) * 1.0, "x1": NINE.x1.mask(ROW == 0)}, "'bad' once rows with missing values are dropped"),
        ({"bad": np.nan}, "no values in 'bad'"),
        ({"bad": None}, "no values in 'bad'"),
        ({"bad": ["1"] * 300 + ["many"]}, "'bad' has 'many' in row 300"),
        ({"bad": pd.Categorical(["a", "b"] * 150 + ["c"])}, "not numbers in 'bad'"),
        ({"bad": pd.date_range("2020", periods=301)}, "not numbers in 'bad'"),
        ({"bad": 1j * ROW}, "not numbers in 'bad'"),
        ({"bad": NINE.x1.mask(ROW == 7, np.inf)}, "infinite values in 'bad'"),
        ({"x1": NINE.x1.mask(ROW < 150), "x2": NINE.x2.mask(ROW >= 150)}, "'x1' and 'x2' are never observed"),
    ],
)
def test_a_bad_column_is_named(columns, message):
    with pytest.raises(jaxfa.InputError, match=message):
        jaxfa.efa(NINE.assign(**columns), 3)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (NINE.rename(columns={"x2": "x1"}), "More than one column is named 'x1'"),
        (NINE.x1, "rows and columns"),
        (NINE.iloc[:0], "0 rows"),
        (NINE.iloc[:, :1], "1 columns"),
        ([[1, 2], [3]], "rectangular"),
        ("survey.csv", "jaxfa.read"),
        (None, "rows and columns"),
    ],
)
def test_what_is_no_table_is_refused(data, message):
    with pytest.raises(jaxfa.InputError, match=message):
        jaxfa.efa(data, 1)


@pytest.mark.parametrize(
    ("extra", "names"), [(NINE.x2, "'x2', 'extra' are"), (NINE.x1 + NINE.x5 + NINE.x9, "'x1', 'x5', 'x9', 'extra' are")]
)
def test_dependent_columns(extra, names):
    data = NINE.assign(extra=extra)
    with pytest.raises(jaxfa.InputError, match=names):
        jaxfa.efa(data, 3, method="ml")
    assert jaxfa.efa(data, 3, method="pca").converged
    for method in ("minres", "paf"):
        with pytest.warns(jaxfa.FitWarning, match=names):
            assert jaxfa.efa(data, 3, method=method).converged


def test_more_variables_than_rows():
    assert jaxfa.efa(WIDE, 2, method="pca").converged
    with pytest.warns(jaxfa.FitWarning, match="27 rows are too few"):
        fit = jaxfa.efa(WIDE, 2)
    assert fit.converged
    assert_close(fit.initial_communalities, 1, 1e-5)
    with pytest.raises(jaxfa.InputError, match=r"inverse.*27 rows are too few for 28"):
        jaxfa.efa(WIDE, 2, method="gls")


def test_the_number_of_factors_is_bounded_by_the_degrees_of_freedom():
    with pytest.raises(jaxfa.InputError, match="at most 2 factors"):
        jaxfa.efa(NINE.iloc[:, :5], 3)
    assert quietly(jaxfa.efa, NINE.iloc[:, [0, 2, 3, 4, 6, 7]], 3, method="ml").converged
    assert_close(jaxfa.efa(NINE.iloc[:, :5], 5, method="pca").communalities, 1)
    with pytest.raises(jaxfa.InputError, match="at most 5 components"):
        jaxfa.efa(NINE.iloc[:, :5], 6, method="pca")


def test_a_square_table_is_raw_data():
    assert jaxfa.efa(ALL24.iloc[:10, :10], 2, method="pca").n == 10
    with pytest.warns(jaxfa.FitWarning, match="jaxfa.Correlations"):
        assert jaxfa.efa(NINE.corr(), 2, method="pca").n == 9


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]], "not positive semidefinite"),
        ([[1, 0.5], [0.4, 1]], "not symmetric.*'V1' with 'V2'"),
        ([[1, 1.2], [1.2, 1]], "beyond 1"),
        ([[1, 0.5], [0.5, 2]], "diagonal.*'V2'"),
        ([[1, None], [None, 1]], "no value for 'V1' with 'V2'"),
        (NINE, "square"),
    ],
)
def test_a_matrix_that_holds_no_correlations_is_refused(matrix, message):
    with pytest.raises(jaxfa.InputError, match=message):
        jaxfa.Correlations(matrix, n=100)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"factors": value}, "whole number") for value in (0, 2.5, True, "3", None)),
        ({"method": "mle"}, "Did you mean 'ml'"),
        ({"rotation": "varimx"}, "Did you mean 'varimax'.*geomin"),
        ({"rotation": 3}, "Unknown rotation"),
        ({"rotation": "varimax", "oblique": True}, "cf-varimax"),
        ({"rotation": "promax", "oblique": False}, "always oblique"),
        ({"rotation": None, "normalize": True}, "normalize does not apply"),
        ({"rotation": criteria.target(np.zeros((9, 2)))}, "9 x 2"),
        ({"rotation": criteria.target(pd.DataFrame(np.eye(9, 3), list("abcdefghi")))}, "no row for 'x1'"),
        ({"method": "pca", "extraction_starts": 3}, "does not apply"),
        ({"normalize": "no"}, "True or False"),
        ({"starts": 0}, "starts"),
        ({"seed": -1}, "seed"),
        ({"preset": "sas"}, "preset"),
        ({"tolerance": 0}, "tolerance"),
        ({"dtype": "float16"}, "dtype"),
        ({"correlation": "kendall"}, "correlation"),
        ({"missing": "ignore"}, "missing"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises(jaxfa.InputError, match=message):
        jaxfa.efa(NINE, **{"factors": 3} | options)


@pytest.mark.parametrize(
    "call",
    [
        lambda: criteria.geomin(0),
        lambda: criteria.crawford_ferguson(2),
        lambda: criteria.oblimin(np.nan),
        lambda: criteria.target([[np.nan]]),
        lambda: criteria.target([[1.0]], weights=[[-1]]),
        lambda: jaxfa.rotate([[0.5, np.nan], [0.4, 0.3]]),
        lambda: jaxfa.rotate(np.ones((2, 5))),
        lambda: jaxfa.Correlations(np.eye(3), n=10.5),
        lambda: jaxfa.efa(jaxfa.Correlations(NINE.corr(), n=301), 3, correlation="covariance"),
        lambda: jaxfa.jackknife(jaxfa.efa(jaxfa.Correlations(NINE.corr(), n=301), 3)),
        lambda: jaxfa.bootstrap(NINE),
        lambda: jaxfa.bootstrap(jaxfa.efa(NINE, 3), 1),
        lambda: jaxfa.bootstrap(jaxfa.efa(NINE, 3), 10).interval(95),
        lambda: jaxfa.bootstrap(jaxfa.efa(NINE, 3), 10).rows(10),
        lambda: jaxfa.jackknife(jaxfa.efa(NINE, 3)).interval(method="percentile"),
        lambda: jaxfa.jackknife(jaxfa.efa(NINE, 3), groups=302),
        lambda: jaxfa.jackknife(jaxfa.efa(NINE, 3), seed=1),
    ],
)
def test_other_misuse_is_an_input_error(call):
    with pytest.raises(jaxfa.InputError):
        call()


@pytest.mark.parametrize("method", ["minres", "ml", "pca"])
def test_covariances_of_very_unequal_scales_are_right_or_refused(method):
    options = {"method": method, "correlation": "covariance"}
    usual, tight = (quietly(jaxfa.efa, NINE.assign(x1=35 * NINE.x1), 3, **options, tolerance=t) for t in (None, 1e-12))
    assert usual.converged
    assert_close(usual.loadings[1:], tight.loadings[1:], 2e-4)
    with pytest.raises(jaxfa.InputError, match=r"'x1'.*over 50 times"):
        jaxfa.efa(NINE.assign(x1=1e4 * NINE.x1), 3, **options)


def test_covariances_beyond_floating_point_are_refused():
    with pytest.raises(jaxfa.InputError, match="Rescale"):
        jaxfa.efa(NINE * 1e200, 3, correlation="covariance")


@pytest.mark.parametrize("method", ["minres", "ml"])
@pytest.mark.parametrize("loadings", [np.zeros((9, 1)), np.linspace(0.4, 0.8, 9)[:, None]])
def test_an_exact_fit_with_spare_factors_is_called_arbitrary(method, loadings):
    with pytest.warns(jaxfa.FitWarning, match="arbitrary. Use fewer factors"):
        jaxfa.efa(jaxfa.Correlations(implied(loadings), n=100), 3, method=method, rotation=None)


def test_a_criterion_that_leaves_the_rotation_open_says_so():
    cells = np.full((9, 3), np.nan)
    cells[0, 0] = 0.5
    with pytest.warns(jaxfa.FitWarning, match="rotation is arbitrary"):
        jaxfa.efa(NINE, 3, rotation=criteria.target(cells))
