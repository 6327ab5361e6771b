"""The summaries that every set of replicates has."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from statistics import NormalDist
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from jaxfa.analysis import measures
from jaxfa.analysis.fit import Fit, eigenvalues
from jaxfa.analysis.results import Estimates, Printed, frozen
from jaxfa.analysis.running import ResamplingSettings
from jaxfa.analysis.solution import derive
from jaxfa.core import Status
from jaxfa.core.status import usable
from jaxfa.display.cells import Style, below_diagonal
from jaxfa.display.report import Report
from jaxfa.errors import InputError, choice, number_between, whole_number
from jaxfa.fitting.refitter import Refits
from jaxfa.fitting.resamples import Resamples
from jaxfa.fitting.start_check import StartCheck

REASONS = {
    Status.COLLAPSED: "had factors that collapsed into one",
    Status.NOT_CONVERGED: "did not converge",
    Status.SINGULAR: "had a singular matrix",
    Status.CONSTANT: "had a constant variable",
}
STARTS = {
    "warm": "each replicate started from the estimate",
    "cold extraction": "each replicate was extracted from cold starts, and rotated from the estimate",
    "cold": "each replicate was fitted from cold starts, as the estimate was",
}


def of_refits(quantity: str, refits: Refits) -> np.ndarray:
    return refits.uniquenesses if quantity == "uniquenesses" else derive(quantity, refits.loadings, refits.phi)


class Interval(NamedTuple):
    lower: Estimates
    upper: Estimates
    level: float
    method: str


@dataclass(frozen=True, eq=False, repr=False)
class Resampled(Printed):
    """Replicates of a fit, aligned to it. One that failed is NaN, and enters no summary."""

    fit: Fit
    settings: ResamplingSettings
    _resamples: Resamples
    _refits: Refits
    check: StartCheck

    NAME: ClassVar[str]
    INTERVALS: ClassVar[tuple[str, ...]]  # the default comes first

    @property
    def status(self) -> np.ndarray:
        """A `jaxfa.Status` code for each replicate."""
        return frozen(self._refits.status)

    @property
    def repaired(self) -> np.ndarray:
        """Whether each replicate's matrix was indefinite, and was repaired as the estimate's would be."""
        return frozen(self._refits.repaired)

    @cached_property
    def kept(self) -> np.ndarray:
        """Whether each replicate enters the summaries. Heywood cases do."""
        return frozen(usable(self.status))

    @property
    def counts(self) -> dict[str, int]:
        """The number of replicates with each status."""
        return {status.name.lower(): int((self.status == status).sum()) for status in Status}

    @cached_property
    def replicates(self) -> Estimates:
        return Estimates(self._replicates_of, self.fit.labels)

    @cached_property
    def se(self) -> Estimates:
        self._require_survivors()
        return Estimates(self._standard_error, self.fit.labels)

    @cached_property
    def bias(self) -> Estimates:
        self._require_survivors()
        return Estimates(self._bias, self.fit.labels)

    def interval(self, level: float = 0.95, *, method: str | None = None) -> Interval:
        """Confidence limits for every quantity, as in `interval().lower.loadings`."""
        level = number_between("level", level, 0, 1)
        method = choice(f"{self.NAME} interval", method or self.INTERVALS[0], self.INTERVALS)
        self._require_survivors()
        lower, upper = (
            Estimates(partial(self._limit, method, probability), self.fit.labels)
            for probability in ((1 - level) / 2, (1 + level) / 2)
        )
        return Interval(lower, upper, level, method)

    def rows(self, replicate: int) -> np.ndarray:
        """The rows of one replicate, as positions among the rows analysed."""
        cases = self._resamples.cases(self._numbered(replicate))[0]
        return np.arange(len(cases)).repeat(cases)

    def weights(self, replicate: int) -> np.ndarray:
        """The weight that one replicate gives to each of the rows analysed."""
        return self._resamples.weights(self._numbered(replicate))[0]

    def _numbered(self, replicate: int) -> np.ndarray:
        return np.array([whole_number("replicate", replicate, 0, len(self.status) - 1)])

    @cached_property
    def congruence(self) -> np.ndarray:
        """Tucker's coefficient between each factor and the estimate's, replicates x factors."""
        return frozen(measures.congruence(self.replicates.loadings, self.fit.loadings))

    def to_frame(self, quantity: str = "loadings", *, level: float = 0.95, method: str | None = None) -> pd.DataFrame:
        """A row for each cell of a quantity: its estimate, standard error, bias and interval."""
        quantity = choice("quantity", quantity, Estimates.QUANTITIES)
        lower, upper, *_ = self.interval(level, method=method)
        parts = {"estimate": self.fit, "se": self.se, "bias": self.bias, "lower": lower, "upper": upper}
        columns = {name: getattr(part, quantity).ravel() for name, part in parts.items()}
        return pd.DataFrame(columns, self.fit.labels.cells(quantity))

    def to_dict(self, *, level: float = 0.95, method: str | None = None) -> dict[str, Any]:
        """The summaries as plain lists and numbers, ready for JSON."""
        plain = {
            "replicates": len(self.status),
            "counts": self.counts,
            "check": {"start": self.check.start, "checked": self.check.checked, "bettered": self.check.bettered},
            "settings": asdict(self.settings),
            "notes": list(self.notes),
        }
        if not self._enough_survive:
            return plain
        lower, upper, level, method = self.interval(level, method=method)
        interval = {"level": level, "method": method, "lower": lower.to_dict(), "upper": upper.to_dict()}
        return plain | {"se": self.se.to_dict(), "bias": self.bias.to_dict(), "interval": interval} | self._extras()

    def summary(
        self,
        *,
        sort: bool = False,
        blank: float = 0.0,
        digits: int = 2,
        level: float = 0.95,
        method: str | None = None,
    ) -> str:
        """The printed result. `sort` groups variables by factor, and `blank` hides smaller loadings."""
        return str(self.report(Style(sort, blank, digits), level, method))

    def report(self, style: Style, level: float = 0.95, method: str | None = None) -> Report:
        fit, plain = self.fit, self.fit.report(style)
        facts = plain.facts | {self.NAME.capitalize(): self._fact(), "Starts": self._start_fact()}
        if not self._enough_survive:
            return Report(plain.title, facts, plain.tables, plain.notes + self.notes)
        lower, upper, level, method = self.interval(level, method=method)
        limits = f"with {level * 100:g}% {method.replace('bca', 'BCa')} intervals"

        def cells(quantity: str) -> pd.DataFrame:
            return style.intervals(fit.to_frame(quantity), lower.to_frame(quantity), upper.to_frame(quantity))

        loadings = fit.to_frame()
        tables = {f"{fit.caption}, {limits}": style.by_variable(cells("loadings"), loadings, loadings)}
        if fit.has_phi:
            tables[f"Factor correlations, {limits}"] = below_diagonal(cells("phi"))
        margin = cells("communalities").set_axis(["h2"], axis="columns")
        errors = replace(style, digits=style.digits + 1).numbers(self.se.to_frame())
        tables["Standard errors of the loadings, and communalities"] = style.by_variable(
            errors, loadings, loadings, margin, *self._by_variable()
        )
        tables["Variance explained"] = plain.tables["Variance explained"]
        return Report(plain.title, facts, tables | self._tables(style), plain.notes + self.notes)

    @property
    def notes(self) -> tuple[str, ...]:
        """What the call warned of."""
        counts = {status: int((self.status == status).sum()) for status in REASONS}
        reasons = ", ".join(f"{count:,} {REASONS[status]}" for status, count in counts.items() if count)
        if not reasons:
            return ()
        dropped = f"{sum(counts.values()):,} of {len(self.status):,} replicates were dropped: {reasons}."
        if self._enough_survive:
            return (dropped,)
        return (
            f"{dropped} Too few are left for errors or intervals. Use more rows, fewer variables or another method.",
        )

    @property
    def _enough_survive(self) -> bool:
        return bool(self.kept.sum() >= max(len(self.kept) / 2, 2))

    def _require_survivors(self) -> None:
        if not self._enough_survive:
            raise InputError(self.notes[0])

    def _replicates_of(self, quantity: str) -> np.ndarray:
        if quantity != "eigenvalues":
            return of_refits(quantity, self._refits)
        # These cost as much as the rest of a replicate, so the matrices are formed again when they are wanted.
        values = self.settings.spread(
            lambda numbers: eigenvalues(self._resamples.moments(numbers).matrix),
            np.arange(len(self.status)),
            "Eigenvalues",
        )
        return np.where(self.kept[:, None], values, np.nan)

    def _survivors(self, quantity: str) -> np.ndarray:
        values = getattr(self.replicates, quantity)
        return values if self.kept.all() else values[self.kept]

    def _limit(self, method: str, probability: float, quantity: str) -> np.ndarray:
        return getattr(self.fit, quantity) + self._critical_value(probability) * getattr(self.se, quantity)

    def _critical_value(self, probability: float) -> float:
        return NormalDist().inv_cdf(probability)

    def _start_fact(self) -> str:
        _, checked, bettered = self.check
        evidence = f"cold starts found a better optimum in {bettered} of {checked} checked" if checked else "as asked"
        return f"{STARTS[self.check.start]} ({evidence})"

    def _fact(self) -> str:
        alignment = "signed permutation" if self.settings.align == "permutation" else "Procrustes rotation"
        heywood = f"; {count:,} with a Heywood case kept" if (count := self.counts["heywood"]) else ""
        repaired = f"; {count:,} with a repaired matrix" if (count := self.repaired[self.kept].sum()) else ""
        return f"{self._design()}, aligned by {alignment}{heywood}{repaired}"

    def _standard_error(self, quantity: str) -> np.ndarray:
        raise NotImplementedError

    def _bias(self, quantity: str) -> np.ndarray:
        return self._survivors(quantity).mean(axis=0) - getattr(self.fit, quantity)

    def _design(self) -> str:
        raise NotImplementedError

    def _by_variable(self) -> list[pd.DataFrame]:
        return []

    def _tables(self, style: Style) -> dict[str, pd.DataFrame]:
        return {}

    def _extras(self) -> dict[str, Any]:
        return {}
