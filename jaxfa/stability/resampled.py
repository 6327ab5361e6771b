"""The summaries that every set of replicates has."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxfa.analysis.fit import Fit, eigenvalues
from jaxfa.core import Status
from jaxfa.core.status import usable
from jaxfa.errors import whole_number
from jaxfa.fitting.resamples import Resamples
from jaxfa.fitting.start_check import StartCheck
from jaxfa.results import measures
from jaxfa.results.base import Estimates, frozen
from jaxfa.stability.running import ResamplingSettings
from jaxfa.stability.uncertainty import Uncertainty

STARTS = {
    "warm": "each replicate started from the estimate",
    "cold extraction": "each replicate was extracted from cold starts, and rotated from the estimate",
    "cold": "each replicate was fitted from cold starts, as the estimate was",
}


@dataclass(frozen=True, eq=False, repr=False)
class Resampled(Uncertainty):
    """Replicates of a fit, aligned to it. One that failed is NaN, and enters no summary."""

    settings: ResamplingSettings
    _resamples: Resamples
    _refits: Any
    check: StartCheck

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
        return Status.counts(self.status)

    @cached_property
    def replicates(self) -> Estimates:
        return Estimates(self._replicates_of, self.fit.labels)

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
        return frozen(measures.congruence(self.replicates.loadings, self.fit.loadings))

    @property
    def notes(self) -> tuple[str, ...]:
        """What the call warned of."""
        if self.kept.all():
            return ()
        dropped = (
            f"{(~self.kept).sum():,} of {len(self.status):,} replicates were dropped: {Status.reasons(self.status)}."
        )
        if self.available:
            return (dropped,)
        return (
            f"{dropped} Too few are left for errors or intervals. Use more rows, fewer variables or another method.",
        )

    @property
    def available(self) -> bool:
        return bool(self.kept.sum() >= max(len(self.kept) / 2, 2))

    def _replicates_of(self, quantity: str) -> np.ndarray:
        if quantity != "eigenvalues":
            return self.fit.of_refits(quantity, self._refits)
        # These cost as much as the rest of a replicate, so the matrices are formed again when they are wanted.
        values = self.settings.spread(
            lambda numbers: eigenvalues(self._resamples.moments(numbers).matrix),
            np.arange(len(self.status)),
            "Eigenvalues",
        )
        return np.where(self.kept[:, None], values, np.nan)

    def survivors(self, quantity: str) -> np.ndarray:
        values = getattr(self.replicates, quantity)
        return values if self.kept.all() else values[self.kept]

    def _facts(self) -> dict[str, str]:
        return {self.NAME.capitalize(): self._fact()} | (
            {"Starts": self._start_fact()} if isinstance(self.fit, Fit) else {}
        )

    def _summaries(self) -> dict[str, Estimates]:
        return {"se": self.se, "bias": self.bias}

    def _plain(self) -> dict[str, Any]:
        return {
            "replicates": len(self.status),
            "counts": self.counts,
            "check": {"start": self.check.start, "checked": self.check.checked, "bettered": self.check.bettered},
            "settings": asdict(self.settings),
        }

    def _start_fact(self) -> str:
        _, checked, bettered = self.check
        evidence = f"cold starts found a better optimum in {bettered} of {checked} checked" if checked else "as asked"
        return f"{STARTS[self.check.start]} ({evidence})"

    def _fact(self) -> str:
        alignment = "signed permutation" if self.settings.align == "permutation" else "Procrustes rotation"
        heywood = f"; {count:,} with a Heywood case kept" if (count := self.counts["heywood"]) else ""
        repaired = f"; {count:,} with a repaired matrix" if (count := self.repaired[self.kept].sum()) else ""
        aligned = f", aligned by {alignment}" * isinstance(self.fit, Fit)
        return f"{self._design()}{aligned}{heywood}{repaired}"

    def _bias(self, quantity: str) -> np.ndarray:
        return self.survivors(quantity).mean(axis=0) - getattr(self.fit, quantity)

    def _design(self) -> str:
        raise NotImplementedError
