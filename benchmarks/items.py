"""Item factor analysis beside mirt, and latent classes beside StepMix.

mirt takes minutes on the larger models, and fits them only if JAXFA_SLOW_PEERS=1. StepMix is used if installed.
Each log likelihood is the program's own. mirt's includes the error of its quadrature, or for MH-RM of its sampling.
"""

import os
import subprocess
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

import jaxfa
from benchmarks.bench import LONG_WAIT, Bench, duration, header, once, row, simulate
from jaxfa.models.lcfa.lcfa import STARTS

# The data, the factors, mirt's method, the target, and whether mirt is slow.
ITEM_CASES = (("ability", 2, "EM", 20, False), ("ability", 3, "EM", 40, True), ("bfi", 5, "MHRM", 10, True))
CLASS_CASES, CLASS_TARGET = ("gss82", "ability"), 20
STAND_INS = {"ability": (1525, 16, 3, [4]), "gss82": (1202, 4, 1, [3, 5])}  # rows, items, factors and cuts
COLUMNS = ("First call", "Later calls", "Log likelihood", "Peer", "Peer's log likelihood", "Ratio")


def file_of(bench: Bench, name: str) -> Path:
    if bench.data or name not in STAND_INS:
        return bench.file(name)
    *shape, cuts = STAND_INS[name]
    return bench.saved(name, simulate(*shape).apply(np.digitize, bins=cuts))


def mirt(bench: Bench, file: Path, factors: int, method: str) -> tuple[float, float]:
    command = [bench.rscript, Path(__file__).with_suffix(".R"), file, factors, method]
    *_, taken, _, log_likelihood = subprocess.check_output(list(map(str, command)), text=True).split()
    return float(taken), float(log_likelihood)


def stepmix(data: pd.DataFrame) -> tuple[float, float]:
    """Two classes from as many starts as jaxfa's, by StepMix's default tolerance."""
    coded = (data - data.min()).dropna(how="all")
    kind = ("binary" if coded.max(axis=None) == 1 else "categorical") + "_nan" * bool(coded.isna().any(axis=None))
    model = import_module("stepmix").StepMix(2, measurement=kind, n_init=STARTS, random_state=0, progress_bar=0)
    return once(partial(model.fit, coded)), model.score(coded) * len(coded)


def compare(bench: Bench, name: str, fit: partial, peer: tuple[float, float] | None, target: float) -> None:
    fits = []
    first = once(lambda: fits.append(fit()))
    later = min(once(fit) for _ in range(1 if first > 2 * LONG_WAIT else 3))
    taken, reached = peer or (None, None)
    bench.check_first_call(name, taken, first)
    ours, theirs = (f"{value:,.2f}" if value else "" for value in (fits[0].log_likelihood, reached))
    row(name, duration(first), duration(later), ours, duration(taken), theirs, bench.ratio(name, taken, later, target))


def items(bench: Bench) -> None:
    header("Item factor analysis, beside mirt", "Data", *COLUMNS)
    for name, factors, method, target, is_slow in ITEM_CASES:
        data = jaxfa.read(file := file_of(bench, name))
        is_run = bench.rscript and (not is_slow or os.environ.get("JAXFA_SLOW_PEERS") == "1")
        peer = mirt(bench, file, factors, method) if is_run else None
        compare(bench, f"{name}, {factors} factors", partial(jaxfa.ifa, data, factors), peer, target)


def classes(bench: Bench) -> None:
    header(f"One factor of two classes from {STARTS} starts, beside StepMix", "Data", *COLUMNS)
    for name in CLASS_CASES:
        data = jaxfa.read(file_of(bench, name))
        fit = partial(jaxfa.lcfa, data, 1, family="nominal", penalty=0)
        compare(bench, f"{name} lcfa", fit, stepmix(data) if find_spec("stepmix") else None, CLASS_TARGET)
