"""Several fits side by side, as papers compare them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxfa.display.cells import Style
from jaxfa.display.report import Report
from jaxfa.errors import InputError
from jaxfa.inference.fit import ModelFit
from jaxfa.models.cfa.difference import difference_test
from jaxfa.results.base import Tabled, Test
from jaxfa.results.fit_table import fit_cells, fit_table, judged_kind


def compare_fits(*fits: ModelFit | Mapping[str, ModelFit] | Sequence[ModelFit]) -> CompetingFits:
    """A row of fit indices for each of some fits. Pass a dict to name them.

    A confirmatory model that is nested with the one before it gets their `difference_test`.

    >>> import jaxfa
    >>> data = jaxfa.example("holzinger9")
    >>> compare_fits({"two": jaxfa.efa(data, 2), "three": jaxfa.efa(data, 3)}).table["df"].tolist()
    [19, 12]
    """
    given: Any = fits[0] if len(fits) == 1 and isinstance(fits[0], Mapping | Sequence) else fits
    named = dict(given) if isinstance(given, Mapping) else {f"Model {at + 1}": fit for at, fit in enumerate(given)}
    if not named or not all(isinstance(fit, ModelFit) for fit in named.values()):
        raise InputError("compare_fits takes fits, such as the results of efa and cfa, or one dict of them by name.")
    models, indices = list(named.values()), [fit.indices for fit in named.values()]
    differences = list(map(_difference, [None, *models[:-1]], models, strict=True))
    table, notes = fit_table(dict(zip(map(str, named), indices, strict=True)), differences), []
    if len({(fit.n, frozenset(fit.variables)) for fit in models}) > 1:
        notes.append("The fits differ in their rows or variables, so their chi-squares cannot be compared.")
    if len(bases := dict.fromkeys(one.basis for one in indices if one.basis)) > 1:
        notes.append(f"The chi-squares are of different kinds: {'; '.join(bases)}.")
    if notes:
        table[["aic", "bic"]] = np.nan  # they rank only fits of one kind to the same data
    return CompetingFits(table, "; ".join(bases), tuple(notes))


def _difference(first: Any, second: Any) -> Test:
    with suppress(InputError):  # they are not nested
        return difference_test(first, second)
    return Test()


@dataclass(frozen=True, eq=False, repr=False)
class CompetingFits(Tabled):
    table: pd.DataFrame  # the columns `delta_...` test each model against the one above it
    basis: str
    notes: tuple[str, ...]

    NUMBERS = ("basis",)
    FRAMES = ("table",)

    def report(self, style: Style) -> Report:
        """It shows the robust indices, where there are any."""
        facts = {"Chi-square": self.basis} | ({"CFI, TLI, RMSEA": "robust"} if judged_kind(self.table) else {})
        if self.table["delta_df"].notna().any():
            facts["Difference"] = "the chi-square test against the model above"
        return Report("Competing models", facts, {"Fit of each model": fit_cells(style, self.table)}, self.notes)
