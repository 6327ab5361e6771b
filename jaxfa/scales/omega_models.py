"""The omegas of one scale, from an exploratory or a confirmatory model, for its estimate and its replicates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from jaxfa import batch
from jaxfa.core import Moments
from jaxfa.inference.bootstrap import Bootstrap, resample, resamples_of
from jaxfa.inference.run import check_resamplable
from jaxfa.linalg import diagonal
from jaxfa.matrices.source import Source
from jaxfa.measurement.item_scores import ItemScores
from jaxfa.measurement.omega import ItemSum
from jaxfa.models.cfa.quantities import Quantities
from jaxfa.models.efa.higher_order import HigherOrder

DEFAULT_REPLICATES = 2000


class Omegas(NamedTuple):
    """Shares of the variance of a scale's sum."""

    own: Any  # of the scale's factor, or of all those that were fitted to the scale alone
    general: Any
    total: Any
    latent: Any  # as `own`, for the sum of the latent responses behind ordinal items

    @classmethod
    def of(cls, summed: ItemSum, common: np.ndarray, own: np.ndarray | None, general: np.ndarray | None) -> "Omegas":
        """`own` and `general` are the variables' loadings on a factor of unit variance."""

        def own_share(of: ItemSum) -> np.ndarray:
            return of.share_of(common) if own is None else of.share_of_factor(own)

        none = np.full(common.shape[:-2], np.nan)
        return cls(
            own_share(summed),
            none if general is None else summed.share_of_factor(general),
            summed.share_of(common),
            own_share(summed.of_latent_responses()) if summed.scores.steps.any() else none,
        )


NO_OMEGAS = Omegas(np.nan, np.nan, np.nan, np.nan)


def in_own_units(source: Source) -> Source:
    """The covariances of the item scores; or the matrix as it is, if it is of ranks or the units are unknown."""
    if source.correlation in ("covariance", "spearman") or source.scaling.deviations is None:
        return source
    return source.again(correlation="covariance")


@dataclass(frozen=True, eq=False)
class LazyBootstrap:
    """It runs when an interval is first wanted, and serves all the scales of a fit."""

    fit: Any
    count: int | None
    seed: int

    @property
    def is_possible(self) -> bool:
        return bool(self.fit.converged)

    @cached_property
    def result(self) -> Bootstrap:
        check_resamplable(self.fit)
        return resample(self.fit, self.count or DEFAULT_REPLICATES, self.seed, {})


@dataclass(frozen=True, eq=False)
class ExploratoryOmega:
    bootstrap: LazyBootstrap
    keys: np.ndarray  # for each of the fit's variables
    summed: Source  # which gives their units
    factor: int | None = None  # that the scale belongs to, in a bifactor fit
    hierarchy: HigherOrder | None = None  # which gives a general factor to a fit that has none

    @cached_property
    def estimate(self) -> Omegas:
        fit = self.bootstrap.fit
        general = self.hierarchy.loadings[:, 0] if self.hierarchy else None
        return self._omegas(fit, general, self.summed.moments, fit.source.moments.thresholds)

    def replicates(self) -> Omegas:
        """The same resamples give the matrices and the models, since they depend only on the seed and the design."""
        boot, source, general = self.bootstrap.result, self.bootstrap.fit.source, None
        refits = boot.mapped(lambda refits: refits)
        if self.hierarchy and boot.kept.any():
            general = np.full(refits.uniquenesses.shape, np.nan)
            general[boot.kept] = self.hierarchy.of_replicates(
                refits.loadings[boot.kept], refits.phi[boot.kept]
            ).loadings[..., 0]
        summed, modelled = (resamples_of(one, self.bootstrap.seed, None) for one in (self.summed, source))

        def omegas(numbers: np.ndarray) -> Omegas:
            thresholds = modelled.moments(numbers).thresholds if source.ordinal else None
            return self._omegas(*batch.take((refits, general), numbers), summed.moments(numbers), thresholds)

        return batch.in_chunks(omegas, np.arange(len(boot.status)), boot.fit.layout.capacity, label="Omega")

    def _omegas(self, solution: Any, general: np.ndarray | None, summed: Moments, thresholds: Any) -> Omegas:
        fit, loadings = self.bootstrap.fit, solution.loadings
        common = loadings @ solution.phi @ loadings.mT
        implied = common + solution.uniquenesses[..., None] * np.eye(len(self.keys))
        scores = ItemScores.of(fit.source, np.sqrt(diagonal(summed.matrix)[..., 0]), thresholds)
        if fit.general_factor is not None:
            general = loadings[..., fit.general_factor]
        own = None if self.factor is None else loadings[..., self.factor]
        return Omegas.of(ItemSum(self.keys, implied, scores), common, own, general)


@dataclass(frozen=True, eq=False)
class ConfirmatoryOmega:
    bootstrap: LazyBootstrap
    keys: np.ndarray
    factor: int

    @cached_property
    def estimate(self) -> Omegas:
        fit = self.bootstrap.fit
        return self._omegas(fit.inference.free, fit.source.moments.thresholds)

    def replicates(self) -> Omegas:
        return self.bootstrap.result.mapped(lambda refits: self._omegas(refits.free, refits.thresholds))

    def _omegas(self, free: np.ndarray, thresholds: np.ndarray | None) -> Omegas:
        fit = self.bootstrap.fit
        model = Quantities(fit.model, free)
        general = None if fit.general_factor is None else model.effects[..., fit.general_factor]
        summed, common = (
            model.item_sum(self.keys, fit.item_scores(thresholds)),
            model.covariances - model.parts.residuals,
        )
        return Omegas.of(summed, common, model.effects[..., self.factor], general)


OmegaModel = ExploratoryOmega | ConfirmatoryOmega
