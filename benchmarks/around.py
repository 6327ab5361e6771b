"""The analyses around a fit, beside psych where it has the same job."""

from functools import partial

import numpy as np

import jaxfa
from benchmarks.bench import SHAPES, Bench, duration, header, once, row, seconds

PEERS = ("adequacy", "retention", "indices", "scores", "reliability", "higher_order")
DRAWS = {"holzinger9": 2000, "bfi": 500, "spi": 60}  # for R


def jobs(data, factors):
    fit, groups = jaxfa.efa(data, factors), np.arange(len(data)) % 2
    return {
        "adequacy": lambda: jaxfa.adequacy(data),
        "retention": lambda: jaxfa.retention(data, draws=100),
        "recommended": lambda: jaxfa.retention(data, draws=100).recommended,
        "indices": lambda: jaxfa.efa(data, factors, method="ml").indices,
        "scores": lambda: jaxfa.scores(fit, data),
        "reliability": lambda: jaxfa.reliability(data, reverse=True),
        "higher_order": lambda: jaxfa.higher_order(jaxfa.efa(data, factors)),
        "cross-validation": lambda: jaxfa.retention(data, rules="cross-validation", factors=[factors]),
        "stability": lambda: jaxfa.retention(data, rules="stability", factors=[factors]),
        "bollen_stine": lambda: fit.indices.bollen_stine(200),
        "split_half": lambda: jaxfa.split_half(fit, 200),
        "compare": lambda: jaxfa.compare(fit, fit),
        "compare_groups": lambda: jaxfa.compare_groups(fit, groups, permutations=200),
        "assign": lambda: jaxfa.assign(fit),
        "q_analysis": lambda: jaxfa.q_analysis(data[:300], 3),
    } | ({"refine": lambda: jaxfa.refine(fit)} if factors < 10 else {})


def computed(work):
    """With the numbers that a result puts off until they are wanted."""
    result = work()
    names = {*getattr(result, "NUMBERS", ()), "p_values", "outliers", "items"} - {"recommended"}  # timed on its own
    return [getattr(result, name, None) for name in names]


def around(bench: Bench) -> None:
    header("Around a fit", "Data", "Analysis", "First call", "Later calls", "psych", "Ratio")
    for name, (_, _, factors) in SHAPES.items():
        data = jaxfa.read(file := bench.file(name)).dropna()
        for job, work in jobs(data, factors).items():
            peer = bench.peer(job, file, factors, 1 if name == "spi" else 3) if job in PEERS else None
            first = once(partial(computed, work))
            later = once(partial(computed, work)) if first > 2 and not peer else seconds(partial(computed, work))
            row(name, job, *map(duration, (first, later, peer)), bench.ratio(f"{name} {job}", peer, later, 1))

    header("Time for each draw of a parallel analysis", "Data", "jaxfa", "R loop", "Ratio")
    for name, (_, _, factors) in SHAPES.items():
        peer = bench.peer("draw", file := bench.file(name), factors, DRAWS[name])
        ours = seconds(partial(jaxfa.retention, jaxfa.read(file), rules="parallel")) / 1000
        row(name, duration(ours), duration(peer), bench.ratio(f"{name} draws", peer, ours, 10 * (name != "holzinger9")))
