"""Bootstraps of many data sets, and of a user's own pipeline, each beside one plain bootstrap."""

from functools import partial
from typing import Any

import numpy as np

import jaxfa
from benchmarks.bench import SHAPES, Bench, duration, header, once, row, seconds
from jaxfa import core

REPLICATES, ROWS = 500, 300
STACKS = {(9, 3): 1000, (25, 5): 200}  # variables and factors: data sets
LEAST_THROUGHPUT = 0.8  # of one bootstrap with as many replicates in all
OWN_REPLICATES, MOST_OWN_TIME = 10_000, 1.5  # times that of `bootstrap`


def errors(fit: Any, replicates: int, **options: Any) -> np.ndarray:
    return jaxfa.bootstrap(fit, replicates, progress=False, **options).se.loadings


def stacks(bench: Bench) -> None:
    header(f"A replicate of {ROWS} rows", "Variables", "Data sets x replicates", "In a stack", "In one run", "Ratio")
    for (variables, factors), count in STACKS.items():
        pattern = np.kron(np.eye(factors), np.linspace(0.8, 0.6, variables // factors)[:, None])
        stack, total = jaxfa.Population(pattern, 0.3).sample(ROWS, count), count * REPLICATES
        fits = jaxfa.efa_many(stack, factors)
        errors(jaxfa.efa_many(stack[:4], factors), REPLICATES)
        errors(fits[0], 2000, keep=False)
        ours, single = (once(partial(errors, *job)) / total for job in ((fits, REPLICATES), (fits[0], total)))
        ratio = bench.ratio(f"a stack of {variables} variables", single, ours, LEAST_THROUGHPUT)
        row(variables, f"{count:,} x {REPLICATES}", duration(ours), duration(single), ratio)


def recipe(bench: Bench) -> None:
    header("A replicate, started from the estimate", "Data", "Given", "map_resamples", "bootstrap", "Ratio")
    for name in ("holzinger9", "bfi"):
        data = jaxfa.example(name) if name == "holzinger9" else jaxfa.read(bench.file(name))
        rows = data.dropna().to_numpy(float)
        fit = jaxfa.efa(rows, SHAPES[name][2])

        def of_moments(moments: core.Moments, fit: jaxfa.Fit = fit) -> Any:
            extraction = core.extract(moments, len(fit.factors), starts=fit.extraction)
            rotation = core.rotate(extraction, "oblimin", starts=fit.rotation_matrix)
            return core.align(rotation.solution, fit.loadings).loadings

        def of_weights(weights: Any, rows: np.ndarray = rows, of_moments: Any = of_moments) -> Any:
            return of_moments(core.correlate(rows, weights))

        built_in = seconds(partial(errors, fit, OWN_REPLICATES, start="warm")) / OWN_REPLICATES
        for given, function in {"moments": of_moments, "weights": of_weights}.items():
            job = partial(jaxfa.map_resamples, function, fit, OWN_REPLICATES, given=given, progress=False)
            own, target = seconds(job) / OWN_REPLICATES, round(1 / MOST_OWN_TIME, 2) if given == "moments" else None
            row(name, given, duration(own), duration(built_in), bench.ratio(f"{name} recipe", built_in, own, target))
