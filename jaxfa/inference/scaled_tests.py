"""Chi-squares that are corrected for the sampling error that the moments really have.

An array of `influences` has a row for each independent unit and a column for each moment. Its cross-products are n
times the moments' sampling covariances.
"""

from typing import NamedTuple

import numpy as np

from jaxfa.core.discrepancies import NormalMetric
from jaxfa.results.base import Test
from jaxfa.results.indices import Robust

NUMBERS_IN_BLOCK = 2**21


class Tested(NamedTuple):
    test: Test
    unscaled: float
    scaling: float


def corrected(statistic: float, df: int, errors: np.ndarray, shifted: bool) -> Tested:
    """Match the mean of a chi-square, or its variance too, given each unit's influence on the whitened residuals."""
    if not shifted:
        return matched(statistic, df, (errors**2).sum())
    gram = errors.T @ errors if errors.shape[1] < len(errors) else errors @ errors.T
    return matched(statistic, df, gram.trace(), (gram**2).sum())


def matched(statistic: float, df: int, mean: float, half_variance: float | None = None) -> Tested:
    """Scale a statistic that has this mean, and shift it too if its variance is given."""
    if half_variance is None:
        return Tested(Test.chi_square(statistic * df / mean, df), statistic, mean / df)
    scaling = np.sqrt(half_variance / df)
    return Tested(Test.chi_square((statistic - mean) / scaling + df, df), statistic, scaling)


def outside(vectors: np.ndarray, spanning: np.ndarray) -> np.ndarray:
    """What is left of some vectors outside the span of others."""
    basis = np.linalg.qr(spanning.T)[0]
    return vectors - vectors @ basis @ basis.T


def blocks(vectors: np.ndarray) -> list[np.ndarray]:
    """Few enough at a time for each to be unpacked into a matrix."""
    return np.array_split(vectors, -(-vectors.size // NUMBERS_IN_BLOCK))


class OrdinalGroup(NamedTuple):
    """The influences have a column for each cell below the diagonal, in the order of `np.tril_indices`."""

    cases: float
    observed: np.ndarray  # the polychoric correlations
    implied: np.ndarray  # by the least-squares estimates, as correlations
    influences: np.ndarray  # on the observed correlations
    residual_influences: np.ndarray  # on the observed less the implied ones, not whitened


def ordinal_robust(groups: list[OrdinalGroup], df: float) -> Robust:
    """Savalei's (2021) correction: the likelihood's discrepancy at least-squares estimates, less its sampling bias.

    It is all NaN if a matrix is not positive definite.
    """
    statistic = mean = baseline = baseline_mean = 0.0
    for cases, observed, implied, influences, residual_influences in groups:
        try:
            own_root, root = np.linalg.cholesky(observed), np.linalg.inv(np.linalg.cholesky(implied))
        except np.linalg.LinAlgError:
            return Robust()
        whitened = root @ own_root
        statistic += cases * ((whitened**2).sum() - 2 * np.log(whitened.diagonal()).sum() - len(root))
        baseline -= cases * 2 * np.log(own_root.diagonal()).sum()
        baseline_mean += (influences**2).sum()
        row_ends = np.arange(len(root)).cumsum()  # where the diagonal's zeros go
        for block in blocks(residual_influences):
            mean += (NormalMetric(root)(np.insert(block, row_ends, 0, axis=1)) ** 2).sum()
    baseline_df = sum(group.influences.shape[1] for group in groups)
    return Robust(statistic, mean / df if df else 1.0, baseline, baseline_mean / baseline_df)
