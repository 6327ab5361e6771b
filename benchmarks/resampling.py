"""Bootstrap and jackknife throughput, once compiled."""

from functools import partial

import jaxfa
from benchmarks.bench import SHAPES, Bench, duration, header, once, row, seconds, simulate

REPLICATES, LONG_RUN = 2000, 10_000
TARGETS = {"holzinger9": (240, 150), "bfi": (90, 60), "spi": (50, 30)}  # minres, then ML
LONG_TARGETS = {"holzinger9": 300, "bfi": 150, "spi": 50}  # minres
PEER_REPLICATES = {"holzinger9": (2000, 400), "bfi": (1000, 100), "spi": (60, 8)}  # baseline, then psych


def resampled(fit: jaxfa.Fit, replicates: int = REPLICATES, seed: int = 0, start: str = "auto") -> jaxfa.Bootstrap:
    """A default bootstrap, with its check of the starts, through to errors and percentile intervals."""
    boot = jaxfa.bootstrap(fit, replicates, seed=seed, start=start, progress=False)
    interval = boot.interval(method="percentile")
    for estimates in (boot.se, interval.lower, interval.upper):
        _ = estimates.loadings, estimates.phi
    return boot


def bootstrap(bench: Bench) -> None:
    header(
        "Time for each bootstrap replicate",
        "Data",
        "Method",
        "Start",
        "jaxfa",
        "Baseline",
        "psych",
        "Over baseline",
        f"In a run of {LONG_RUN:,}, warm for spi",
    )
    for name, (_, _, factors) in SHAPES.items():
        file = bench.file(name)
        baseline, psych = (
            bench.peer(job, file, factors, count)
            for job, count in zip(("baseline", "psych"), PEER_REPLICATES[name], strict=True)
        )
        for method, target in zip(("minres", "ml"), TARGETS[name], strict=True):
            fit = jaxfa.efa(jaxfa.read(file), factors, method=method)
            start = resampled(fit, 50).check.start
            ours = seconds(partial(resampled, fit), repeats=1 if name == "spi" else 15) / REPLICATES
            long_run = partial(resampled, fit, LONG_RUN, start="warm" if name == "spi" else "auto")
            sustained = (once(long_run) if name == "spi" else seconds(long_run, repeats=5)) / LONG_RUN
            long_target = LONG_TARGETS[name] if method == "minres" else None
            peers = duration(baseline), duration(psych if method == "minres" else None)
            row(
                name,
                method,
                start,
                duration(ours),
                *peers,
                bench.ratio(f"{name} {method}", baseline, ours, target),
                f"{duration(sustained)}, {bench.ratio(f'long {name}', baseline, sustained, long_target)}",
            )


def scaling(bench: Bench) -> None:
    header(
        "Harder and larger models, simulated",
        "Rows x variables, factors",
        "Start",
        "jaxfa",
        "Baseline",
        "Over baseline",
    )
    cases = {
        "300 x 12, 3 weak": (simulate(300, 12, 3, strength=0.35), 3),
        "300 x 12, 5 where there are 3": (simulate(300, 12, 3), 5),
        "1,000 x 30, 8 where there are 6": (simulate(1000, 30, 6), 8),
        "1,000 x 60, 10": (simulate(1000, 60, 10), 10),
        "100,000 x 25, 5": (simulate(100_000, 25, 5), 5),
    }
    for name, (data, factors) in cases.items():
        baseline = bench.peer("baseline", bench.saved("case", data), factors, 100)
        fit = jaxfa.efa(data, factors)
        ours = seconds(partial(resampled, fit), repeats=1) / REPLICATES
        row(
            name,
            resampled(fit, 50).check.start,
            duration(ours),
            duration(baseline),
            bench.ratio(name, baseline, ours),
        )

    header("The jackknife of 25 variables and 5 factors", "Rows", "Time", "For each row")
    for rows in (1000, 10_000, 100_000):
        fit = jaxfa.efa(simulate(rows, 25, 5), 5)
        ours = seconds(lambda fit=fit: jaxfa.jackknife(fit, progress=False).se.loadings, repeats=1)
        row(f"{rows:,}", duration(ours), duration(ours / rows))
