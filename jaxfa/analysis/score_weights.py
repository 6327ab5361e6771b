"""The weights that make factor scores from standardised variables, for one solution or a stack."""

from typing import Any, NamedTuple

import numpy as np

from jaxfa.linalg import matrix_power
from jaxfa.results.base import Labels

METHODS = {
    "regression": "Thurstone's regression",
    "bartlett": "Bartlett's",
    "anderson-rubin": "Anderson and Rubin's",
    "tenberge": "ten Berge's",
    "component": "component",
    "unit": "unit-weighted",
}
NEED_INVERSE = ("regression", "tenberge")
NEED_UNIQUENESSES = ("bartlett", "anderson-rubin")


class Measurement(NamedTuple):
    """What scores need of a fit, for its standardised variables."""

    labels: Labels
    loadings: np.ndarray
    phi: np.ndarray
    uniquenesses: np.ndarray  # a matrix, where residuals may correlate
    matrix: np.ndarray
    components: bool = False


def score_weights(
    method: str, matrix: Any, loadings: Any, phi: Any, uniquenesses: Any, *, components: bool = False
) -> np.ndarray:
    """Any but `"unit"`. Scores on principal `components` are exact, and need no inverse of the matrix."""
    if method == "component" or (components and method in NEED_INVERSE):
        return loadings @ np.linalg.inv(loadings.mT @ loadings)
    if method == "regression":
        return np.linalg.solve(matrix, loadings @ phi)
    if method == "tenberge":
        root = matrix_power(phi, 0.5)
        return _uncorrelated(np.linalg.solve(matrix, loadings @ root), matrix) @ root
    weighted = (
        np.linalg.solve(uniquenesses, loadings)
        if uniquenesses.ndim == loadings.ndim
        else loadings / uniquenesses[..., None]
    )
    return weighted @ np.linalg.inv(loadings.mT @ weighted) if method == "bartlett" else _uncorrelated(weighted, matrix)


def _uncorrelated(weights: Any, matrix: Any) -> np.ndarray:
    return weights @ matrix_power(weights.mT @ matrix @ weights, -0.5)
