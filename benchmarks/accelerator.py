"""Long runs on a GPU or TPU. They need neither R nor the network."""

from functools import partial

import jax

import jaxfa
from benchmarks.bench import SHAPES, Bench, duration, header, once, row, simulate
from benchmarks.resampling import resampled

RUNS = {"bfi": (1_000_000, 3), "spi": (100_000, 20)}  # replicates, and the target in seconds on an H100


def accelerator(bench: Bench) -> None:
    device = jax.devices()[0]
    if device.platform == "cpu":
        print("\nJAX finds no GPU or TPU, so none was timed.")
        return
    header(
        f"On {jax.local_device_count()} x {device.device_kind}",
        "Job",
        "Start",
        "First call",
        "Later calls",
        "Each",
        "Target",
    )

    def timed(name: str, run: partial, count: int, target: float | None = None) -> None:
        results = []
        first, *later = (once(lambda: results.append(run().check.start)) for _ in range(3))
        if target and max(later) > target:
            bench.missed.append(name)
        row(name, results[0], duration(first), duration(max(later)), duration(max(later) / count), duration(target))

    dtypes = ("float32",) if device.platform == "tpu" else ("float64", "float32")
    for name, (replicates, target) in RUNS.items():
        for dtype in dtypes:
            fit = jaxfa.efa(jaxfa.read(bench.file(name)), SHAPES[name][2], dtype=dtype)
            timed(f"{replicates:,} of {name}, {dtype}", partial(resampled, fit, replicates), replicates, target)
    bfi = jaxfa.read(bench.file("bfi"))
    others = {
        "bfi by ML": (jaxfa.efa(bfi, 5, method="ml"), 1_000_000),
        "polychoric bfi": (jaxfa.efa(bfi, 5, correlation="polychoric"), 50_000),
        "1,000 x 30 with 8 factors for 6": (jaxfa.efa(simulate(1000, 30, 6), 8), 8000),
    }
    for name, (fit, replicates) in others.items():
        timed(f"{replicates:,} of {name}", partial(resampled, fit, replicates), replicates)
    print(f"\nPeak memory on the device: {device.memory_stats()['peak_bytes_in_use'] / 2**30:.1f} GiB")
