"""A rotated solution: what `rotate` returns, and what a fit builds on."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from jaxfa.analysis.results import Labels, Printed, frozen
from jaxfa.core.alignment import variance_explained
from jaxfa.display.cells import Style, below_diagonal, by_factor, percentages
from jaxfa.display.report import Report
from jaxfa.errors import InputError, choice


class Minimum(NamedTuple):
    """One of the distinct places where the random starts ended."""

    criterion: float
    starts: int
    loadings: np.ndarray
    phi: np.ndarray

    def __repr__(self) -> str:
        return f"Minimum(criterion={self.criterion:.6g}, starts={self.starts})"


@dataclass(frozen=True)
class RotationSettings:
    rotation: str | None
    oblique: bool
    normalize: bool
    starts: int
    seed: int
    preset: str | None
    tolerance: float
    max_iterations: int
    dtype: str


def derive(quantity: str, loadings: np.ndarray, phi: np.ndarray) -> np.ndarray:
    """A quantity that follows from one solution, or from each of a stack."""
    if quantity == "variance":
        return variance_explained(loadings, phi)
    if quantity == "structure":
        return loadings @ phi
    if quantity == "communalities":
        return (loadings * (loadings @ phi)).sum(axis=-1)
    return {"loadings": loadings, "phi": phi}[quantity]


@dataclass(frozen=True, eq=False, repr=False)
class Rotated(Printed):
    """Rotated loadings. `unrotated @ rotation_matrix` is the structure."""

    loadings: np.ndarray  # the pattern, variables x factors
    phi: np.ndarray  # the factor correlations
    unrotated: np.ndarray
    rotation_matrix: np.ndarray
    criterion: float  # the value that the rotation minimised
    minima: tuple[Minimum, ...]  # lowest first
    converged: bool
    labels: Labels
    settings: RotationSettings
    notes: tuple[str, ...]  # what the call warned of

    QUANTITIES: ClassVar[tuple[str, ...]] = (
        *("loadings", "phi", "structure", "communalities", "variance", "unrotated", "rotation_matrix"),
    )

    @property
    def variables(self) -> list[str]:
        return list(self.labels.variables)

    @property
    def factors(self) -> list[str]:
        return list(self.labels.factors)

    @cached_property
    def structure(self) -> np.ndarray:
        """The correlations of the variables with the factors."""
        return frozen(derive("structure", self.loadings, self.phi))

    @cached_property
    def communalities(self) -> np.ndarray:
        return frozen(derive("communalities", self.loadings, self.phi))

    @cached_property
    def variance(self) -> np.ndarray:
        """The variance that each factor explains. It sums to the sum of the communalities."""
        return frozen(derive("variance", self.loadings, self.phi))

    def to_frame(self, quantity: str = "loadings", *, sort: bool = False) -> pd.DataFrame:
        """One of the arrays with its labels. `sort` groups the variables by factor."""
        quantity = choice("quantity", quantity, self.QUANTITIES)
        frame = self.labels.frame(quantity, getattr(self, quantity))
        if sort and frame.index.name != "variable":
            raise InputError(f"sort orders variables, so it does not apply to {quantity}.")
        return frame.iloc[by_factor(self.loadings)] if sort else frame

    def to_dict(self) -> dict[str, Any]:
        """The result as plain lists and numbers, ready for JSON."""
        return {
            "variables": self.variables,
            "factors": self.factors,
            **{name: getattr(self, name).tolist() for name in self.QUANTITIES},
            "criterion": self.criterion,
            "minima": [{"criterion": minimum.criterion, "starts": minimum.starts} for minimum in self.minima],
            "converged": self.converged,
            "settings": asdict(self.settings),
            "notes": list(self.notes),
        }

    def report(self, style: Style) -> Report:
        loadings = self.to_frame()
        tables = {self.caption: style.by_variable(style.numbers(loadings), loadings, loadings, self.margin(style))}
        if self.has_phi:
            tables["Factor correlations"] = below_diagonal(style.numbers(self.to_frame("phi")))
        tables["Variance explained"] = self._variance_table(style)
        return Report("Rotated loadings", {"Rotation": self._rotation_fact()}, tables, self.notes)

    @property
    def caption(self) -> str:
        return "Pattern loadings" if self.has_phi else "Loadings"

    @property
    def has_phi(self) -> bool:
        return self.settings.oblique and len(self.factors) > 1

    def margin(self, style: Style) -> pd.DataFrame:
        """The columns that stand beside the loadings."""
        return style.numbers(pd.DataFrame({"h2": self.communalities}, self.variables))

    def _variance_table(self, style: Style) -> pd.DataFrame:
        variance = pd.DataFrame({"Variance": self.variance}, self.factors)
        shares = pd.DataFrame(self._variance_shares(), self.factors)
        return pd.concat([style.numbers(variance), percentages(shares, 1)], axis="columns").T

    def _variance_shares(self) -> dict[str, np.ndarray]:
        return {"Of common": self.variance / self.variance.sum()}

    def _rotation_fact(self) -> str:
        settings = self.settings
        if settings.rotation is None:
            return "none"
        geometry = "oblique" if settings.oblique else "orthogonal"
        kaiser = "with" if settings.normalize else "without"
        fact = f"{settings.rotation}, {geometry}, {kaiser} Kaiser normalisation"
        if self.minima and len(self.factors) > 1:
            lowest = f"the lowest of {len(self.minima)} minima" if len(self.minima) > 1 else "it"
            fact += f"; {self.minima[0].starts} of {settings.starts} starts reached {lowest} (seed {settings.seed})"
        return fact
