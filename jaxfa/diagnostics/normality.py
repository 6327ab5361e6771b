"""Multivariate normality and outliers, among the complete rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from jaxfa.data.matrices import dependent_variables
from jaxfa.data.sample import Sample
from jaxfa.results.base import Test

PRODUCTS_AT_ONCE = 2**20  # of pairs of rows


class Whitened(NamedTuple):
    """Rows with a mean of zero and, dividing by n, an identity covariance matrix."""

    scores: np.ndarray
    shares: np.ndarray  # each row's, of the total weight
    n: int
    labels: pd.Index


class Mardia(NamedTuple):
    """Mardia's (1970) coefficients, with a chi-square test of the first and a z test of the second."""

    skewness: float = np.nan
    kurtosis: float = np.nan
    skewness_test: Test = Test()
    kurtosis_test: Test = Test()


def whitened(sample: Sample) -> Whitened | None:
    """None if the complete rows have no invertible covariance matrix."""
    complete = ~np.isnan(sample.values).any(axis=1)
    values, weights = sample.values[complete], sample.design.row_weights[complete]
    if len(values) <= values.shape[1] or not np.ptp(values, axis=0).all():
        return None
    shares = weights / weights.sum()
    centred = (values - shares @ values) / np.ptp(values, axis=0)
    covariances = (centred.T * shares) @ centred
    if dependent_variables(covariances).any():
        return None
    scores = centred @ np.linalg.inv(np.linalg.cholesky(covariances)).T
    return Whitened(scores, shares, int(sample.design.cases[complete].sum()), sample.index[complete])


def mardia(rows: Whitened) -> Mardia:
    scores, shares, n, _ = rows
    size = scores.shape[1]
    skewness, kurtosis = _skewness(scores, shares), float(shares @ (scores**2).sum(axis=1) ** 2)
    expected = size * (size + 2)
    z = (kurtosis - expected) / (8 * expected / n) ** 0.5
    by_skewness = Test.chi_square(n * skewness / 6, size * (size + 1) * (size + 2) // 6)
    return Mardia(skewness, kurtosis, by_skewness, Test(z, p_value=float(2 * scipy.special.ndtr(-abs(z)))))


def distances(rows: Whitened | None) -> pd.DataFrame:
    if rows is None:
        return pd.DataFrame({"distance": [], "p_value": []})
    squares = (rows.scores**2).sum(axis=1) * (1 - 1 / rows.n)
    chances = scipy.special.chdtrc(rows.scores.shape[1], squares)
    return pd.DataFrame({"distance": squares, "p_value": chances}, rows.labels)


def _skewness(scores: np.ndarray, shares: np.ndarray) -> float:
    """The mean cube of the products of pairs of rows, which is also the sum of the squared third moments."""
    rows, size = scores.shape
    if size**2 < 4 * rows:  # the moments are then the cheaper way
        third_moments = ((scores.T * (shares * column)) @ scores for column in scores.T)
        return float(sum((layer**2).sum() for layer in third_moments))
    blocks = np.array_split(np.arange(rows), -(-(rows**2) // PRODUCTS_AT_ONCE))
    products = ((shares[block], scores[block] @ scores.T) for block in blocks)
    return float(sum(weights @ (product * product * product) @ shares for weights, product in products))
