"""Building scales by dropping the worst item and refitting."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from jaxfa import batch
from jaxfa.core import Solution
from jaxfa.display.cells import Style
from jaxfa.display.report import Report
from jaxfa.errors import InputError, listed, number_between, warn_once, whole_number
from jaxfa.measurement.loadings import THRESHOLD
from jaxfa.models.efa.assignment import Assignment, assign
from jaxfa.models.efa.efa import refitted
from jaxfa.models.efa.fit import Fit, checked_exploratory
from jaxfa.results.base import Tabled, frozen, numbered


def refine(
    fit: Fit,
    *,
    threshold: float = THRESHOLD,
    gap: float | None = None,
    least_communality: float = 0.0,
    fewest_items: int = 3,
) -> Refinement:
    """Drop one item at a time, and refit the same rows, until every item meets the rules of `assign`.

    The worst item is the weakest of those that load nowhere; failing that, the one with the least gap among those
    that cross-load; and failing that, the one with the least communality. Factors that have names keep them,
    with their order and signs.

    Args:
        least_communality: A further rule, as a share of the item's variance.
        fewest_items: An item stays if its factor would be left with fewer than these.
    """
    checked_exploratory(fit)
    least = least_communality and number_between("least_communality", least_communality, 0, 1)
    fewest, steps, stopped = whole_number("fewest_items", fewest_items, 1), [], ""
    while len(faults := _faults(fit, assignment := assign(fit, threshold=threshold, gap=gap), least)):
        sizes = assignment.items["factor"].value_counts()
        if not len(spare := faults[faults["factor"].map(sizes) > fewest]):
            stopped = f"Dropping {listed(faults.index)} would leave a factor with fewer than {fewest} items"
            break
        try:
            fit = _without(fit, spare.index[0])
        except InputError as error:
            stopped = f"The model cannot be fitted without {spare.index[0]!r} ({error})"
            break
        steps.append(spare.iloc[:1])
    log = pd.concat([faults.iloc[:0], *steps]).reset_index().rename(index=lambda step: step + 1).rename_axis("step")
    notes = (f"The rules do not yet hold. {stopped}. Consider fewer factors.",) if stopped else ()
    result = Refinement(fit, assignment, log, not stopped, notes + fit.notes)
    warn_once(result.notes, converged=fit.converged)
    return result


def _without(fit: Fit, item: str) -> Fit:
    rest = [name for name in fit.variables if name != item]
    shorter = refitted(fit, fit.source.again(rest))
    if fit.labels.factors == numbered("F", len(fit.factors)):
        return shorter
    model = shorter.model
    assert model
    solution = batch.repeat(Solution(shorter.loadings, shorter.phi, shorter.rotation_matrix), 1)
    matched = model.rotator.aligned(solution, fit.to_frame().loc[rest].to_numpy())
    loadings, phi, matrix = map(frozen, batch.take(matched, 0))
    model = replace(model, reference=loadings)
    return replace(shorter, loadings=loadings, phi=phi, rotation_matrix=matrix, model=model).named(*fit.factors)


def _faults(fit: Fit, assignment: Assignment, least: float) -> pd.DataFrame:
    """The items that break a rule, worst first."""
    items = assignment.items.assign(communality=fit.communalities / fit.matrix.diagonal())
    sizes = items["loading"].abs()
    kinds = [items.index.isin(names) for names in (assignment.loading_nowhere, assignment.cross_loading)]
    kinds.append(items["communality"].to_numpy() < least)
    order = np.lexsort(
        (np.select(kinds, [sizes, sizes - items["second"], items["communality"]]), np.select(kinds, [0, 1, 2]))
    )
    items["reason"] = items["problem"].mask(items["problem"] == "", "low communality")
    has_problem: np.ndarray = np.any(kinds, axis=0)
    worst_first: np.ndarray = order[has_problem[order]]
    return items.iloc[worst_first][["reason", "factor", "loading", "second", "communality"]]


@dataclass(frozen=True, eq=False, repr=False)
class Refinement(Tabled):
    fit: Fit  # of the items that remain
    assignment: Assignment
    log: pd.DataFrame  # each item dropped, with its reason and its numbers in the fit before
    satisfied: bool  # whether the rules hold
    notes: tuple[str, ...]

    NUMBERS = ("dropped", "satisfied", "scales")
    FRAMES = ("log",)

    @property
    def dropped(self) -> list[str]:
        return list(self.log["variable"])

    @property
    def scales(self) -> dict[str, list[str]]:
        return self.assignment.scales

    def report(self, style: Style) -> Report:
        facts = {"Rules": self.assignment.rules, "Items": f"{len(self.fit.variables)} kept, {len(self.log)} dropped"}
        steps = {"Dropped": style.table(self.log)} if len(self.log) else {}
        return Report("Scale refinement", facts, steps | self.assignment.report(style).tables, self.notes)
