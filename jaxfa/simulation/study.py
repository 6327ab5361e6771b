"""Simulation studies of how well rotations recover a known pattern."""

from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from jaxfa import batch
from jaxfa.core import Solution, Status
from jaxfa.errors import InputError, choice, listed, whole_number
from jaxfa.inference import driver
from jaxfa.limits import MOST_REPLICATES, require_memory
from jaxfa.matrices.datasets import moments_of
from jaxfa.models.efa.extractor import Extractor
from jaxfa.models.efa.fit import METHODS
from jaxfa.models.efa.model import Exploratory
from jaxfa.models.efa.options import RotationOptions, checked_factors, make_extractor, make_rotator
from jaxfa.models.efa.rotator import Rotator
from jaxfa.results import measures
from jaxfa.simulation.many_solutions import Searched, concluded
from jaxfa.simulation.population import Population


def study(
    population: Population,
    n: Any,
    criteria: Any = "oblimin",
    *,
    datasets: int = 500,
    method: str = "minres",
    correlation: str | None = None,
    extraction_starts: int | None = None,
    **options: Unpack[RotationOptions],
) -> pd.DataFrame:
    """Draw data sets, extract the true number of factors from each, and rotate them by every criterion.

    Args:
        n: The rows in a data set, or a list of such sizes.
        criteria: A criterion, a list of them, or a mapping from your own labels to them.
        correlation: The default is `"polychoric"` for ordinal variables and `"pearson"` for others.
        options: As for `efa`. `seed` fixes the data too, which is `population.sample(n, datasets, seed=seed)`.

    Returns:
        A row for each size, criterion and data set. `rmse`, `largest_error`, `phi_rmse`, `congruence` and
        `least_congruence` compare it with the population under the best signed permutation, and `assigned` is the
        share of variables that load most on their true factor. The rest describe the solution and its search.

    >>> population = Population(np.kron(np.eye(2), [[0.8], [0.7], [0.6]]), phi=0.3)
    >>> results = study(population, 500, ["quartimin", "varimax"], datasets=50)
    >>> results.groupby("criterion")["rmse"].mean().idxmin()
    'quartimin'
    """
    if not isinstance(population, Population):
        raise InputError(f"A study takes a jaxfa.Population, not a {type(population).__name__}.")
    shape, method = population.pattern.shape, choice("method", method, METHODS)
    checked_factors(shape[1], shape[0], method)
    sizes = [whole_number("n", size, 3) for size in (n if np.ndim(n) else [n])]
    if not sizes:
        raise InputError("A study needs at least one n.")
    numbers = np.arange(whole_number("datasets", datasets, 1, MOST_REPLICATES))
    kinds = ("pearson", "spearman") if population.thresholds is None else ("polychoric", "pearson", "spearman")
    kind = choice("correlation for this population", correlation or kinds[0], kinds)
    rotators = _rotators(criteria, population, options)
    extractor = make_extractor(method, population.labels.variables, shape[1], extraction_starts, options)
    require_memory(200 * max(sizes) * shape[0], "Each data set", max(sizes), "rows")
    workload = len(numbers) * sum(rotator.starts for rotator in rotators.values()) * population.pattern.size
    parts, most_at_once = {}, max(extractor.layout.capacity // 8, 1)
    for size in sizes:
        work = partial(_run, population, size, kind, extractor, list(rotators.values()))
        at_once = int(np.clip(batch.NUMBERS_AT_ONCE // 8 // (size * shape[0]), 1, most_at_once))
        with batch.using(batch.Placement.for_many(options.get("device"), workload)):
            results = batch.in_chunks(work, numbers, at_once, label=f"n = {size}")
        for label, columns in zip(rotators, results, strict=True):
            parts[size, label] = pd.DataFrame(columns)
    frame = pd.concat(parts, names=["n", "criterion", "dataset"]).reset_index()
    return frame.assign(status=frame["status"].map({status.value: status.name.lower() for status in Status}))


def _rotators(criteria: Any, population: Population, options: RotationOptions) -> dict[Any, Rotator]:
    make = partial(make_rotator, variables=population.labels.variables, shape=population.pattern.shape, options=options)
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


def _run(
    population: Population, n: int, kind: str, extractor: Extractor, rotators: list[Rotator], numbers: np.ndarray
) -> list[dict[str, Any]]:
    stack = population.numbered(n, numbers, extractor.seed)
    moments = moments_of(stack, kind, extractor.layout, variances=extractor.method == "dwls")
    stages, results = list[driver.Search](), []
    for rotator in rotators:  # they share the first one's extraction
        model = Exploratory(stages=(extractor, rotator))
        extractions, rotations = stages = driver.solve(model, moments, model.full_effort, stages[:1])
        found = concluded(rotator, rotations, extractions.best.outcome.status, None, np.arange(stack.shape[2]))
        results.append(_recovery(population, rotator, found))
    return results


def _recovery(population: Population, rotator: Rotator, found: Searched) -> dict[str, Any]:
    pattern, failed = population.pattern.astype(found.loadings.dtype), np.isnan(found.criterion)
    with np.errstate(invalid="ignore"):  # in those that failed
        freely = replace(rotator, criterion=None)
        loadings, phi, _ = freely.aligned(Solution(found.loadings, found.phi, found.phi), pattern)
    errors, congruence = loadings - pattern, measures.congruence(loadings, pattern)
    pairs = max(population.phi.size - len(population.phi), 1)
    recovery = {
        "rmse": np.sqrt((errors**2).mean(axis=(1, 2))),
        "largest_error": np.abs(errors).max(axis=(1, 2)),
        "congruence": congruence.mean(axis=1),
        "least_congruence": congruence.min(axis=1),
        "phi_rmse": np.sqrt(((phi - population.phi) ** 2).sum(axis=(1, 2)) / pairs),
        "assigned": (np.abs(loadings).argmax(axis=2) == np.abs(pattern).argmax(axis=1)).mean(axis=1),
        "value": found.criterion,
        "share_at_lowest": found.starts_at_lowest / rotator.starts,
        "minima": found.minima,
        "hyperplane_count": measures.hyperplane_count(loadings),
        "complexity": measures.complexity(loadings).mean(axis=1),
    }
    columns = {name: np.where(failed, np.nan, values) for name, values in recovery.items()}
    return OrderedDict(status=found.status, **columns)  # joining the chunks would sort the keys of a plain dict
