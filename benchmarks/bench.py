"""What the suites share: data, clocks, the R peers and the tables."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from jaxfa.limits import available_cores

SHAPES = {"holzinger9": (301, 9, 3), "bfi": (2436, 25, 5), "spi": (4000, 135, 27)}
LONG_WAIT = 5  # seconds; a peer that takes longer has to be beaten by the first call too


def simulate(rows: int, variables: int, factors: int, *, strength: float = 0.65, seed: int = 0) -> pd.DataFrame:
    """Six-point items with small cross-loadings, on factors that correlate 0.25."""
    random = np.random.default_rng(seed)
    pattern = random.normal(0, 0.15 / factors**0.5, (variables, factors))
    pattern[np.arange(variables), np.arange(variables) % factors] = strength + random.uniform(-0.12, 0.12, variables)
    common = pattern @ (0.25 + 0.75 * np.eye(factors)) @ pattern.T
    np.fill_diagonal(common, np.maximum(1, common.diagonal() + 0.2))
    scores = random.multivariate_normal(np.zeros(variables), common, rows, method="cholesky")
    return pd.DataFrame(np.digitize(scores, [-1.5, -0.9, -0.3, 0.3, 1.0]) + 1).add_prefix("item")


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The median time of some calls, after one that compiles."""
    work()
    return statistics.median(once(work) for _ in range(repeats))


def once(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def peak_gibibytes() -> float:
    """Of this process so far, on Linux. `getrusage` would count its parent's too."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**20


def duration(value: float | None) -> str:
    if value is None:
        return ""
    scale, unit = (1, "s") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "µs")
    return f"{value * scale:.3g} {unit}"


def header(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    print("|" + "---|" * len(columns))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def run_r(rscript: str, script: str, *arguments: object, **variables: str) -> list[float]:
    """The numbers on the last line that a script in this folder prints. Each of R's processes gets one thread."""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"} | variables
    command = [rscript, Path(__file__).with_name(script), *map(str, arguments)]
    printed = subprocess.check_output(command, env=environment, text=True)
    return [float(word) for word in printed.strip().splitlines()[-1].split()]


@dataclass
class Bench:
    data: Path | None
    rscript: str | None
    scratch: Path
    missed: list[str] = field(default_factory=list)

    def file(self, name: str) -> Path:
        if self.data:
            return self.data / f"{name}.csv"
        return self.saved(name, simulate(*SHAPES[name]))

    def saved(self, name: str, frame: pd.DataFrame) -> Path:
        frame.to_csv(self.scratch / f"{name}.csv", index=False)
        return self.scratch / f"{name}.csv"

    def peer(self, job: str, file: Path, factors: int, count: int, **variables: str) -> float | None:
        """Wall-clock seconds for each of `count` runs of a job in peers.R, shared among the cores."""
        if not self.rscript:
            return None
        return run_r(self.rscript, "peers.R", job, file, factors, count, available_cores(), **variables)[-1] / count

    def ratio(self, name: str, peer: float | None, ours: float, target: float | None = None) -> str:
        if peer is None:
            return ""
        if target and peer / ours < target:
            self.missed.append(name)
        return f"{peer / ours:,.{int(peer / ours < 10) + int(peer / ours < 1)}f}x" + (
            f" (target {target:g}x)" if target else ""
        )

    def check_first_call(self, name: str, peer: float | None, first: float) -> None:
        if peer and LONG_WAIT < peer < first:
            self.missed.append(f"{name} first call")
