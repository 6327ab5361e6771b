"""A worked model: one factor, and the same error variance in every variable.

It is probabilistic principal components analysis with one component (Tipping and Bishop, 1999), by maximum likelihood.

    fit = jaxfa.estimate(EqualErrors(), data)
    jaxfa.bootstrap(fit, 2000).interval().lower.signal_to_noise
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

import jaxfa
from jaxfa.core import Moments


class Parameters(NamedTuple):
    loadings: Array
    log_error: Array  # the solver knows no bounds, so a variance goes by its logarithm


@dataclass(frozen=True)
class EqualErrors(jaxfa.Family):
    TITLE = "One factor with equal error variances"
    STARTS = 4
    AXES = {"signal_to_noise": ("variable",)}  # noqa: RUF012

    def start(self, moments: Moments, key: Array) -> Parameters:
        """Each variable's variance is about half common and half error."""
        variances = moments.matrix.diagonal()
        shares = jax.random.uniform(key, variances.shape, variances.dtype, 0.2, 0.8)
        return Parameters(jnp.sqrt(shares * variances), jnp.log(variances.mean() / 2))

    def objective(self, parameters: Parameters, moments: Moments) -> Array:
        """Half of ln|S| + trace(R S^-1), where S is the model's matrix. Both have closed forms for one factor."""
        loadings, error = parameters.loadings, jnp.exp(parameters.log_error)
        largest = error + loadings @ loadings  # the one eigenvalue of S that is not the error variance
        log_determinant = jnp.log(largest) + (len(loadings) - 1) * parameters.log_error
        trace = (jnp.trace(moments.matrix) - loadings @ moments.matrix @ loadings / largest) / error
        return (log_determinant + trace) / 2

    def align(self, parameters: Parameters, reference: Parameters | None) -> Parameters:
        """Only the factor's sign is arbitrary."""
        loadings = parameters.loadings
        agreement = (loadings**3).sum() if reference is None else loadings @ reference.loadings
        return parameters._replace(loadings=jnp.where(agreement < 0, -loadings, loadings))

    def quantities(self, parameters: Parameters) -> dict[str, Array]:
        """Each gets standard errors, intervals, labels and a place in a saved file."""
        loadings, error = parameters.loadings, jnp.exp(parameters.log_error)
        return {
            "loadings": loadings[:, None],
            "phi": jnp.ones((1, 1), loadings.dtype),
            "uniquenesses": jnp.full_like(loadings, error),
            "signal_to_noise": loadings**2 / error,
        }
