"""The posterior density of an exploratory model.

Neither the prior nor the likelihood changes when the loadings are rotated, so the sampler need visit only one member
of each family of rotations. It takes the one that is lower triangular in a fixed orthonormal basis. As in Bartlett's
decomposition, the family's volume then gives column j of k the weight `|diagonal| ** (k - j)`, and the posterior of
anything that a rotation criterion determines is exactly that of the unconstrained loadings.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfa.core import Extraction
from jaxfa.errors import refuse_given
from jaxfa.inference.model import Model
from jaxfa.inference.posterior.model import (
    LEAST_STARTING_SHARE,
    BayesianModel,
    Scatter,
    as_converged,
    refuse_unmodelled,
)
from jaxfa.inference.posterior.priors import Priors, log_inverse_gamma
from jaxfa.linalg import AnyArray, diagonal, eigenvalues, identity, inverse_and_logdet, namespace
from jaxfa.models.efa.fit import Fit
from jaxfa.models.efa.model import Parameters


class ExploratoryDensity(NamedTuple):
    """A position is a table of variables x (factors + 1): the loadings in the basis, and the log unique variances.

    The cells above the diagonal have a prior and no effect, which spares the sampler an irregular shape.
    """

    covariances: AnyArray
    degrees: AnyArray
    basis: AnyArray
    loading_deviation: AnyArray
    variance_prior: AnyArray

    def table(self, positions: AnyArray) -> tuple[AnyArray, AnyArray]:
        table = positions.reshape(*positions.shape[:-1], len(self.basis), -1)
        return table[..., :-1], table[..., -1]

    def factors(self, positions: AnyArray) -> tuple[AnyArray, AnyArray]:
        """The loadings and the unique variances."""
        cells, logarithms = self.table(positions)
        return self.basis @ (cells * np.tri(*cells.shape[-2:])), namespace(positions).exp(logarithms)

    def log_prior(self, position: Array) -> Array:
        cells, logarithms = self.table(position)
        factors = cells.shape[1]
        volume = np.arange(factors)[:0:-1] @ jnp.log(jnp.abs(diagonal(cells[: factors - 1, : factors - 1])[:, 0]))
        of_loadings = -((cells / self.loading_deviation) ** 2).sum() / 2
        return volume + of_loadings + log_inverse_gamma(logarithms, *self.variance_prior).sum()

    def log_likelihood(self, position: Array) -> Array:
        """By Woodbury's identity, which leaves only a matrix of the factors' size to invert."""
        loadings, uniquenesses = self.factors(position)
        weights = loadings / uniquenesses[:, None]
        inner, logdet = inverse_and_logdet(identity(loadings) + loadings.T @ weights)
        explained = (inner * (weights.T @ (self.covariances @ weights))).sum()
        unique = (self.table(position)[1] + diagonal(self.covariances)[:, 0] / uniquenesses).sum()
        return -self.degrees * (logdet + unique - explained) / 2


@dataclass(frozen=True, eq=False, kw_only=True)
class BayesianExploratory(BayesianModel):
    density: ExploratoryDensity
    units: np.ndarray | None  # of the fit's variables; None if each draw is standardised by its own variances

    def solutions(self, positions: np.ndarray) -> Extraction:
        loadings, uniquenesses = self.density.factors(positions)
        units = ((loadings**2).sum(axis=-1) + uniquenesses) ** -0.5 if self.units is None else self.units
        at_bound = np.zeros(uniquenesses.shape, bool)
        return Extraction(loadings * units[..., None], uniquenesses * units**2, at_bound, as_converged(len(positions)))

    def invariants(self, positions: np.ndarray) -> np.ndarray:
        return self.density.table(positions)[1]

    def quantity(self, name: str, parameters: Parameters) -> AnyArray:
        if name != "eigenvalues":
            return super().quantity(name, parameters)
        values = np.full(parameters.uniquenesses.shape, np.nan)  # of the matrix that each draw implies
        for row, (loadings, phi, uniquenesses) in enumerate(zip(*parameters, strict=True)):
            if np.isfinite(phi).all():
                values[row] = eigenvalues(loadings @ phi @ loadings.T + np.diag(uniquenesses))
        return values


def bayesian(fit: Fit, fitted: Model, priors: Priors) -> BayesianExploratory:
    refuse_unmodelled({"principal components": fit.settings.method == "pca"}, "Fit factors, or use jaxfa.bootstrap")
    refuse_given("an exploratory model, whose loadings are all free", cross_loadings=priors.cross_loadings)
    matrix = np.asarray(fit.matrix, float)
    units = np.sqrt(matrix.diagonal()) if priors.standardised else np.ones(len(matrix))
    covariances, loadings = matrix / units / units[:, None], fit.unrotated / units[:, None]
    variances = covariances.diagonal()
    uniquenesses = np.maximum(variances - (loadings**2).sum(axis=1), LEAST_STARTING_SHARE * variances)
    # The basis begins with the loadings' principal axes, so that the diagonal lies as far from zero as it can.
    basis, lengths, _ = np.linalg.svd(loadings)
    cells = np.eye(*loadings.shape) * np.maximum(lengths, LEAST_STARTING_SHARE * lengths[0])
    degrees = fit.n - 1
    correlations = {"Factor correlations": "phi"} if fit.has_phi else {}
    return BayesianExploratory(
        stages=BayesianModel.stages_of(fitted),
        fit=fit,
        fitted=fitted,
        density=ExploratoryDensity(
            covariances, np.float64(degrees), basis, np.float64(priors.loadings), np.array(priors.variances)
        ),
        start=np.c_[cells, np.log(uniquenesses)].ravel(),
        scatters=(Scatter(covariances, degrees),),
        priors=priors.stated(),
        shown={fit.caption: "loadings", **correlations, "Communalities": "communalities"},
        units=units if fit.settings.correlation == "covariance" else None,
    )
