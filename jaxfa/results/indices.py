"""How well a model fits: the indices that follow from a chi-square, and those of an exploratory fit."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import scipy

from jaxfa.core import indices
from jaxfa.display.cells import Style, band
from jaxfa.display.report import Report
from jaxfa.errors import refuse_given
from jaxfa.results.base import Tabled, Test

RMSEA_BANDS = {"poor": 0.1, "mediocre": 0.08, "fair": 0.05}  # Browne and Cudeck (1993); MacCallum and others (1996)
CFI_BANDS = {"good": 0.95, "acceptable": 0.9}  # Hu and Bentler (1999); Bentler and Bonett (1980)
RMSEA_LEVEL = 0.9
LARGE_RESIDUAL = 0.05
LARGE_SRMR = 0.08  # Hu and Bentler (1999)
SATURATED = "With no degrees of freedom, the model has no p-value, RMSEA or TLI."


class Robust(NamedTuple):
    """What the robust indices need: unscaled maximum likelihood chi-squares, of the model and of its baseline.

    Each scaling is the mean that the chi-square would have if its model were true, over its degrees of freedom.
    """

    statistic: float = np.nan
    scaling: float = np.nan
    baseline: float = np.nan
    baseline_scaling: float = np.nan


@dataclass(frozen=True, eq=False, repr=False)
class Indices(Tabled):
    """An index that does not apply is NaN, and `notes` says why.

    `rmsea`, `cfi` and `tli` come from `chi_square`. If that is scaled they estimate something else than the indices
    for which the customary cutoffs were set, and for ordinal items they flatter the model. The `robust_` ones estimate
    the customary indices (Brosseau-Liard and Savalei, 2014; Savalei, 2021), so `rmsea_band` and `cfi_band` judge those.
    Where no correction is needed, the two kinds are equal.
    """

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
    robust: Robust | None = None  # none where the test needs no correction

    MEASURES = (
        *("chi_square", "df", "p_value", "rmsea", "rmsea_lower", "rmsea_upper"),
        *("tli", "cfi", "srmr", "large_residuals", "aic", "bic"),
        *("robust_rmsea", "robust_rmsea_lower", "robust_rmsea_upper", "robust_tli", "robust_cfi"),
    )
    NUMBERS = (*MEASURES, "rmsea_band", "cfi_band", "basis", "flags")
    FRAMES = ()

    @classmethod
    def restored(cls, record: dict[str, Any]) -> Self:
        """From the plain form of its fields, in a saved file."""

        def number(value: Any) -> Any:
            return np.nan if value is None else value + 0

        fields = {name: number(record[name]) for name in ("cases", "aic", "bic", "srmr", "large_residuals", "scaling")}
        fields |= {name: Test(*map(number, record[name].values())) for name in ("test", "baseline")}
        robust = Robust(*map(number, record["robust"].values())) if record.get("robust") else None
        return cls(**fields, basis=str(record["basis"]), notes=tuple(map(str, record["notes"])), robust=robust)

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
        return self._rmsea(self.chi_square - self.df)

    @property
    def rmsea_lower(self) -> float:
        """Of the 90% interval, from the noncentral chi-square distribution."""
        return self._rmsea(self._noncentrality((1 + RMSEA_LEVEL) / 2))

    @property
    def rmsea_upper(self) -> float:
        return self._rmsea(self._noncentrality((1 - RMSEA_LEVEL) / 2))

    @property
    def rmsea_band(self) -> str:
        return band(self.robust_rmsea, RMSEA_BANDS, "close")

    @property
    def cfi_band(self) -> str:
        return band(self.robust_cfi, CFI_BANDS, "poor")

    @property
    def concerns(self) -> list[str]:
        """The indices that fall short of even the lenient cutoffs, in words."""
        kind, cfi, rmsea = "robust " if self.robust else "", CFI_BANDS["acceptable"], RMSEA_BANDS["mediocre"]
        found = {
            f"the {kind}CFI is {self.robust_cfi:.3f}, below {cfi:.2f}": self.robust_cfi < cfi,
            f"the {kind}RMSEA is {self.robust_rmsea:.3f}, above {rmsea}": self.robust_rmsea > rmsea,
            f"the SRMR is {self.srmr:.3f}, above {LARGE_SRMR}": self.srmr > LARGE_SRMR,
        }
        return [concern for concern, applies in found.items() if applies]

    robust_rmsea = property(lambda self: self._corrected.rmsea)
    robust_rmsea_lower = property(lambda self: self._corrected.rmsea_lower)
    robust_rmsea_upper = property(lambda self: self._corrected.rmsea_upper)
    robust_tli = property(lambda self: self._corrected.tli)
    robust_cfi = property(lambda self: self._corrected.cfi)

    @property
    def _corrected(self) -> Indices:
        """Those whose chi-squares exceed their df by the robust noncentralities, in units of the model's scaling."""
        if self.robust is None:
            return self
        statistic, scaling, baseline, baseline_scaling = self.robust
        scaling = scaling if self.df else 1.0
        null = (baseline - baseline_scaling * self.baseline.df) / scaling + self.baseline.df
        tests = Test.chi_square(statistic / scaling, self.df), Test(null, self.baseline.df)
        return Indices(*tests, self.cases / scaling, np.nan, np.nan, self.srmr, self.large_residuals, self.basis, ())

    @property
    def tli(self) -> float:
        return float(indices.tli(self.chi_square, self.df, self.baseline.statistic, self.baseline.df))

    @property
    def cfi(self) -> float:
        return float(indices.cfi(self.chi_square, self.df, self.baseline.statistic, self.baseline.df))

    def _rmsea(self, noncentrality: float) -> float:
        return float(indices.rmsea(noncentrality, self.df, self.cases))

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
        for kind in ("", "robust_") if self.robust else ("",):
            title, judged = kind.capitalize().replace("_", " "), bool(kind) or not self.robust
            if rmsea := shown(f"{kind}rmsea"):
                interval = f"90% interval {shown(f'{kind}rmsea_lower')} to {shown(f'{kind}rmsea_upper')}"
                facts[f"{title}RMSEA"] = f"{rmsea}, {interval}" + f" ({self.rmsea_band})" * judged
            if tli := shown(f"{kind}tli"):
                facts[f"{title}TLI"] = tli
            if cfi := shown(f"{kind}cfi"):
                facts[f"{title}CFI"] = cfi + f" ({self.cfi_band})" * judged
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
    return Residual(float(indices.srmr(residuals)), float(large.mean()))
