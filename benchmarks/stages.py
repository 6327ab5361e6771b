"""Each stage of a warm replicate on one core, beside the time of its arithmetic at the core's best rate."""

import os
from contextlib import contextmanager
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import psutil
from threadpoolctl import threadpool_limits

import jaxfa
from benchmarks.bench import SHAPES, Bench, duration, header, row, seconds
from jaxfa.inference import driver


@contextmanager
def on_one_core():
    """XLA shares a large product among its own threads, whatever it is told."""
    cores = os.sched_getaffinity(0)

    def allow(allowed: set[int]) -> None:
        for thread in psutil.Process().threads():
            os.sched_setaffinity(thread.id, allowed)

    allow({min(cores)})
    try:
        yield
    finally:
        allow(cores)


@on_one_core()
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
    left, right = np.random.default_rng(0).integers(0, 5, (2, 512, 4096)).astype(dtype)
    with jax.enable_x64(True):
        product = jax.jit(partial(jnp.inner, preferred_element_type=jnp.promote_types(dtype, "int32")))
        work = partial(product, jnp.asarray(left), jnp.asarray(right))
        return 2 * 512 * left.size / seconds(lambda: work().block_until_ready(), 9)


def measured(data, factors: int) -> list[tuple[str, str, float, float]]:
    """Only the matrix products and the inverses are counted, as two operations for each term."""
    fit, likely = (jaxfa.efa(data, factors, method=method) for method in ("minres", "ml"))
    (p, k), count = fit.loadings.shape, fit.model.layout.capacity
    draw = partial(fit.source.resamples(0).moments, np.arange(count))
    moments, found = draw(), []

    @threadpool_limits.wrap(1)
    def add(stage: str, work: partial, operations: float):
        result = work()
        iterations = result.outcome.iterations.mean() + 1 if hasattr(result, "outcome") else None
        found.append(
            (stage, f"{iterations:.0f}" if iterations else "", seconds(work, 7) / count, operations * (iterations or 1))
        )
        return result

    add("draws and correlations", draw, fit.n * (p + 1) * (p + 2))
    quick, slow = (one.model.with_limits(tolerance=1e-7) for one in (fit, likely))
    extracted = add(
        "minres", partial(driver.warm, quick.extractor, moments), 2 * (p * p * k + 8 * p * k * k + 3 * k**3)
    )
    add("ML", partial(driver.warm, slow.extractor, moments), 2 * (p * p * k + 10 * p * k * k + 4 * k**3))
    rotated = add("oblimin", partial(driver.warm, quick.rotator, extracted.loadings), 2 * (2 * p * k * k + 7 * k**3))
    add("alignment", partial(quick.rotator.aligned, rotated.solution, quick.reference), 2 * (2 * p * k * k + 3 * k**3))
    return found
