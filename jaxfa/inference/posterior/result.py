"""A sampled posterior: its summaries, its checks and its tables."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from jaxfa.core.status import Status, usable
from jaxfa.display.cells import Style, below_diagonal, counted, p_value
from jaxfa.display.report import Report
from jaxfa.errors import choice
from jaxfa.inference.intervals import Interval, tails
from jaxfa.inference.posterior.chains import Mixing, mixing
from jaxfa.inference.posterior.export import flattened, to_arviz
from jaxfa.inference.posterior.priors import Priors
from jaxfa.inference.uncertainty import Uncertainty
from jaxfa.results.base import Estimates, frozen, plain

HIGHEST_RHAT, FEWEST_EFFECTIVE = 1.05, 200
MOST_DIVERGENT = 0.01  # as a share of the transitions


@dataclass(frozen=True)
class Sampling:
    """What was asked for, and what the warm-up chose."""

    draws: int
    chains: int
    seed: int
    window: int  # of the warm-up
    align: str
    priors: Priors
    stated_priors: str
    shown: dict[str, str]  # by caption, the quantities that are printed, and whose mixing is warned of
    step_size: float
    steps: int  # of the leapfrog in a trajectory, on average
    warmup: int  # transitions of each chain, in all
    p_value: float


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Uncertainty):
    """Draws from the posterior. `draws`, `mean`, `median`, `se`, `ess` and `rhat` each hold the fit's quantities.

    `se` is the posterior standard deviation. `ess` and `rhat` are NaN for a cell that the model fixes.
    """

    settings: Sampling
    transitions: dict[str, np.ndarray]  # the sampler's record of each, chains x draws, under ArviZ's names
    _values: Callable[[str], np.ndarray]  # of a quantity, chain after chain
    _mixing: dict[str, Mixing] = field(default_factory=dict, init=False)

    NAME = "posterior"
    INTERVALS = ("credible",)

    @cached_property
    def draws(self) -> Estimates:
        """Chain after chain. One whose rotation failed is NaN, and enters no summary."""
        return Estimates(self._draws, self.fit.labels)

    @cached_property
    def mean(self) -> Estimates:
        return self._summary(np.mean)

    @cached_property
    def median(self) -> Estimates:
        return self._summary(np.median)

    @cached_property
    def rhat(self) -> Estimates:
        """The rank-normalised split R-hat, which is near 1 when the chains agree."""
        return Estimates(partial(self._mixed, "rhat"), self.fit.labels)

    @cached_property
    def ess(self) -> Estimates:
        """The bulk effective sample size: the independent draws that these are worth."""
        return Estimates(partial(self._mixed, "ess"), self.fit.labels)

    @property
    def p_value(self) -> float:
        """The posterior predictive p-value of the likelihood ratio: near 0.5 if the model fits, and near 0 if not."""
        return self.settings.p_value

    @property
    def priors(self) -> Priors:
        return self.settings.priors

    @property
    def centre(self) -> Estimates:
        return self.mean

    @property
    def divergences(self) -> int:
        return int(self.transitions["diverging"].sum())

    @cached_property
    def kept(self) -> np.ndarray:
        """Whether each draw enters the summaries."""
        return frozen(usable(self.transitions["status"]).ravel()[: self.settings.draws])

    @property
    def available(self) -> bool:
        return bool(self.kept.mean() >= 0.5)

    @property
    def converged(self) -> bool:
        """Whether the chains have mixed."""
        return self.available and bool(self._worst.rhat <= HIGHEST_RHAT and self._worst.ess >= FEWEST_EFFECTIVE)

    def by_chain(self, quantity: str) -> np.ndarray:
        """The draws of a quantity, as chains x draws x its own axes."""
        values = self._values(choice("quantity", quantity, self.fit.labels.QUANTITIES))
        return frozen(values.reshape(self.settings.chains, -1, *values.shape[1:]))

    def survivors(self, quantity: str, most: int | None = None) -> np.ndarray:
        """The draws that enter the summaries, or at most so many from all parts of the chains."""
        values = self._draws(quantity) if self.kept.all() else self._draws(quantity)[self.kept]
        return values if most is None else values[:: -(-len(values) // most)]

    def interval(self, level: float = 0.95, *, method: str | None = None) -> Interval:
        """Equal-tailed credible limits for every quantity, as in `interval().lower.loadings`."""
        choice("credible interval", method or "auto", ("auto", "percentile", *self.INTERVALS))
        lower, upper = (self._summary(partial(np.quantile, q=probability)) for probability in tails(level))
        return Interval(lower, upper, level, "credible")

    def method_for(self, quantity: str, method: str | None = None) -> str:
        return "credible"

    def to_arviz(self) -> Any:
        """The chains with their labels, for ArviZ: an `InferenceData` or, from its version 1, a `DataTree`."""
        return to_arviz(self.fit.labels, self.by_chain, self.transitions)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        notes = []
        if not self.kept.all():
            reasons = Status.reasons(self.transitions["status"].ravel()[: len(self.kept)])
            notes.append(f"{(~self.kept).sum():,} of {len(self.kept):,} draws were dropped: {reasons}.")
        if not self.available:
            return (f"{notes[0]} Too few are left to summarise. Use fewer factors, or another rotation.",)
        if not self.converged:
            notes.append(
                f"The chains have not mixed: the largest R-hat is {self._worst.rhat:.3f} and the smallest effective "
                f"size is {self._worst.ess:,.0f}, where they should be at most {HIGHEST_RHAT} and at least "
                f"{FEWEST_EFFECTIVE}. Take more draws. If that fails, the data may not determine so large a model."
            )
        if self.transitions["diverging"].mean() > MOST_DIVERGENT:
            notes.append(
                f"{self.divergences:,} transitions diverged, so the tails of the posterior may be missed. "
                "Use stronger priors or a smaller model."
            )
        if np.isnan(self.p_value):
            notes.append("There is no predictive p-value, since the matrix is singular or was repaired.")
        return tuple(notes)

    def report(self, style: Style, level: float = 0.95, method: str | None = None) -> Report:
        fitted = self.fit.report(style)
        facts = {
            name: fitted.facts[name] for name in ("Data", "Groups", "Rotation") if name in fitted.facts
        } | self._facts()
        report = Report(f"{fitted.title}: posterior means", facts, {}, self.notes)
        if not self.available:
            return report
        interval = self.interval(level, method=method)
        tables = {
            f"{caption}, with {self.caption(interval)}": self._table(quantity, interval, style)
            for caption, quantity in self.settings.shown.items()
        }
        return replace(report, tables=tables)

    def _table(self, quantity: str, interval: Interval, style: Style) -> pd.DataFrame:
        """A matrix keeps its shape. Anything else has a row for each cell."""
        mean, lower, upper = (part.to_frame(quantity) for part in (self.mean, interval.lower, interval.upper))
        if mean.columns.name == "factor":
            cells = style.intervals(mean, lower, upper)
            if mean.index.name == "factor":
                return below_diagonal(cells)
            return style.by_variable(cells, mean, self.fit.group_loadings, self.fit.label_column)
        frame = self.to_frame(quantity, level=interval.level).rename(columns={"se": "SD"})
        cells = style.table(frame[["mean", "SD", "lower", "upper"]], more=1)
        cells["R-hat"], cells["ESS"] = (
            frame["rhat"].map(Style(digits=3).number),
            frame["ess"].map(Style(digits=0).number),
        )
        return cells.set_axis(flattened(cells.index))

    def call(self) -> str:
        settings = self.settings
        options = f"seed={settings.seed}, chains={settings.chains}, warmup={settings.window}, align={settings.align!r}"
        return f"jaxfa.posterior(fit, {settings.draws}, {options}, priors=jaxfa.{settings.priors!r})"

    def _facts(self) -> dict[str, str]:
        settings = self.settings
        facts = {
            "Priors": settings.stated_priors,
            "Posterior": f"{settings.draws:,} draws by Hamiltonian Monte Carlo, in {counted(settings.chains, 'chain')} "
            f"after {settings.warmup:,} warm-up transitions each (seed {settings.seed})",
        }
        if self.available:
            facts["Mixing"] = (
                f"largest R-hat {self._worst.rhat:.3f}, smallest effective size {self._worst.ess:,.0f}, "
                f"{counted(self.divergences, 'divergent transition')}"
            )
        return facts | ({} if np.isnan(self.p_value) else {"Fit": f"posterior predictive {p_value(self.p_value)}"})

    def _plain(self) -> dict[str, Any]:
        numbers = {name: getattr(self, name) for name in ("p_value", "converged", "divergences")}
        return plain({"draws": self.settings.draws, **numbers, "settings": asdict(self.settings)})

    def _summaries(self) -> dict[str, Estimates]:
        return {name: getattr(self, name) for name in ("mean", "median", "se", "rhat", "ess")}

    def _draws(self, quantity: str) -> np.ndarray:
        return self._values(quantity)[: self.settings.draws]

    def _summary(self, function: Callable[..., Any]) -> Estimates:
        self.require_available()
        return Estimates(partial(self._reduced, function), self.fit.labels)

    def _reduced(self, function: Callable[..., Any], quantity: str) -> np.ndarray:
        return function(self.survivors(quantity), axis=0)

    def _standard_error(self, quantity: str) -> np.ndarray:
        return self.survivors(quantity).std(axis=0, ddof=1)

    def _mixed(self, measure: str, quantity: str) -> np.ndarray:
        if quantity not in self._mixing:
            values = self.by_chain(quantity)
            filled = np.where(np.isnan(values), getattr(self.mean, quantity), values)
            self._mixing[quantity] = mixing(filled)
        return getattr(self._mixing[quantity], measure)

    @cached_property
    def _worst(self) -> Mixing:
        rhat, ess = (
            np.concatenate([getattr(measure, name).ravel() for name in self.settings.shown.values()])
            for measure in (self.rhat, self.ess)
        )
        return Mixing(np.fmax.reduce(rhat), np.fmin.reduce(ess))
