"""Mixed correlations: polychoric, Pearson, or two-step polyserial (Olsson, Drasgow and Dorans, 1982)."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import erfc

from jaxfa.core.correlations.latent import FAR, maximise, normal_density, step_to_peak
from jaxfa.core.correlations.ordinal import polychoric
from jaxfa.core.correlations.product_moment import concluded, pairwise, pearson, standard_scores
from jaxfa.core.correlations.tables import category_codes
from jaxfa.core.derivatives.implicit import solved
from jaxfa.core.moments import Correlator, Moments, Summed, sampling_variances
from jaxfa.core.status import Status, flagged
from jaxfa.linalg import AnyArray

LARGEST_START = 0.9  # correlation


def mixed(data: np.ndarray, ordinal: np.ndarray, *, variances: bool = False) -> Correlator:
    """`ordinal` says which columns are. Each pair uses the rows where both are present."""
    if ordinal.all():
        return polychoric(data, variances=variances)
    measured = data[:, ~ordinal]
    among_measured = (pairwise if np.isnan(measured).any() else pearson)(measured)
    if not ordinal.any():
        return among_measured
    return Mixed(
        polychoric(data[:, ordinal], variances=variances),
        among_measured,
        category_codes(data[:, ordinal]),
        standard_scores(measured)[0],
        np.argsort(np.argsort(~ordinal, kind="stable")),
    )


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Mixed:
    among_ordinal: Summed
    among_measured: Summed
    codes: AnyArray
    scores: AnyArray
    places: AnyArray  # of each variable, when the ordinal ones come first

    def __call__(self, weights: Array) -> Moments:
        ordinal, measured = self.among_ordinal(weights), self.among_measured(weights)
        cuts = jnp.pad(ordinal.thresholds, ((0, 0), (1, 1)), constant_values=((0, 0), (-FAR, FAR)))
        lower, upper = (jnp.take_along_axis(cuts, jnp.maximum(self.codes, 0) + side, axis=1) for side in (0, 1))
        between, variances, status = lax.map(
            lambda scores: _polyserials(scores, lower, upper, weights, self.codes >= 0), self.scores
        )
        status = jnp.maximum(status.max(), jnp.maximum(ordinal.status, measured.status))

        def joined(first: Array, across: Array, last: Array) -> Array:
            return jnp.block([[first, across.T], [across, last]])[self.places][:, self.places]

        moments = concluded(
            joined(ordinal.matrix, between, measured.matrix), ordinal.n, status == Status.CONSTANT.value
        )
        if ordinal.variances is not None:
            moments = moments._replace(
                variances=joined(ordinal.variances, variances, sampling_variances(measured.matrix, None))
            )
        sparse = joined(ordinal.sparse, jnp.zeros_like(between, bool), jnp.zeros_like(measured.matrix, bool))
        return moments._replace(status=status, thresholds=ordinal.thresholds, sparse=sparse)


def _polyserials(
    scores: Array, lower: Array, upper: Array, weights: Array, present: Array
) -> tuple[Array, Array, Array]:
    """One measured variable against each ordinal one, whose rows lie between the given thresholds."""
    n = weights.sum()
    weights, scores = jnp.where(jnp.isnan(scores), 0, weights), jnp.nan_to_num(scores)
    scores = scores - (weights * scores).sum() / weights.sum()
    scores = scores * lax.rsqrt((weights * scores**2).sum() / weights.sum())
    weights = weights * present

    def varies(values: Array) -> Array:
        highest = jnp.where(weights > 0, values, -jnp.inf).max(axis=1)
        lowest = jnp.where(weights > 0, values, jnp.inf).min(axis=1)
        return highest > lowest

    constant = ~(varies(scores) & varies(lower))
    midpoints = jnp.where(lower <= -FAR, upper - 0.5, jnp.where(upper >= FAR, lower + 0.5, (lower + upper) / 2))
    guess = (weights * scores * midpoints).sum(axis=1) / (weights * midpoints**2).sum(axis=1)
    rows = _Rows(scores, lower, upper, weights)
    start = jnp.arctanh(jnp.clip(jnp.nan_to_num(guess), -LARGEST_START, LARGEST_START))
    z, _, converged = solved(_peak, _follow_peak, rows, lax.stop_gradient(start), constant)
    variances = n / jnp.cosh(z) ** 4 / (weights * rows.each(z)[0] ** 2).sum(axis=1)
    status = jnp.maximum(flagged(constant.any(), Status.CONSTANT), flagged(~converged, Status.NOT_CONVERGED))
    return jnp.tanh(z), variances, status


class _Rows(NamedTuple):
    scores: Array
    lower: Array
    upper: Array
    weights: Array

    def each(self, z: Array) -> tuple[Array, Array]:
        """The first two derivatives of each row's log likelihood."""
        scores, lower, upper, _ = self
        cosh, sinh = jnp.cosh(z)[:, None], jnp.sinh(z)[:, None]
        low, high = lower * cosh - scores * sinh, upper * cosh - scores * sinh
        side = jnp.where(low + high > 0, 1, -1)  # work in the nearer tail, where erfc keeps its digits
        probability = side * (erfc(side * low / 2**0.5) - erfc(side * high / 2**0.5)) / 2
        inverse = 1 / (probability + jnp.finfo(z.dtype).tiny ** 0.5)
        low_rate, high_rate = lower * sinh - scores * cosh, upper * sinh - scores * cosh
        low_density, high_density = normal_density(low) * inverse, normal_density(high) * inverse
        gradient = high_density * high_rate - low_density * low_rate
        second = high_density * high * (1 - high_rate**2) - low_density * low * (1 - low_rate**2)
        return gradient, second - gradient**2

    def derivatives(self, z: Array, _: None = None) -> tuple[Array, Array]:
        gradient, curvature = self.each(z)
        return (self.weights * gradient).sum(axis=1), (self.weights * curvature).sum(axis=1)


def _peak(rows: _Rows, start: Array, settled: Array) -> tuple[Array, None, Array]:
    return maximise(rows.derivatives, start, settled)


def _follow_peak(peak: tuple[Array, None, Array], rows: _Rows, start: Array, settled: Array) -> tuple:
    z, _, converged = peak
    return z + step_to_peak(z, *rows.derivatives(z), settled), None, converged
