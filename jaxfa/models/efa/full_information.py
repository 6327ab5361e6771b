"""The likelihood ratio test of an exploratory model for incomplete rows."""

from dataclasses import replace

import jax
import numpy as np
from jax import Array

from jaxfa import batch
from jaxfa.core import Extraction
from jaxfa.core.correlations.full_information import FullInformation
from jaxfa.inference import driver
from jaxfa.matrices.source import Source
from jaxfa.models.efa.extractor import Extractor

MOST_STEPS = 2000
LEAST_FALL = 1e-5  # in the chi-square, from one step to the next


def likelihood_ratios(source: Source, extractor: Extractor, start: Extraction) -> tuple[float, float]:
    """Of the factor model, and of the one in which nothing correlates, against the saturated one.

    `start` is the ML extraction of the source's matrix. It is close to the maximum of the rows' own likelihood, which
    EM steps then reach: each extracts from the covariances that the rows are expected to have under the last solution.
    """
    (sample, matrices), moments, extractor = source.rows, source.moments, extractor.with_room()
    units = np.asarray(moments.deviations / np.sqrt(moments.matrix.diagonal()), float)
    squares, layout = np.outer(units, units), matrices.layout._replace(dtype="float64")
    shared = sample.design.row_weights / source.n, matrices.correlator

    def evaluated(means: np.ndarray, matrix: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The deviance, and the means and the matrix that are expected of the complete rows."""
        covariances = matrix * squares
        value, (for_means, for_matrix) = batch.once(_mean_deviance, (means, covariances, *shared), layout)
        shift, change = -covariances @ for_means / 2, covariances @ (for_matrix + for_matrix.T) @ covariances / 2
        return source.n * float(value), means + shift, (covariances - change - np.outer(shift, shift)) / squares

    means, solution, least = np.asarray(moments.means, float), start, np.inf
    saturated = evaluated(means, moments.matrix)[0]
    for _ in range(MOST_STEPS):
        deviance, means, expected = evaluated(
            means, solution.loadings @ solution.loadings.T + np.diag(solution.uniquenesses)
        )
        if not deviance < least - LEAST_FALL:
            break
        problem = batch.cast(batch.repeat(moments._replace(matrix=expected), 1), extractor.layout.dtype)
        warm = driver.warm(replace(extractor, estimate=extractor.restart(solution)), problem)
        solution, least = batch.take(warm, 0), deviance
    centres, variances = sample.marginals()
    return max(least - saturated, 0), evaluated(centres, np.diag(variances) / squares)[0] - saturated


def _mean_deviance(means: Array, covariances: Array, shares: Array, rows: FullInformation) -> tuple[Array, tuple]:
    return jax.value_and_grad(lambda moments: shares @ rows.deviances(*moments))((means, covariances))
