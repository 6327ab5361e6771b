"""Where the search for an item factor model starts: at the items' principal components, and at random about them."""

import numpy as np

from jaxfa.core.axes import principal_axes
from jaxfa.core.moments import standardised
from jaxfa.mixtures.nodes import Effects
from jaxfa.models.ifa.model import LOGISTIC_SCALE
from jaxfa.responses.families import Baseline
from jaxfa.responses.table import Baselines

LONGEST_LOADING = 0.85
LEAST_EIGENVALUE = 0.1  # so that no factor starts at the saddle where its slopes are all zero
SCATTER = 0.35  # of a random start's slopes


def starting_slopes(values: np.ndarray, weights: np.ndarray, factors: int, count: int, seed: int) -> np.ndarray:
    """Starts x variables x factors. The last factor is the most likely to have a rival, so it is drawn afresh."""
    present = 1.0 - np.isnan(values)
    centred = np.nan_to_num(values - weights @ np.nan_to_num(values) / (weights @ present))
    covariances = (centred.T * weights) @ centred / np.maximum((present.T * weights) @ present, weights.max())
    matrix = standardised(covariances)
    loadings = principal_axes(matrix - np.eye(len(matrix)) / 2, factors, LEAST_EIGENVALUE)
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True).clip(LONGEST_LOADING)
    loadings *= LONGEST_LOADING / lengths
    slopes = LOGISTIC_SCALE * loadings / np.sqrt(1 - (loadings**2).sum(axis=1, keepdims=True))
    kept = slopes * (np.arange(factors) < max(factors - 1, 1))
    return np.concatenate(
        [slopes[None], kept + np.random.default_rng(seed).normal(0, SCATTER, (count - 1, *slopes.shape))]
    )


def with_baselines(slopes: np.ndarray, marginal: Baselines, columns: list[np.ndarray]) -> Effects:
    """Intercepts are stretched by as much as the factors flatten the items' marginal curves."""
    stretches = np.sqrt(1 + (slopes**2).sum(axis=1) / LOGISTIC_SCALE**2)
    baselines = (
        Baseline(np.concatenate([intercepts[:1] * stretches[own], intercepts[1:] + np.log(stretches[own])]))
        for (intercepts, _), own in zip(marginal, columns, strict=True)
    )
    return Effects(slopes, tuple(baselines), np.zeros(0))
