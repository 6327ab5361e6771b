"""What the plots share: axes, colours and labels."""

from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxfa.display.cells import by_factor
from jaxfa.display.report import printable
from jaxfa.errors import InputError
from jaxfa.inference.fit import ModelFit
from jaxfa.measurement.loadings import Loadings

Result = TypeVar("Result")

# From Okabe and Ito's palette. Nothing is told by colour alone: there is also a label, a shape or a sign.
BLUE, VERMILION, GREY, PALE = "#0072B2", "#D55E00", "#666666", "#F0F0F0"
DIVERGING = "RdBu"
MANY_ROWS = 40
LONGEST_LABEL = 32


class Unsized(Figure):
    """A figure outside pyplot, which the plot that is drawn on it may resize."""


def canvas(ax: Axes | None, width: float, height: float) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # it picks a back end, which a report has no need of

        ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    elif isinstance(ax.figure, Unsized):
        ax.figure.set_size_inches(width, height)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def label(text: object) -> str:
    """A name that matplotlib will not take for mathematics. A long one keeps its two ends."""
    name = printable(text)
    short = name if len(name) <= LONGEST_LABEL else f"{name[: LONGEST_LABEL - 9]}…{name[-8:]}"
    return short.replace("$", r"\$")


def margin(names: Iterable[object], rows: int) -> float:
    """The inches that these names take beside a plot of so many rows."""
    return max(len(label(name)) for name in names) * type_size(rows) / 115


def type_size(rows: int) -> float:
    return 9 if rows <= MANY_ROWS else 7


def height(rows: int) -> float:
    return 1.0 + rows * (0.24 if rows <= MANY_ROWS else 0.125)


def expect(result: Any, kind: type[Result], maker: str) -> Result:
    if not isinstance(result, kind):
        raise InputError(f"This plot takes the result of {maker}, not a {type(result).__name__}.")
    return result


def solution_of(result: Any) -> Loadings:
    return expect(getattr(result, "fit", result), Loadings, "efa, cfa or rotate")


def fit_of(result: Any) -> ModelFit:
    return expect(getattr(result, "fit", result), ModelFit, "efa or cfa")


def variable_rows(ax: Axes, solution: Loadings, sort: bool) -> np.ndarray:
    """Put the variables down the axes and return their order."""
    count = len(solution.variables)
    order = by_factor(solution.group_loadings) if sort else np.arange(count)
    ax.set_yticks(range(count), [label(solution.variables[row]) for row in order], fontsize=type_size(count))
    ax.set_ylim(count - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    return order


def banded_rows(ax: Axes, solution: Loadings) -> np.ndarray:
    """The same, sorted, and with a band and a name for each factor."""
    order = variable_rows(ax, solution, sort=True)
    homes = np.abs(solution.group_loadings[order]).argmax(axis=1)
    middles = {}
    for place, home in enumerate(np.unique(homes)):
        rows = np.flatnonzero(homes == home)
        middles[label(solution.factors[home])] = rows.mean()
        if place % 2 == 0:
            ax.axhspan(rows[0] - 0.5, rows[-1] + 0.5, color=PALE, linewidth=0, zorder=0)
    side = ax.secondary_yaxis("right")
    side.set_yticks(list(middles.values()), list(middles), fontsize=9, fontweight="bold")
    side.tick_params(length=0)
    side.spines["right"].set_visible(False)
    return order


def brief(value: float) -> str:
    """Two places and no leading zero, as journals print a correlation."""
    text = f"{value:z.2f}"
    return (text.replace("0.", ".") if abs(value) < 0.995 else text).replace("-", "\N{MINUS SIGN}")
