"""What every account of a fit's sampling error has: standard errors, intervals and their tables."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from jaxfa.display.cells import Style
from jaxfa.display.report import Report
from jaxfa.errors import InputError, choice
from jaxfa.inference.fit import Errors, ModelFit
from jaxfa.inference.intervals import Interval, critical_value, tails
from jaxfa.results.base import Estimates
from jaxfa.results.printing import Printed


@dataclass(frozen=True, eq=False, repr=False)
class Uncertainty(Printed):
    fit: ModelFit

    NAME: ClassVar[str]
    INTERVALS: ClassVar[tuple[str, ...]]  # the usual one comes first

    @cached_property
    def se(self) -> Estimates:
        self.require_available()
        return Estimates(self._standard_error, self.fit.labels)

    def interval(self, level: float = 0.95, *, method: str | None = None) -> Interval:
        """Confidence limits for every quantity, as in `interval().lower.loadings`.

        The default, `"auto"`, takes for each quantity the method that covers best, which `method_for` names.
        """
        probabilities = tails(level)
        method = choice(f"{self.NAME} interval", method or "auto", ("auto", *self.INTERVALS))
        self.require_available()
        lower, upper = (
            Estimates(partial(self._limit_by, method, probability), self.fit.labels) for probability in probabilities
        )
        return Interval(lower, upper, level, method)

    def method_for(self, quantity: str, method: str | None = None) -> str:
        """The kind of interval that a quantity gets."""
        if method not in (None, "auto"):
            return str(method)
        return "debiased" if quantity == "phi" and self._debiases else self.INTERVALS[0]

    def caption(self, interval: Interval, quantity: str = "loadings") -> str:
        kind = self.method_for(quantity, interval.method).replace("bca", "BCa")
        return f"{interval.level * 100:g}% {kind} intervals"

    @property
    def _debiases(self) -> bool:
        """Whether the shrinkage of the factor correlations can be estimated."""
        return False

    def _limit_by(self, method: str, probability: float, quantity: str) -> np.ndarray:
        return self._limit(self.method_for(quantity, method), probability, quantity)

    def to_frame(self, quantity: str | None = None, *, level: float = 0.95, method: str | None = None) -> pd.DataFrame:
        """A row for each cell of a quantity: its estimate, standard error, any bias, and interval."""
        quantity = choice("quantity", quantity or self.fit.labels.QUANTITIES[0], self.fit.labels.QUANTITIES)
        lower, upper, *_ = self.interval(level, method=method)
        parts = {"estimate": self.fit, **self._summaries(), "lower": lower, "upper": upper}
        columns = {name: getattr(part, quantity).ravel() for name, part in parts.items()}
        return pd.DataFrame(columns, self.fit.labels.cells(quantity))

    def to_dict(self, *, level: float = 0.95, method: str | None = None) -> dict[str, Any]:
        """The summaries as plain lists and numbers, ready for JSON."""
        plain = self._plain() | {"notes": list(self.notes)}
        if not self.available:
            return plain
        lower, upper, level, method = self.interval(level, method=method)
        methods = {quantity: self.method_for(quantity, method) for quantity in lower.QUANTITIES}
        interval = {
            "level": level,
            "method": method,
            "methods": methods,
            "lower": lower.to_dict(),
            "upper": upper.to_dict(),
        }
        summaries = {name: part.to_dict() for name, part in self._summaries().items()}
        return plain | summaries | {"interval": interval} | self._extras()

    @property
    def loading_options(self) -> tuple[str, ...]:
        return self.fit.loading_options

    def report(self, style: Style, level: float = 0.95, method: str | None = None) -> Report:
        fit, plain = self.fit, self.fit.report(style)
        facts = plain.facts | self._facts()
        if not self.available:
            return Report(plain.title, facts, plain.tables, plain.notes + self.notes)
        lower, upper, *_ = interval = self.interval(level, method=method)
        tables = fit.tables_with(
            Errors(self.se, lower, upper, partial(self.caption, interval), self._by_variable()), style
        )
        return Report(plain.title, facts, tables | self._tables(style), plain.notes + self.notes)

    @property
    def notes(self) -> tuple[str, ...]:
        """What the call warned of."""
        raise NotImplementedError

    @property
    def available(self) -> bool:
        """Whether there is enough to give errors and intervals."""
        return True

    def require_available(self) -> None:
        if not self.available:
            raise InputError(self.notes[0])

    def _limit(self, method: str, probability: float, quantity: str) -> np.ndarray:
        return getattr(self.fit, quantity) + self._critical_value(probability) * getattr(self.se, quantity)

    def _critical_value(self, probability: float) -> float:
        return critical_value(probability, self._degrees())

    def _degrees(self) -> int | None:
        """Of freedom, where they are few enough to call for Student's t."""
        return None

    def _summaries(self) -> dict[str, Estimates]:
        return {"se": self.se}

    def _standard_error(self, quantity: str) -> np.ndarray:
        raise NotImplementedError

    def call(self) -> str:
        """The Python that makes this again from `fit`."""
        raise NotImplementedError

    def _facts(self) -> dict[str, str]:
        raise NotImplementedError

    def _plain(self) -> dict[str, Any]:
        raise NotImplementedError

    def _by_variable(self) -> list[pd.DataFrame]:
        return []

    def _tables(self, style: Style) -> dict[str, pd.DataFrame]:
        return {}

    def _extras(self) -> dict[str, Any]:
        return {}
