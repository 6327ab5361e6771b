"""Which factor each item belongs to."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxfa.display.cells import Style, band, by_factor
from jaxfa.display.report import Report
from jaxfa.errors import InputError, number_between
from jaxfa.measurement.loadings import THRESHOLD
from jaxfa.models.efa.solution import Rotated
from jaxfa.results.base import Tabled

COMREY_LEE = {"excellent": 0.71, "very good": 0.63, "good": 0.55, "fair": 0.45, "poor": 0.32}
NOWHERE, CROSS = "loads nowhere", "cross-loads"


def assign(fit: Any, *, threshold: float = THRESHOLD, gap: float | None = None) -> Assignment:
    """Give each item to the factor that it loads most on, if it meets the rules.

    After a bifactor rotation the rules concern the group factors, and an item may load on the general factor alone.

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
    loadings, rows = fit.standardised_loadings, np.arange(len(fit.variables))
    home = np.abs(fit.group_loadings).argmax(axis=1)
    sizes = np.sort(np.abs(np.pad(fit.group_loadings, ((0, 0), (0, 1)))), axis=1)
    first, second = sizes[:, -1], sizes[:, -2]
    crossing = (first >= threshold) & (second >= threshold if gap is None else first - second < gap)
    on_general = (np.abs(loadings) >= threshold) & ~fit.is_group_factor
    if fit.general_factor is not None:
        general_only = on_general.any(axis=1) & (first < threshold)
        home, second = np.where(general_only, fit.general_factor, home), np.where(general_only, first, second)
    own = loadings[rows, home]
    problems = np.where(np.abs(own) < threshold, NOWHERE, np.where(crossing, CROSS, ""))
    at_home = home[:, None] == np.arange(len(fit.factors))
    keys = fit.keyed((at_home | on_general) & (problems == "")[:, None], loadings)
    columns = {
        "factor": np.array(fit.factors)[home],
        "loading": own,
        "second": second,
        "label": [band(abs(loading), COMREY_LEE, "negligible") for loading in own],
        "problem": problems,
    }
    items = pd.DataFrame(columns, pd.Index(fit.variables, name="variable"))
    order = by_factor(fit.group_loadings)
    return Assignment(items, fit.labels.frame("loadings", keys.astype(int)), threshold, gap, order)


@dataclass(frozen=True, eq=False, repr=False)
class Assignment(Tabled):
    items: pd.DataFrame  # each one's nearest factor, loading, next largest size, Comrey and Lee's label and problem
    keys: pd.DataFrame  # variables x factors: 1 or -1 for the items of each scale, and 0 for the others
    threshold: float
    gap: float | None
    _order: np.ndarray

    NUMBERS = ("scales", "reversed", "threshold", "gap")
    FRAMES = ("items", "keys")
    notes = ()

    @property
    def factors(self) -> list[str]:
        return list(self.keys.columns)

    @property
    def scales(self) -> dict[str, list[str]]:
        """The items of each factor that meet the rules."""
        return {factor: list(self.keys.index[self.keys[factor] != 0]) for factor in self.factors}

    @property
    def reversed(self) -> list[str]:
        """Those of them that count negatively in the scale of their own factor."""
        return [str(item) for item, factor in self.items["factor"].items() if self.keys[factor][item] < 0]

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
