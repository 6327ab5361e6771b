"""The distinct places where the starts of a rotation ended."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from jaxfa import batch
from jaxfa.core import Rotation
from jaxfa.display.cells import Style, percentages
from jaxfa.display.report import Report
from jaxfa.inference.driver import ranked
from jaxfa.linalg import epsilon
from jaxfa.models.efa.rotator import Rotator
from jaxfa.results import measures
from jaxfa.results.base import frozen
from jaxfa.results.printing import Printed


@dataclass(frozen=True, eq=False)
class Minimum:
    criterion: float
    starts: int  # how many ended here
    share: float  # of all the starts
    loadings: np.ndarray
    phi: np.ndarray
    rotation_matrix: np.ndarray
    descent: np.ndarray  # the matrix where the solver stopped, before any promax or reordering
    _lowest: np.ndarray
    _curvature: Callable[[], Any]

    @property
    def hyperplane_count(self) -> int:
        """The number of loadings within 0.1 of zero."""
        return int(measures.hyperplane_count(self.loadings))

    @property
    def complexity(self) -> float:
        """The mean over the variables of Hofmann's index, which is 1 for perfect simple structure."""
        return float(measures.complexity(self.loadings).mean())

    @property
    def congruence(self) -> float:
        """The mean of Tucker's coefficients with the factors of the lowest minimum."""
        return float(measures.matched_congruence(self.loadings, self._lowest).mean())

    @cached_property
    def curvature(self) -> float:
        """The least eigenvalue of the criterion's Hessian on the manifold, over the criterion's typical gradient."""
        return float(self._curvature())

    @property
    def kind(self) -> str:
        """A true `"minimum"`, a `"saddle"`, or a `"ridge"` along which the criterion is flat."""
        if abs(self.curvature) < epsilon(self.loadings) ** 0.4:
            return "ridge"
        return "minimum" if self.curvature > 0 else "saddle"

    def __repr__(self) -> str:
        return f"Minimum(criterion={self.criterion:.6g}, starts={self.starts})"


class Minima(Printed, tuple[Minimum, ...]):
    """Lowest first."""

    COLUMNS = ("criterion", "starts", "share", "hyperplane_count", "complexity", "congruence", "kind")

    def to_frame(self) -> pd.DataFrame:
        columns = {name: [getattr(minimum, name) for minimum in self] for name in self.COLUMNS}
        return pd.DataFrame(columns).rename_axis("minimum")

    def report(self, style: Style) -> Report:
        frame = self.to_frame()
        cells = frame.astype(str).assign(
            criterion=frame["criterion"].map("{:.6g}".format),
            **percentages(frame[["share"]]),
            **style.numbers(frame[["complexity", "congruence"]]),
        )
        return Report("", tables={"Local minima": cells.rename(columns=lambda name: name.replace("_", " "))})


def distinct_minima(rotator: Rotator, unrotated: np.ndarray, descents: Rotation, ranks: np.ndarray) -> Minima:
    """Group the converged starts by the value that they reached. The first to reach one stands for it."""
    places = ranked(descents.outcome)
    found, examples, counts = np.unique(places, return_index=True, return_counts=True)
    return described(rotator, unrotated, descents, examples[found >= 0], counts[found >= 0], ranks)


def described(
    rotator: Rotator,
    unrotated: np.ndarray,
    descents: Rotation,
    starts: np.ndarray,
    counts: np.ndarray,
    ranks: np.ndarray,
) -> Minima:
    if not len(starts):
        return Minima()
    ends = batch.take(descents, starts)
    loadings, phi, matrices = map(frozen, rotator.arranged(rotator.finished(ends).solution, ranks))
    return Minima(
        Minimum(
            float(ends.criterion[place]),
            count,
            count / rotator.starts,
            loadings[place],
            phi[place],
            matrices[place],
            ends.matrix[place],
            loadings[0],
            partial(rotator.least_curvature, unrotated, ends.matrix[place]),
        )
        for place, count in enumerate(counts.tolist())
    )
