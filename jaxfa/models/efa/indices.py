"""The fit of an exploratory model."""

from dataclasses import dataclass, field, replace
from typing import Unpack

import numpy as np

from jaxfa import batch
from jaxfa.core import Extraction
from jaxfa.core.moments import standardised
from jaxfa.core.status import usable
from jaxfa.data.matrices import REPAIRED
from jaxfa.errors import InputError, known_options, listed, random_seed, whole_number
from jaxfa.inference import driver
from jaxfa.inference.run import Run, RunOptions
from jaxfa.inference.start_check import FEWEST_STARTS
from jaxfa.limits import MOST_REPLICATES
from jaxfa.linalg import matrix_power
from jaxfa.matrices.correlate import sphericity
from jaxfa.matrices.source import NORMAL_THEORY, Source
from jaxfa.measurement.loadings import THRESHOLD
from jaxfa.models.efa.assignment import assign
from jaxfa.models.efa.extractor import Extractor
from jaxfa.models.efa.solution import Rotated
from jaxfa.resampling.draws import draws
from jaxfa.results.base import Test
from jaxfa.results.indices import SATURATED, Indices, of_residuals

STRONG_LOADING = 0.4
FEWEST_STRONG = 3


@dataclass(frozen=True, eq=False, repr=False)
class ExploratoryIndices(Indices):
    _source: Source = field(kw_only=True)
    _extractor: Extractor | None = field(kw_only=True)  # by ML; none for components

    def bollen_stine(self, replicates: int = 1000, *, seed: int = 0, **options: Unpack[RunOptions]) -> Test:
        """The ML chi-square against its spread in resamples of rows that are transformed to fit the model exactly.

        It needs no normality, and follows the fit's weights, clusters and strata (Bollen and Stine, 1992).
        The options are `device`, `threads`, `chunk_size` and `progress`, as for `bootstrap`.
        """
        known_options(options, RunOptions)
        source, extractor = self._source, self._extractor
        numbers = np.arange(whole_number("replicates", replicates, 2, MOST_REPLICATES))
        sample = source.rows[0]
        if source.correlation not in ("pearson", "covariance") or sample.has_missing:
            raise InputError("The Bollen-Stine test needs Pearson correlations or covariances of complete rows.")
        if reason := source.no_inverse("The Bollen-Stine test"):
            raise InputError(reason)
        if extractor is None or not self.df:
            raise InputError("There is nothing to test: components are no model, and one with no df always fits.")
        source = source.again(correlation="pearson")
        estimate = driver.search(extractor, batch.repeat(source.moments, 1)).best
        fitted = replace(extractor, estimate=extractor.restart(batch.take(estimate, 0)))
        model = estimate.loadings[0] @ estimate.loadings[0].T + np.diag(estimate.uniquenesses[0])
        means, deviations = sample.moments()
        standard = (sample.values - means) / deviations
        values = standard @ matrix_power(source.correlations, -0.5) @ matrix_power(model, 0.5)
        resamples = draws(source.of(replace(sample, values=values)).rows[1], sample.design, random_seed(seed))

        def statistics(chunk: np.ndarray) -> np.ndarray:
            moments = resamples.moments(chunk)
            tries = driver.warm(fitted, moments), driver.search(fitted, moments, FEWEST_STARTS).best
            return np.fmin(*(chi_squares(source.n, moments.matrix, found) for found in tries))

        run = Run.of(options, len(numbers) * estimate.loadings.size)
        null = run.map(statistics, numbers, fitted.layout, "Bollen-Stine")
        if np.isnan(null).mean() > 0.5:
            raise InputError("Most resamples were singular or did not converge. Use more rows or fewer variables.")
        observed = float(chi_squares(source.n, source.correlations[None], estimate)[0])
        chance = (1 + (null >= observed).sum()) / (1 + np.isfinite(null).sum())
        return Test(observed, degrees_of_freedom(len(model), fitted.factors), float(chance))


def degrees_of_freedom(variables: int, factors: int) -> int:
    return ((variables - factors) ** 2 - variables - factors) // 2


def chi_squares(n: int, matrices: np.ndarray, ml: Extraction) -> np.ndarray:
    """Of a stack of ML extractions, with Bartlett's correction."""
    size, factors = ml.loadings.shape[1:]
    discrepancies = np.maximum(2 * ml.outcome.value - np.linalg.slogdet(standardised(matrices))[1], 0)
    multiplier = max(n - 1 - (2 * size + 5) / 6 - 2 * factors / 3, 0)
    return np.where(usable(ml.outcome.status), multiplier * discrepancies, np.nan)


def indices_of(
    source: Source,
    extractor: Extractor | None,
    factors: int,
    residuals: np.ndarray | None,
    known: Extraction | None = None,
) -> Indices:
    """With no extractor there is no test, and with no residuals the ML solution's own are used. It may be `known`."""
    test, notes = Test(df=degrees_of_freedom(len(source.variables), factors)), []
    tested = extractor is not None and source.is_normal_theory and not source.singularity and not source.rounded
    if extractor is not None and not source.singularity and (tested or residuals is None):
        ml = (
            batch.repeat(known, 1)
            if known
            else driver.search(extractor.with_room(), batch.repeat(source.moments, 1)).best
        )
        if residuals is None:
            residuals = source.moments.matrix - ml.loadings[0] @ ml.loadings[0].T - np.diag(ml.uniquenesses[0])
        if tested:
            test = Test.chi_square(chi_squares(source.n, source.correlations[None], ml)[0], test.df)
    if extractor is None:
        test, notes = Test(), ["Principal components are not a model, so they have no test."]
    elif source.rounded:
        notes = [REPAIRED]
    elif not tested:
        notes = [source.no_inverse("The chi-square") or f"The chi-square, and what follows from it, {NORMAL_THEORY}."]
    elif np.isnan(test.statistic):
        notes = ["The ML fit behind the chi-square did not converge. Raise max_iterations."]
    elif not test.df:
        notes = [SATURATED]
    deviations = np.sqrt(source.moments.matrix.diagonal())
    residual = of_residuals(residuals / deviations / deviations[:, None])
    aic, bic = (test.statistic - penalty * test.df for penalty in (2, np.log(source.n)))
    basis = "maximum likelihood, with Bartlett's correction"
    return Indices(test, sphericity(source), source.n - 1, aic, float(bic), *residual, basis, tuple(notes))


def with_flags(indices: Indices, fit: Rotated, source: Source, extractor: Extractor | None) -> ExploratoryIndices:
    strong = (np.abs(fit.standardised_loadings) >= STRONG_LOADING).sum(axis=0)
    assignment = assign(fit)
    flags = {
        "weak_factors": [name for name, count in zip(fit.factors, strong, strict=True) if count < FEWEST_STRONG],
        "cross_loading": assignment.cross_loading,
        "loading_nowhere": assignment.loading_nowhere,
    }
    warnings = (
        f"Fewer than {FEWEST_STRONG} loadings of {STRONG_LOADING} or more",
        f"Loading at least {THRESHOLD} on two or more {'factors' if fit.general_factor is None else 'group factors'}",
        f"No loading of {THRESHOLD} or more",
    )
    notes = [f"{warning}: {listed(names)}." for warning, names in zip(warnings, flags.values(), strict=True) if names]
    flagged = replace(indices, notes=(*indices.notes, *notes), flags=flags)
    return ExploratoryIndices(**vars(flagged), _source=source, _extractor=extractor)
