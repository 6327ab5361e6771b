"""What the sampler leaves, and how well its chains have mixed.

R-hat and the effective size are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), as in Stan and ArviZ.
"""

from typing import NamedTuple

import numpy as np
import scipy

from jaxfa.inference.posterior.model import Scatter
from jaxfa.linalg import AnyArray

FEWEST_EACH = 4  # draws in a chain, so that each half has a variance
CONSTANT = 1e-9  # a range, relative to the values, that is only rounding


class Transitions(NamedTuple):
    """Each is chains x transitions."""

    positions: AnyArray
    log_densities: AnyArray
    deviances: AnyArray
    acceptance: AnyArray
    divergent: AnyArray


class Chains(NamedTuple):
    transitions: Transitions
    step_size: float
    steps: int  # of the leapfrog in a trajectory, on average
    warmup: int  # transitions of each chain


class Mixing(NamedTuple):
    """NaN for a cell that is fixed."""

    rhat: np.ndarray
    ess: np.ndarray


def mixing(values: np.ndarray) -> Mixing:
    """Of each cell of chains x draws x ..., from the ranks within chains that are split in two."""
    cells, half = np.moveaxis(values.reshape(*values.shape[:2], -1), -1, 0), values.shape[1] // 2
    halves = np.concatenate([cells[..., :half], cells[..., -half:]], axis=1)
    varies = np.ptp(halves, axis=(1, 2)) > CONSTANT * np.abs(halves).max(axis=(1, 2))
    found = np.full((2, len(cells)), np.nan)
    if varies.any():
        halves = halves[varies]
        bulk, tails = map(_normal_scores, (halves, np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True))))
        with np.errstate(divide="ignore", invalid="ignore"):  # a chain that never moved has an infinite R-hat
            found[:, varies] = np.fmax(_rhat(bulk), _rhat(tails)), _effective_size(bulk)
    return Mixing(*found.reshape(2, *values.shape[2:]))


def _normal_scores(halves: np.ndarray) -> np.ndarray:
    """Of each cell's ranks. A rejected proposal leaves a tie, which shares its mean rank."""
    flat = halves.reshape(len(halves), -1)
    order, count = flat.argsort(axis=1), flat.shape[1]
    ordered, places = np.take_along_axis(flat, order, axis=1), np.arange(count, dtype=np.int32)
    rises = np.diff(ordered, axis=1, prepend=-np.inf, append=np.inf) > 0
    first = np.maximum.accumulate(np.where(rises[:, :-1], places, 0), axis=1)
    last = np.minimum.accumulate(np.where(rises[:, 1:], places, count)[:, ::-1], axis=1)[:, ::-1]
    by_half_rank = scipy.special.ndtri((np.arange(2 * count - 1) / 2 + 5 / 8) / (count + 1 / 4))
    scores = np.empty_like(flat)
    np.put_along_axis(scores, order, by_half_rank[first + last], axis=1)
    return scores.reshape(halves.shape)


def _variances(halves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Within the chains, and over all of them."""
    within, length = halves.var(axis=2, ddof=1).mean(axis=1), halves.shape[2]
    return within, within * (length - 1) / length + halves.mean(axis=2).var(axis=1, ddof=1)


def _rhat(halves: np.ndarray) -> np.ndarray:
    within, total = _variances(halves)
    return np.sqrt(total / within)


def _effective_size(halves: np.ndarray) -> np.ndarray:
    """By Geyer's initial monotone sequence of sums of adjacent autocorrelations."""
    (within, total), length, count = _variances(halves), halves.shape[2], halves[0].size
    spectra = np.fft.rfft(halves - halves.mean(axis=2, keepdims=True), 2 * length)
    autocovariances = np.fft.irfft((spectra.real**2 + spectra.imag**2).mean(axis=1))[:, : length - length % 2] / length
    correlations = 1 - (within[:, None] - autocovariances) / total[:, None]
    correlations[:, 0] = 1
    pairs = np.minimum.accumulate(correlations[:, ::2] + correlations[:, 1::2], axis=1)
    return count / np.maximum(2 * pairs.clip(0).sum(axis=1) - 1, 1 / np.log10(count))


def predictive_p_value(deviances: np.ndarray, scatters: tuple[Scatter, ...], seed: int) -> float:
    """How often data drawn from the model are further from it than the sample is, by the likelihood ratio.

    Whatever the parameters, that ratio for drawn data is a sum over the chi-squares of Bartlett's decomposition.
    """
    random, observed = np.random.default_rng([seed, 1]), deviances.ravel().copy()
    replicated = np.zeros_like(observed)
    for scatter in scatters:
        size, cases = len(scatter.covariances), scatter.cases
        observed -= cases * (np.linalg.slogdet(scatter.covariances)[1] + size)
        pivots = random.chisquare(scatter.degrees - np.arange(size), (len(observed), size))
        others = random.chisquare(size * (size - 1) // 2 + size * scatter.has_means, len(observed))
        replicated += others + (pivots - cases * (np.log(pivots / cases) + 1)).sum(axis=1)
    return float((replicated >= observed).mean())
