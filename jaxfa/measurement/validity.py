"""Measures of convergent and discriminant validity, for one estimate or a stack.

`members` is variables x factors, and says which items each factor has. Loadings are on factors of unit variance.
"""

from itertools import combinations

import numpy as np


def average_variance_extracted(loadings: np.ndarray, variances: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Fornell and Larcker's (1981) share of a factor's items' variances that it explains. `variances` is a column."""
    return (members * loadings**2).sum(axis=-2) / (members * variances).sum(axis=-2)


def construct_replicability(standardised: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Hancock and Mueller's (2001) H, the reliability of the best weighted sum of a factor's items."""
    explained = members * standardised**2
    signal = (explained / np.where(explained <= 1, 1 - explained, np.nan)).sum(axis=-2)
    return np.where(members.any(axis=0), 1 - 1 / (1 + signal), np.nan)


def uncontaminated_share(groups: np.ndarray) -> float:
    """PUC: the share of the pairs of items that have no group factor in common."""
    together = groups.astype(float) @ groups.T
    return float((together[np.tril_indices(len(groups), -1)] == 0).mean())


def heterotrait_monotrait(correlations: np.ndarray, members: np.ndarray) -> np.ndarray:
    """HTMT2 (Roemer, Schuberth and Henseler, 2021), from geometric means of the items' absolute correlations.

    An item of both factors of a pair counts for neither, and the ratio is NaN unless each has two of its own.
    """
    logs, factors = np.log(np.abs(correlations)), members.shape[1]
    ratios = np.broadcast_to(np.where(np.eye(factors), 1.0, np.nan), (*logs.shape[:-2], factors, factors)).copy()

    def within(items: np.ndarray) -> np.ndarray:
        return logs[..., *items[np.array(np.tril_indices(len(items), -1))]].mean(axis=-1)

    for one, other in combinations(range(factors), 2):
        first, second = (np.flatnonzero(members[:, a] & ~members[:, b]) for a, b in ((one, other), (other, one)))
        if min(len(first), len(second)) > 1:
            between = logs[..., first[:, None], second].mean(axis=(-2, -1))
            ratios[..., one, other] = ratios[..., other, one] = np.exp(between - (within(first) + within(second)) / 2)
    return ratios
