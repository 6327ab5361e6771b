"""The result of an exploratory factor analysis."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from jaxfa import batch
from jaxfa.core import Extraction
from jaxfa.core.axes import unexplained
from jaxfa.display.cells import Style, counted
from jaxfa.display.report import Report
from jaxfa.matrices.correlate import FromSource
from jaxfa.matrices.source import Source
from jaxfa.measurement.item_scores import ItemMoments, observed_moments
from jaxfa.measurement.score_weights import Measurement
from jaxfa.models.efa.indices import ExploratoryIndices, exploratory_indices
from jaxfa.models.efa.model import Refits, Refitter
from jaxfa.models.efa.solution import Rotated, RotationSettings
from jaxfa.results.base import frozen

METHODS = {
    "minres": "minimum residual",
    "uls": "unweighted least squares",
    "paf": "iterated principal axes",
    "ml": "maximum likelihood",
    "gls": "generalised least squares",
    "dwls": "diagonally weighted least squares",
    "pca": "principal components",
}


@dataclass(frozen=True)
class Settings(RotationSettings):
    factors: int
    method: str
    extraction_starts: int
    correlation: str
    missing: str | None

    @property
    def noun(self) -> str:
        return "component" if self.method == "pca" else "factor"


@dataclass(frozen=True, eq=False, repr=False)
class Fit(FromSource, Rotated):
    """A factor solution. Pass it to `bootstrap` or `jackknife` to learn how stable it is."""

    settings: Settings
    uniquenesses: np.ndarray
    heywood: list[str]  # the variables whose uniqueness is at its bound
    source: Source
    refitter: Refitter
    extraction: Extraction | None  # as the solver left it

    QUANTITIES: ClassVar[tuple[str, ...]] = (
        *Rotated.QUANTITIES,
        *("uniquenesses", "initial_communalities", "eigenvalues", "reduced_eigenvalues"),
        *("matrix", "reproduced", "residuals"),
    )

    @cached_property
    def indices(self) -> ExploratoryIndices:
        """Measures of fit. Whatever the extraction, the chi-square is that of ML with as many factors."""
        return exploratory_indices(self)

    @property
    def standardised_loadings(self) -> np.ndarray:
        return self.loadings / np.sqrt(self.matrix.diagonal())[:, None]

    @cached_property
    def measurement(self) -> Measurement:
        shares = self.uniquenesses / self.matrix.diagonal()
        loadings, phi, shares = (np.asarray(part, float) for part in (self.standardised_loadings, self.phi, shares))
        return Measurement(loadings, phi, np.diag(shares), self.source.correlations, self.settings.method == "pca")

    @cached_property
    def item_moments(self) -> ItemMoments:
        model = self.measurement
        return observed_moments(self.source, ItemMoments.linear(model.matrix, model.loadings, model.phi))

    @property
    def _item_correlations(self) -> np.ndarray:
        return self.source.correlations

    @cached_property
    def initial_communalities(self) -> np.ndarray:
        """The variance of each variable that the others predict; for components, all of it."""
        if self.settings.method == "pca":
            return frozen(self.matrix.diagonal())
        return frozen(self.matrix.diagonal() - unexplained(self.matrix))

    @cached_property
    def eigenvalues(self) -> np.ndarray:
        """Of the matrix, largest first."""
        return frozen(eigenvalues(self.matrix))

    @cached_property
    def reduced_eigenvalues(self) -> np.ndarray:
        """Of the matrix with the final communalities on its diagonal, largest first."""
        return frozen(eigenvalues(self.matrix + np.diag(self.communalities - self.matrix.diagonal())))

    @cached_property
    def reproduced(self) -> np.ndarray:
        """`L Phi L'`, which has the communalities on its diagonal."""
        return frozen(self.unrotated @ self.unrotated.T)

    @cached_property
    def residuals(self) -> np.ndarray:
        """The matrix less the reproduced one and the uniquenesses."""
        return frozen(self.matrix - self.reproduced - np.diag(self.uniquenesses))

    @cached_property
    def variance_share(self) -> np.ndarray:
        """Each factor's share of the total variance."""
        return frozen(self.variance / np.trace(self.matrix))

    @property
    def layout(self) -> batch.Layout:
        return self.refitter.layout

    @property
    def bytes_per_replicate(self) -> int:
        return self.loadings.nbytes + self.phi.nbytes + self.uniquenesses.nbytes

    def of_refits(self, quantity: str, refits: Refits) -> np.ndarray:
        return refits.quantity(quantity)

    def adopt(self, minimum: int) -> Self:
        """This fit at another of its `minima`. Its replicates then follow that minimum, and look for no lower one."""
        fit = super().adopt(minimum)
        descent = self.minima[minimum].descent
        return replace(fit, refitter=replace(self.refitter, matrix=descent, reference=fit.loadings, local=minimum > 0))

    def to_dict(self) -> dict[str, Any]:
        return {"n": self.n, "dropped": self.dropped, **super().to_dict(), "heywood": self.heywood}

    def report(self, style: Style) -> Report:
        settings, shared = self.settings, super().report(style)
        extraction = f"{METHODS[settings.method]}, {counted(settings.factors, settings.noun)}"
        facts = {
            "Data": self.source.description,
            "Extraction": extraction + (", with the SPSS preset" if settings.preset else ""),
            **shared.facts,
        }
        title = "Principal components analysis" if settings.method == "pca" else "Exploratory factor analysis"
        return Report(title, facts, shared.tables, shared.notes)

    def margin(self, style: Style) -> pd.DataFrame:
        margin = style.numbers(pd.DataFrame({"h2": self.communalities, "u2": self.uniquenesses}, self.variables))
        labels = self.source.variable_labels
        return margin.assign(Label=[labels.get(name, "") for name in self.variables]) if labels else margin

    def _variance_shares(self) -> dict[str, np.ndarray]:
        return {"Of total": self.variance_share, "Cumulative": self.variance_share.cumsum()}


def eigenvalues(matrices: Any) -> np.ndarray:
    # NumPy, because JAX would compute the eigenvectors too.
    return np.linalg.eigvalsh(matrices)[..., ::-1]
