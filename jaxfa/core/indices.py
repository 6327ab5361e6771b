"""How well a model fits, for one fit or a stack, in JAX or NumPy."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaincc

from jaxfa.core.extraction import Extraction
from jaxfa.core.moments import Moments, standardised
from jaxfa.core.status import usable
from jaxfa.linalg import AnyArray, diagonal, full_precision, identity, namespace


class FitIndices(NamedTuple):
    chi_square: AnyArray
    df: AnyArray
    p_value: AnyArray
    rmsea: AnyArray
    tli: AnyArray
    cfi: AnyArray
    srmr: AnyArray


@full_precision
def fit_indices(moments: Moments, ml: Extraction) -> FitIndices:
    """Of a maximum likelihood extraction, by normal theory and with Bartlett's correction. NaN if it failed."""
    matrix, n, (size, factors) = jnp.asarray(moments.matrix), moments.n, ml.loadings.shape
    statistic, df = chi_square(n, matrix, ml), jnp.asarray(degrees_of_freedom(size, factors), matrix.dtype)
    baseline = sphericity(n, matrix), degrees_of_freedom(size, 0)
    deviations = diagonal(matrix) ** 0.5
    return FitIndices(
        statistic,
        df,
        gammaincc(_if_positive(df) / 2, statistic / 2),
        rmsea(statistic - df, df, n - 1),
        tli(statistic, df, *baseline),
        cfi(statistic, df, *baseline),
        srmr((matrix - _implied(ml)) / deviations / deviations.mT),
    )


def degrees_of_freedom(variables: int, factors: int) -> int:
    return ((variables - factors) ** 2 - variables - factors) // 2


def bartlett_multiplier(n: AnyArray, variables: int, factors: int) -> AnyArray:
    return _at_least_zero(n - 1 - (2 * variables + 5) / 6 - 2 * factors / 3)


def chi_square(n: AnyArray, matrix: AnyArray, ml: Extraction) -> AnyArray:
    statistic = bartlett_multiplier(n, *ml.loadings.shape[-2:]) * discrepancy(matrix, ml)
    return namespace(statistic).where(usable(ml.outcome.status), statistic, np.nan)


def sphericity(n: AnyArray, matrix: AnyArray) -> AnyArray:
    """Bartlett's chi-square of the model in which nothing correlates."""
    return -bartlett_multiplier(n, matrix.shape[-1], 0) * namespace(matrix).linalg.slogdet(standardised(matrix))[1]


def discrepancy(matrix: AnyArray, ml: Extraction) -> AnyArray:
    """Maximum likelihood's F. The solver's own value would have no derivative."""
    xp, valid = namespace(matrix), namespace(matrix).asarray(usable(ml.outcome.status))[..., None, None]
    ratio = xp.linalg.solve(*(xp.where(valid, one, identity(one)) for one in (_implied(ml), matrix)))
    return _at_least_zero(xp.linalg.trace(ratio) - xp.linalg.slogdet(ratio)[1] - matrix.shape[-1])


def rmsea(noncentrality: AnyArray, df: AnyArray, cases: AnyArray) -> AnyArray:
    return (_at_least_zero(noncentrality) / _if_positive(df) / cases) ** 0.5


def tli(statistic: AnyArray, df: AnyArray, baseline: AnyArray, baseline_df: AnyArray) -> AnyArray:
    null = baseline / _if_positive(baseline_df)
    return (null - statistic / _if_positive(df)) / (null - 1)


def cfi(statistic: AnyArray, df: AnyArray, baseline: AnyArray, baseline_df: AnyArray) -> AnyArray:
    xp, excess = namespace(statistic), _at_least_zero(statistic - df)
    most = xp.maximum(baseline - baseline_df, excess)
    return 1 - excess / xp.where(most == 0, 1, most)


def srmr(residuals: AnyArray) -> AnyArray:
    """From residuals in correlation units, over the lower triangle and the diagonal."""
    return (residuals[..., *np.tril_indices(residuals.shape[-1])] ** 2).mean(axis=-1) ** 0.5


def _implied(found: Extraction) -> AnyArray:
    return found.loadings @ found.loadings.mT + found.uniquenesses[..., None] * identity(found.uniquenesses)


def _at_least_zero(value: AnyArray) -> AnyArray:
    return namespace(value).where(value <= 0, 0, value)


def _if_positive(df: AnyArray) -> AnyArray:
    return namespace(df).where(df > 0, df, np.nan)
