"""The ladder of invariance, and resamples of a model of two groups, beside lavaan."""

from functools import partial

import numpy as np

import jaxfa
from benchmarks.bench import SHAPES, Bench, duration, header, row, seconds
from benchmarks.confirmatory import resampled, simple_structure

TARGETS = {"ladder": 5, "two_groups": 100, "permutation": 100}
# Our resamples; and lavaan's ladders and resamples.
CASES = {"holzinger9": (4000, 4, 100), "bfi": (500, 1, 16)}


def groups(bench: Bench) -> None:
    header("Two groups, by ML", "Data", "Job", "Each", "lavaan's", "Ratio")
    for name, (count, peer_ladders, peer_resamples) in CASES.items():
        data = jaxfa.read(bench.file(name)).dropna()
        model = simple_structure(data, SHAPES[name][2])
        data = data.assign(group=1 + (np.arange(len(data)) >= len(data) // 2))
        file, ladder = bench.saved(f"{name}_groups", data), partial(jaxfa.invariance, model, data, group="group")
        fit = jaxfa.cfa(model, data, group="group", equal=["loadings", "intercepts"])
        shuffled = partial(ladder, through="metric", permutations=count, progress=False)
        jobs = {
            "ladder": ("Four steps, with their tests", seconds(lambda ladder=ladder: ladder().table), peer_ladders),
            "two_groups": (
                "A replicate of the scalar model",
                seconds(partial(resampled, fit, count)) / count,
                peer_resamples,
            ),
            "permutation": ("A permutation of two steps", seconds(shuffled) / count, peer_resamples // 2),
        }
        for job, (title, ours, runs) in jobs.items():
            peer = bench.peer(job, file, 0, runs, CFA_MODEL=model)
            ratio = bench.ratio(f"{name} {job}", peer, ours, TARGETS[job])
            row(name, title, duration(ours), duration(peer), ratio)
