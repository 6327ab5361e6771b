"""Factor scores for each of a stack of fits."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jaxfa.display.cells import Style
from jaxfa.display.report import Report
from jaxfa.errors import InputError
from jaxfa.inference.fit import ModelFit
from jaxfa.inference.run import Run
from jaxfa.inference.stacks import Each, Stack, in_threads


def scores_of_each(fits: Stack, data: Any, scored: Callable[[ModelFit, Any], Any]) -> ManyScores:
    is_stack = isinstance(data, list | tuple) or np.ndim(data) == 3
    if data is not None and not (is_stack and len(data) == len(fits)):
        raise InputError(f"Give a table of new rows for each of the {len(fits):,} fits, or score one with fits[i].")
    run = Run.of({})
    results = in_threads(
        lambda number: scored(fits.bare(number), None if data is None else data[number]), np.arange(len(fits)), run
    )
    return ManyScores(fits, results, run)


@dataclass(frozen=True, eq=False, repr=False)
class ManyScores(Each):
    """Each array has the data sets on its first axis."""

    @cached_property
    def values(self) -> np.ndarray:
        """Data sets x rows x factors. One with fewer rows than the longest ends in NaN."""
        return self.stacked(lambda scores: scores.values)

    @cached_property
    def weights(self) -> np.ndarray:
        return self.stacked(lambda scores: scores.weights)

    @cached_property
    def determinacy(self) -> np.ndarray:
        return self.stacked(lambda scores: scores.determinacy)

    @cached_property
    def reliability(self) -> np.ndarray:
        return self.stacked(lambda scores: scores.reliability)

    def to_frame(self) -> pd.DataFrame:
        """The scores, by data set and row."""
        scored = {number: one for number, one in enumerate(self._results) if not isinstance(one, InputError)}
        return pd.concat({number: one.to_frame() for number, one in scored.items()}, names=["dataset"])

    def report(self, style: Style) -> Report:
        means = {name: pd.DataFrame(getattr(self, name)).mean() for name in ("determinacy", "reliability")}
        table = style.numbers(pd.DataFrame(means).set_axis(list(self.fits.labels.factors)).T)
        return Report(f"Factor scores for {len(self):,} data sets", tables={"Mean quality": table}, notes=self.notes)
