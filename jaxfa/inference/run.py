"""The options that say where and how a long job runs."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, Self, TypedDict

import numpy as np

from jaxfa import batch
from jaxfa.errors import choice, known_options, optional_flag, whole_number

MOST_THREADS = 1024


class RunOptions(TypedDict, total=False):
    """`jaxfa.bootstrap` describes them."""

    device: object
    chunk_size: int | None
    threads: int | None
    progress: bool | None


class ResamplingOptions(RunOptions, total=False):
    align: str
    start: str


@dataclass(frozen=True)
class Run:
    device: batch.Placement
    device_given: bool = False
    chunk_size: int | None = None
    threads: int | None = None
    progress: bool | None = None

    @staticmethod
    def of(options: RunOptions, unknowns: float = 0) -> Run:
        """For a job with so many unknowns in all, which decides whether it is worth an accelerator."""
        chunk_size, threads, progress = options.get("chunk_size"), options.get("threads"), options.get("progress")
        return Run(
            batch.Placement.for_many(options.get("device"), unknowns),
            batch.is_chosen(options.get("device")),
            None if chunk_size is None else whole_number("chunk_size", chunk_size, 1),
            None if threads is None else whole_number("threads", threads, 1, MOST_THREADS),
            optional_flag("progress", progress),
        )

    def on(self, device: batch.Placement) -> Self:
        return replace(self, device=device)

    def on_cpu(self) -> Self:
        return self.on(batch.Placement.for_one_problem().with_float64())

    def pace(self, label: str) -> dict[str, Any]:
        return {"threads": self.threads, "progress": self.progress, "label": label}

    def map[Result](
        self, work: Callable[[np.ndarray], Result], numbers: np.ndarray, layout: batch.Layout, label: str
    ) -> Result:
        """`work` for chunks of the numbers, joined. It runs in this process alone, and Ctrl-C stops it."""
        with batch.using(self.device.local()):
            size = min(self.chunk_size or layout.capacity, layout.capacity)
            return batch.in_chunks(work, numbers, size, **self.pace(label))


@dataclass(frozen=True, kw_only=True)
class ResamplingSettings(Run):
    replicates: int
    seed: int | None
    align: str
    start: str

    @classmethod
    def checked(cls, options: ResamplingOptions, replicates: int, seed: int | None, unknowns_each: int) -> Self:
        known_options(options, ResamplingOptions)
        return cls(
            **vars(Run.of(options, replicates * unknowns_each)),
            replicates=replicates,
            seed=seed,
            align=choice("align", options.get("align", "permutation"), ("permutation", "procrustes")),
            start=choice("start", options.get("start", "auto"), ("auto", "warm", "cold")),
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"device": self.device.platform}
