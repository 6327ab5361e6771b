"""Plots that compare groups."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from jaxfa.errors import InputError
from jaxfa.plot import canvas
from jaxfa.plot.canvas import BLUE, GREY, LEGEND, VERMILION

COLOURS = (BLUE, VERMILION, "#009E73", "black", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = "oDs^vP"  # fewer than the colours, so that the pairs do not soon repeat


def groups(result: Any, *, ax: Axes | None = None) -> Axes:
    """Each group's standardised loadings with their intervals. For `invariance`, those of the configural model."""
    fit = _of_groups(getattr(result, "configural", result))
    shown = [own.paths(None).loadings for own in fit.groups.values()]
    rows = fit.parameters.query("op == '=~'").set_index(["lhs", "rhs"])
    pairs = [pair for pair in dict.fromkeys(rows.index) if any(pair in own for own in shown)]
    by_group = {
        label: own.loc[pairs, ["std_all", "std_lower", "std_upper"]] for label, own in rows.groupby("group", sort=False)
    }
    ax = _forest(ax, [item for _, item in pairs], by_group, canvas.margin(fit.factors, 0))
    canvas.bands(ax, [factor for factor, _ in pairs])
    ax.set_xlabel(f"Standardised loading, with its {fit.settings.level * 100:g}% interval")
    return ax


def latent_means(result: Any, *, ax: Axes | None = None) -> Axes:
    """Each later group's factor means less the first's, in pooled standard deviations, with their intervals."""
    result = getattr(result, "fit", result)
    if not hasattr(result, "mean_differences") or result.mean_differences.empty:
        raise InputError("This plot takes the result of invariance, or a fit of groups that have equal intercepts.")
    fit, means = getattr(result, "configural", result), result.mean_differences
    scaled = means[["estimate", "lower", "upper"]].mul(means["d"] / means["estimate"], axis="index")
    factors = list(dict.fromkeys(means.index.get_level_values("factor")))
    first, *later = fit.groups
    by_group = {label: scaled[scaled.index.get_level_values("group") == label].droplevel("group") for label in later}
    ax = _forest(ax, factors, {label: own.reindex(factors) for label, own in by_group.items()}, 0, skipped=1)
    percent = fit.settings.level * 100
    ax.set_xlabel(f"Latent mean less that of {canvas.label(first)}, in pooled SDs, with its {percent:g}% interval")
    return ax


def _of_groups(result: Any) -> Any:
    if not canvas.groups_of(fit := getattr(result, "fit", result)):
        raise InputError("This plot takes the result of invariance, or of cfa with groups.")
    return fit


def _forest(
    ax: Axes | None, names: Sequence[str], by_group: dict[Any, pd.DataFrame], beside: float, skipped: int = 0
) -> Axes:
    """A row for each name, from frames of estimates and their limits. A group keeps its look if others are skipped."""
    count, each = len(names), len(by_group)
    ax = canvas.canvas(ax, 5.2 + canvas.margin(names, count) + beside, 1.2 + count * (0.1 + 0.1 * max(each, 2)))
    looks = zip(cycle(COLOURS), cycle(MARKERS))
    for _ in range(skipped):
        next(looks)
    marks = []
    for place, (numbers, (colour, marker)) in enumerate(zip(by_group.values(), looks, strict=False)):
        rows, (values, lower, upper) = np.arange(count) + (place - (each - 1) / 2) / (each + 1), numbers.to_numpy().T
        ax.hlines(rows, lower, upper, color=colour, linewidth=1.2)
        marks += ax.plot(values, rows, marker, color=colour, markersize=4)
    canvas.name_rows(ax, names)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.legend(marks, [canvas.label(label) for label in by_group], **LEGEND | {"ncols": min(each, 4)})
    return ax
