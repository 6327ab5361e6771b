"""The best rotation of each of a stack of loading matrices."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxfa import batch
from jaxfa.core import Rotation
from jaxfa.core.quantities import DERIVED, derive
from jaxfa.core.status import usable
from jaxfa.display.cells import Style
from jaxfa.display.report import Report
from jaxfa.errors import choice
from jaxfa.inference.driver import Search, ranked
from jaxfa.models.efa.rotator import Rotator
from jaxfa.models.efa.solution import RotationSettings
from jaxfa.results.base import Labels
from jaxfa.simulation.many_matrices import Many


class Searched(NamedTuple):
    """For each of a stack of loading matrices, the best of its starts."""

    loadings: Any
    phi: Any
    criterion: Any
    status: Any
    starts_at_lowest: Any
    minima: Any  # how many distinct ones the starts reached
    matrix: Any  # the rotation matrix of these factors
    gap: Any  # from the lowest minimum to the next


def concluded(rotator: Rotator, search: Search[Rotation], status: Any, reference: Any, ranks: np.ndarray) -> Searched:
    """`status` is that of the extractions. The factors are aligned to the reference, or else put in order."""
    assert search.outcomes
    rotation, places = search.best, ranked(search.outcomes)
    with np.errstate(invalid="ignore"):  # in those that failed
        found = rotation.solution
        loadings, phi, matrix = (
            rotator.arranged(found, ranks) if reference is None else rotator.aligned(found, reference)
        )
    status = np.where(usable(status), np.maximum(status, rotation.outcome.status), status)
    counts = (places == 0).sum(axis=1), places.max(axis=1) + 1
    searched = Searched(loadings, phi, rotation.criterion, status, *counts, matrix, gap_to_rival(search))
    failed = Searched(np.nan, np.nan, np.nan, status[~usable(status)], 0, 0, np.nan, np.inf)
    return batch.put(searched, ~usable(status), failed)


def gap_to_rival(search: Search) -> np.ndarray:
    """For each problem, how far the next lowest minimum that its starts reached lies above the lowest."""
    if search.outcomes is None:
        return np.full(batch.length(search.best), np.inf)
    return np.where(
        ranked(search.outcomes) > 0, search.outcomes.value - search.best.outcome.value[:, None], np.inf
    ).min(axis=1)


@dataclass(frozen=True, eq=False, repr=False)
class ManySolutions(Many):
    """Each array has an entry for each problem on its first axis."""

    loadings: np.ndarray
    phi: np.ndarray
    criterion: np.ndarray
    status: np.ndarray
    starts_at_lowest: np.ndarray
    minima: np.ndarray  # how many distinct ones the starts reached
    rotation_matrix: np.ndarray
    uniquenesses: np.ndarray | None  # none if the loadings were given
    labels: Labels
    settings: RotationSettings
    n: np.ndarray | None = None  # the rows analysed in each data set, if they are known
    data_notes: tuple[str, ...] = ()

    @property
    def structure(self) -> np.ndarray:
        return derive("structure", self.loadings, self.phi)

    @property
    def communalities(self) -> np.ndarray:
        return derive("communalities", self.loadings, self.phi)

    @property
    def variance(self) -> np.ndarray:
        return derive("variance", self.loadings, self.phi)

    def to_frame(self, quantity: str = "loadings") -> pd.DataFrame:
        """A row for each problem, and a column for each cell of a quantity."""
        known = DERIVED if self.uniquenesses is None else (*DERIVED, "uniquenesses")
        quantity = choice("quantity", quantity, known)
        return self.labels.stack(quantity, getattr(self, quantity), "problem")

    def report(self, style: Style) -> Report:
        columns = {"criterion": self.criterion, "starts at lowest": self.starts_at_lowest, "minima": self.minima}
        table = pd.DataFrame(columns)[usable(self.status)].describe().loc[["min", "50%", "mean", "max"]]
        title = f"{len(self.status):,} solutions of {' x '.join(map(str, self.loadings.shape[1:]))} loadings"
        return Report(title, {"Rotation": self.settings.rotation_fact}, {"Summary": style.numbers(table)}, self.notes)
