"""Path diagrams."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jaxfa.display.cells import by_factor
from jaxfa.errors import InputError
from jaxfa.plot import canvas
from jaxfa.plot.canvas import BLUE, GREY, VERMILION
from jaxfa.results.arrows import Paths

STEP = 1.9  # inches from one column of nodes to the next
MOST_CURVES = 10

Point = tuple[float, float]


def diagram(result: Any, *, blank: float | None = None, ax: Axes | None = None) -> Axes:
    """Factors, variables and standardised paths, without those smaller than `blank`.

    By default that is 0.3 for an exploratory fit, and a confirmatory one shows every path. A negative path is dashed,
    and a correlation is a curve with two heads.
    """
    model = result if hasattr(result, "paths") else getattr(result, "fit", None)
    if not hasattr(model, "paths"):
        raise InputError(f"This plot takes a fit or a higher-order analysis, not a {type(result).__name__}.")
    paths: Paths = model.paths(blank)  # type: ignore[union-attr]
    count, size = len(paths.variables), canvas.type_size(len(paths.variables))
    spacing = 0.3 if count <= canvas.MANY_ROWS else 0.17
    width = canvas.margin(paths.variables, count) + 0.05
    nodes = _places(paths, spacing, width)
    across = [x for x, _ in nodes.values()]
    curves_on_left = any(first in paths.variables for first, _ in paths.correlations)
    left = max(width + 0.25 + (0.6 if curves_on_left else 0), 0.5 - min(across))
    right = max(across) + 0.5 + (0.9 if paths.correlations else 0)
    ax = canvas.canvas(ax, left + right, (count + 1) * spacing)
    ax.set(xlim=(-left, right), ylim=(count * spacing, -spacing))
    ax.set_axis_off()
    for name, place in nodes.items():
        box, side = ("square,pad=0.25", "right") if name in paths.variables else ("ellipse,pad=0.45", "center")
        frame = {"boxstyle": box, "facecolor": "white", "linewidth": 0.8}
        ax.text(*place, canvas.label(name), ha=side, va="center", fontsize=size, bbox=frame)
    for (factor, child), value in paths.loadings.items():
        colour, ends = (BLUE if value > 0 else VERMILION), (nodes[factor], nodes[child])
        if from_left := nodes[factor][0] < 0 and child in paths.variables:
            ends = nodes[factor], (-canvas.margin([child], count), nodes[child][1])
        arrow = {
            "arrowstyle": "-|>",
            "color": colour,
            "linewidth": 0.4 + 1.2 * min(abs(value), 1),
            "linestyle": "-" if value > 0 else "--",
        }
        _join(ax, *ends, arrow | {"shrinkA": 12, "shrinkB": 4 if child in paths.variables else 15})
        rivals = [parent for parent, other in paths.loadings if other == child and nodes[parent][0] > 0]
        rank = 0 if from_left or factor not in rivals else rivals.index(factor)
        x, y = np.average(ends, 0, [0.27 + 0.2 * rank, max(0.73 - 0.2 * rank, 0.1)]).tolist()
        _value(ax, x, y, value, colour, size)
    strongest = sorted(paths.correlations.items(), key=lambda pair: -abs(pair[1]))[:MOST_CURVES]
    if len(strongest) < len(paths.correlations):
        ax.set_title(f"With the {MOST_CURVES} largest correlations", fontsize=size, loc="right")
    for (first, second), value in strongest:
        top, bottom = sorted((nodes[first], nodes[second]), key=lambda place: place[1])
        observed, span = first in paths.variables, max(bottom[1] - top[1], spacing)
        x = -width - 0.05 if observed else max(top[0], bottom[0]) + 0.22
        bulge = (0.15 + 0.7 * (span / (count * spacing)) ** 0.7) * (-0.7 if observed else 1)
        curve = {
            "arrowstyle": "<|-|>",
            "color": GREY,
            "linewidth": 0.8,
            "connectionstyle": f"arc3,rad={-2 * bulge / span}",
        }
        _join(ax, (x, top[1]), (x, bottom[1]), curve)
        _value(ax, x + bulge, (top[1] + bottom[1]) / 2, value, GREY, size)
    return ax


def _places(paths: Paths, spacing: float, width: float) -> dict[str, Point]:
    """The variables run down the left, grouped by factor, and each factor lies level with its own.

    A general factor, which loads on them all where others do not, goes on their other side.
    """
    weights = np.array(
        [[paths.loadings.get((factor, name), 0) for factor in paths.factors] for name in paths.variables]
    )
    counts = (weights != 0).sum(axis=0)
    general = (counts == len(weights)) & (len(counts) > 1) & (counts.min() < len(weights))
    weights = np.where(general, 1e-3 * weights, weights)
    order, homes = by_factor(weights) if paths.sort else np.arange(len(weights)), np.abs(weights).argmax(axis=1)
    nodes = {paths.variables[row]: (0.0, place * spacing) for place, row in enumerate(order)}
    waiting = list(paths.factors)
    while waiting:
        for factor in list(waiting):
            children = [child for parent, child in paths.loadings if parent == factor]
            if set(children) & set(waiting):
                continue
            column = paths.factors.index(factor)
            own = [name for name in children if name in paths.factors or homes[paths.variables.index(name)] == column]
            x = -STEP - width if general[column] else STEP + max((0, *(nodes[child][0] for child in children)))
            y = float(np.mean([nodes[name][1] for name in own or children or paths.variables]))
            while any(x == other[0] and abs(y - other[1]) < 0.3 for other in nodes.values()):
                y += 0.1
            nodes[factor] = (x, y)
            waiting.remove(factor)
    return nodes


def _join(ax: Axes, start: Point, end: Point, style: dict[str, Any]) -> None:
    ax.annotate("", end, start, arrowprops={"mutation_scale": 8, **style}, zorder=1, in_layout=False)


def _value(ax: Axes, x: float, y: float, value: float, colour: str, size: float) -> None:
    patch = {"boxstyle": "square,pad=0.08", "facecolor": "white", "linewidth": 0}
    ax.text(x, y, canvas.brief(value), ha="center", va="center", fontsize=size - 1, color=colour, bbox=patch, zorder=2)
