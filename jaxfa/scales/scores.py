"""Factor scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxfa.analysis.assignment import THRESHOLD
from jaxfa.analysis.score_weights import METHODS, NEED_INVERSE, NEED_UNIQUENESSES, score_weights
from jaxfa.analysis.source import Source
from jaxfa.core.moments import standardised
from jaxfa.data.design import Design, by_row
from jaxfa.data.sample import Sample
from jaxfa.data.screening import looks_like_code
from jaxfa.display.cells import Style
from jaxfa.display.report import Report
from jaxfa.errors import InputError, choice, flag, listed, number_between, warn_once
from jaxfa.results.base import Labels, Tabled, frozen
from jaxfa.scales.group_means import GroupMeans, group_means

FAR_OUT = 6  # standard deviations


def scores(
    fit: Any,
    data: Any = None,
    *,
    method: str = "regression",
    impute: bool | None = None,
    threshold: float | None = None,
) -> "Scores":
    """A score on each factor for each of the fit's rows, or for new ones.

    Args:
        data: New rows. Their columns are matched by name, and standardised as the fit's were.
        method: `"regression"`, `"bartlett"`, `"anderson-rubin"`, `"tenberge"`, `"component"` or `"unit"`.
        impute: Whether to score a row that has gaps, with each gap predicted from the rest of the row. By default
            such a row is NaN if the fit dropped it too.
        threshold: For `"unit"`, the least loading of an item that counts. Each counts on its nearest factor.

    >>> import jaxfa
    >>> scores(jaxfa.efa(jaxfa.example("holzinger9"), 3)).values.shape
    (301, 3)
    """
    if not hasattr(type(fit), "measurement"):
        raise InputError(f"Scores are made from a fit, not from a {type(fit).__name__}.")
    source, method = fit.source, choice("method", method, METHODS)
    if threshold is not None and method != "unit":
        raise InputError("threshold applies only to the method 'unit'.")
    labels, loadings, phi, uniquenesses, matrix, components = fit.measurement
    if method == "unit":
        weights = _unit_weights(
            labels, loadings * np.sqrt(phi.diagonal()), THRESHOLD if threshold is None else threshold
        )
    else:
        _check_possible(method, source, loadings, uniquenesses, labels, components)
        weights = score_weights(method, matrix, loadings, phi, uniquenesses, components=components)
    rows, values, strays = _rows(source, data), None, []
    if rows is not None:
        standard = _standard_scores(rows, source)
        strays = [] if data is None else _strays(rows, standard)
        imputing = flag("impute", impute, source.missing not in (None, "listwise"))
        values = frozen((_imputed(standard, source.correlations) if imputing else standard) @ weights)
    notes = []
    if rows is not None and source.scaling.means is None and len(rows) != source.n:
        notes.append("A declared matrix has no means, so these rows were standardised among themselves.")
    if strays:
        notes.append(
            f"A value in {listed(strays)} is far beyond the fitted ones, and looks like a code for a missing answer."
        )
    index, sample = None if rows is None else rows.index, source.sample if data is None else None
    result = Scores(method, frozen(weights), labels, matrix, loadings, phi, values, index, sample, strays, tuple(notes))
    warn_once(result.notes)
    return result


def _strays(rows: pd.DataFrame, standard: np.ndarray) -> list[str]:
    far = {name: rows[name][outside].unique() for name, outside in zip(rows, np.abs(standard.T) > FAR_OUT, strict=True)}
    return [str(name) for name, values in far.items() if any(map(looks_like_code, values))]


def _check_possible(
    method: str, source: Source, loadings: np.ndarray, uniquenesses: np.ndarray, labels: Labels, components: bool
) -> None:
    from_the_model = components or uniquenesses.ndim == 2  # and so not from the sample's own matrix
    if method in NEED_INVERSE and not from_the_model and (reason := source.no_inverse(f"The method {method!r}")):
        raise InputError(f"{reason.removesuffix('.')}, or use the method 'bartlett'.")
    variances = uniquenesses if uniquenesses.ndim == 1 else uniquenesses.diagonal()
    if method in NEED_UNIQUENESSES and (none := variances < 1e-9).any():
        names = listed(np.array(labels.variables)[none])
        raise InputError(f"The method {method!r} divides by the uniquenesses, and {names} has none. Use 'regression'.")
    if (method != "regression" or components) and np.linalg.matrix_rank(loadings, rtol=1e-7) < loadings.shape[1]:
        raise InputError("Some factor has no loadings of its own, so it has no such scores. Use another method.")


def _unit_weights(labels: Labels, loadings: np.ndarray, threshold: float) -> np.ndarray:
    threshold = threshold and number_between("threshold", threshold, 0, 1)
    nearest = np.abs(loadings).argmax(axis=1, keepdims=True) == np.arange(loadings.shape[1])
    weights = np.sign(loadings) * (nearest & (np.abs(loadings) >= threshold))
    if (empty := ~weights.any(axis=0)).any():
        names = listed(np.array(labels.factors)[empty])
        raise InputError(f"No item loads {threshold:g} or more, and most, on {names}. Lower the threshold.")
    return weights


def _rows(source: Source, data: Any) -> pd.DataFrame | None:
    if data is None:
        return source.sample.given if source.sample else None
    return source.scaling.coding.read(data, source.variables)


def _standard_scores(rows: pd.DataFrame, source: Source) -> np.ndarray:
    _, means, deviations = source.scaling
    if means is None:  # a declared matrix has none, so the rows stand for its sample
        if not (rows.std() > 0).all():
            raise InputError(
                "A declared matrix has no means, so new rows are standardised by their own, and must vary."
            )
        means = rows.mean().to_numpy()
    return (rows.to_numpy() - means) / (rows.std().to_numpy() if deviations is None else deviations)


def _imputed(values: np.ndarray, correlations: np.ndarray) -> np.ndarray:
    """Each gap by its regression on the rest of its row, which needs only the gaps' block of the inverse."""
    gaps = np.isnan(values)
    precision = np.linalg.inv(correlations + 1e-9 * np.eye(len(correlations)))
    counts, filled = gaps.sum(axis=1), np.nan_to_num(values)
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        for rows in np.array_split(alike, -(-len(alike) * count**2 // 2**22)):
            absent = np.nonzero(gaps[rows])[1].reshape(len(rows), count)
            pulls = np.take_along_axis(filled[rows] @ precision, absent, axis=1)
            guesses = np.linalg.solve(precision[absent[:, :, None], absent[:, None, :]], -pulls[..., None])
            filled[rows[:, None], absent] = guesses[..., 0]
    return np.where(gaps.all(axis=1, keepdims=True), np.nan, filled)


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Tabled):
    method: str
    weights: np.ndarray  # variables x factors, for the standardised variables
    labels: Labels
    _matrix: np.ndarray
    _loadings: np.ndarray
    _phi: np.ndarray
    _values: np.ndarray | None
    index: pd.Index | None
    _sample: Sample | None  # if the rows are the fit's own
    strays: list[str]  # the columns of new rows that seem to hold missing codes
    notes: tuple[str, ...]

    NUMBERS = ("method",)
    FRAMES = ("values", "weights", "quality", "covariance")

    @property
    def values(self) -> np.ndarray:
        """Rows x factors. Every row is kept, in its order."""
        if self._values is None:
            raise InputError("This fit has no rows of its own, only the weights. Pass scores the data to score.")
        return self._values

    @property
    def covariance(self) -> np.ndarray:
        """Of the scores, in the rows that were fitted."""
        return self.weights.T @ self._matrix @ self.weights

    @property
    def determinacy(self) -> np.ndarray:
        """The correlation of each score with its factor."""
        return (self.weights * (self._loadings @ self._phi)).sum(axis=0) / np.sqrt(
            self.covariance.diagonal() * self._phi.diagonal()
        )

    @property
    def reliability(self) -> np.ndarray:
        """The share of each score's variance that the factors account for."""
        common = self.weights.T @ self._loadings
        return (common @ self._phi * common).sum(axis=1) / self.covariance.diagonal()

    def compare(self, groups: Any) -> GroupMeans:
        """The means of some groups on each factor, with a one-way analysis of variance. Give a label for each row."""
        values, sample = self.to_frame(), self._sample
        if sample is None or (
            sample.design.is_simple and sample.design.frequencies is None and np.size(groups) == len(values)
        ):
            return group_means(values, by_row("groups", groups, values.index), Design(len(values)))
        return group_means(values[sample.kept], sample.by_row("groups", groups), sample.design)

    def _frame(self, name: str) -> pd.DataFrame:
        factors = pd.Index(self.labels.factors, name="factor")
        if name == "values":
            return pd.DataFrame(self.values, self.index, factors, copy=True)
        if name == "quality":
            return pd.DataFrame({"determinacy": self.determinacy, "reliability": self.reliability}, factors)
        return self.labels.frame({"weights": "loadings", "covariance": "phi"}[name], getattr(self, name))

    def report(self, style: Style) -> Report:
        facts = {"Method": METHODS[self.method]}
        if self._values is not None:
            facts["Rows"] = f"{np.isfinite(self._values[:, 0]).sum():,} scored of {len(self._values):,}"
        correlations = self.labels.frame("phi", standardised(self.covariance))
        tables = {
            "Weights": self._frame("weights"),
            "Quality": self._frame("quality").T,
            "Score correlations": correlations,
        }
        return Report(
            "Factor scores", facts, {caption: style.numbers(table) for caption, table in tables.items()}, self.notes
        )
