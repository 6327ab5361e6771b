"""How well factor scores measure their factors."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from jaxfa.measurement.item_scores import ItemMoments


class Quality(NamedTuple):
    covariance: np.ndarray
    determinacy: np.ndarray
    reliability: np.ndarray


def quality(items: ItemMoments, phi: np.ndarray, blocks: Iterable[tuple[np.ndarray, np.ndarray]]) -> Quality:
    """Over blocks of rows. Each has a stack of score weights, and the number of cases that each of those scores."""
    cases, covariance = np.zeros((2, *phi.shape))
    with_factor, true_variance = np.zeros((2, len(phi)))
    for weights, counts in blocks:
        scored, weights = ~np.isnan(weights[:, 0]), np.nan_to_num(weights)
        cases += (scored.T * counts) @ scored
        covariance += np.tensordot(counts, weights.mT @ items.covariances @ weights, 1)
        with_factor += counts @ (weights * items.with_factors).sum(axis=1)
        true_variance += counts @ (weights * (items.common @ weights)).sum(axis=1)
    cases = np.where(cases > 0, cases, np.nan)
    covariance /= cases
    variance, scored = covariance.diagonal(), cases.diagonal()
    return Quality(
        covariance, with_factor / scored / np.sqrt(variance * phi.diagonal()), true_variance / scored / variance
    )
