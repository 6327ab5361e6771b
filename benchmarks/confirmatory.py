"""Confirmatory models, plain and bootstrapped, beside lavaan."""

from functools import partial

import jaxfa
from benchmarks.bench import SHAPES, Bench, duration, header, once, row, seconds
from benchmarks.resampling import REPLICATES

# The target, and the replicates for lavaan.
CASES = {"holzinger9": (100, 400), "bfi": (50, 200), "spi": (None, 4)}


def simple_structure(data, factors):
    """Each variable on its nearest factor, strongest first."""
    items = jaxfa.assign(jaxfa.efa(data, factors), threshold=0, gap=0).items
    ranked = items.sort_values("loading", key=abs, ascending=False).groupby("factor")
    return "\n".join(f"{factor} =~ {' + '.join(own.index)}" for factor, own in ranked)


def resampled(fit, replicates):
    boot = jaxfa.bootstrap(fit, replicates, progress=False)
    return boot.se.estimates, boot.interval(method="percentile").lower.estimates


def confirmatory(bench: Bench) -> None:
    header("Confirmatory models, by ML", "Data", "First fit", "Later fits", "Replicate", "lavaan's", "Ratio")
    for name, (target, peer_replicates) in CASES.items():
        data = jaxfa.read(file := bench.file(name))
        model = simple_structure(data, SHAPES[name][2])
        peer = bench.peer("cfa", file, 0, peer_replicates, CFA_MODEL=model)
        fit = partial(jaxfa.cfa, model, data)
        first, later = once(lambda fit=fit: str(fit())), seconds(lambda fit=fit: str(fit()), repeats=1)
        count = REPLICATES if target else 100
        ours = seconds(partial(resampled, fit(), count), repeats=5 if target else 1) / count
        row(name, *map(duration, (first, later, ours, peer)), bench.ratio(f"{name} cfa", peer, ours, target))
