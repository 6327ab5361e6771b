"""The summaries that every set of replicates has."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxfa.core import Status
from jaxfa.core.status import usable
from jaxfa.core.tallies import Sums
from jaxfa.errors import whole_number
from jaxfa.inference.model import Model
from jaxfa.inference.replicates import Replicates
from jaxfa.inference.run import ResamplingSettings, Run
from jaxfa.inference.start_check import StartCheck
from jaxfa.inference.uncertainty import Uncertainty
from jaxfa.resampling.resamples import Resamples
from jaxfa.results.base import Estimates, frozen

STARTS = {
    "warm": "each replicate started from the estimate",
    "adaptive": "each replicate started from the estimate, and from further starts where its optimum was in doubt",
    "cold extraction": "each replicate was extracted from cold starts, and rotated from the estimate",
    "cold": "each replicate was fitted from cold starts, as the estimate was",
}


@dataclass(frozen=True, eq=False, repr=False)
class Resampled(Uncertainty):
    """Replicates of a fit, aligned to it. One that failed is NaN, and enters no summary."""

    _replicates: Replicates

    @property
    def settings(self) -> ResamplingSettings:
        return self._replicates.settings

    @property
    def check(self) -> StartCheck:
        """How the replicates were started, and why."""
        return self._replicates.check

    @property
    def accumulated(self) -> bool:
        """Whether only summaries were kept. Whatever needs the replicates themselves then makes them again."""
        return not self._replicates.are_whole

    @property
    def _resamples(self) -> Resamples:
        return self._replicates.resamples

    @property
    def status(self) -> np.ndarray:
        """A `jaxfa.Status` code for each replicate."""
        return frozen(self._replicates.each.status)

    @property
    def repaired(self) -> np.ndarray:
        """Whether each replicate's matrix was indefinite, and was repaired as the estimate's would be."""
        return frozen(self._replicates.each.repaired)

    @cached_property
    def kept(self) -> np.ndarray:
        """Whether each replicate enters the summaries. Heywood cases do."""
        return frozen(usable(self.status))

    @property
    def counts(self) -> dict[str, int]:
        """The number of replicates with each status."""
        return Status.counts(self.status)

    @cached_property
    def replicates(self) -> Estimates:
        return Estimates(self._replicates.values, self.fit.labels)

    @cached_property
    def bias(self) -> Estimates:
        self.require_available()
        return Estimates(self._bias, self.fit.labels)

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
        return frozen(self._replicates.values("congruence"))

    @property
    def notes(self) -> tuple[str, ...]:
        """What the call warned of."""
        if self.kept.all():
            return ()
        note = f"{(~self.kept).sum():,} of {len(self.status):,} replicates were dropped: {Status.reasons(self.status)}."
        if not self.available:
            note += " Too few are left for errors or intervals. Use more rows, fewer variables or another method."
        return (note,)

    @property
    def available(self) -> bool:
        return bool(self.kept.sum() >= max(len(self.kept) / 2, 2))

    def survivors(self, quantity: str, most: int | None = None) -> np.ndarray:
        """Of the replicates that enter the summaries, or of the first so many of them."""
        if most is not None:
            return self._quantity(quantity, np.flatnonzero(self.kept)[:most])
        values = getattr(self.replicates, quantity)
        return values if self.kept.all() else values[self.kept]

    def _quantity(self, name: str, numbers: np.ndarray) -> np.ndarray:
        return self._replicates.model.quantity(name, self._replicates.refits(numbers).parameters)

    @property
    def _options(self) -> str:
        return f"align={self.settings.align!r}, start={self.settings.start!r}"

    def _facts(self) -> dict[str, str]:
        starts = {"Starts": self._start_fact()} if self._replicates.model.HAS_LOCAL_MINIMA else {}
        return {self.NAME.capitalize(): self._fact()} | starts

    def _summaries(self) -> dict[str, Estimates]:
        return {"se": self.se, "bias": self.bias}

    def _plain(self) -> dict[str, Any]:
        return {
            "replicates": len(self.status),
            "accumulated": self.accumulated,
            "counts": self.counts,
            "check": {"start": self.check.start, "checked": self.check.checked, "bettered": self.check.bettered},
            "settings": self.settings.to_dict(),
        }

    def _start_fact(self) -> str:
        _, checked, bettered = self.check
        reason = f"cold starts found a better optimum in {bettered} of {checked} checked" if checked else "as asked"
        return f"{STARTS[self.check.start]} ({reason})"

    def _fact(self) -> str:
        alignment = "signed permutation" if self.settings.align == "permutation" else "Procrustes rotation"
        heywood = f"; {count:,} with a Heywood case kept" if (count := self.counts["heywood"]) else ""
        repaired = f"; {count:,} with a repaired matrix" if (count := self.repaired[self.kept].sum()) else ""
        return f"{self._design()}, aligned by {alignment}{heywood}{repaired}"

    def _bias(self, quantity: str) -> np.ndarray:
        return self._sums(quantity).mean

    def _sums(self, quantity: str) -> Sums:
        return self._replicates.distribution(quantity).sums

    @property
    def _model(self) -> Model:
        return self._replicates.model

    @property
    def _run_on_cpu(self) -> Run:
        return self.settings.on_cpu()

    def _design(self) -> str:
        raise NotImplementedError
