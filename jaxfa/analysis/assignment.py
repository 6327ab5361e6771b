"""Which factor each item belongs to."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxfa.analysis.solution import Rotated
from jaxfa.display.cells import Style, band, by_factor
from jaxfa.display.report import Report
from jaxfa.errors import InputError, number_between
from jaxfa.results.base import Tabled

THRESHOLD = 0.32  # a tenth of an item's variance
COMREY_LEE = {"excellent": 0.71, "very good": 0.63, "good": 0.55, "fair": 0.45, "poor": 0.32}
NOWHERE, CROSS = "loads nowhere", "cross-loads"


def assign(fit: Any, *, threshold: float = THRESHOLD, gap: float | None = None) -> "Assignment":
    """Give each item to the factor that it loads most on, if it meets the rules.

    Args:
        threshold: The least size of an item's largest loading.
        gap: The least amount by which that must exceed its second largest. Without one, the second must instead be
            below the threshold.

    >>> import jaxfa
    >>> assign(jaxfa.efa(jaxfa.example("holzinger9"), 3)).scales["F1"]
    ['x4', 'x5', 'x6']
    """
    if not isinstance(fit, Rotated):
        raise InputError(f"Items are assigned from the result of efa or rotate, not a {type(fit).__name__}.")
    threshold = threshold and number_between("threshold", threshold, 0, 1)
    gap = gap and number_between("gap", gap, 0, 1)
    loadings = fit.standardised_loadings
    home, sizes = np.abs(loadings).argmax(axis=1), np.sort(np.abs(np.pad(loadings, ((0, 0), (0, 1)))), axis=1)
    first, second = sizes[:, -1], sizes[:, -2]
    crossing = second >= threshold if gap is None else first - second < gap
    columns = {
        "factor": np.array(fit.factors)[home],
        "loading": loadings[np.arange(len(home)), home],
        "second": second,
        "label": [band(size, COMREY_LEE, "negligible") for size in first],
        "problem": np.where(first < threshold, NOWHERE, np.where(crossing, CROSS, "")),
    }
    items = pd.DataFrame(columns, pd.Index(fit.variables, name="variable"))
    return Assignment(items, fit.factors, threshold, gap, by_factor(loadings))


@dataclass(frozen=True, eq=False, repr=False)
class Assignment(Tabled):
    items: pd.DataFrame  # each one's nearest factor, loading, next largest size, Comrey and Lee's label and problem
    factors: list[str]
    threshold: float
    gap: float | None
    _order: np.ndarray

    NUMBERS = ("scales", "reversed", "threshold", "gap")
    FRAMES = ("items",)
    notes = ()

    @property
    def scales(self) -> dict[str, list[str]]:
        """The items of each factor that meet the rules."""
        sound = self.items[self.items["problem"] == ""]
        return {factor: list(sound.index[sound["factor"] == factor]) for factor in self.factors}

    @property
    def reversed(self) -> list[str]:
        """Those of them whose loading is negative."""
        return list(self.items.index[(self.items["problem"] == "") & (self.items["loading"] < 0)])

    @property
    def cross_loading(self) -> list[str]:
        return list(self.items.index[self.items["problem"] == CROSS])

    @property
    def loading_nowhere(self) -> list[str]:
        return list(self.items.index[self.items["problem"] == NOWHERE])

    @property
    def rules(self) -> str:
        second = "no other" if self.gap is None else f"{self.gap:g} more than any other"
        return f"one loading of at least {self.threshold:g}, and {second}"

    def report(self, style: Style) -> Report:
        return Report("Assignment", {"Rules": self.rules}, {"Items": style.table(self.items.iloc[self._order])})
