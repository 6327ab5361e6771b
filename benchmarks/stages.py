"""Each stage of a warm replicate on one core, beside the time of its arithmetic at the core's best rate."""

from functools import partial

import jax.numpy as jnp
import numpy as np

import jaxfa
from benchmarks.bench import SHAPES, Bench, duration, header, row, seconds
from jaxfa import batch
from jaxfa.stability.bootstrap import resamples_of


def stages(bench: Bench) -> None:
    rates = {dtype: best_rate(dtype) for dtype in ("float64", "int8")}
    title = "Stages on one core, whose products run at {:.0f} GFLOP/s, and at {:.0f} in bytes"
    header(
        title.format(*(rate / 1e9 for rate in rates.values())),
        "Data",
        "Stage",
        "Iterations",
        "Time",
        "Limit",
        "Over it",
    )
    for name in SHAPES:
        data = jaxfa.read(bench.file(name))
        for stage, iterations, time, operations in measured(data, SHAPES[name][2]):
            in_bytes = stage.startswith("draws") and not (data % 1).any(axis=None)
            limit = operations / rates["int8" if in_bytes else "float64"]
            row(name, stage, iterations, duration(time), duration(limit), f"{time / limit:.{int(time < 10 * limit)}f}x")


def best_rate(dtype: str) -> float:
    square = np.random.default_rng(0).integers(0, 5, (1, 1024, 1024)).astype(dtype)
    return 2 * 1024**3 / seconds(partial(batch.apply, _square, (square,), (), batch.Layout(1, 1, "float64", False)), 9)


def _square(matrix):
    return jnp.matmul(matrix, matrix.T, preferred_element_type=jnp.promote_types(matrix.dtype, "int32"))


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
