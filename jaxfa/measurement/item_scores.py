"""From the latent responses that an ordinal model describes to the item scores that people add up.

An item's score is a step function of its normal latent response. Expanded in Hermite polynomials, the covariance of
two scores is a power series in the correlation of their responses (Mehler's formula).
"""

from collections.abc import Iterator
from itertools import count, islice
from typing import NamedTuple, Self

import numpy as np
import scipy

from jaxfa.core.correlations.latent import FAR
from jaxfa.matrices.source import Source

SERIES_ERROR = 1e-10
MOST_TERMS = 500  # they reach that error up to a correlation of 0.95, and 1e-3 at a Heywood bound
MOST_RANK_GROUPS = 200  # a smooth variable is as good as a step function with so many steps


class ItemScores(NamedTuple):
    """Each score rises by its `steps` at its `thresholds`, or else in a straight line. They may be a stack."""

    thresholds: np.ndarray  # variables x steps
    steps: np.ndarray  # 0 where a variable has fewer than others
    slopes: np.ndarray  # the standard deviation of a continuous variable, and 0 for an ordinal one

    @classmethod
    def continuous(cls, deviations: np.ndarray) -> Self:
        none = np.zeros((deviations.shape[-1], 0))
        return cls(none, none, deviations)

    @classmethod
    def of(cls, source: Source, deviations: np.ndarray, thresholds: np.ndarray | None) -> Self:
        """In the items' own units, given the deviations and thresholds of the sample or of some resamples."""
        if not source.ordinal or thresholds is None:
            return cls.continuous(deviations)
        ordinal = np.isin(source.variables, source.ordinal)
        cuts = np.zeros((*thresholds.shape[:-2], len(ordinal), thresholds.shape[-1]))
        cuts[..., ordinal, :] = thresholds
        steps = np.zeros(cuts.shape[-2:])
        for variable in np.flatnonzero(ordinal):
            categories = source.rows[0].categories[variable]
            steps[variable, : len(categories) - 1] = np.diff(categories)
        return cls(cuts, steps, np.where(ordinal, 0, deviations))

    def select(self, items: np.ndarray) -> ItemScores:
        return ItemScores(self.thresholds[..., items, :], self.steps[items], self.slopes[..., items])

    @property
    def with_responses(self) -> np.ndarray:
        """The covariance of each score with its own latent response."""
        return next(self._coefficients())

    @property
    def variances(self) -> np.ndarray:
        above, values = scipy.special.ndtr(-self.thresholds), self.steps.cumsum(axis=-1)
        mean, mean_square = (
            (rises * above).sum(axis=-1) for rises in (self.steps, values**2 - (values - self.steps) ** 2)
        )
        return self.slopes**2 + mean_square - mean**2

    def covariances(self, latent: np.ndarray) -> np.ndarray:
        """Of the scores, given the correlations of the latent responses.

        Given only the part of those that some factors explain, these are the covariances of the true scores.
        """
        if not self.steps.any():
            return latent * _outer(self.slopes)
        latent = latent.clip(-1, 1)
        largest = np.abs(latent).max(where=np.abs(latent) < 1 - SERIES_ERROR, initial=0.5)
        terms = min(int(np.log(SERIES_ERROR) / np.log(largest)), MOST_TERMS)
        total, power, remainder = 0.0 * latent, latent, self.variances
        for coefficients in islice(self._coefficients(), terms):
            total = total + _outer(coefficients) * power
            power, remainder = power * latent, remainder - coefficients**2
        # One last term stands for all the rest, which makes the variances exact.
        return total + _outer(np.sqrt(np.maximum(remainder, 0))) * power

    def _coefficients(self) -> Iterator[np.ndarray]:
        """Of the orthonormal Hermite polynomials, from the first degree on."""
        cuts = self.thresholds
        previous, weighted = np.zeros_like(cuts), np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi)
        for degree in count(1):
            yield (self.steps * weighted).sum(axis=-1) / degree**0.5 + self.slopes * (degree == 1)
            previous, weighted = weighted, (cuts * weighted - (degree - 1) ** 0.5 * previous) / degree**0.5


class ItemMoments(NamedTuple):
    """Of standardised item scores: all that the quality of a weighted sum of them depends on."""

    covariances: np.ndarray
    with_factors: np.ndarray  # variables x factors
    common: np.ndarray  # the covariances of their true scores

    @classmethod
    def linear(cls, covariances: np.ndarray, loadings: np.ndarray, phi: np.ndarray) -> Self:
        return cls(covariances, loadings @ phi, loadings @ phi @ loadings.T)


def observed_moments(source: Source, modelled: ItemMoments) -> ItemMoments:
    """Of the item scores, from those of what was factored: the scores themselves, latent responses or ranks."""
    if source.is_of_scores:
        return modelled
    if source.sample is None:  # NaN if the file is too old to have them
        return ItemMoments(*(source.item_moments or (np.full_like(part, np.nan) for part in modelled)))
    with_factors, common = modelled.with_factors, modelled.common
    if source.correlation == "spearman":  # the ranks and the scores are both taken to follow a normal response
        scores, ranks = _by_rank(source)
        attenuation = ranks.with_responses / np.sqrt(ranks.variances)
        with_factors, common = with_factors / attenuation[:, None], common / _outer(attenuation)
        deviations = np.sqrt(source.rows[0].marginals()[1])
    else:
        scores = ItemScores.of(source, np.ones(len(common)), source.moments.thresholds)
        deviations = np.sqrt(scores.variances)
    return ItemMoments(
        source.again(correlation="pearson").correlations,
        with_factors * (scores.with_responses / deviations)[:, None],
        scores.covariances(common) / _outer(deviations),
    )


def _by_rank(source: Source) -> tuple[ItemScores, ItemScores]:
    """The scores and the midranks of each variable, as step functions."""
    sample, size = source.rows[0], len(source.variables)
    thresholds = np.full((size, MOST_RANK_GROUPS), FAR)
    score_steps, rank_steps = np.zeros((2, *thresholds.shape))
    for variable, column in enumerate(sample.values.T):
        present = ~np.isnan(column)
        values, places = np.unique(column[present], return_inverse=True)
        weights = sample.design.row_weights[present]
        shares = np.bincount(places, weights / weights.sum())
        groups = np.arange(len(values)) * min(MOST_RANK_GROUPS, len(values)) // len(values)
        sizes = np.bincount(groups, shares)
        used = slice(len(sizes) - 1)
        thresholds[variable, used] = scipy.special.ndtri(sizes.cumsum()[:-1])
        score_steps[variable, used] = np.diff(np.bincount(groups, shares * values) / sizes)
        rank_steps[variable, used] = np.diff(sizes.cumsum() - sizes / 2)
    return ItemScores(thresholds, score_steps, np.zeros(size)), ItemScores(thresholds, rank_steps, np.zeros(size))


def _outer(vectors: np.ndarray) -> np.ndarray:
    return vectors[..., :, None] * vectors[..., None, :]
