"""Descriptions of one loading matrix, or of each of a stack."""

import numpy as np
import scipy

HYPERPLANE_WIDTH = 0.1


def congruences(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Tucker's coefficient between each column on the left and each on the right."""
    return _unit_columns(left).mT @ _unit_columns(right)


def congruence(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The same for the columns in order."""
    return (_unit_columns(left) * _unit_columns(right)).sum(axis=-2)


def matched_congruence(loadings: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """For each factor of the reference, under the best pairing and whatever the signs."""
    coefficients = congruences(reference, loadings)
    return np.abs(coefficients[best_pairs(coefficients)])


def best_pairs(coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns that pair factors so that their coefficients are largest in size."""
    return scipy.optimize.linear_sum_assignment(np.abs(coefficients), maximize=True)


def hyperplane_count(loadings: np.ndarray) -> np.ndarray:
    """Cattell's count of the loadings near zero."""
    return (np.abs(loadings) < HYPERPLANE_WIDTH).sum(axis=(-2, -1))


def complexity(loadings: np.ndarray) -> np.ndarray:
    """Hofmann's (1978) number of factors that each variable in effect loads on."""
    return 1 / np.maximum((_unit_columns(loadings.mT) ** 4).sum(axis=-2), 1 / loadings.shape[-1])


def _unit_columns(loadings: np.ndarray) -> np.ndarray:
    lengths = (loadings**2).sum(axis=-2, keepdims=True) ** 0.5
    return loadings / lengths.clip(min=np.finfo(loadings.dtype).tiny)
