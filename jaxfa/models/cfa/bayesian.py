"""The posterior of a confirmatory model, with any cross-loadings that its priors set free."""

from dataclasses import dataclass, replace
from typing import cast

import jax
import numpy as np

from jaxfa.core.discrepancies import Joint, Likelihood
from jaxfa.core.structure import Implied
from jaxfa.errors import InputError
from jaxfa.inference.model import Model
from jaxfa.inference.posterior.model import BayesianModel, Scatter, as_converged, refuse_unmodelled
from jaxfa.inference.posterior.priors import Priors
from jaxfa.models.cfa.density import ConfirmatoryDensity, Coordinates, parameter_units
from jaxfa.models.cfa.fit import Confirmatory
from jaxfa.models.cfa.method import LIKELIHOODS
from jaxfa.models.cfa.model import ConfirmatoryModel, Solution, admissible
from jaxfa.models.cfa.quantities import Parameters
from jaxfa.models.cfa.signs import aligned
from jaxfa.models.cfa.specification import Groups, Key, Row, Specification

SHRINK, MOST_SHRINKINGS = 0.8, 40  # of a start's correlations, until they are admissible


@dataclass(frozen=True, eq=False, kw_only=True)
class BayesianConfirmatory(BayesianModel):
    fitted: ConfirmatoryModel
    density: ConfirmatoryDensity

    def solutions(self, positions: np.ndarray) -> Solution:
        return Solution(self.density.coordinates.free(positions), as_converged(len(positions)))

    def invariants(self, positions: np.ndarray) -> np.ndarray:
        """A factor that the data determine is never reflected within a chain, so the positions themselves serve."""
        return positions

    def parameters(self, statistics: object, solutions: list) -> tuple[Parameters, np.ndarray]:
        (free, outcome), coordinates = solutions[0], self.density.coordinates
        reference, weights = coordinates.free(self.start), coordinates.units**-2
        return Parameters(aligned(self.fitted.specification, free, reference, weights)), outcome.status


def bayesian(fit: Confirmatory, fitted: Model, priors: Priors) -> BayesianConfirmatory:
    refuse_unmodelled({"exploratory blocks": fit.blocks}, "Use jaxfa.bootstrap, or the posterior of jaxfa.efa")
    crossing = _left_out(fit.specification) if priors.cross_loadings else []
    if priors.cross_loadings and not crossing:
        raise InputError("cross_loadings applies only to a model that leaves some loadings out.")
    fit = _listing(fit, crossing)
    model = _freeing(fit.specifications, set(crossing), shared="loadings" in fit.settings.equal)
    estimate, units = model.free_means(fit.estimates.astype(float)), model.free_means(parameter_units(fit))
    coordinates = Coordinates.of(model, estimate, units)
    is_crossing = model.free_among([row.key in crossing for row in model.rows])
    deviations = np.where(is_crossing, priors.cross_loadings or 1, priors.loadings)
    prior_units = np.ones_like(units) if priors.standardised else units
    discrepancy, scatters = _likelihood(fit)
    return BayesianConfirmatory(
        stages=BayesianModel.stages_of(fitted),
        fit=fit,
        fitted=replace(cast(ConfirmatoryModel, fitted), specification=model, reflected=()),  # as it already is
        density=ConfirmatoryDensity(
            coordinates=coordinates,
            structure=model.structure,
            discrepancy=discrepancy,
            cases=np.float64(sum(scatter.cases for scatter in scatters)),
            precisions=model.free_among(np.isin(model.columns.op, ("=~", "~"))) * (prior_units / deviations) ** 2,
            variance_shape=np.float64(priors.variances[0]),
            variance_scales=priors.variances[1] / prior_units,
            covarying=_covarying(model),
        ),
        start=_start(model, coordinates, estimate),
        scatters=scatters,
        priors=priors.stated(
            *["correlations uniform"] * bool(coordinates.is_covariance.any()),
            *["intercepts flat"] * model.first.has_means,
        ),
        shown={"Estimates": "estimates", "Standardised estimates": "standardized"},
    )


def _left_out(model: Specification) -> list[Key]:
    """The loadings of indicators on first-order factors of which the model says nothing."""
    items = {name for names in model.indicators.values() for name in names} - set(model.latent)
    paths = {row.path for row in model.rows}
    return [
        (factor, "=~", name)
        for factor in model.factors
        for name in model.variables
        if name in items and items.intersection(model.indicators[factor]) and (name, factor) not in paths
    ]


def _listing(fit: Confirmatory, crossing: list[Key]) -> Confirmatory:
    """The same fit, with these loadings among its parameters as the zeros that they are."""
    if not crossing:
        return fit
    end, zeros = (
        np.flatnonzero(fit.specification.columns.op == "=~")[-1] + 1,
        [Row(*key, value=0.0) for key in crossing],
    )
    model = Groups(
        tuple(replace(own, rows=(*own.rows[:end], *zeros, *own.rows[end:])) for own in fit.specifications.each)
    )
    return replace(fit, specifications=model, _inference=replace(fit.inference, model=model))


def _freeing(model: Groups, crossing: set[Key], *, shared: bool) -> Groups:
    each = [
        replace(own, rows=tuple(row._replace(value=np.nan) if row.key in crossing else row for row in own.rows))
        for own in model.each
    ]
    identities = [row.free or (row.key, shared or group) for group, own in enumerate(each) for row in own.rows]
    return Groups.numbered(each, identities)


def _likelihood(fit: Confirmatory) -> tuple[Joint, tuple[Scatter, ...]]:
    """Without a model of the means it is Wishart's, which has one case fewer."""
    (means, covariances, _), sizes = jax.tree.map(np.float64, fit.moments), fit.inference.statistics.sizes
    divisors, cases = sizes - (fit.settings.method not in LIKELIHOODS), sizes - (means is None)
    covariances = covariances * (divisors / cases)[:, None, None]
    scatters = tuple(Scatter(own, size - 1, means is not None) for own, size in zip(covariances, sizes, strict=True))
    return Joint(Likelihood(Implied(means, covariances)), cases / cases.sum()), scatters


def _covarying(model: Groups) -> np.ndarray:
    """The places of the variables whose residuals covary with others."""
    fixed, places = model.structure.fixed.residuals, model.structure.places.residuals
    return np.flatnonzero((((fixed != 0) | (places > 0)) & ~np.eye(fixed.shape[-1], dtype=bool)).any(axis=(0, 1)))


def _start(model: Groups, coordinates: Coordinates, estimate: np.ndarray) -> np.ndarray:
    start = coordinates.near(estimate)
    for _ in range(MOST_SHRINKINGS):
        if admissible(model, coordinates.free(start)):
            return start
        start = np.where(coordinates.is_covariance, SHRINK * start, start)
    raise InputError("With the values that the model fixes, its covariances are not positive definite. Free them.")
