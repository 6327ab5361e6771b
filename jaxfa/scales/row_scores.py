"""Factor scores from a model that was fitted to the rows. They come from each row's own likelihood."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxfa.data.sample import Sample
from jaxfa.display.cells import Style
from jaxfa.display.report import Report
from jaxfa.errors import InputError, choice, flag
from jaxfa.inference.rows import RowFit
from jaxfa.matrices.rows import dense
from jaxfa.results.base import Tabled, frozen
from jaxfa.scales.group_means import GroupMeans, compared


def row_scores(fit: RowFit, data: Any, method: str | None, impute: bool | None, offset: Any = None) -> RowScores:
    method, sample = choice("method", method or next(iter(fit.SCORES)), fit.SCORES), fit.source.sample
    if data is not None:
        rows, sample = fit.source.scaling.coding.read(dense(data), fit.variables), None
    elif sample is None:
        raise InputError("This fit has no rows of its own. Pass scores the data to score.")
    else:
        rows = sample.given
    absent = np.isnan(values := rows.to_numpy())
    is_scored = ~(
        absent.all(axis=1) if flag("impute", impute, fit.source.missing != "listwise") else absent.any(axis=1)
    )
    if sample is not None:  # a row that was left out may hold a category that the fit never saw
        is_scored &= ~fit.columns.unknown(values).any(axis=1)
    if not is_scored.any():
        raise InputError("No row has the values that a score needs. Check the data, or set impute to True.")
    coded = fit.columns.coded(values[is_scored])
    found = fit.scored(coded, method, fit.parameters, **fit.scoring_options(data, offset, rows, is_scored))

    def in_every_row(part: Any) -> np.ndarray:
        whole = np.full((len(rows), part.shape[1]), np.nan)
        whole[is_scored] = part
        return frozen(whole)

    classes = found.classes
    if classes is not None:
        classes = pd.DataFrame(in_every_row(classes), rows.index, classes.columns)
    return RowScores(method, fit, in_every_row(found.values), in_every_row(found.se), rows.index, classes, sample)


@dataclass(frozen=True, eq=False, repr=False)
class RowScores(Tabled):
    """Every row is kept, in its order. One that was not scored is NaN."""

    method: str
    _fit: RowFit
    values: np.ndarray  # rows x factors
    se: np.ndarray  # of each value, taking the fit's parameters as known
    index: pd.Index
    _classes: pd.DataFrame | None
    _sample: Sample | None  # if the rows are the fit's own

    NUMBERS, notes, strays = ("method",), (), ()

    def __post_init__(self) -> None:
        vars(self)["FRAMES"] = ("values", "se", "quality", *(() if self._classes is None else ("probabilities",)))

    @property
    def probabilities(self) -> pd.DataFrame:
        """Of each latent class, given each row's answers."""
        if self._classes is None:
            raise InputError("Only discrete factors have classes.")
        return self._classes.copy()

    @property
    def classes(self) -> pd.Series:
        """Each row's most probable class."""
        return self.probabilities.fillna(0).idxmax(axis="columns").where(self._is_scored).rename("class")

    @property
    def covariance(self) -> np.ndarray:
        """Of the scores of these rows."""
        return np.atleast_2d(np.cov(self.values[self._is_scored].T, aweights=self._weights, bias=True))

    @property
    def reliability(self) -> np.ndarray:
        """Empirical: the scores' variance, over that plus their mean squared standard error."""
        variances = self.covariance.diagonal()
        return variances / (variances + np.average(self.se[self._is_scored] ** 2, 0, self._weights))

    @property
    def _is_scored(self) -> np.ndarray:
        return ~np.isnan(self.values[:, 0])

    @property
    def _weights(self) -> np.ndarray:
        weights = np.full(len(self.values), float(self._sample is None))
        if self._sample:
            weights[self._sample.kept] = self._sample.design.row_weights
        return weights[self._is_scored]

    def compare(self, groups: Any) -> GroupMeans:
        """The means of some groups on each factor, with a one-way analysis of variance. Give a label for each row."""
        return compared(self.to_frame(), self._sample, groups)

    def _frame(self, name: str) -> pd.DataFrame:
        factors = pd.Index(self._fit.factors, name="factor")
        if name == "quality":
            errors = np.average(self.se[self._is_scored], 0, self._weights)
            parts = {"sd": self.covariance.diagonal() ** 0.5, "mean_se": errors, "reliability": self.reliability}
            return pd.DataFrame(parts, factors)
        if name == "probabilities":
            return self.probabilities
        return pd.DataFrame(getattr(self, name), self.index, factors, copy=True)

    def report(self, style: Style) -> Report:
        rows = f"{self._is_scored.sum():,} scored of {len(self.values):,}"
        facts = {"Method": self._fit.SCORES[self.method], "Rows": rows}
        return Report("Factor scores", facts, {"Quality": style.numbers(self._frame("quality").T)})
