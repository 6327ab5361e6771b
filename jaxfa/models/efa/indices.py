"""The fit of an exploratory model."""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import Unpack

import numpy as np

from jaxfa import batch
from jaxfa.core import Extraction
from jaxfa.core.indices import chi_square, degrees_of_freedom
from jaxfa.errors import InputError, known_options, listed, random_seed, whole_number
from jaxfa.inference import driver
from jaxfa.inference.run import Run, RunOptions
from jaxfa.inference.start_check import FEWEST_STARTS
from jaxfa.limits import MOST_REPLICATES
from jaxfa.linalg import matrix_power
from jaxfa.matrices.source import Source
from jaxfa.measurement.loadings import THRESHOLD
from jaxfa.models.efa.assignment import assign
from jaxfa.models.efa.chi_square import Outcome, Tests
from jaxfa.models.efa.extractor import Extractor
from jaxfa.models.efa.solution import Rotated
from jaxfa.resampling.draws import draws
from jaxfa.results.base import Test
from jaxfa.results.indices import Indices, of_residuals

STRONG_LOADING = 0.4
FEWEST_STRONG = 3


@dataclass(frozen=True, eq=False, repr=False)
class ExploratoryIndices(Indices):
    _source: Source = field(kw_only=True)
    _extractor: Extractor | None = field(kw_only=True)  # whose solution is tested; none for components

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
            return np.fmin(*(chi_square(source.n, moments.matrix, found) for found in tries))

        run = Run.of(options, len(numbers) * estimate.loadings.size)
        null = run.map(statistics, numbers, fitted.layout, "Bollen-Stine")
        if np.isnan(null).mean() > 0.5:
            raise InputError("Most resamples were singular or did not converge. Use more rows or fewer variables.")
        observed = float(chi_square(source.n, source.correlations[None], estimate)[0])
        chance = (1 + (null >= observed).sum()) / (1 + np.isfinite(null).sum())
        return Test(observed, degrees_of_freedom(len(model), fitted.factors), float(chance))


def indices_of(
    tests: Tests, extractor: Extractor | None, residuals: np.ndarray | None, known: Extraction | None = None
) -> Indices:
    """With no extractor there is no test, and with no residuals its solution's own are used. That may be `known`."""
    source, outcome = (
        tests.source,
        Outcome(Test(), notes=("Principal components are not a model, so they have no test.",)),
    )
    if extractor is not None:
        solution = cache(lambda: known or tests.solve(extractor))
        outcome = tests.of(extractor, solution)
        if residuals is None:
            loadings, uniquenesses, *_ = solution()
            residuals = source.moments.matrix - loadings @ loadings.T - np.diag(uniquenesses)
    deviations, test = np.sqrt(source.moments.matrix.diagonal()), outcome.test
    residual = of_residuals(residuals / deviations / deviations[:, None])
    statistic = test.statistic if outcome.is_likelihood_ratio else np.nan
    aic, bic = (float(statistic - penalty * test.df) for penalty in (2, np.log(source.n)))
    details: tuple = outcome.basis, outcome.notes, {}, outcome.scaling, outcome.robust
    return Indices(test, outcome.baseline, outcome.cases, aic, bic, *residual, *details)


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
    flagged = replace(indices, notes=tuple(dict.fromkeys((*indices.notes, *notes))), flags=flags)
    return ExploratoryIndices(**vars(flagged), _source=source, _extractor=extractor)
