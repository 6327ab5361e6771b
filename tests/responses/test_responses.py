import jax
import numpy as np
import pytest
from scipy import special, stats

from jaxfa import InputError
from jaxfa.responses.columns import FAMILIES, Columns
from tests.support import assert_close

RANDOM = np.random.default_rng(0)
NAMES = [*FAMILIES, "normal"]
VALUES = np.column_stack(
    [RANDOM.normal(3, 2, 60), *RANDOM.integers(0, [2, 4, 3, 9, 20], (60, 5)).T, RANDOM.normal(size=60)]
)
VALUES[np.arange(7), np.arange(7)] = np.nan
COLUMNS = Columns.of(VALUES, list("abcdefg"), NAMES)
PREDICTORS = RANDOM.normal(size=(60, 8)) / 2


@pytest.fixture(scope="module")
def found():
    responses = COLUMNS.responses

    def everything(predictors):
        baselines = responses.start(VALUES, np.ones(len(VALUES)))
        by_product = (responses.features(VALUES) * responses.coefficients(predictors, baselines)).sum(axis=1)
        gradients = jax.grad(lambda *both: responses.log_density(VALUES, *both).sum(), (0, 1))
        return {
            "baselines": baselines,
            "log_density": responses.log_density(VALUES, predictors, baselines),
            "by_product": by_product + responses.remainder(VALUES, baselines).sum(axis=1),
            "deviance": responses.deviance(VALUES, predictors, baselines),
            "moments": responses.moments(predictors, baselines),
            "gradients": gradients(0 * predictors, baselines),
        }

    with jax.enable_x64():
        return jax.tree.map(np.asarray, jax.jit(everything)(PREDICTORS))


def test_log_densities_and_deviances_are_those_of_the_distributions(found):
    normal, binary, ordinal, nominal, _, overdispersed = found["baselines"]
    (means, variances), rows, codes = found["moments"], np.arange(60), np.nan_to_num(VALUES).astype(int).T
    intercepts = ordinal.intercepts[0] - np.append(0, np.exp(ordinal.intercepts[1:]).cumsum())
    graded = -np.diff(special.expit(PREDICTORS[:, 2:3] + [np.inf, *intercepts, -np.inf]))
    logits = (PREDICTORS[:, 3:5] + nominal.intercepts.T) @ COLUMNS.responses.families[3].contrasts.T
    size = 1 / (np.exp(overdispersed.log_dispersion[0]) + 1e-5)

    def densities(means):
        return np.column_stack(
            [
                stats.norm.logpdf(VALUES[:, 0], means[:, 0], np.exp(normal.log_dispersion[0] / 2)),
                stats.bernoulli.logpmf(VALUES[:, 1], special.expit(PREDICTORS[:, 1] + binary.intercepts[0])),
                np.log(graded[rows, codes[2]]),
                special.log_softmax(logits, axis=1)[rows, codes[3]],
                stats.poisson.logpmf(VALUES[:, 4], means[:, 4]),
                stats.nbinom.logpmf(VALUES[:, 5], size, size / (size + means[:, 5])),
                stats.norm.logpdf(VALUES[:, 6], means[:, 6], variances[:, 6] ** 0.5),
            ]
        )

    present, perfect = ~np.isnan(VALUES), densities(VALUES) * [1, 0, 0, 0, 1, 1, 1]
    assert_close(found["log_density"], np.where(present, densities(means), 0), 1e-10)
    assert_close(found["deviance"], np.where(present, 2 * (perfect - densities(means)), 0), 1e-10)
    assert_close(found["by_product"], found["log_density"].sum(axis=1), 1e-10)
    assert_close(means[:, 2], graded @ np.arange(4), 1e-10)


def test_the_start_is_the_best_fit_without_factors_and_missing_cells_have_no_gradient(found):
    by_predictor, by_baseline = found["gradients"]
    assert not by_predictor[np.isnan(VALUES)[:, COLUMNS.responses.owners]].any()
    assert_close(np.concatenate([baseline.intercepts.ravel() for baseline in by_baseline]), 0, 1e-9)


def test_contrasts_favour_no_category():
    contrasts = FAMILIES["nominal"](5).contrasts
    assert_close(contrasts @ contrasts.T, np.eye(5) - 1 / 5)


def test_families_are_suggested_or_named_by_pattern():
    assert Columns.of(VALUES, list("abcdefg"), {"e:f": "poisson"}).description == (
        "2 normal, 1 binary, 2 ordinal, 2 poisson"
    )


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [(4, -1, "'e' is negative"), (5, 0.5, "'f' is not a whole number"), (2, 9, "'c' has the value 9")],
)
def test_a_value_that_its_family_cannot_have_is_refused_by_its_column(column, value, message):
    with pytest.raises(InputError, match=message):
        COLUMNS.coded(np.where(np.arange(7) == column, value, VALUES))
