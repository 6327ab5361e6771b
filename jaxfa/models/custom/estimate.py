"""Fitting a model of the user's own."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from jaxfa import batch
from jaxfa.core import Limits, Status
from jaxfa.core.descent import default_tolerance
from jaxfa.data.sample import DataOptions
from jaxfa.display.cells import Style
from jaxfa.display.report import Report
from jaxfa.errors import InputError, random_seed, warn_once
from jaxfa.inference import driver
from jaxfa.inference.fit import ModelFit
from jaxfa.inference.implicit import implicit_changes
from jaxfa.inference.model import Changes
from jaxfa.matrices.default_correlation import default_correlation
from jaxfa.matrices.estimation import precision
from jaxfa.matrices.source import Source, load
from jaxfa.models.custom.family import Family, FamilyModel, Objective, Solver
from jaxfa.resampling.omissions import Omissions
from jaxfa.results.base import AXES, Labels, Tabled, frozen, numbered, plain

REQUIRED = ("loadings", "phi", "uniquenesses")


def estimate(
    family: Family,
    data: Any,
    *,
    correlation: str | None = None,
    seed: int = 0,
    device: object = None,
    **options: Unpack[DataOptions],
) -> FamilyFit:
    """Fit a `Family` of your own. The data and the options are as for `efa`."""
    if not isinstance(family, Family):
        raise InputError(f"estimate takes an instance of a jaxfa.Family, not {family!r}.")
    source = load(data, correlation, precision(None), options, default=default_correlation)
    size, limits = len(source.variables), Limits(default_tolerance(source.dtype))
    layout = batch.Layout.choose(size, size, source.dtype).for_lapack()  # which the user's functions may call
    solver = Solver(starts=family.STARTS, limits=limits, layout=layout, family=family, seed=random_seed(seed))
    model = FamilyModel(stages=(solver,), family=family)
    with batch.using(batch.Placement.for_one_problem(device)):
        moments = batch.repeat(source.moments, 1)
        found, status = model.parameters(moments, [driver.solve(model, moments, model.full_effort)[0].best])
        values = {name: frozen(model.quantity(name, found)[0]) for name in (*REQUIRED, *family.AXES)}
    parameters, converged = batch.take(found, 0), bool(status[0] == Status.OK)
    fit = FamilyFit(
        source,
        replace(model, stages=(replace(solver, estimate=parameters),), reference=parameters),
        values,
        FamilyLabels(source.variables, numbered("F", len(values["phi"])), dict(family.AXES)),
        Settings(family.TITLE, seed, source.correlation, source.missing, source.dtype),
        converged,
        source.notes + (() if converged else ("The estimates did not converge from any start.",)),
    )
    warn_once(fit.notes, converged=converged)
    return fit


@dataclass(frozen=True)
class Settings:
    title: str
    seed: int
    correlation: str
    missing: str | None
    dtype: str


@dataclass(frozen=True)
class FamilyLabels(Labels):
    further: dict[str, tuple[str, ...]]  # the axes of the family's own quantities

    @property
    def QUANTITIES(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*REQUIRED, *self.further)

    def axis_names(self, quantity: str) -> tuple[str, ...]:
        return (AXES | self.further)[quantity]


@dataclass(frozen=True, eq=False, repr=False)
class FamilyFit(Tabled, ModelFit):
    """It has each of its family's quantities as an attribute."""

    source: Source
    model: FamilyModel | None
    values: dict[str, np.ndarray]
    labels: FamilyLabels
    settings: Settings
    converged: bool
    notes: tuple[str, ...]

    FAMILY, NUMBERS, minima = "custom", ("variables", "factors", "n", "dropped", "converged"), ()

    def __post_init__(self) -> None:
        vars(self).update(self.values, FRAMES=self.labels.QUANTITIES)

    def _frame(self, name: str) -> pd.DataFrame:
        return self.labels.frame(name, self.values[name])

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | plain(self.values | {"settings": asdict(self.settings)})

    def changes(self, units: Omissions) -> Changes:
        assert self.model
        problem = Objective(units.matrices.correlator, bool(self.source.moments.repaired), self.model.family)
        return implicit_changes(problem, self.model.reference, self.model, self.labels.QUANTITIES, units)

    def report(self, style: Style) -> Report:
        tables = self.loading_tables(style, pd.DataFrame({"u2": self.uniquenesses}, self.variables))
        tables |= {name.capitalize(): style.numbers(self._frame(name)) for name in self.labels.further}
        return Report(self.settings.title, {"Data": self.source.description}, tables, self.notes)

    def methods(self) -> list[str]:
        return [f"The model was of our own writing ({self.settings.title})."]

    def call(self) -> str:
        options = {"correlation": repr(self.settings.correlation), "seed": repr(self.settings.seed)}
        return self.written_call("estimate", ["FAMILY", "data"], options)
