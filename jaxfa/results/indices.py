"""How well a model fits: the indices that follow from a chi-square, and those of an exploratory fit."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from jaxfa.display.cells import Style, band
from jaxfa.display.report import Report
from jaxfa.errors import refuse_given
from jaxfa.results.base import Tabled, Test

RMSEA_BANDS = {"poor": 0.1, "mediocre": 0.08, "fair": 0.05}  # Browne and Cudeck (1993); MacCallum and others (1996)
RMSEA_LEVEL = 0.9
LARGE_RESIDUAL = 0.05
SATURATED = "With no degrees of freedom, the model has no p-value, RMSEA or TLI."


@dataclass(frozen=True, eq=False, repr=False)
class Indices(Tabled):
    """An index that does not apply is NaN, and `notes` says why."""

    test: Test
    baseline: Test  # of the model in which nothing correlates
    cases: float  # what the RMSEA divides by
    aic: float
    bic: float
    srmr: float
    large_residuals: float  # the share of the residual correlations that are beyond 0.05
    basis: str  # what the chi-square is
    notes: tuple[str, ...]
    flags: dict[str, list[str]] = field(default_factory=dict)
    scaling: float = 1.0  # what a robust chi-square was divided by

    MEASURES = (
        *("chi_square", "df", "p_value", "rmsea", "rmsea_lower", "rmsea_upper"),
        *("tli", "cfi", "srmr", "large_residuals", "aic", "bic"),
    )
    NUMBERS = (*MEASURES, "rmsea_band", "basis", "flags")
    FRAMES = ()

    @property
    def chi_square(self) -> float:
        return self.test.statistic

    @property
    def df(self) -> float:
        return self.test.df

    @property
    def p_value(self) -> float:
        return self.test.p_value

    @property
    def rmsea(self) -> float:
        return self._rmsea(np.maximum(self.chi_square - self.df, 0))

    @property
    def rmsea_lower(self) -> float:
        """Of the 90% interval, from the noncentral chi-square distribution."""
        return self._rmsea(self._noncentrality((1 + RMSEA_LEVEL) / 2))

    @property
    def rmsea_upper(self) -> float:
        return self._rmsea(self._noncentrality((1 - RMSEA_LEVEL) / 2))

    @property
    def rmsea_band(self) -> str:
        return band(self.rmsea, RMSEA_BANDS, "close")

    @property
    def tli(self) -> float:
        null = self.baseline.statistic / self.baseline.df
        return (null - self.chi_square / self.df) / (null - 1) if self.df else np.nan

    @property
    def cfi(self) -> float:
        excess = np.maximum(self.chi_square - self.df, 0)
        return float(1 - excess / np.max([self.baseline.statistic - self.baseline.df, excess, 1e-300]))

    def _rmsea(self, noncentrality: float) -> float:
        return float(np.sqrt(noncentrality / self.df / self.cases)) if self.df else np.nan

    def _noncentrality(self, below: float) -> float:
        """As in lavaan, a scaled statistic is referred to as many degrees of freedom as its mean."""
        statistic, df = self.chi_square * self.scaling, self.df * self.scaling
        if np.isnan(self.p_value):
            return np.nan
        if scipy.special.chdtr(df, max(statistic, 0)) < below:
            return 0.0
        if statistic > 1e7:  # beyond the reach of the exact function, and as good as normal
            spread = np.sqrt(2 * df + 4 * max(statistic - df, 0))
            return max(statistic - df - scipy.special.ndtri(below) * spread, 0) / self.scaling
        return float(scipy.special.chndtrinc(statistic, df, below)) / self.scaling

    def to_frame(self, name: str | None = None) -> pd.DataFrame:
        refuse_given("fit indices, which have one frame", name=name)
        return pd.Series({name: getattr(self, name) for name in self.MEASURES}).rename_axis("index").to_frame("value")

    def facts(self, style: Style) -> dict[str, str]:
        def shown(name: str) -> str:
            return style.number(getattr(self, name), more=1)

        facts = {}
        if self.chi_square >= 0:
            facts["Chi-square"] = f"{self.test} ({self.basis})"
        if self.rmsea >= 0:
            interval = f"90% interval {shown('rmsea_lower')} to {shown('rmsea_upper')}"
            facts["RMSEA"] = f"{shown('rmsea')}, {interval} ({self.rmsea_band})"
        facts |= {name.upper(): shown(name) for name in ("tli", "cfi") if shown(name)}
        facts["SRMR"] = f"{shown('srmr')}; {self.large_residuals:.0%} of the residuals are beyond {LARGE_RESIDUAL}"
        if not np.isnan(self.aic):
            facts["AIC, BIC"] = f"{self.aic:z,.1f}, {self.bic:z,.1f}"
        return facts

    def report(self, style: Style) -> Report:
        return Report("Fit", self.facts(style), notes=self.notes)


class Residual(NamedTuple):
    srmr: float
    large: float


def of_residuals(residuals: Any) -> Residual:
    """From residuals in correlation units. The SRMR averages over the lower triangle and the diagonal."""
    size = len(residuals)
    large = np.abs(residuals[np.tril_indices(size, -1)]) > LARGE_RESIDUAL
    return Residual(float(np.sqrt((residuals[np.tril_indices(size)] ** 2).mean())), float(large.mean()))
