"""Pearson correlations and covariances, of complete rows or of each pair's own rows."""

from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxfa.core.moments import Moments, Summed, standardised
from jaxfa.core.status import Status, flagged
from jaxfa.linalg import AnyArray, epsilon, full_precision, identity, namespace

LARGEST_SMALL_SCORE = 11  # the product of two fits in a byte
ROWS_TO_GLANCE_AT = 100  # which rules out nearly all data that is not whole
ROWS_FOR_CENTRE = 32
NEGLIGIBLE = 1000  # roundings of a sum over the rows


@jax.jit
@full_precision
def correlate(data: Array, weights: Array | None = None) -> Moments:
    """Pearson correlations of the columns of `data`, with each row counted `weights` times."""
    moments = pearson(data)(jnp.ones_like(data[:, 0]) if weights is None else weights)
    return moments._replace(status=jnp.maximum(moments.status, flagged(jnp.isnan(data).any(), Status.MISSING)))


@full_precision
def pearson(data: AnyArray, *, covariance: bool = False) -> Summed:
    xp = namespace(data)
    scores, scales, centres = (xp is np and _small_whole_scores(data)) or standard_scores(data)
    return Summed(xp.concat([xp.ones_like(scores[:1]), scores]), FromComplete(scales, covariance, centres))


@full_precision
def pairwise(data: AnyArray, *, covariance: bool = False) -> Summed:
    """Each pair uses the rows where both are present, for its means and deviations too."""
    xp, (scores, scales, _) = namespace(data), standard_scores(data)
    present, scores = ~xp.isnan(scores), xp.nan_to_num(scores)
    return Summed(xp.vstack([xp.ones_like(scores[0]), present, scores, scores**2]), FromPairs(scales, covariance))


def standard_scores(data: AnyArray) -> tuple[AnyArray, AnyArray, AnyArray]:
    """A row of scores for each variable, its scale and its centre. Sums of their products lose no digits."""
    xp = namespace(data)
    # A median, so that a resample that lacks a wild value is not left far from the centre. That of a few rows will do,
    # and XLA would take minutes to sort constant data while it compiles.
    some = data[:: max(len(data) // ROWS_FOR_CENTRE, 1)]
    if xp is np and not np.isnan(data).any():  # NumPy is then several times as quick
        centres = np.median(some, axis=0)
    elif xp is np:
        centres = np.nanmedian(data, axis=0)
    else:
        medians = jnp.nanmedian(lax.optimization_barrier(lax.stop_gradient(some)), axis=0)
        centres = jnp.where(jnp.isnan(medians), jnp.nanmean(data, axis=0), medians)
    centred = data - centres
    reach = xp.nanmax(abs(centred), axis=0)
    reach = xp.where(reach > 0, reach, 1)
    spread = xp.nanstd(centred / reach, axis=0)
    scales = reach * xp.where(spread > 0, spread, 1)
    return (centred / scales).T, scales, centres


def _small_whole_scores(data: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """As `standard_scores`, but in bytes, for ratings on a short scale."""
    if (data[:ROWS_TO_GLANCE_AT] % 1).any():
        return None
    centres = np.round(data.mean(axis=0))
    if not (np.abs(centred := data - centres) <= LARGEST_SMALL_SCORE).all():
        return None
    scores = centred.astype(np.int8)
    return (np.ascontiguousarray(scores.T), np.ones_like(centres), centres) if (scores == centred).all() else None


def is_constant(variances: Array, mean_squares: Array | float) -> Array:
    """Whether any variance is no more than the rounding of its mean square."""
    return ~(variances > NEGLIGIBLE * epsilon(variances) * mean_squares).all()


def concluded(matrix: Array, n: Array, constant: Array) -> Moments:
    """Later stages get a harmless matrix in place of NaN, and the status tells what happened."""
    return Moments(namespace(matrix).where(constant, identity(matrix), matrix), n, flagged(constant, Status.CONSTANT))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class FromComplete:
    scales: AnyArray
    covariance: bool = field(metadata={"static": True})
    centres: AnyArray = 0.0

    def __call__(self, sums: Array) -> Moments:
        n = sums[0, 0]
        means, squares = sums[0, 1:] / n, sums[1:, 1:] / n
        covariances = squares - means * means[:, None]
        constant = is_constant(covariances.diagonal(), squares.diagonal())
        if self.covariance:
            moments = concluded(covariances * self.scales * self.scales[:, None] * n / (n - 1), n, constant)
            return moments._replace(means=self.centres + means * self.scales)
        return concluded(standardised(covariances), n, constant)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class FromPairs:
    scales: AnyArray
    covariance: bool = field(metadata={"static": True})

    def __call__(self, sums: Array) -> Moments:
        size = len(self.scales)
        present, scores, squares = (slice(1 + part * size, 1 + (part + 1) * size) for part in range(3))
        n, counts = sums[0, 0], sums[present, present]
        # Cell (i, j) describes variable i in the rows where j is present.
        means, mean_squares = sums[scores, present] / counts, sums[squares, present] / counts
        variances = mean_squares - means**2
        covariances = sums[scores, scores] / counts - means * means.T
        constant = is_constant(variances, mean_squares) | (counts.min() < NEGLIGIBLE * epsilon(sums) * n)
        if self.covariance:
            matrix = covariances * self.scales * self.scales[:, None] * counts / (counts - 1)
            return concluded(matrix, n, constant | (counts.min() <= 1))
        return concluded(covariances / (variances * variances.T) ** 0.5, n, constant)
