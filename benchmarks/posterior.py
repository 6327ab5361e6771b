"""The posterior of an exploratory model beside MCMCpack's MCMCfactanal, which runs a chain on each core.

Both are judged by the smallest effective size among the communalities, found by the same estimator. jaxfa's time
includes its warm-up, the rotation of every draw and its diagnostics. The peer starts at the estimate, with no burn-in.
"""

from functools import partial

import numpy as np

import jaxfa
from benchmarks.bench import SHAPES, Bench, duration, header, once, row, run_r, seconds
from jaxfa.batch.chunks import available_cores
from jaxfa.inference.posterior.chains import mixing

# The target, and the length of each of the peer's chains.
CASES = {"holzinger9": (None, 10_000), "bfi": (100, 3000)}
DRAWS = 4000


def mcmcpack(bench: Bench, name: str, length: int) -> tuple[float, np.ndarray]:
    """Its seconds for an effective draw, and its mean communalities."""
    kept, cores = bench.scratch / "draws.csv", available_cores()
    (taken,) = run_r(bench.rscript, "posterior.R", bench.file(name), SHAPES[name][2], length, cores, kept)
    draws = np.loadtxt(kept, delimiter=",", skiprows=1)
    return taken / mixing(draws.reshape(cores, length, -1)).ess.min(), draws.mean(axis=0)


def posterior(bench: Bench) -> None:
    columns = "First call", "Later calls", "Effective draws", "For each", "MCMCpack's", "Largest gap in a mean", "Ratio"
    header(f"{DRAWS:,} draws from the posterior, beside MCMCfactanal", "Data", *columns)
    for name, (target, length) in CASES.items():
        sample = partial(jaxfa.posterior, jaxfa.efa(jaxfa.read(bench.file(name)), SHAPES[name][2]), DRAWS)
        first, later, found = once(sample), seconds(sample), sample()
        effective = found.ess.communalities.min()
        peer, means = mcmcpack(bench, name, length) if bench.rscript else (None, None)
        gap = "" if means is None else f"{np.abs(found.mean.communalities - means).max():.3f}"
        times = map(duration, (later / effective, peer))
        ratio = bench.ratio(f"{name} posterior", peer, later / effective, target)
        row(name, duration(first), duration(later), f"{effective:,.0f}", *times, gap, ratio)
        bench.check_first_call(f"{name} posterior", peer and peer * effective, first)
