"""The result of a confirmatory factor analysis."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jaxfa.core import Limits, Moments
from jaxfa.core.moments import standardised
from jaxfa.core.structure import Implied
from jaxfa.display.cells import Style, counted
from jaxfa.display.report import Report
from jaxfa.errors import InputError, listed
from jaxfa.inference.fit import LEAST_UNIQUE_SHARE, Decomposition, Errors, ModelFit
from jaxfa.inference.implicit import implicit_changes, jacobians
from jaxfa.inference.model import Changes, Model
from jaxfa.linalg import diagonal
from jaxfa.matrices.source import Source
from jaxfa.measurement.item_scores import ItemMoments, ItemScores, observed_moments
from jaxfa.measurement.score_weights import Measurement
from jaxfa.models.cfa.chi_square import BASES, Tests
from jaxfa.models.cfa.inference import Inference
from jaxfa.models.cfa.model import ConfirmatoryModel, Solver
from jaxfa.models.cfa.modification import modification_indices
from jaxfa.models.cfa.parameters import KEYS, parameter_table
from jaxfa.models.cfa.quantities import ParameterLabels, Parameters, Quantities
from jaxfa.models.cfa.sample_statistics import Observed
from jaxfa.models.cfa.specification import Specification
from jaxfa.models.cfa.starts import dependent_parameters, starting_values
from jaxfa.resampling.omissions import Omissions
from jaxfa.results.arrows import Paths
from jaxfa.results.base import Tabled, Test, frozen, plain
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
ROUNDS_TO_RETRY = 10
BY_REPLICATE_WEIGHTS = (
    "With replicate weights there is no chi-square, and the standard errors come from jaxfa.reweight."
)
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
class Confirmatory(Tabled, ModelFit):
    """A fitted measurement model."""

    source: Source
    settings: Settings
    converged: bool
    specification: Specification
    free: np.ndarray  # the estimates of the free parameters
    observed: Implied  # the moments, as the method takes them
    _inference: Inference | None  # none if the fit was loaded from a file

    FAMILY, minima, names_its_items = "cfa", (), True
    loading_options = ()
    NUMBERS = (
        *("variables", "factors", "n", "dropped", "loadings", "phi"),
        *("omega", "latent_omega", "reversed", "converged", "admissible", "heywood"),
    )
    FRAMES = ("parameters", "residuals", "modification_indices", "implied", "loadings", "phi", "uniquenesses", "omega")

    @property
    def inference(self) -> Inference:
        if self._inference is None:
            raise InputError("A fit that was loaded from a file has no rows to work with. Fit the data again.")
        return self._inference

    @cached_property
    def _quantities(self) -> Quantities:
        return Quantities(self.specification, self.free)

    estimates = property(lambda self: self._quantities.estimates, doc="In the order of `parameters`.")
    standardized = property(lambda self: self._quantities.standardized)
    loadings = property(lambda self: self._quantities.loadings, doc="Variables x factors, in their own units.")
    phi = property(lambda self: self._quantities.phi, doc="The factors' correlations.")
    factor_covariances = property(lambda self: self._quantities.factor_covariances)
    uniquenesses = property(lambda self: self._quantities.uniquenesses)
    implied = property(lambda self: self._quantities.covariances, doc="The covariances that the model implies.")

    @property
    def standardised_loadings(self) -> np.ndarray:
        deviations = np.sqrt(np.abs(diagonal(self.implied)))
        return np.nan_to_num(self._quantities.rescaled(deviations, correlate=False).loadings)

    @property
    def general_factor(self) -> int | None:
        """The place among the factors of one that bears on every item, beside others that do not."""
        return self.specification.general_factor

    def scale_keys(self, threshold: float | None = None) -> np.ndarray:
        """Variables x factors: 1 or -1 for the items that the model gives each factor, and 0 for the others."""
        loadings = np.nan_to_num(self._quantities.effects / np.sqrt(np.abs(self.implied.diagonal()))[:, None])
        members = self.specification.members & (np.abs(loadings) >= (threshold or 0))
        return self.keyed(members, loadings)

    @cached_property
    def keys(self) -> np.ndarray:
        return frozen(self.scale_keys())

    @property
    def reversed(self) -> dict[str, list[str]]:
        """For each factor, the items that count negatively in the sum that its omega describes."""
        variables = np.array(self.variables)
        return {factor: variables[keys < 0].tolist() for factor, keys in zip(self.factors, self.keys.T, strict=True)}

    def _item_scores(self, thresholds: np.ndarray | None) -> ItemScores | None:
        return self.inference.statistics.item_scores(thresholds) if self.specification.ordinal else None

    @cached_property
    def omega(self) -> np.ndarray:
        """Each factor's share of the variance of the keyed sum of its items' scores."""
        return frozen(self._quantities.omega(self.keys, self._item_scores(self.source.moments.thresholds)))

    @cached_property
    def latent_omega(self) -> np.ndarray:
        """The same of the sum of the latent responses behind ordinal items, which is larger and cannot be observed."""
        return frozen(self._quantities.omega(self.keys, None))

    @cached_property
    def labels(self) -> ParameterLabels:  # type: ignore[override]
        keys = tuple(map(tuple, self.specification.table[["lhs", "op", "rhs"]].to_numpy()))
        return ParameterLabels(self.specification.variables, self.specification.factors, keys)

    @cached_property
    def undetermined(self) -> list[str]:
        """The parameters that these data cannot tell apart, though the model could."""
        return dependent_parameters(self.specification, self.inference.whitened_jacobian) if self.converged else []

    @property
    def has_tests(self) -> bool:
        return self.converged and not self.undetermined

    @property
    def _by_replicate_weights(self) -> bool:
        """They hold a design that the analytic standard errors and tests know nothing of."""
        return self.source.sample is not None and self.source.sample.design.replicate_weights is not None

    @cached_property
    def _parameters(self) -> pd.DataFrame:
        has_errors = self.has_tests and not self._by_replicate_weights
        return parameter_table(self._quantities, self.inference, self.settings.level, errors=has_errors)

    @property
    def parameters(self) -> pd.DataFrame:
        """A row for each parameter, fixed or free, as lavaan lists them."""
        return self._parameters.copy()

    @property
    def residuals(self) -> np.ndarray:
        """The observed covariances less the implied ones, over the observed standard deviations."""
        observed = self.observed.covariances
        return (observed - self.implied) / np.sqrt(np.outer(observed.diagonal(), observed.diagonal()))

    @property
    def residual_correlations(self) -> np.ndarray:
        return self.residuals

    @cached_property
    def tests(self) -> Tests:
        return Tests(self.inference)

    @cached_property
    def indices(self) -> Indices:
        self._require_converged()
        inference, size = self.inference, len(self.variables)
        srmr, large = of_residuals(self.residuals)
        if self.specification.has_means:
            observed = inference.statistics.sample
            of_means = (observed.means - inference.implied.means) ** 2 / observed.covariances.diagonal()
            srmr = float(np.sqrt((srmr**2 * size * (size + 1) / 2 + of_means.sum()) / (size * (size + 3) / 2)))
        aic = 2 * self.specification.free - 2 * self.log_likelihood
        bic = float(np.log(self.n)) * self.specification.free - 2 * self.log_likelihood
        tested = self.tests.tested
        if self._by_replicate_weights:
            return Indices(Test(df=tested.test.df), Test(), self.n, aic, bic, srmr, large, "", (BY_REPLICATE_WEIGHTS,))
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
        return modification_indices(self.specification, self.inference)

    def _require_converged(self) -> None:
        if not self.has_tests:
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
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        parts, notes = self._quantities, list(self.source.notes)
        notes += [BY_REPLICATE_WEIGHTS] * self._by_replicate_weights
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
        parts, structure, units = self._quantities.parts, self.specification.structure, self._units
        factor_means = structure.effects(parts, np.eye(len(self.factors))) @ parts.factor_intercepts
        return Measurement(
            self.loadings / units,
            self.factor_covariances,
            parts.residuals / units / units.T,
            self.implied / units / units.T,
            means=structure.implied(parts).means,
            factor_means=factor_means[:, 0],
            levels=self.specification.levels,
        )

    @cached_property
    def item_moments(self) -> ItemMoments:
        model, observed = self.measurement, self.observed.covariances / self._units / self._units.T
        return observed_moments(self.source, ItemMoments.linear(observed, model.loadings, model.phi))

    @property
    def _units(self) -> np.ndarray:
        """A column of what the model's variables are divided by to standardise them, as rows to be scored are."""
        deviations = self.source.scaling.deviations
        if self.specification.ordinal or deviations is None:
            return np.ones((len(self.variables), 1))
        return deviations[:, None]

    def paths(self, least: float | None) -> Paths:
        rows = self._parameters.query("lhs != rhs and std_all != 0")
        rows = rows[rows["std_all"].abs() >= (least or 0)]
        arrows = [
            dict(zip(zip(part["lhs"], part["rhs"], strict=True), part["std_all"], strict=True))
            for part in (rows[rows["op"] == op] for op in ("=~", "~~"))
        ]
        mentioned = [name for name in dict.fromkeys(self.specification.table["rhs"]) if name in self.variables]
        return Paths(mentioned, self.factors, arrows[0], arrows[1], sort=len(rows.query("op == '=~'")) > len(mentioned))

    @cached_property
    def model(self) -> ConfirmatoryModel | None:  # type: ignore[override]
        if self._inference is None:
            return None
        statistics, estimator = self.inference.statistics, self.inference.estimator
        solver = Solver(
            starts=2,
            limits=Limits(self.settings.tolerance),
            layout=estimator.layout,
            estimator=estimator,
            origins=np.array([self.free, starting_values(self.specification, self.observed)]),
            rounds=ROUNDS_TO_RETRY,
            frame=estimator.frame(self.inference.discrepancy, self.free),
        )
        return ConfirmatoryModel(stages=(solver,), specification=self.specification, sample=statistics, keys=self.keys)

    def resamplable_model(self) -> Model:
        if not self.has_tests:
            raise InputError(f"There is no estimate to resample. {self.notes[-1]}")
        return super().resamplable_model()

    @property
    def statistics(self) -> Observed:
        return self.inference.statistics.of_sample

    @property
    def bytes_per_replicate(self) -> int:
        """Its summaries pass through the implied matrix."""
        return 2 * self.implied.nbytes

    def changes(self, units: Omissions) -> Changes:
        problem, estimate = self.inference.statistics.of_weights(), Parameters(self.free, self.statistics.thresholds)
        return implicit_changes(problem, estimate, self.resamplable_model(), self.labels.QUANTITIES, units)

    def normal_changes(self) -> Changes:
        if self.settings.method not in ("ml", "gls", "uls"):
            raise InputError(
                "The method 'information' is for a fit by 'ml', 'gls' or 'uls'. Use the method 'sandwich'."
            )
        errors = np.sqrt(self.inference.covariances.diagonal())
        parts = (errors[:, None] * np.linalg.cholesky(standardised(self.inference.covariances))).T
        found = jacobians(self.resamplable_model(), self.labels.QUANTITIES, Parameters(self.free, None), errors)

        def effects(numbers: np.ndarray, name: str) -> dict[str, np.ndarray]:
            return {name: np.tensordot(parts[numbers], jacobian, 1) for name, jacobian in found.items()}

        return Changes(effects, np.ones(len(parts)), None, len(parts))

    def measurement_of(self, parameters: Any, matrices: np.ndarray) -> Measurement:
        found, units = Quantities(self.specification, parameters.free), np.sqrt(diagonal(matrices))
        residuals = found.parts.residuals / units / units.mT
        residuals = np.where(np.eye(len(self.variables)), np.fmax(residuals, LEAST_UNIQUE_SHARE), residuals)
        return Measurement(found.loadings / units, found.factor_covariances, residuals, standardised(matrices))

    def decomposed(self, keys: np.ndarray, parameters: Any, summed: Moments, modelled: Moments) -> Decomposition:
        found = self._quantities if parameters is None else Quantities(self.specification, parameters.free)
        item_sum = found.item_sum(keys, self._item_scores(modelled.thresholds))
        return Decomposition(item_sum, found.covariances - found.parts.residuals, found.effects)

    def methods(self) -> list[str]:
        scale = "a variance of 1" if self.settings.std_lv else "a loading fixed at 1"
        model = f"We fitted a confirmatory model of {counted(len(self.factors), 'factor')}, each with {scale},"
        return [f"{model} by {METHODS[self.settings.method]}."]

    def call(self) -> str:
        names = ("method", "std_lv", "orthogonal", "meanstructure", "correlation")
        options = {name: repr(getattr(self.settings, name)) for name in names}
        return self.written_call("cfa", [repr(self.settings.model), "data"], options, without="columns")

    def _frame(self, name: str) -> pd.DataFrame:
        if name in ("parameters", "modification_indices"):
            return getattr(self, name).copy()
        return self.labels.frame("matrix" if name == "implied" else name, getattr(self, name))

    def to_dict(self) -> dict[str, Any]:
        record = {name: getattr(self, name) for name in (*self.NUMBERS, "parameters", "residuals", "notes")}
        if self.has_tests:
            record |= {"indices": self.indices.to_dict(), "modification_indices": self.modification_indices.head(10)}
        return plain(record | {"settings": asdict(self.settings)})

    def report(self, style: Style) -> Report:
        names = {"se": "SE", "std_all": "standardised"}
        facts = {"Data": self.source.description, "Estimator": METHODS[self.settings.method]}
        facts |= self.indices.facts(style) if self.has_tests else {}
        tables = self._tables(style, self._parameters.drop(columns="std_lv").rename(columns=names), "")
        return Report("Confirmatory factor analysis", facts, tables, self.notes)

    def _tables(self, style: Style, frame: pd.DataFrame, suffix: str) -> dict[str, pd.DataFrame]:
        """With the given columns beside each parameter."""
        is_variance = (frame["op"] == "~~") & (frame["lhs"] == frame["rhs"])
        kinds = frame["op"].map(KINDS).mask(is_variance, "Variances").to_numpy()
        labels = frame["label"].where(frame["label"] == "", " (" + frame["label"] + ")")
        cells = style.table(frame.drop(columns=KEYS), more=1)
        cells = cells.set_axis((frame["lhs"] + " " + frame["op"] + " " + frame["rhs"]).str.strip() + labels)
        tables = {kind + suffix: cells[kinds == kind] for kind in (*KINDS.values(), "Variances") if kind in kinds}
        tables["Reliability of each factor's items"] = self._reliability_table(style)
        return tables

    def _reliability_table(self, style: Style) -> pd.DataFrame:
        table = style.numbers(self._frame("omega").T)
        if self.specification.ordinal:
            table.loc["latent omega"] = [style.number(omega) for omega in self.latent_omega]
        if (self.keys < 0).any():
            table.loc["reversed"] = [" ".join(names) for names in self.reversed.values()]
        return table

    def tables_with(self, errors: Errors, style: Style) -> dict[str, pd.DataFrame]:
        columns = {
            "estimate": self.estimates,
            "SE": errors.se.estimates,
            "lower": errors.lower.estimates,
            "upper": errors.upper.estimates,
            "standardised": self.standardized,
            "its lower": errors.lower.standardized,
            "its upper": errors.upper.standardized,
        }
        frame = self.specification.table[KEYS].assign(**columns)
        return self._tables(style, frame, f", with {errors.caption('estimates')}")
