"""Standard errors and intervals for each of a stack of fits. The data sets are shared among the threads."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
import pandas as pd

from jaxfa import batch
from jaxfa.core import Status
from jaxfa.core.status import usable
from jaxfa.display.cells import Style
from jaxfa.display.report import Report
from jaxfa.errors import InputError, choice
from jaxfa.inference.fit import ModelFit
from jaxfa.inference.intervals import Interval, tails
from jaxfa.inference.resampled import Resampled
from jaxfa.inference.run import Run
from jaxfa.inference.start_check import NEGLIGIBLE
from jaxfa.inference.uncertainty import Uncertainty
from jaxfa.limits import require_memory
from jaxfa.results.base import Estimates, Labels, frozen
from jaxfa.results.printing import Printed

CHECKED_TOGETHER = 4  # data sets, whose pilots hold enough replicates to show a rate of 1%
DATA_SETS_IN_CHUNK = 4


class Stack(ABC):
    """Fits of one model to many data sets."""

    status: np.ndarray
    labels: Labels
    loadings: np.ndarray

    def __len__(self) -> int:
        return len(self.status)

    def __iter__(self) -> Iterator[ModelFit]:
        return map(self.__getitem__, range(len(self)))

    @abstractmethod
    def __getitem__(self, number: int) -> ModelFit: ...

    @abstractmethod
    def bare(self, number: int) -> ModelFit:
        """Enough of a fit to resample or score, which is made several times as soon."""

    @property
    @abstractmethod
    def most_cases(self) -> int:
        """In any one data set."""

    @abstractmethod
    def most_doubtful_first(self) -> np.ndarray:
        """The numbers of the fits, by how likely a replicate is to have a better optimum than the estimate's."""


@dataclass(frozen=True, eq=False, repr=False)
class Each[Result](Printed):
    """`result[i]` is the ordinary result for one data set. Any that has none is NaN in the arrays."""

    fits: Stack
    _results: Sequence[Result | InputError]
    _run: Run

    def __post_init__(self) -> None:
        if all(isinstance(result, InputError) for result in self._results):
            raise cast(InputError, self._results[int(usable(self.fits.status).argmax())])

    def __len__(self) -> int:
        return len(self._results)

    def __getitem__(self, number: int) -> Result:
        if isinstance(result := self._results[number], InputError):
            raise InputError(f"Data set {number}: {result}")
        return result

    @property
    def notes(self) -> tuple[str, ...]:
        notes = {number: self._note(result) for number, result in enumerate(self._results)}
        if not (noted := [number for number, note in notes.items() if note]):
            return ()
        return (
            f"{len(noted):,} of {len(self):,} data sets have notes. That of data set {noted[0]}: {notes[noted[0]]}",
        )

    @staticmethod
    def _note(result: Any) -> str:
        return f"It has no result. {result}" if isinstance(result, InputError) else " ".join(result.notes)

    def stacked(self, array_of: Callable[[Result], np.ndarray]) -> np.ndarray:
        """One array of each result, padded with NaN to the longest. If none has it, the first says why."""
        arrays = in_threads(lambda number: array_of(self[number]), np.arange(len(self)), self._run)
        if not (present := [array for array in arrays if not isinstance(array, InputError)]):
            raise arrays[0]
        shape = np.max([array.shape for array in present], axis=0)
        whole = np.full((len(self), *shape), np.nan, np.result_type(present[0], np.float32))
        for place, array in zip(whole, arrays, strict=True):
            if not isinstance(array, InputError):
                place[: len(array)] = array
        return frozen(whole)


def in_threads[Result](work: Callable[[int], Result], numbers: np.ndarray, run: Run) -> list[Any]:
    """The result for each data set, or the reason why it has none."""

    def attempt(number: int) -> Result | InputError:
        try:
            return work(number)
        except InputError as error:
            return error.with_traceback(None)

    def of_chunk(chunk: np.ndarray) -> list:
        return list(map(attempt, chunk.tolist()))

    chunks = batch.each_chunk(of_chunk, numbers, DATA_SETS_IN_CHUNK, **run.pace("Data sets"))
    return [result for _, results in chunks for result in results]


def errors_of_each(
    fits: Stack,
    fit_of: Callable[[int], ModelFit],
    method: Callable[[ModelFit, Any], Uncertainty],
    options: Any,
    replicates: int = 0,
) -> ManyErrors:
    """`method` gives the errors of one fit under some options, from so many replicates.

    The starts are checked for the most doubtful data sets first. Once some in a row need none but the estimate, the
    rest are not checked.
    """
    require_memory(16 * replicates * fits.loadings.size, "Keeping every replicate", len(fits), "data sets")
    run, waiting, results = Run.of(options), fits.most_doubtful_first(), dict[int, Any]()

    def of_one(options: Any, number: int) -> Uncertainty:
        return method(fit_of(number), options)

    own = options | {"threads": 1, "progress": False}
    count = CHECKED_TOGETHER if replicates and options.get("start", "auto") == "auto" else len(fits)
    while len(waiting):
        numbers, waiting = waiting[:count], waiting[count:]
        made = in_threads(partial(of_one, own), numbers, run)
        results.update(zip(numbers.tolist(), made, strict=True))
        checks = [result.check for result in made if isinstance(result, Resampled)]
        if checks and sum(one.bettered for one in checks) <= NEGLIGIBLE * sum(one.checked for one in checks):
            own, count = own | {"start": "warm"}, len(fits)
        else:
            count = max(count, len(results) // 2)
    return ManyErrors(fits, [results[number] for number in range(len(fits))], run)


@dataclass(frozen=True, eq=False, repr=False)
class ManyErrors(Each[Uncertainty]):
    """Each array has the data sets on its first axis."""

    @cached_property
    def se(self) -> Estimates:
        return self._estimates(lambda result: result.se)

    @cached_property
    def bias(self) -> Estimates:
        return self._estimates(lambda result: result.bias)

    @cached_property
    def replicates(self) -> Estimates:
        return self._estimates(lambda result: result.replicates)

    @cached_property
    def status(self) -> np.ndarray:
        """Data sets x replicates, with the code for missing where there is no replicate."""
        codes = self.stacked(lambda result: result.status)  # type: ignore[attr-defined]
        return frozen(np.nan_to_num(codes, nan=Status.MISSING).astype(np.int32))

    def interval(self, level: float = 0.95, *, method: str | None = None) -> Interval:
        """As for one fit."""
        tails(level)
        lower = self._estimates(lambda result: result.interval(level, method=method).lower)
        upper = self._estimates(lambda result: result.interval(level, method=method).upper)
        return Interval(lower, upper, level, method or "auto")

    def _estimates(self, part: Callable[[Any], Estimates]) -> Estimates:
        def of_quantity(name: str) -> np.ndarray:
            return self.stacked(lambda result: getattr(part(result), name))

        return Estimates(of_quantity, self.fits.labels)

    def to_frame(self, quantity: str = "loadings", *, level: float = 0.95, method: str | None = None) -> pd.DataFrame:
        """A row for each data set and cell: its estimate, standard error and interval."""
        quantity, (lower, upper, *_) = (
            choice("quantity", quantity, self.se.QUANTITIES),
            self.interval(level, method=method),
        )
        parts = {"estimate": self._estimates(lambda result: result.fit), "se": self.se, "lower": lower, "upper": upper}
        cells = pd.concat(
            [pd.Series(0, self.fits.labels.cells(quantity))] * len(self), keys=range(len(self)), names=["dataset"]
        )
        return pd.DataFrame({name: getattr(part, quantity).ravel() for name, part in parts.items()}, cells.index)

    def report(self, style: Style) -> Report:
        known = ~np.isnan(self.se.loadings).all(axis=(1, 2))
        mean = self.fits.labels.frame("loadings", self.se.loadings[known].mean(axis=0))
        tables = {"Mean standard errors of the loadings": style.table(mean, more=1)}
        return Report(f"Standard errors for {len(self):,} data sets", tables=tables, notes=self.notes)
