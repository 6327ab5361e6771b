"""Starting a job on the CPU, and handing it to an accelerator once that has compiled and proved the faster."""

import logging
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from time import perf_counter

from jaxfa.batch.devices import SECONDS_TO_COMPILE

_known: dict[Hashable, Handover] = {}


@dataclass
class Handover:
    """What this process has measured of one kind of job."""

    chunk_size: int  # on the accelerator
    cpu_seconds: float = 0  # with the CPU's own compilation left out
    cpu_count: int = 0
    chunk_seconds: float | None = None  # on the accelerator, once it has compiled
    trial: threading.Thread | None = None

    @staticmethod
    def of(kind: Hashable, chunk_size: int) -> Handover:
        return _known.setdefault((kind, chunk_size), Handover(chunk_size))

    def is_due(self, remaining: int) -> bool:
        if self.chunk_seconds is None:
            return False
        return -(-remaining // self.chunk_size) * self.chunk_seconds < self._on_cpu(remaining)

    def watching(self, total: int, one_chunk: Callable[[], object]) -> Callable[[int], bool]:
        """A function to call with the size of each chunk that the CPU finishes. It says whether to stop."""
        remaining, last = total, None

        def finished(count: int) -> bool:
            nonlocal remaining, last
            remaining, now = remaining - count, perf_counter()
            if last is not None:
                self.cpu_seconds, self.cpu_count = self.cpu_seconds + now - last, self.cpu_count + count
            last = now
            # Compiling is worth its time once jobs of this kind, earlier ones included, cost the CPU as much.
            if self.trial is None and self.cpu_seconds + self._on_cpu(remaining) > SECONDS_TO_COMPILE:
                self.trial = threading.Thread(target=self._try, args=(one_chunk,))
                self.trial.start()
            return self.is_due(remaining)

        return finished

    def _on_cpu(self, count: int) -> float:
        return count * self.cpu_seconds / max(self.cpu_count, 1)

    def _try(self, one_chunk: Callable[[], object]) -> None:
        try:
            one_chunk()
            start = perf_counter()
            one_chunk()
            self.chunk_seconds = perf_counter() - start
        except Exception as error:  # a card that is full or faulty only costs time
            if threading.main_thread().is_alive():
                logging.getLogger("jaxfa").warning("jaxfa: staying on the CPU, since the accelerator failed: %s", error)
