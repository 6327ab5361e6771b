"""Principal components of counts beside glmpca, whose Rscript is named by JAXFA_GLMPCA_RSCRIPT.

Each keeps its default tolerance and makes one start. A fit counts only if its deviance is no higher than the peer's.
"""

import os
from functools import partial

import numpy as np
import pandas as pd

import jaxfa
from benchmarks.bench import Bench, duration, header, once, row, run_r, seconds

ROWS, COLUMNS, COMPONENTS, TARGET = 2000, 1000, 10, 10


def counts() -> pd.DataFrame:
    """Poisson, in rows and columns of unequal sizes. About a third are zero."""
    random = np.random.default_rng(0)
    product = random.normal(size=(ROWS, COMPONENTS)) @ random.normal(0, 0.25, (COLUMNS, COMPONENTS)).T
    sizes = random.normal(0, 0.3, (ROWS, 1)) + random.normal(0, 0.7, COLUMNS)
    return pd.DataFrame(random.poisson(np.exp(sizes + product))).add_prefix("count")


def components(bench: Bench) -> None:
    columns = "First call", "Later calls", "Deviance", "glmpca", "Its deviance", "Ratio"
    header(f"{COMPONENTS} components of Poisson counts, with offsets, beside glmpca", "Data", *columns)
    fit = partial(jaxfa.epca, data := counts(), COMPONENTS, family="poisson", offset="total")
    first, later, deviance = once(fit), seconds(fit), fit().deviance
    peer = reached = None
    if rscript := os.environ.get("JAXFA_GLMPCA_RSCRIPT"):
        peer, reached = run_r(rscript, "components.R", bench.saved("counts", data), COMPONENTS)
        bench.missed += ["epca deviance"] * (deviance > reached)
    ours = duration(first), duration(later), f"{deviance:,.0f}"
    theirs = duration(peer), f"{reached:,.0f}" if reached else ""
    row(f"{ROWS:,} x {COLUMNS:,}", *ours, *theirs, bench.ratio("epca", peer, later, TARGET))
    bench.check_first_call("epca", peer, first)
