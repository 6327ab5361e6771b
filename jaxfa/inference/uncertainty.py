"""What every account of a fit's sampling error has: standard errors, intervals and their tables."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from jaxfa.display.cells import Style
from jaxfa.display.report import Report
from jaxfa.errors import InputError, choice
from jaxfa.inference import debiasing
from jaxfa.inference.debiasing import Correction
from jaxfa.inference.fit import Errors, ModelFit
from jaxfa.inference.intervals import Degrees, Interval, tails
from jaxfa.inference.model import Model
from jaxfa.inference.run import Run
from jaxfa.results.base import Estimates
from jaxfa.results.printing import Printed


@dataclass(frozen=True, eq=False, repr=False)
class Uncertainty(Printed):
    fit: ModelFit

    NAME: ClassVar[str]
    INTERVALS: ClassVar[tuple[str, ...]]  # beside the debiased one. The first is for what that cannot serve

    @cached_property
    def se(self) -> Estimates:
        self.require_available()
        return Estimates(self._standard_error, self.fit.labels)

    @property
    def centre(self) -> ModelFit | Estimates:
        """The estimates that the intervals are shown around."""
        return self.fit

    def interval(self, level: float = 0.95, *, method: str | None = None) -> Interval:
        """Confidence limits for every quantity, as in `interval().lower.loadings`.

        The default, `"auto"`, is the debiased interval for all but the eigenvalues. `method_for` names the method.
        """
        probabilities = tails(level)
        method = choice(f"{self.NAME} interval", method or "auto", ("auto", "debiased", *self.INTERVALS))
        self.require_available()
        self._degrees.require_enough()
        lower, upper = (
            Estimates(partial(self._limit_by, method, probability), self.fit.labels) for probability in probabilities
        )
        return Interval(lower, upper, level, method)

    def method_for(self, quantity: str, method: str | None = None) -> str:
        """The kind of interval that a quantity gets."""
        if method not in (None, "auto", "debiased"):
            return str(method)
        return self.INTERVALS[0] if quantity in self._model.OF_STATISTICS or self.probes is None else "debiased"

    def caption(self, interval: Interval, quantity: str = "loadings") -> str:
        kind = self.method_for(quantity, interval.method).replace("bca", "BCa")
        return f"{interval.level * 100:g}% {kind} intervals"

    @cached_property
    def probes(self) -> Any:
        """The model's parameters near the estimate, from which every quantity is debiased; None if too many failed."""
        return debiasing.probes(self._model, self.fit.statistics, self._errors(), self._run_on_cpu)

    def _limit_by(self, method: str, probability: float, quantity: str) -> np.ndarray:
        method, estimate = self.method_for(quantity, method), getattr(self.fit, quantity)
        if method == "normal":
            return estimate + self._degrees.critical_value(probability) * getattr(self.se, quantity)
        if method == "debiased":
            correction = Correction.of(estimate, self._model.quantity(quantity, self.probes))
            limit = self._debiased_limit(correction, probability, quantity).astype(estimate.dtype)
        else:
            limit = self._degrees.widened(estimate, self._quantile(method, probability, quantity), probability)
        return limit.clip(*self.fit.bounds(quantity))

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
        summaries = {name: part.to_dict() for name, part in self._summaries().items()}
        if not self.has_intervals:
            return plain | summaries | self._extras() | {"notes": [*self.notes, self._degrees.refusal]}
        lower, upper, level, method = self.interval(level, method=method)
        methods = {quantity: self.method_for(quantity, method) for quantity in lower.QUANTITIES}
        interval = {
            "level": level,
            "method": method,
            "methods": methods,
            "lower": lower.to_dict(),
            "upper": upper.to_dict(),
        }
        return plain | summaries | {"interval": interval} | self._extras()

    @property
    def loading_options(self) -> tuple[str, ...]:
        return self.fit.loading_options

    def report(self, style: Style, level: float = 0.95, method: str | None = None) -> Report:
        fit, plain = self.fit, self.fit.report(style)
        facts = plain.facts | self._facts()
        if not self.has_intervals:
            notes = (*plain.notes, *self.notes, *filter(None, [self._degrees.refusal]))
            return Report(plain.title, facts, plain.tables, notes)
        lower, upper, *_ = interval = self.interval(level, method=method)
        errors = Errors(self.se, lower, upper, partial(self.caption, interval), self._by_variable())
        return Report(
            plain.title, facts, fit.tables_with(errors, style) | self._tables(style), plain.notes + self.notes
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """What the call warned of."""
        raise NotImplementedError

    @property
    def available(self) -> bool:
        """Whether there is enough to give errors and intervals."""
        return True

    @property
    def has_intervals(self) -> bool:
        return self.available and not self._degrees.refusal

    def require_available(self) -> None:
        if not self.available:
            raise InputError(self.notes[0])

    def _debiased_limit(self, correction: Correction, probability: float, quantity: str) -> np.ndarray:
        estimate, error = getattr(self.fit, quantity), getattr(self.se, quantity)
        return correction.about_error(estimate, error, self._degrees.critical_value(probability))

    def _quantile(self, method: str, probability: float, quantity: str) -> np.ndarray:
        raise NotImplementedError

    @property
    def _degrees(self) -> Degrees:
        return Degrees()

    @property
    def _model(self) -> Model:
        raise NotImplementedError

    @property
    def _run_on_cpu(self) -> Run:
        raise NotImplementedError

    def _errors(self) -> debiasing.Errors:
        """Draws of the sampling error. Unless a subclass has its own, they are a bootstrap's."""
        return debiasing.drawn_errors(self._model, self.fit.source.resamples(0), self.fit.statistics)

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
