"""The result of a confirmatory factor analysis."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jaxfa import batch
from jaxfa.display.cells import Style
from jaxfa.display.report import Report
from jaxfa.errors import InputError, listed
from jaxfa.matrices.correlate import FromSource
from jaxfa.matrices.source import Source
from jaxfa.measurement.item_scores import ItemMoments, ItemScores, observed_moments
from jaxfa.measurement.keying import scale_keys
from jaxfa.measurement.score_weights import Measurement
from jaxfa.models.cfa.chi_square import BASES, Tests
from jaxfa.models.cfa.inference import Inference
from jaxfa.models.cfa.model import Reestimator, Refits
from jaxfa.models.cfa.modification import modification_indices
from jaxfa.models.cfa.parameters import parameter_table
from jaxfa.models.cfa.quantities import ParameterLabels, Quantities, Replicate
from jaxfa.models.cfa.specification import Model
from jaxfa.models.cfa.starts import dependent_parameters
from jaxfa.results.arrows import Paths
from jaxfa.results.base import Tabled, frozen, plain
from jaxfa.results.indices import SATURATED, Indices, of_residuals

METHODS = {
    "ml": "maximum likelihood",
    "mlm": "maximum likelihood, with robust errors",
    "mlr": "maximum likelihood, with Huber-White errors",
    "uls": "unweighted least squares",
    "gls": "generalised least squares",
    "wls": "weighted least squares",
    "dwls": "diagonally weighted least squares, with robust errors",
}
KINDS = {"=~": "Loadings", "~~": "Covariances", "~1": "Intercepts", "|": "Thresholds"}


@dataclass(frozen=True)
class Settings:
    model: str
    method: str
    std_lv: bool
    meanstructure: bool
    orthogonal: bool
    correlation: str
    missing: str | None
    level: float
    tolerance: float
    dtype: str


@dataclass(frozen=True, eq=False, repr=False)
class Confirmatory(FromSource, Tabled):
    """A fitted measurement model. `bootstrap`, `jackknife`, `scores` and `plot.diagram` take it."""

    source: Source
    settings: Settings
    converged: bool
    model: Model
    inference: Inference

    NUMBERS = (
        *("variables", "factors", "n", "dropped", "loadings", "phi"),
        *("omega", "latent_omega", "reversed", "converged", "admissible", "heywood"),
    )
    FRAMES = ("parameters", "residuals", "modification_indices", "implied", "loadings", "phi", "uniquenesses", "omega")
    REPLICATE = Replicate

    @cached_property
    def _quantities(self) -> Quantities:
        return Quantities(self.model, self.inference.free)

    estimates = property(lambda self: self._quantities.estimates, doc="In the order of `parameters`.")
    standardized = property(lambda self: self._quantities.standardized)
    loadings = property(lambda self: self._quantities.loadings, doc="Variables x factors, in their own units.")
    phi = property(lambda self: self._quantities.phi, doc="The factors' correlations.")
    factor_covariances = property(lambda self: self._quantities.factor_covariances)
    uniquenesses = property(lambda self: self._quantities.uniquenesses)
    implied = property(lambda self: self._quantities.covariances, doc="The covariances that the model implies.")

    @property
    def factors(self) -> list[str]:
        return list(self.model.factors)

    @property
    def general_factor(self) -> int | None:
        """The place among the factors of one that bears on every item, beside others that do not."""
        return self.model.general_factor

    @property
    def is_group_factor(self) -> np.ndarray:
        return np.arange(len(self.factors)) != self.general_factor

    def scale_keys(self, threshold: float | None = None) -> np.ndarray:
        """Variables x factors: 1 or -1 for the items that the model gives each factor, and 0 for the others."""
        loadings = np.nan_to_num(self._quantities.effects / np.sqrt(np.abs(self.implied.diagonal()))[:, None])
        members = self.model.members & (np.abs(loadings) >= (threshold or 0))
        return scale_keys(members, self.source.correlations, self.variables, loadings)

    @cached_property
    def keys(self) -> np.ndarray:
        return frozen(self.scale_keys())

    @property
    def reversed(self) -> dict[str, list[str]]:
        """For each factor, the items that count negatively in the sum that its omega describes."""
        variables = np.array(self.variables)
        return {factor: variables[keys < 0].tolist() for factor, keys in zip(self.factors, self.keys.T, strict=True)}

    def item_scores(self, thresholds: np.ndarray | None) -> ItemScores | None:
        """How ordinal items' scores follow their latent responses, in the sample or in some resamples."""
        return ItemScores.of(self.source, np.ones(len(self.variables)), thresholds) if self.model.ordinal else None

    @cached_property
    def omega(self) -> np.ndarray:
        """Each factor's share of the variance of the keyed sum of its items' scores."""
        return frozen(self._quantities.omega(self.keys, self.item_scores(self.source.moments.thresholds)))

    @cached_property
    def latent_omega(self) -> np.ndarray:
        """The same of the sum of the latent responses behind ordinal items, which is larger and cannot be observed."""
        return frozen(self._quantities.omega(self.keys, None))

    @cached_property
    def labels(self) -> ParameterLabels:
        keys = tuple(map(tuple, self.model.table[["lhs", "op", "rhs"]].to_numpy()))
        return ParameterLabels(self.model.variables, self.model.factors, keys)

    @cached_property
    def undetermined(self) -> list[str]:
        """The parameters that these data cannot tell apart, though the model could."""
        return dependent_parameters(self.model, self.inference.metric(self.inference.slopes)) if self.converged else []

    @property
    def _has_errors(self) -> bool:
        return self.converged and not self.undetermined

    @cached_property
    def _parameters(self) -> pd.DataFrame:
        return parameter_table(self._quantities, self.inference, self.settings.level, errors=self._has_errors)

    @property
    def parameters(self) -> pd.DataFrame:
        """A row for each parameter, fixed or free, as lavaan lists them."""
        return self._parameters.copy()

    @property
    def residuals(self) -> np.ndarray:
        """The observed covariances less the implied ones, over the observed standard deviations."""
        observed = self.inference.evidence.sample.covariances
        return (observed - self.implied) / np.sqrt(np.outer(observed.diagonal(), observed.diagonal()))

    @cached_property
    def tests(self) -> Tests:
        return Tests(self.inference)

    @cached_property
    def indices(self) -> Indices:
        self._require_converged()
        inference, size = self.inference, len(self.variables)
        srmr, large = of_residuals(self.residuals)
        if self.model.has_means:
            observed = inference.evidence.sample
            gaps = (observed.means - inference.implied.means) ** 2 / observed.covariances.diagonal()
            srmr = float(np.sqrt((srmr**2 * size * (size + 1) / 2 + gaps.sum()) / (size * (size + 3) / 2)))
        aic, bic = (penalty * self.model.free - 2 * self.log_likelihood for penalty in (2, float(np.log(self.n))))
        tested = self.tests.tested
        return Indices(
            tested.test,
            self.tests.baseline,
            inference.cases,
            aic,
            bic,
            srmr,
            large,
            BASES[inference.basis],
            () if tested.test.df else (SATURATED,),
            scaling=1.0 if inference.basis == "shifted" else tested.scaling,
        )

    @cached_property
    def log_likelihood(self) -> float:
        """NaN unless the method is a kind of maximum likelihood."""
        return self.tests.log_likelihood()

    @cached_property
    def modification_indices(self) -> pd.DataFrame:
        """For each fixed parameter, largest first: the expected fall in the unscaled chi-square, and its own change."""
        self._require_converged()
        return modification_indices(self.model, self.inference)

    def _require_converged(self) -> None:
        if not self._has_errors:
            raise InputError(f"This model has no tests. {self.notes[-1]}")

    @property
    def heywood(self) -> list[str]:
        """The variables and factors with a negative residual variance."""
        variances = np.append(self.uniquenesses, self._quantities.parts.factor_residuals.diagonal())
        return [name for name, variance in zip(self.variables + self.factors, variances, strict=True) if variance < 0]

    @property
    def admissible(self) -> bool:
        """Whether the factors' and the residuals' covariances are ones that data could have."""
        return bool(self._quantities.admissible)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        parts, notes = self._quantities, list(self.source.notes)
        if self.heywood:
            notes.append(
                f"The variance of {listed(self.heywood)} is below zero. The model may be wrong, or n too small."
            )
        elif not self.admissible:
            what = "residuals" if parts.definite(parts.parts.factor_residuals) else "factors"
            notes.append(f"The covariances of the {what} are not positive definite: two of them may be one thing.")
        if self.undetermined:
            notes.append(
                f"In these data {listed(self.undetermined)} cannot be told apart, so there are no errors or tests."
            )
        if not self.converged:
            advice = "" if self.settings.std_lv else " If a marker is weak, std_lv=True may help."
            notes.append(f"The estimates did not converge: some factor may have too little behind it.{advice}")
        return tuple(notes)

    @cached_property
    def measurement(self) -> Measurement:
        """As in lavaan, scores rest on the implied means and covariances, and are in the factors' own units."""
        if not (self.converged and self.admissible):
            raise InputError(f"Scores need estimates that real data could have. {self.notes[-1]}")
        parts, structure, units = self._quantities.parts, self.model.structure, self._units
        factor_means = structure.effects(parts, np.eye(len(self.factors))) @ parts.factor_intercepts
        return Measurement(
            self.loadings / units,
            self.factor_covariances,
            parts.residuals / units / units.T,
            self.implied / units / units.T,
            means=self.inference.implied.means,
            factor_means=factor_means[:, 0],
            levels=self.model.levels,
        )

    @cached_property
    def item_moments(self) -> ItemMoments:
        model, observed = self.measurement, self.inference.evidence.sample.covariances / self._units / self._units.T
        return observed_moments(self.source, ItemMoments.linear(observed, model.loadings, model.phi))

    @property
    def _units(self) -> np.ndarray:
        """A column of what the model's variables are divided by to standardise them, as rows to be scored are."""
        deviations = self.source.scaling.deviations
        return np.ones((len(self.variables), 1)) if self.model.ordinal or deviations is None else deviations[:, None]

    def paths(self, least: float | None) -> Paths:
        rows = self._parameters.query("lhs != rhs and std_all != 0")
        rows = rows[rows["std_all"].abs() >= (least or 0)]
        arrows = [
            dict(zip(zip(part["lhs"], part["rhs"], strict=True), part["std_all"], strict=True))
            for part in (rows[rows["op"] == op] for op in ("=~", "~~"))
        ]
        mentioned = [name for name in dict.fromkeys(self.model.table["rhs"]) if name in self.variables]
        return Paths(mentioned, self.factors, arrows[0], arrows[1], sort=len(rows.query("op == '=~'")) > len(mentioned))

    @property
    def layout(self) -> batch.Layout:
        return self.inference.estimator.layout

    def reestimator(self, tolerance: float) -> Reestimator:
        inference = self.inference
        return Reestimator(
            self.model, inference, inference.estimator.frame(inference.discrepancy, inference.free), tolerance
        )

    @property
    def bytes_per_replicate(self) -> int:
        """Its summaries pass through the implied matrix."""
        return 2 * self.implied.nbytes

    def of_refits(self, quantity: str, refits: Refits) -> np.ndarray:
        quantities = Quantities(self.model, refits.free)
        if quantity == "omega":
            return quantities.omega(self.keys, self.item_scores(refits.thresholds))
        return getattr(quantities, quantity)

    def _frame(self, name: str) -> pd.DataFrame:
        if name in ("parameters", "modification_indices"):
            return getattr(self, name).copy()
        return self.labels.frame("matrix" if name == "implied" else name, getattr(self, name))

    def to_dict(self) -> dict[str, Any]:
        record = {name: getattr(self, name) for name in (*self.NUMBERS, "parameters", "residuals", "notes")}
        if self._has_errors:
            record |= {"indices": self.indices.to_dict(), "modification_indices": self.modification_indices.head(10)}
        return plain(record | {"settings": asdict(self.settings)})

    def report(self, style: Style) -> Report:
        names = {"se": "SE", "std_all": "standardised"}
        return self.report_of(style, self._parameters.drop(columns="std_lv").rename(columns=names), "")

    def report_of(self, style: Style, frame: pd.DataFrame, suffix: str) -> Report:
        """With the given columns beside each parameter."""
        facts = {"Data": self.source.description, "Estimator": METHODS[self.settings.method]}
        facts |= self.indices.facts(style) if self._has_errors else {}
        kinds = (
            frame["op"].map(KINDS).mask((frame["op"] == "~~") & (frame["lhs"] == frame["rhs"]), "Variances").to_numpy()
        )
        labels = frame["label"].where(frame["label"] == "", " (" + frame["label"] + ")")
        cells = style.table(frame.drop(columns=["lhs", "op", "rhs", "label"]), more=1)
        cells = cells.set_axis((frame["lhs"] + " " + frame["op"] + " " + frame["rhs"]).str.strip() + labels)
        tables = {kind + suffix: cells[kinds == kind] for kind in (*KINDS.values(), "Variances") if kind in kinds}
        tables["Reliability of each factor's items"] = self._reliability_table(style)
        return Report("Confirmatory factor analysis", facts, tables, self.notes)

    def _reliability_table(self, style: Style) -> pd.DataFrame:
        table = style.numbers(self._frame("omega").T)
        if self.model.ordinal:
            table.loc["latent omega"] = [style.number(omega) for omega in self.latent_omega]
        if (self.keys < 0).any():
            table.loc["reversed"] = [" ".join(names) for names in self.reversed.values()]
        return table

    def report_with(self, errors: Any, interval: Any, style: Style) -> Report:
        columns = {
            "estimate": self.estimates,
            "SE": errors.se.estimates,
            "lower": interval.lower.estimates,
            "upper": interval.upper.estimates,
            "standardised": self.standardized,
            "its lower": interval.lower.standardized,
            "its upper": interval.upper.standardized,
        }
        frame = self.model.table[["lhs", "op", "rhs", "label"]].assign(**columns)
        return self.report_of(style, frame, f", with {errors.caption(interval)}")
