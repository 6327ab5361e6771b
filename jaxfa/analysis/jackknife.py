"""The jackknife: leaving out one row, or one group of rows, at a time."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy

from jaxfa import batch
from jaxfa.analysis.fit import Fit
from jaxfa.analysis.resampled import (
    Resampled,
    ResamplingSettings,
    check_fit,
    checked_settings,
    of_refits,
    refitter_for,
    run,
)
from jaxfa.display.cells import Style
from jaxfa.errors import InputError, random_seed, warn_once, whole_number
from jaxfa.fitting.refitter import Effort, Refits
from jaxfa.fitting.resamples import Omissions

FINEST_TOLERANCE = 1e-12


def jackknife(
    fit: Fit,
    *,
    groups: int | None = None,
    seed: int | None = None,
    align: str = "permutation",
    start: str = "auto",
    chunk_size: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> "Jackknife":
    """Refit without each row in turn.

    Args:
        groups: Split the rows at random into this many groups, and leave out each group instead.
        seed: Fixes that split.

    The other options are those of `bootstrap`.

    >>> import jaxfa
    >>> jackknife(jaxfa.efa(jaxfa.example("holzinger9"), 3)).se.loadings.shape
    (9, 3)
    """
    check_fit(fit)
    if groups is None and seed is not None:
        raise InputError("seed applies only with groups: leaving out single rows involves no chance.")
    if fit.settings.dtype != "float64":
        raise InputError("The jackknife's differences are too small for float32. Fit in float64, or bootstrap.")
    count = fit.n if groups is None else whole_number("groups", groups, 2, fit.n)
    seed = None if groups is None else random_seed(seed or 0)
    result = leave_out(fit, checked_settings(fit, count, seed, align, start, chunk_size, threads, progress))
    warn_once(result.notes)
    return result


def leave_out(fit: Fit, settings: ResamplingSettings) -> "Jackknife":
    count = settings.replicates
    order = np.arange(fit.n) if count == fit.n else np.random.default_rng(settings.seed).permutation(fit.n)
    members = np.append(order, np.full(-fit.n % count, -1)).reshape(-1, count).T
    resamples = Omissions(fit.source.rows[1], members, fit.refitter.extractor.layout)
    # The replicates differ by about 1 / count, so the solvers' error has to shrink with it.
    refitter = refitter_for(fit, settings, min(fit.settings.tolerance, max(1e-5 / count, FINEST_TOLERANCE)))
    return Jackknife(fit, settings, resamples, *run(refitter, resamples, settings))


class Jackknife(Resampled):
    NAME = "jackknife"
    INTERVALS = ("normal",)

    @cached_property
    def influence(self) -> pd.Series:
        """For each row or group left out, the length of the change in the loadings."""
        change = self.replicates.loadings - self.fit.loadings
        return pd.Series(np.linalg.norm(change, axis=(1, 2)), self._omitted, name="influence")

    def influential(self, count: int = 10) -> pd.DataFrame:
        """The rows or groups whose absence moves the loadings most, each with the loading that moves most."""
        count = whole_number("count", count, 1)
        positions = np.argsort(-self.influence.to_numpy(), kind="stable")[: min(count, self.kept.sum())]
        change = (self.replicates.loadings[positions] - self.fit.loadings).reshape(len(positions), -1)
        cell = np.abs(change).argmax(axis=1)
        frame = self.fit.labels.cells("loadings")[cell].to_frame(index=False).set_axis(self._omitted[positions])
        frame.insert(0, "influence", self.influence.to_numpy()[positions])
        return frame.assign(change=change[np.arange(len(cell)), cell])

    def acceleration(self, quantity: str) -> np.ndarray:
        """The constant of the BCa interval: a sixth of the skewness of the influence."""
        self._require_survivors()
        values = self._survivors(quantity)
        deviations = values.mean(axis=0) - values
        spread = (deviations**2).sum(axis=0)
        return (deviations**3).sum(axis=0) / (6 * np.where(spread > 1e-24, spread, np.inf) ** 1.5)

    @property
    def _grouped(self) -> bool:
        return len(self.status) < self.fit.n

    @property
    def _omitted(self) -> pd.Index:
        return pd.RangeIndex(len(self.status), name="group") if self._grouped else self.fit.source.rows[0].index

    def _standard_error(self, quantity: str) -> np.ndarray:
        return np.sqrt(len(self.status) - 1) * self._survivors(quantity).std(axis=0)

    def _bias(self, quantity: str) -> np.ndarray:
        centre = self.fit.eigenvalues if quantity == "eigenvalues" else of_refits(quantity, self._centre)
        return (len(self.status) - 1) * (self._survivors(quantity) - centre).mean(axis=0)

    @cached_property
    def _centre(self) -> Refits:
        """The estimate, to more digits: the bias multiplies its error by n."""
        refitter = refitter_for(self.fit, self.settings, FINEST_TOLERANCE)
        return batch.take(refitter.refit(batch.repeat(self.fit.source.moments, 1), Effort()), 0)

    def _critical_value(self, probability: float) -> float:
        if self._grouped:  # few groups estimate the variance with few degrees of freedom
            return float(scipy.special.stdtrit(len(self.status) - 1, probability))
        return super()._critical_value(probability)

    def _design(self) -> str:
        if self._grouped:
            return f"{len(self.status):,} random groups left out in turn (seed {self.settings.seed})"
        return f"{len(self.status):,} rows left out in turn"

    def _tables(self, style: Style) -> dict[str, pd.DataFrame]:
        table = self.influential(5)
        numbers = ["influence", "change"]
        table[numbers] = Style(digits=style.digits + 1).numbers(table[numbers])
        return {f"Most influential {'groups' if self._grouped else 'rows'}, and the loading each moves most": table}

    def _extras(self) -> dict[str, Any]:
        table = self.influential()
        return {"influential": table.assign(omitted=table.index.map(str)).to_dict("records")}
