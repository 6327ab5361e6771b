"""How well a mixture fits, by its likelihood."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from jaxfa.display.cells import Style
from jaxfa.display.report import Report
from jaxfa.responses.table import Responses
from jaxfa.results.base import Tabled, Test

CASES_PER_CELL = 5  # on average; in a sparser table the statistic is far from chi-square


def likelihood_ratio(
    responses: Responses, values: np.ndarray, weights: np.ndarray, log_likelihoods: np.ndarray
) -> tuple[float, float]:
    """The statistic of some distinct patterns, and the free cells of their table.

    Rows that lack the same variables have a table of their own, so it also tests that values are missing at random.
    """
    sizes = np.array([family.categories for family in responses.families], float)
    if not sizes.all():
        return np.nan, np.nan
    present, counts = ~np.isnan(values[weights > 0]), weights[weights > 0]
    keys = np.packbits(present, axis=1)
    _, first, table = np.unique(keys.view(f"V{keys.shape[1]}").ravel(), return_index=True, return_inverse=True)
    statistic = 2 * counts @ (np.log(counts / np.bincount(table, counts)[table]) - log_likelihoods[weights > 0])
    with np.errstate(over="ignore"):
        return float(statistic), float((np.where(present[first], sizes, 1).prod(axis=1) - 1).sum())


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodIndices(Tabled):
    """What does not apply is NaN, and `notes` says why."""

    log_likelihood: float
    free_parameters: int
    aic: float
    bic: float
    likelihood_ratio: float  # against the saturated table; also known as L squared or G squared
    df: float
    p_value: float
    notes: tuple[str, ...]

    NUMBERS = ("log_likelihood", "free_parameters", "aic", "bic", "likelihood_ratio", "df", "p_value")
    FRAMES = ("indices",)
    robust = False

    @classmethod
    def of(cls, n: int, value: float, free: int, statistic: float, cells: float, is_plain: bool) -> Self:
        test, notes = Test(statistic, cells - free), []
        if np.isnan(statistic):
            notes.append("There is a likelihood-ratio statistic only if every variable is categorical.")
        elif not is_plain:
            notes.append(
                "With weights, clusters or strata the likelihood ratio has no p-value, and BIC is a rough guide."
            )
        elif not CASES_PER_CELL * cells <= n:
            notes.append(
                "The table of answers is too sparse for a p-value. Compare models by BIC, and see the residuals."
            )
        else:
            test = Test.chi_square(statistic, cells - free)
        return cls(value, free, 2 * (free - value), float(free * np.log(n) - 2 * value), *test, tuple(notes))

    @property
    def chi_square(self) -> float:
        return self.likelihood_ratio

    @property
    def basis(self) -> str:
        is_table = np.isfinite(self.likelihood_ratio)
        return (
            "likelihood ratio against the table of answers"
            if is_table
            else "none, as not all variables are categorical"
        )

    @property
    def indices(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"value": [getattr(self, name) for name in self.NUMBERS]}, pd.Index(self.NUMBERS, name="index")
        )

    @property
    def facts(self) -> dict[str, str]:
        criteria = f"{self.free_parameters:,} parameters; AIC {self.aic:,.1f}, BIC {self.bic:,.1f}"
        facts = {"Log likelihood": f"{self.log_likelihood:,.2f}, with {criteria}"}
        if np.isfinite(self.likelihood_ratio):
            df = np.nan if np.isnan(self.p_value) and self.df else self.df
            facts["Likelihood ratio"] = str(Test(self.likelihood_ratio, df, self.p_value))
        return facts

    def report(self, style: Style) -> Report:
        return Report("Fit", self.facts, {}, self.notes)
