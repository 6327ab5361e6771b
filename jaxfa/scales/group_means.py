"""Comparing groups on their scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy

from jaxfa.data.design import Design, by_row
from jaxfa.data.sample import Sample
from jaxfa.display.cells import Style
from jaxfa.display.report import Report
from jaxfa.errors import InputError
from jaxfa.results.base import Tabled


def compared(scores: pd.DataFrame, sample: Sample | None, groups: Any) -> GroupMeans:
    """By the design of the `sample`, if the scores are of its rows."""
    if sample is None or (
        sample.design.is_simple and sample.design.frequencies is None and np.size(groups) == len(scores)
    ):
        return group_means(scores, by_row("groups", groups, scores.index), Design(len(scores)))
    return group_means(scores[sample.kept], sample.by_row("groups", groups), sample.design)


def group_means(scores: pd.DataFrame, groups: pd.Series, design: Design) -> GroupMeans:
    """A row that lacks its scores or its group is left out."""
    used = groups.notna().to_numpy() & scores.notna().all(axis="columns").to_numpy()
    places, labels = pd.factorize(groups[used], sort=True)
    values, cases, weights = scores.to_numpy()[used], design.cases[used], design.row_weights[used]
    if not 2 <= len(labels) < cases.sum():
        raise InputError(f"There must be two or more groups, and more rows than groups, but there are {len(labels)}.")

    def by_group(columns: np.ndarray) -> np.ndarray:
        return np.transpose([np.bincount(places, weights * column) for column in columns.T]) / totals[:, None]

    totals, sizes = np.bincount(places, weights), np.bincount(places, cases)[:, None]
    means = by_group(values)
    variances = by_group((values - means[places]) ** 2)
    between, within = totals @ (means - totals @ means / totals.sum()) ** 2, totals @ variances
    degrees = len(labels) - 1, int(cases.sum()) - len(labels)
    ratio = np.where(design.is_simple, between / degrees[0] / (within / degrees[1]), np.nan)
    anova = {
        "f": ratio,
        "df_between": degrees[0],
        "df_within": degrees[1],
        "p_value": scipy.special.fdtrc(*degrees, ratio),
        "eta_squared": between / (between + within),
        "omega_squared": degrees[0] * (ratio - 1) / (degrees[0] * (ratio - 1) + cases.sum()),
    }
    index = pd.Index(labels, name="group")
    return GroupMeans(
        pd.DataFrame(anova, scores.columns),
        pd.DataFrame(means, index, scores.columns),
        pd.DataFrame(np.sqrt(variances * sizes / np.where(sizes > 1, sizes - 1, np.nan)), index, scores.columns),
        pd.DataFrame(sizes.astype(int), index, ["n"]),
        () if design.is_simple else ("The F test does not hold with sampling weights, clusters or strata.",),
    )


@dataclass(frozen=True, eq=False, repr=False)
class GroupMeans(Tabled):
    anova: pd.DataFrame  # a row for each factor
    means: pd.DataFrame  # groups x factors
    deviations: pd.DataFrame
    sizes: pd.DataFrame
    notes: tuple[str, ...]

    FRAMES = ("anova", "means", "deviations", "sizes")

    def report(self, style: Style) -> Report:
        means = style.numbers(self.means) + " (" + style.numbers(self.deviations) + ")"
        tables = {
            "Means (standard deviations)": style.table(self.sizes).join(means),
            "One-way ANOVA": style.table(self.anova, 1),
        }
        return Report("Scores by group", tables=tables, notes=self.notes)
