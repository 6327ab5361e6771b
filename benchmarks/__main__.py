"""Time jaxfa beside R in one run, both on all cores, and print Markdown tables."""

import argparse
import os
import platform
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import jax

from benchmarks import (
    accelerator,
    around,
    calibration,
    components,
    confirmatory,
    correlations,
    coverage,
    groups,
    hard,
    items,
    lean,
    memory,
    posterior,
    reading,
    resampling,
    retention,
    rotation,
    sequence,
    stacks,
    stages,
    startup,
    wide,
)
from benchmarks.bench import Bench
from jaxfa.limits import available_cores

SUITES = {
    "bootstrap": resampling.bootstrap,
    "hard": hard.hard,
    "sequence": sequence.sequence,
    "startup": startup.startup,
    "commands": startup.commands,
    "scaling": resampling.scaling,
    "rotation": rotation.random_starts,
    "errors": rotation.errors,
    "around": around.around,
    "cfa": confirmatory.confirmatory,
    "ifa": items.items,
    "lcfa": items.classes,
    "groups": groups.groups,
    "posterior": posterior.posterior,
    "components": components.components,
    "correlations": correlations.correlations,
    "reading": reading.reading,
    "stages": stages.stages,
    "wide": wide.wide,
    "stacks": stacks.stacks,
    "recipe": stacks.recipe,
    "memory": memory.memory,
    "accelerator": accelerator.accelerator,
    "other_models": accelerator.other_models,
    "lean": lean.lean,
    "retention": retention.retention,
    "coverage": coverage.coverage,
    "calibration": calibration.calibration,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--data", type=Path, help="a folder with bfi.csv and spi.csv (default: simulate them)")
    parser.add_argument("--rscript", default=shutil.which("Rscript"), help="without it, only jaxfa is timed")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"unknown suites: {', '.join(unknown)}")
    os.environ["JAXFA_NO_CACHE"] = "1"  # so that a first call is one. A suite that times the cache makes its own
    warnings.simplefilter("ignore")
    print(f"Python {platform.python_version()}, JAX {jax.__version__} on {jax.default_backend()}, ", end="")
    print(f"{available_cores()} cores, {'real' if options.data else 'simulated'} data")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.data, options.rscript, Path(scratch))
        for name in options.suites or SUITES:
            SUITES[name](bench)
    print(f"\nTargets missed: {', '.join(bench.missed) or 'none'}." + " R was not timed." * (not options.rscript))
    return bool(bench.missed)


if __name__ == "__main__":
    sys.exit(main())
