"""Alpha and omega of one sum of items, and of each scale of a fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxfa import batch
from jaxfa.core.moments import standardised
from jaxfa.core.status import usable
from jaxfa.display.cells import Style, band
from jaxfa.display.report import Report
from jaxfa.inference.fit import ModelFit
from jaxfa.inference.intervals import Degrees, Interval
from jaxfa.inference.run import Run
from jaxfa.inference.statistic import Statistic
from jaxfa.matrices.correlate import FromSource
from jaxfa.matrices.source import Source
from jaxfa.resampling.resamples import Resamples
from jaxfa.results.base import Tabled
from jaxfa.scales.omega_models import NO_OMEGAS, OmegaModel, Omegas, Plan

BANDS = {"excellent": 0.9, "good": 0.8, "acceptable": 0.7, "questionable": 0.6, "poor": 0.5}  # George and Mallery's


class Coefficients(NamedTuple):
    alpha: Any
    standardized_alpha: Any
    omega: Any
    omega_hierarchical: Any
    omega_total: Any
    latent_alpha: Any
    latent_omega: Any


def _summed(source: Source) -> str:
    """What the coefficients are of."""
    return {"covariance": "items", "spearman": "ranks"}.get(source.correlation, "standardised items")


def _alpha(covariances: Any) -> Any:
    size = covariances.shape[-1]
    return size / (size - 1) * (1 - np.trace(covariances, axis1=-2, axis2=-1) / covariances.sum(axis=(-2, -1)))


@dataclass(frozen=True, eq=False, repr=False)
class Reliability(FromSource, Tabled):
    """A coefficient that cannot be had is NaN."""

    source: Source  # of what is summed
    keys: np.ndarray  # 1, or -1 for an item that is reversed
    _latent: Source | None  # of the latent responses, if the items are ordinal
    _omega_model: OmegaModel | None
    _plan: Plan
    notes: tuple[str, ...]

    NUMBERS = ("n", *Coefficients._fields, "band", "reversed")
    FRAMES = ("items", "coefficients")

    @cached_property
    def estimate(self) -> Coefficients:
        omegas = self._omega_model.estimate if self._omega_model else NO_OMEGAS
        latent = self._latent.correlations if self._latent else None
        return Coefficients(*map(float, self._coefficients(self.matrix, latent, omegas)))

    alpha = property(lambda self: self.estimate.alpha)
    standardized_alpha = property(lambda self: self.estimate.standardized_alpha)
    omega = property(lambda self: self.estimate.omega, doc="The share of the sum's variance due to its own factors.")
    omega_hierarchical = property(lambda self: self.estimate.omega_hierarchical, doc="The general factor's share.")
    omega_total = property(lambda self: self.estimate.omega_total, doc="The share of all the model's factors.")
    latent_alpha = property(lambda self: self.estimate.latent_alpha, doc="Of the responses behind ordinal items.")
    latent_omega = property(lambda self: self.estimate.latent_omega, doc="Of the responses behind ordinal items.")

    @property
    def model(self) -> ModelFit | None:
        """The fit behind omega."""
        return self._omega_model.bootstrap.fit if self._omega_model else None

    @property
    def band(self) -> str:
        """The customary word for alpha."""
        return band(self.alpha, BANDS, "unacceptable")

    @property
    def reversed(self) -> list[str]:
        return [name for name, key in zip(self.variables, self.keys, strict=True) if key < 0]

    @property
    def items(self) -> pd.DataFrame:
        """Each item's correlation with the sum, and with the sum of the others; and alpha without it."""
        covariances, size = self.matrix * self.keys * self.keys[:, None], len(self.keys)
        own, with_sum, total = covariances.diagonal(), covariances.sum(axis=1), covariances.sum()
        rest = total - 2 * with_sum + own
        with np.errstate(divide="ignore", invalid="ignore"):  # where the items cancel out
            columns = {
                "key": self.keys.astype(int),
                "item_total": with_sum / np.sqrt(own * total),
                "item_rest": (with_sum - own) / np.sqrt(own * rest),
                "alpha_without": (size - 1) / (size - 2 or np.nan) * (1 - (own.sum() - own) / rest),
            }
        return pd.DataFrame(columns, pd.Index(self.variables, name="variable"))

    def _coefficients(self, matrices: np.ndarray, latent: np.ndarray | None, omegas: Omegas) -> Coefficients:
        """Of one matrix or a stack."""
        signs = self.keys * self.keys[:, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            alphas = _alpha(matrices * signs), _alpha(standardised(matrices * signs))
            latent_alpha = np.nan if latent is None else _alpha(latent * signs)
        values = (*alphas, omegas.own, omegas.general, omegas.total, latent_alpha, omegas.latent)
        return Coefficients(*np.broadcast_arrays(*values))

    @cached_property
    def resampled(self) -> Statistic:
        count, model = self._plan.size, self._omega_model
        omegas = model.replicates() if model and model.bootstrap.fit.converged else NO_OMEGAS
        summed = self.source.resamples(self._plan.seed)
        latent = self._latent.resamples(self._plan.seed) if self._latent else None

        def matrices(resamples: Resamples, numbers: np.ndarray) -> np.ndarray:
            moments = resamples.moments(numbers)
            return np.where(usable(moments.status)[:, None, None], moments.matrix, np.nan)

        def coefficients(numbers: np.ndarray) -> Coefficients:
            own = Omegas(*(np.broadcast_to(values, count)[numbers] for values in omegas))
            return self._coefficients(matrices(summed, numbers), matrices(latent, numbers) if latent else None, own)

        run, layout = Run.of(self._plan.options), batch.Layout.choose(len(self.keys), 1, self.source.dtype)
        degrees = Degrees.of_bootstrap(self.source.sample.design if self.source.sample else None)
        return Statistic(self.estimate, run.map(coefficients, np.arange(count), layout, "Reliability"), degrees)

    @property
    def se(self) -> Coefficients:
        return self.resampled.se

    def interval(self, level: float = 0.95, *, method: str = "percentile") -> Interval:
        """Bootstrap limits, as in `interval().lower.omega`."""
        return self.resampled.interval(level, method=method)

    @property
    def coefficients(self) -> pd.DataFrame:
        """With their intervals, if `replicates` was given."""
        if self._plan.replicates:
            frame = self.resampled.to_frame()
        else:
            frame = pd.Series(self.estimate._asdict()).to_frame("estimate")
        if np.isclose(self.omega_total, self.omega):
            frame = frame.drop("omega_total")
        return frame.dropna(subset="estimate").rename_axis("coefficient")

    def report(self, style: Style) -> Report:
        facts = {
            "Data": self.source.description,
            "Sum": f"of the {_summed(self.source)}",
            "Alpha": f"{style.number(self.alpha)} ({self.band})",
        }
        if self.reversed:
            facts["Reversed"] = ", ".join(self.reversed)
        caption = "Coefficients"
        if self._plan.replicates:
            caption += f", with 95% intervals from {self._plan.replicates} replicates"
        tables = {caption: style.table(self.coefficients, more=1), "Items": style.table(self.items)}
        return Report("Reliability", facts, tables, self.notes)


@dataclass(frozen=True, eq=False, repr=False)
class Scales(Tabled):
    """The reliability of each factor's scale. `scales["F1"]` has all of one's details."""

    scales: dict[str, Reliability]
    notes: tuple[str, ...]

    FRAMES = ("coefficients", "items")

    def __getitem__(self, factor: str) -> Reliability:
        return self.scales[factor]

    alpha = property(lambda self: np.array([scale.alpha for scale in self.scales.values()]))
    omega = property(lambda self: np.array([scale.omega for scale in self.scales.values()]))

    def _frame(self, name: str) -> pd.DataFrame:
        frames = {factor: scale.to_frame(name) for factor, scale in self.scales.items()}
        return pd.concat(frames, names=["scale"]) if frames else pd.DataFrame()

    def report(self, style: Style) -> Report:
        def row(scale: Reliability) -> dict[str, str]:
            table = scale.coefficients
            if "se" in table:
                cells = style.intervals(*(table[part].to_frame("") for part in ("estimate", "lower", "upper")))
            else:
                cells = style.numbers(table)
            signed = [("-" if key < 0 else "") + name for name, key in zip(scale.variables, scale.keys, strict=True)]
            coefficients = cells.iloc[:, 0].drop("standardized_alpha", errors="ignore")
            return {**coefficients, "band": scale.band, "items": " ".join(signed)}

        table = pd.DataFrame([row(scale) for scale in self.scales.values()], list(self.scales)).fillna("")
        table = table[sorted(table, key=lambda name: name in ("band", "items"))]
        summed = next((_summed(scale.source) for scale in self.scales.values()), "items")
        return Report("Reliability", tables={f"Of the sum of each scale's {summed}": table}, notes=self.notes)
