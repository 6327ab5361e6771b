"""Simulation studies of how well a known pattern is recovered, and how often intervals cover."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from jaxfa import batch
from jaxfa.core import Moments, Status
from jaxfa.errors import InputError, choice, listed, refuse_given, whole_number
from jaxfa.inference import driver
from jaxfa.inference.bootstrap import resample
from jaxfa.inference.jackknife import jackknifed
from jaxfa.inference.stacks import ManyErrors, errors_of_each
from jaxfa.inference.standard_errors import analytic_errors
from jaxfa.limits import MOST_REPLICATES, require_memory
from jaxfa.matrices.datasets import StackSources, moments_of
from jaxfa.models.efa.fit import METHODS
from jaxfa.models.efa.model import Exploratory
from jaxfa.models.efa.options import RotationOptions, checked_factors, make_extractor, make_rotator
from jaxfa.models.efa.rotator import Rotator
from jaxfa.simulation.many_fits import ManyFits, Solved
from jaxfa.simulation.population import Population
from jaxfa.simulation.recovery import coverage, recovery

REPLICATES = 500
DATA_SETS_WITH_ERRORS = 64  # in one chunk, whose replicates are all kept until it ends
ALONE = {"threads": 1, "progress": False}  # each chunk has one thread already


def study(
    population: Population,
    n: Any,
    criteria: Any = "oblimin",
    *,
    datasets: int = 500,
    factors: int | None = None,
    errors: str | None = None,
    replicates: int | None = None,
    level: float | None = None,
    interval: str | None = None,
    method: str = "minres",
    correlation: str | None = None,
    extraction_starts: int | None = None,
    **options: Unpack[RotationOptions],
) -> pd.DataFrame:
    """Draw data sets, extract factors from each, and rotate them by every criterion.

    Args:
        n: The rows in a data set, or a list of such sizes.
        criteria: A criterion, a list of them, or a mapping from your own labels to them.
        factors: How many to extract, if not the true number.
        errors: `"bootstrap"`, `"jackknife"`, `"sandwich"` or `"information"`, to find each fit's intervals.
        replicates: For each bootstrap. The default is 500.
        level: Of the intervals, by default 0.95.
        interval: Their method, if not the default.
        correlation: The default is `"polychoric"` for ordinal variables and `"pearson"` for others.
        options: As for `efa`. `seed` fixes the data too, which is `population.sample(n, datasets, seed=seed)`.

    Returns:
        A row for each size, criterion and data set. `rmse`, `largest_error`, `phi_rmse`, `congruence` and
        `least_congruence` compare it with the population under the best signed permutation, and `assigned` is the
        share of variables that load most on their true factor. The rest describe the solution and its search.

        With `errors` there are also `large_se`, `large_width` and `large_coverage`, for the loadings of 0.4 or more,
        and likewise `small_...` and `phi_...`. What the intervals should cover is the same analysis of the
        population's `matrix`.

    >>> population = Population(np.kron(np.eye(2), [[0.8], [0.7], [0.6]]), phi=0.3)
    >>> results = study(population, 500, ["quartimin", "varimax"], datasets=50)
    >>> results.groupby("criterion")["rmse"].mean().idxmin()
    'quartimin'
    """
    if not isinstance(population, Population):
        raise InputError(f"A study takes a jaxfa.Population, not a {type(population).__name__}.")
    (size, true_count), method = population.pattern.shape, choice("method", method, METHODS)
    shape = size, checked_factors(true_count if factors is None else factors, size, method)
    sizes = [whole_number("n", size, 3) for size in (n if np.ndim(n) else [n])]
    if not sizes:
        raise InputError("A study needs at least one n.")
    numbers = np.arange(whole_number("datasets", datasets, 1, MOST_REPLICATES))
    kinds = ("pearson", "spearman") if population.thresholds is None else ("polychoric", "pearson", "spearman")
    kind = choice("correlation for this population", correlation or kinds[0], kinds)
    rotators = _rotators(criteria, population, shape, options)
    extractor = make_extractor(method, population.labels.variables, shape[1], extraction_starts, options)
    require_memory(200 * max(sizes) * shape[0], "Each data set", max(sizes), "rows")
    workload = len(numbers) * sum(rotator.starts for rotator in rotators.values()) * population.pattern.size
    models = [Exploratory(stages=(extractor, rotator)) for rotator in rotators.values()]
    errors_of = _errors(errors, replicates, level, interval, extractor.seed)
    design = _Design(
        population, kind, method, models, errors_of, {"level": 0.95 if level is None else level, "method": interval}
    )
    parts, most_at_once = {}, DATA_SETS_WITH_ERRORS if errors else max(extractor.layout.capacity // 8, 1)
    for rows in sizes:
        at_once = int(np.clip(batch.NUMBERS_AT_ONCE // 8 // (rows * size), 1, most_at_once))
        with batch.using(batch.Placement.for_many(options.get("device"), workload)):
            results = batch.in_chunks(partial(design.run, rows), numbers, at_once, label=f"n = {rows}")
        for label, columns in zip(rotators, results, strict=True):
            parts[rows, label] = pd.DataFrame(columns)
    frame = pd.concat(parts, names=["n", "criterion", "dataset"]).reset_index()
    return frame.assign(status=frame["status"].map({status.value: status.name.lower() for status in Status}))


def _rotators(
    criteria: Any, population: Population, shape: tuple[int, int], options: RotationOptions
) -> dict[Any, Rotator]:
    make = partial(make_rotator, variables=population.labels.variables, shape=shape, options=options)
    if isinstance(criteria, Mapping):
        rotators = {label: make(criterion) for label, criterion in criteria.items()}
    else:
        criteria = criteria if isinstance(criteria, list | tuple) else [criteria]
        made = [make(criterion) for criterion in criteria]
        labels = pd.Index([c if isinstance(c, str) else repr(r.criterion) for c, r in zip(criteria, made, strict=True)])
        if labels.has_duplicates:
            raise InputError(f"Two criteria are called {listed(labels[labels.duplicated()])}. Label them in a dict.")
        rotators = dict(zip(labels, made, strict=True))
    if not rotators:
        raise InputError("A study needs at least one criterion.")
    return rotators


def _errors(
    name: str | None, replicates: int | None, level: float | None, interval: str | None, seed: int
) -> Callable[[ManyFits], ManyErrors] | None:
    """Without the warnings of the public functions, since a data set that has no errors shows as NaN."""
    if name is None:
        refuse_given("a study without errors", replicates=replicates, level=level, interval=interval)
        return None
    if (name := choice("errors", name, ("bootstrap", "jackknife", "sandwich", "information"))) == "bootstrap":
        count = whole_number("replicates", REPLICATES if replicates is None else replicates, 2, MOST_REPLICATES)
        return lambda fits: errors_of_each(
            fits, fits.bare, lambda fit, own: resample(fit, count, seed, own), ALONE, count
        )
    refuse_given(f"the {name}", replicates=replicates)
    if name == "jackknife":
        return lambda fits: errors_of_each(fits, fits.bare, jackknifed, ALONE, fits.most_cases)
    return lambda fits: errors_of_each(fits, fits.__getitem__, partial(analytic_errors, method=name), ALONE)


@dataclass(frozen=True, eq=False)
class _Design:
    population: Population
    correlation: str
    method: str
    models: list[Exploratory]  # which share one extractor
    errors_of: Callable[[ManyFits], ManyErrors] | None
    interval: dict[str, Any]

    def run(self, n: int, numbers: np.ndarray) -> list[OrderedDict[str, Any]]:
        extractor, population = self.models[0].extractor, self.population
        stack, variances = population.numbered(n, numbers, extractor.seed), extractor.method == "dwls"
        sources = StackSources(stack, population.labels.variables, self.correlation, extractor.layout.dtype, variances)
        moments, results = moments_of(stack, self.correlation, extractor.layout, variances=variances), []
        for place, fits in enumerate(self._fitted(moments, n=np.full(len(numbers), n), _sources=sources)):
            # Joining the chunks would sort the keys of a plain dict.
            columns = OrderedDict(status=fits.status, **recovery(fits, population.pattern, population.phi))
            if self.errors_of:
                truth = self._truths[place]
                columns |= coverage(fits, self.errors_of(fits), truth.loadings[0], truth.phi[0], **self.interval)
            results.append(columns)
        return results

    @cached_property
    def _truths(self) -> list[ManyFits]:
        moments = Moments(self.population.matrix, np.array(np.nan), np.int32(Status.OK))
        return list(self._fitted(batch.repeat(batch.cast(moments, self.models[0].layout.dtype), 1), _sources=None))

    def _fitted(self, moments: Moments, **known: Any) -> Iterator[ManyFits]:
        searches: list[driver.Search] = []
        for model in self.models:
            searches = driver.solve(model, moments, model.full_effort, searches[:1])
            solved = Solved.of(model, searches, None)
            yield ManyFits.of(solved, model, self.population.labels.variables, None, _method=self.method, **known)
