"""Long runs on a GPU or TPU, with default settings. They need neither R nor the network."""

from collections.abc import Iterator
from functools import partial

import jax

import jaxfa
from benchmarks.bench import SHAPES, Bench, duration, header, once, row
from benchmarks.resampling import resampled
from jaxfa.batch import handover

RUNS = {"bfi": (1_000_000, 1.5), "spi": (100_000, 20)}  # replicates, and the target in seconds on an H100
FIRST_CALL = 15  # the target for bfi
LATER_CALLS = 3  # a job that the CPU does in less time than compiling would take has to recur to be handed over


def accelerator(bench: Bench) -> None:
    device = jax.devices()[0]
    if device.platform == "cpu":
        print("\nJAX finds no GPU or TPU, so none was timed.")
        return
    title = f"Default settings, with {jax.local_device_count()} x {device.device_kind}"
    header(title, "Job", "Start", "First call", "Later calls", "Target")
    for name, (replicates, target) in RUNS.items():
        fit = jaxfa.efa(jaxfa.read(bench.file(name)), SHAPES[name][2])
        calls = list(until_handed_over(fit, replicates))
        if calls[-1][0] > target or (name == "bfi" and calls[0][0] > FIRST_CALL):
            bench.missed.append(name)
        first, *later = (f"{duration(seconds)} ({boot.settings.device.platform})" for seconds, boot in calls)
        row(f"{replicates:,} of {name}", calls[0][1].check.start, first, ", ".join(later), duration(target))
    print(f"\nPeak memory on the device: {device.memory_stats()['peak_bytes_in_use'] / 2**30:.1f} GiB")


def until_handed_over(fit: jaxfa.Fit, replicates: int) -> Iterator[tuple[float, jaxfa.Bootstrap]]:
    """Timed calls, of which the last has found the accelerator's programs compiled."""
    results = []
    for _ in range(1 + LATER_CALLS):
        trials = [known.trial for known in handover._known.values() if known.trial]
        for trial in trials:
            trial.join()
        yield once(lambda: results.append(resampled(fit, replicates))), results.pop()
        if trials:
            break
    handover._known.clear()


def other_models(bench: Bench) -> None:
    """Each is forced onto each device in turn. By default it would take the faster."""
    if (platform := jax.default_backend()) == "cpu":
        return
    header("Time for each replicate", "Model of bfi", "Replicates", "CPU", platform.upper(), "Its first call")
    bfi = jaxfa.read(bench.file("bfi")).dropna()
    fits = {
        "ML": (lambda: jaxfa.efa(bfi, 5, method="ml"), 131_072),
        "polychoric": (lambda: jaxfa.efa(bfi, 5, correlation="polychoric"), 4096),
        "cfa": (lambda: jaxfa.cfa(jaxfa.efa(bfi, 5).to_syntax(), bfi), 8192),
        "lcfa": (lambda: jaxfa.lcfa(bfi.iloc[:, :10], 1), 256),
        "ifa": (lambda: jaxfa.ifa(bfi.iloc[:, :10], 2), 64),
        "epca": (lambda: jaxfa.epca(bfi.iloc[:, :10], 2, family="poisson"), 64),
    }
    for name, (fitted, replicates) in fits.items():
        run = partial(jaxfa.bootstrap, fitted(), replicates, start="warm", progress=False)
        _, cpu, first, later = (once(partial(run, device=device)) for device in ("cpu", "cpu", platform, platform))
        row(name, f"{replicates:,}", duration(cpu / replicates), duration(later / replicates), duration(first))
