"""Whether a solution replicates between random halves of the sample."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd

from jaxfa import batch
from jaxfa.core import Status
from jaxfa.core.moments import standardised
from jaxfa.core.status import usable
from jaxfa.display.cells import Style
from jaxfa.display.report import Report
from jaxfa.errors import InputError, choice, random_seed, warn_once, whole_number
from jaxfa.inference.fit import ModelFit, checked_fit
from jaxfa.inference.replicates import Replicates
from jaxfa.inference.rows import RowFit
from jaxfa.inference.run import ResamplingOptions, ResamplingSettings
from jaxfa.limits import MOST_REPLICATES, check_variables
from jaxfa.measurement.score_weights import METHODS, NEED_INVERSE, ModelWeights
from jaxfa.resampling.splits import Splits
from jaxfa.results import measures
from jaxfa.results.base import Tabled, frozen

RIDGE = 1e-10  # so that a half's matrix has an inverse


def split_half(
    fit: ModelFit, splits: int = 200, *, scores: str | None = None, seed: int = 0, **options: Unpack[ResamplingOptions]
) -> SplitHalf:
    """Fit both halves of many random splits, and compare their loadings and the scores that their weights give.

    Each half is scored by its own weights and by the other's, and the two correlations are averaged (Everett, 1983).
    `scores` is a method of `jaxfa.scores`, and the other options are those of `bootstrap`.

    >>> import jaxfa
    >>> split_half(jaxfa.efa(jaxfa.example("holzinger9"), 3), 50).congruence.shape
    (50, 3)
    """
    checked_fit(fit)
    splits, method = whole_number("splits", splits, 1, MOST_REPLICATES), _method(fit, scores)
    sample, matrices = fit.source.rows
    settings = ResamplingSettings.checked(options, 2 * splits, random_seed(seed), fit.loadings.size)
    halves = Splits(matrices, sample.design, 2, seed)
    refits = Replicates.planned(fit, halves, settings, keep=True).made().each
    status = refits.status.reshape(-1, 2).max(axis=1)

    def compared(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pairs = (2 * numbers[:, None] + [0, 1]).ravel()
        parameters = batch.take(refits.parameters, pairs)
        if isinstance(fit, RowFit):
            loadings, correlations = _by_likelihood(fit, method, parameters, halves.weights(pairs))
        else:
            loadings, correlations = _by_weights(fit, method, parameters, halves.moments(pairs).matrix)
        return measures.congruence(loadings[::2], loadings[1::2]), (correlations[::2] + correlations[1::2]) / 2

    kept = np.flatnonzero(usable(status))
    if len(kept) < splits / 2:
        raise InputError(f"Most splits have a half that cannot be fitted: {Status.reasons(status)}. Use more rows.")
    found = np.full((2, splits, len(fit.factors)), np.nan)
    found[:, kept] = settings.on_cpu().map(compared, kept, fit.resamplable_model().layout, "Scores")
    found[0][:, ~fit.loadings.any(axis=0)] = np.nan  # a higher-order factor has no loadings to compare
    asked = {"splits": splits, "scores": method, "seed": seed}
    result = SplitHalf(fit, frozen(found[0]), frozen(found[1]), frozen(status), asked)
    warn_once(result.notes)
    return result


def _method(fit: ModelFit, scores: str | None) -> str:
    if isinstance(fit, RowFit):
        return choice("scores", scores or next(iter(fit.SCORES)), fit.SCORES)
    method, model = choice("scores", scores or "regression", [*METHODS][:-1]), fit.measurement
    check_variables(len(fit.variables))
    if model.levels and method != "regression":
        raise InputError("The halves of a model with higher-order factors can be scored only by regression.")
    if method in NEED_INVERSE and not model.components and (fit.source.singularity or fit.n // 2 <= len(fit.variables)):
        raise InputError(f"A half's matrix has no inverse, so it has no {method} scores. Set scores to 'bartlett'.")
    return method


def _by_weights(fit: ModelFit, method: str, parameters: Any, matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each half's loadings, and the correlation within it of its own scores and those from its neighbour's fit."""
    model = fit.measurement_of(parameters, matrices)
    matrix = model.matrix + RIDGE * np.eye(len(fit.variables))
    own = ModelWeights(method, model._replace(matrix=matrix)).complete
    other = own[np.arange(len(own)) ^ 1]
    products = [(left * (matrix @ right)).sum(axis=1) for left, right in ((own, other), (own, own), (other, other))]
    return model.loadings, products[0] / np.sqrt(products[1] * products[2])


def _by_likelihood(fit: RowFit, method: str, parameters: Any, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same for scores that are no weighted sums."""
    values, factors, correlations = fit.columns.coded(fit.source.rows[0].values), len(fit.factors), []
    for first in range(0, len(weights), 2):
        both = np.hstack([fit.scored(values, method, batch.take(parameters, first + half)).values for half in (0, 1)])
        correlations += [standardised(np.cov(both.T, aweights=own)).diagonal(factors) for own in weights[first:][:2]]
    return fit.resamplable_model().quantity("loadings", parameters), np.array(correlations)


@dataclass(frozen=True, eq=False, repr=False)
class SplitHalf(Tabled):
    fit: ModelFit
    congruence: np.ndarray  # splits x factors: Tucker's coefficient between the halves' loadings
    score_correlations: np.ndarray  # splits x factors
    status: np.ndarray  # the worse of each split's two
    settings: dict[str, Any]

    NUMBERS = ("settings",)
    FRAMES = ("by_factor",)

    @property
    def notes(self) -> tuple[str, ...]:
        reasons = Status.reasons(self.status)
        return (f"Some of the {len(self.status):,} splits were dropped: {reasons}.",) if reasons else ()

    @property
    def by_factor(self) -> pd.DataFrame:
        """The mean over the splits, and the 5th percentile."""
        columns: dict[str, np.ndarray] = {}
        for name, values in {"congruence": self.congruence, "score_correlation": self.score_correlations}.items():
            frame = pd.DataFrame(values)
            columns |= {name: frame.mean().to_numpy(), f"{name}_5%": frame.quantile(0.05).to_numpy()}
        return pd.DataFrame(columns, pd.Index(self.fit.factors, name="factor"))

    def report(self, style: Style) -> Report:
        splits = "{splits:,} (seed {seed}), with {scores} scores".format(**self.settings)
        tables = {"Between the halves": style.table(self.by_factor, more=1)}
        return Report("Split-half replication", self.fit.report(style).facts | {"Splits": splits}, tables, self.notes)
