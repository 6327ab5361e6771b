"""The weights that make factor scores from standardised variables, for one solution or a stack, in JAX or NumPy.

Each method starts from the loadings times the inverse of some matrix, its metric, and then rescales them.
"""

import numpy as np

from jaxfa.linalg import AnyArray, diagonal, epsilon, full_precision, identity, matrix_power, namespace

METHODS = ("regression", "bartlett", "anderson-rubin", "tenberge", "component")
RIDGE = 1e-9  # lets a singular matrix be inverted, and moves no weight visibly


@full_precision
def score_weights(
    loadings: AnyArray, phi: AnyArray, residuals: AnyArray, matrix: AnyArray, *, method: str = "regression"
) -> AnyArray:
    """Variables x factors. `residuals` are the uniquenesses, or the matrix of the unique parts' covariances.

    >>> loadings, matrix = np.full((3, 1), 0.5), 0.25 + 0.75 * np.eye(3)
    >>> score_weights(loadings, np.eye(1), np.full(3, 0.75), matrix).ravel().round(3)
    array([0.333, 0.333, 0.333])
    """
    if method not in METHODS:
        raise ValueError(f"Unknown method {method!r}. Choose from: {', '.join(METHODS)}.")
    if residuals.ndim < loadings.ndim:
        residuals = residuals[..., None] * identity(residuals)
    xp = namespace(loadings.mT @ matrix @ residuals[..., :1])  # JAX's, if any of them is
    unscaled = xp.linalg.solve(metric(method, loadings, phi, residuals, matrix), loadings)
    return rescaled(method, unscaled, loadings, phi, matrix)


def metric(method: str, loadings: AnyArray, phi: AnyArray, residuals: AnyArray, matrix: AnyArray) -> AnyArray:
    match method:
        case "bartlett":  # gives what the residuals' own matrix would, and allows a residual of zero
            return loadings @ phi @ loadings.mT + residuals
        case "anderson-rubin":
            return residuals
        case "component":
            return identity(matrix)
    return matrix


def rescaled(method: str, unscaled: AnyArray, loadings: AnyArray, phi: AnyArray, matrix: AnyArray) -> AnyArray:
    match method:
        case "regression":
            return unscaled @ phi
        case "tenberge":
            root = matrix_power(phi, 0.5)
            return _uncorrelated(unscaled @ root, matrix) @ root
        case "anderson-rubin":
            return _uncorrelated(unscaled, matrix)
    return unscaled @ inverse_information(unscaled, loadings, phi)


def inverse_information(unscaled: AnyArray, loadings: AnyArray, phi: AnyArray) -> AnyArray:
    information = loadings.mT @ unscaled
    return namespace(information).linalg.inv(information + RIDGE / diagonal(phi) * identity(information))


def _uncorrelated(weights: AnyArray, matrix: AnyArray) -> AnyArray:
    xp = namespace(weights)
    values, vectors = xp.linalg.eigh(weights.mT @ matrix @ weights)
    least = epsilon(values) * values[..., -1:] + np.finfo(values.dtype).tiny
    return weights @ (vectors * xp.maximum(values, least)[..., None, :] ** -0.5 @ vectors.mT)
