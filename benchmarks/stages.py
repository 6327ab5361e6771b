"""Each stage of a warm replicate on one core, beside the time of its arithmetic at the core's best rate."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import jaxfa
from benchmarks.bench import SHAPES, Bench, duration, header, row, seconds
from jaxfa.stability.bootstrap import resamples_of


def stages(bench: Bench) -> None:
    square = np.random.default_rng(0).normal(size=(1000, 1000))
    with threadpool_limits(1):
        rate = 2 * 1000**3 / seconds(lambda: square @ square, repeats=9)
        header(
            f"Stages on one core, whose float64 products run at {rate / 1e9:.0f} GFLOP/s",
            "Data",
            "Stage",
            "Iterations",
            "Time",
            "Limit",
            "Over it",
        )
        for name in SHAPES:
            for stage, iterations, time, operations in measured(jaxfa.read(bench.file(name)), SHAPES[name][2]):
                limit = operations / rate
                row(
                    name,
                    stage,
                    iterations,
                    duration(time),
                    duration(limit),
                    f"{time / limit:.{int(time < 10 * limit)}f}x",
                )


def measured(data, factors: int) -> list[tuple[str, str, float, float]]:
    """Only the matrix products and the inverses are counted, as two operations for each term."""
    fit, likely = (jaxfa.efa(data, factors, method=method) for method in ("minres", "ml"))
    (p, k), count = fit.loadings.shape, fit.layout.capacity
    draw = partial(resamples_of(fit.source, 0, None).moments, np.arange(count))
    moments, found = draw(), []

    def add(stage: str, work: partial, operations: float):
        result = work()
        turns = result.outcome.iterations.mean() + 1 if hasattr(result, "outcome") else None
        found.append((stage, f"{turns:.0f}" if turns else "", seconds(work, 7) / count, operations * (turns or 1)))
        return result

    add("draws and correlations", draw, fit.n * (p + 1) * (p + 2))
    quick, slow = (one.refitter.with_limits(tolerance=1e-7) for one in (fit, likely))
    extracted = add(
        "minres", partial(quick.extractor.warm, moments, quick.estimate), 2 * (p * p * k + 8 * p * k * k + 3 * k**3)
    )
    add("ML", partial(slow.extractor.warm, moments, slow.estimate), 2 * (p * p * k + 10 * p * k * k + 4 * k**3))
    rotated = add(
        "oblimin", partial(quick.rotator.warm, extracted.loadings, quick.matrix), 2 * (2 * p * k * k + 7 * k**3)
    )
    add("alignment", partial(quick.rotator.aligned, rotated.solution, quick.reference), 2 * (2 * p * k * k + 3 * k**3))
    return found
