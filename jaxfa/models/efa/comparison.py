"""Comparing two solutions, or two groups, by Tucker's congruence."""

from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from jaxfa.core import Status
from jaxfa.core.status import usable
from jaxfa.data.sample import Sample
from jaxfa.display.cells import Style, band
from jaxfa.display.report import Report
from jaxfa.errors import InputError, listed, random_seed, warn_once, whole_number
from jaxfa.inference import driver
from jaxfa.inference.replicates import Replicates
from jaxfa.inference.run import ResamplingOptions, ResamplingSettings
from jaxfa.limits import MOST_REPLICATES
from jaxfa.models.efa.efa import refitted
from jaxfa.models.efa.fit import Fit, checked_exploratory
from jaxfa.models.efa.rotate import loading_matrix
from jaxfa.models.efa.solution import Rotated
from jaxfa.resampling.splits import Relabellings, groups_of_units
from jaxfa.results import measures
from jaxfa.results.base import Tabled, frozen, numbered

BANDS = {"equal": 0.95, "fairly similar": 0.85}  # Lorenzo-Seva and ten Berge (2006)
NOTABLE_SHIFT = 0.5  # standard deviations


def compare(first: Any, second: Any, *, permutations: int = 1000, seed: int = 0) -> Comparison:
    """Pair the factors of two fits or loading matrices, over the variables that they share.

    The test asks whether they are more alike than chance. It shuffles one's variables, and pairs the factors afresh.

    >>> import jaxfa
    >>> data = jaxfa.example("holzinger9")
    >>> compare(jaxfa.efa(data, 3), jaxfa.efa(data, 3, method="ml")).congruence.min() > 0.99
    np.True_
    """
    left, right, count = _frame(first), _frame(second), whole_number("permutations", permutations, 1, MOST_REPLICATES)
    if isinstance(left.index, pd.RangeIndex) or isinstance(right.index, pd.RangeIndex):
        if len(left) != len(right):
            raise InputError(
                f"One has {len(left)} variables and the other {len(right)}, and they have no names to match."
            )
        right = right.set_axis(left.index)
    if len(shared := left.index.intersection(right.index)) < 2:
        raise InputError("The two solutions have fewer than two variables in common. Name them alike.")
    notes = (f"Only the {len(shared)} variables in both were compared.",) * (len(shared) < max(len(left), len(right)))
    left, right = left.loc[shared], right.loc[shared]
    ours, theirs, random = left.to_numpy(), right.to_numpy(), np.random.default_rng(random_seed(seed))
    matrix = measures.congruences(ours, theirs)
    rows, columns = measures.best_pairs(matrix)
    null = np.zeros((count, ours.shape[1]))
    for sizes in null:
        shuffled = np.abs(measures.congruences(ours, random.permutation(theirs)))
        pairs = measures.best_pairs(shuffled)
        sizes[pairs[0]] = shuffled[pairs]
    table = pd.DataFrame(matrix, left.columns, right.columns).rename_axis(index="factor", columns=None)
    partners = [
        ("-" if matrix[r, c] < 0 else "") + str(right.columns[int(c)]) for r, c in zip(rows, columns, strict=True)
    ]
    observed = pd.Series(np.abs(matrix[rows, columns]), table.index[rows])
    test = f"{count:,} shuffles of the variables (seed {seed}); a small p says that they are more alike than chance"
    result = Comparison(table, _judged(observed, null[:, rows], 1).assign(partner=[*partners, ""]), {}, test, notes)
    warn_once(result.notes)
    return result


def _frame(solution: Any) -> pd.DataFrame:
    if isinstance(solution, Rotated):
        return pd.DataFrame(solution.standardised_loadings, solution.variables, solution.factors, dtype=float)
    loadings, names = loading_matrix(solution)
    named = isinstance(solution, pd.DataFrame) and not isinstance(solution.columns, pd.RangeIndex)
    return pd.DataFrame(loadings, names, solution.columns if named else numbered("F", loadings.shape[1]))


def compare_groups(
    fit: Fit, groups: Any, *, permutations: int = 1000, seed: int = 0, **options: Unpack[ResamplingOptions]
) -> Comparison:
    """Fit the model in each of two groups of the fit's rows, and test whether their loadings differ.

    The test shuffles the group labels among the rows, or among the clusters. Each variable, unless it is ordinal, is
    first standardised within its group, so that its level and spread do not count. The options are as for `bootstrap`.

    Args:
        groups: A label for each row.
    """
    checked_exploratory(fit)
    sample, seed = fit.source.rows[0], random_seed(seed)
    places, labels = pd.factorize(sample.by_row("groups", groups), sort=True)
    if len(labels) != 2 or (places < 0).any():
        raise InputError(
            f"groups must give every row one of two labels, but it has {listed(labels)}"
            + (", and missing values." if (places < 0).any() else "")
        )
    sample, places = sample.expanded(), places.repeat(sample.design.cases)
    source = fit.source.of(replace(sample, values=_within_groups(fit, sample, places)))
    count = whole_number("permutations", permutations, 1, MOST_REPLICATES)
    settings = ResamplingSettings.checked(options, 2 * (count + 1), seed, fit.loadings.size)
    resamples = Relabellings(source.rows[1], sample.design, 2, seed, groups_of_units(sample.design, places))
    pooled = refitted(fit, source)  # the fit's own factors may partly be the difference in level
    planned = Replicates.planned(pooled, resamples, settings, keep=True)
    actual = driver.replicates(planned.model, resamples, np.arange(2), planned.model.full_effort)
    if not usable(actual.status).all():
        raise InputError(f"Of the two groups, {Status.reasons(actual.status)}. Use fewer variables or factors.")
    first = _matched(actual.parameters.loadings[0], fit.loadings)
    second = _matched(actual.parameters.loadings[1], first)
    shuffled = planned.made().values("loadings")[2:].reshape(count, 2, *first.shape)
    failed = np.isnan(shuffled).any(axis=(1, 2, 3))
    null = [measures.matched_congruence(other, _matched(one, first)) for one, other in shuffled[~failed]]
    table = pd.DataFrame(measures.congruences(first, second), pd.Index(fit.factors, name="factor"), fit.factors)
    notes = []
    if failed.any():
        notes.append(f"{failed.sum():,} shuffles had a group that could not be fitted, and were dropped.")
    if _largest_shift(source.rows[0].values, places) > NOTABLE_SHIFT:
        notes.append("The groups differ in level, which ordinal items cannot be rid of, so the p-value is too large.")
    result = Comparison(
        table,
        _judged(pd.Series(np.diag(table), table.index), np.reshape(null, (-1, len(table))), -1),
        {label: fit.labels.frame("loadings", part) for label, part in zip(labels, (first, second), strict=True)},
        f"{count:,} shuffles of the groups (seed {seed}); a small p says that {labels[0]} and {labels[1]} differ",
        tuple(notes),
    )
    warn_once(result.notes)
    return result


def _matched(loadings: np.ndarray, reference: np.ndarray) -> np.ndarray:
    congruences = measures.congruences(reference, loadings)
    pairs = measures.best_pairs(congruences)
    return loadings[:, pairs[1]] * np.where(congruences[pairs] < 0, -1, 1)


def _largest_shift(values: np.ndarray, places: np.ndarray) -> float:
    means = pd.DataFrame(values).groupby(places).mean().to_numpy()
    return float((np.abs(means[0] - means[1]) / np.nanstd(values, axis=0)).max())


def _within_groups(fit: Fit, sample: Sample, places: np.ndarray) -> np.ndarray:
    """Ordinal variables keep their categories, and covariances their pooled units."""
    frame = pd.DataFrame(sample.values)
    by_group = frame.groupby(places)
    spread = by_group.transform("std").replace(0, 1).fillna(1) / frame.std()
    standard = (frame - by_group.transform("mean")) / spread
    return np.where(np.isin(sample.variables, fit.source.ordinal), sample.values, standard)


def _judged(observed: pd.Series, null: np.ndarray, side: int) -> pd.DataFrame:
    """With a last row for the mean over the factors."""
    values, null = np.append(observed, observed.mean()), np.c_[null, null.mean(axis=1)]
    columns = {
        "congruence": values,
        "band": [band(value, BANDS, "different") for value in values],
        "by_chance": np.median(null, axis=0) if len(null) else np.nan,
        "p_value": (1 + (side * (null - values) > -1e-12).sum(axis=0)) / (1 + len(null)),
    }
    return pd.DataFrame(columns, pd.Index([*observed.index, "mean"], name="factor"))


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Tabled):
    matrix: pd.DataFrame  # Tucker's coefficient for every pair of factors
    pairs: pd.DataFrame  # for the matched pairs, and then their mean: with its median under the shuffles, and p
    loadings: dict[Any, pd.DataFrame]  # of each group
    test: str
    notes: tuple[str, ...]

    NUMBERS = ("p_value", "test", "loadings")
    FRAMES = ("pairs", "matrix")

    @property
    def congruence(self) -> np.ndarray:
        return frozen(self.pairs["congruence"].to_numpy()[:-1])

    @property
    def p_value(self) -> float:
        """Of the mean congruence."""
        return float(self.pairs["p_value"].iloc[-1])

    def report(self, style: Style) -> Report:
        tables = {"Matched factors": style.table(self.pairs, more=1), "Every pair": style.numbers(self.matrix)}
        return Report("Congruence", {"Test": self.test}, tables, self.notes)
