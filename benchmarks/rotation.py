"""Random starts of a rotation, and analytic standard errors."""

import subprocess
import sys
from functools import partial

import jax.numpy as jnp

import jaxfa
from benchmarks.bench import SHAPES, Bench, duration, header, once, row, seconds
from benchmarks.resampling import resampled

# The target, then the starts for R and for jaxfa.
STARTS = {"holzinger9": (150, 2000, 20_000), "bfi": (55, 1000, 10_000), "spi": (7, 100, 500)}

PEAK_MEMORY = """
import sys, jaxfa
from benchmarks.bench import peak_gibibytes
fit = jaxfa.efa(jaxfa.read(sys.argv[1]), int(sys.argv[2]))
for method in ("sandwich", "information"):
    jaxfa.standard_errors(fit, method=method)
print(peak_gibibytes())
"""


def own_quartimin(loadings):
    return ((loadings**2).sum(axis=1) ** 2).sum() - (loadings**4).sum()


def own_geomin(loadings):
    return jnp.exp(jnp.log(loadings**2 + 0.01).mean(axis=1)).sum()


def random_starts(bench: Bench) -> None:
    columns = "GPArotation", "Geomin", "Ratio", "Own geomin", "Quartimin", "Own quartimin"
    header("Time for each oblique random start", "Data", *columns)
    for name, (target, peer_starts, starts) in STARTS.items():
        file, factors = bench.file(name), SHAPES[name][2]
        peer = bench.peer("geomin", file, factors, peer_starts)
        rotate = partial(jaxfa.rotate, jaxfa.efa(jaxfa.read(file), factors, method="ml"), starts=starts)
        ours, *others = (
            seconds(partial(rotate, criterion)) / starts
            for criterion in ("geomin", own_geomin, "quartimin", own_quartimin)
        )
        ratio = bench.ratio(f"{name} geomin", peer, ours, target)
        row(name, duration(peer), duration(ours), ratio, *map(duration, others))


def errors(bench: Bench) -> None:
    header("Analytic errors", "Data", "Method", "First call", "Later calls", "2,000 replicates", "Peak memory")
    for name, (_, _, factors) in SHAPES.items():
        fit = jaxfa.efa(jaxfa.read(file := bench.file(name)), factors)
        resampled(fit, 2)
        replicates = once(partial(resampled, fit))
        peak = float(subprocess.check_output([sys.executable, "-Wignore", "-c", PEAK_MEMORY, file, str(factors)]))
        for method in ("sandwich", "information"):
            work = partial(jaxfa.standard_errors, fit, method=method)
            first, later = once(work), seconds(work, repeats=1)
            if name == "spi" and (later > replicates or peak > 4):
                bench.missed.append(f"{name} {method}")
            row(name, method, *map(duration, (first, later, replicates)), f"{peak:.2f} GiB")
