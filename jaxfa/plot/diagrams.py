"""Path diagrams."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Ellipse, FancyArrowPatch, Rectangle

from jaxfa.errors import InputError
from jaxfa.plot import canvas
from jaxfa.plot.canvas import BLUE, GREY, VERMILION
from jaxfa.plot.nodes import Node, placed
from jaxfa.plot.routes import Arrow, label_places, label_size, routed
from jaxfa.results.arrows import Arrows, Paths

MOST_CURVES, MOST_NAMED = 15, 13  # correlations among factors: drawn, as all of six factors are; and named if not
MOST_GROUPS = 3  # whose values fit on one arrow
LINE_OF_NOTE, LETTERS_IN_AN_INCH = 0.15, 17


def diagram(result: Any, *, blank: float | None = None, ax: Axes | None = None) -> Axes:
    """Factors, variables and standardised paths, without the loadings that are smaller than `blank`.

    By default that is 0.3 for exploratory factors, and all other paths are shown. A negative path is dashed, and a
    correlation has two heads. With groups, each arrow has a value for each. A note says what is left out.
    """
    model = result if hasattr(result, "paths") else getattr(result, "fit", None)
    if not hasattr(model, "paths"):
        raise InputError(f"This plot takes a fit or a higher-order analysis, not a {type(result).__name__}.")
    groups = canvas.groups_of(model)
    if len(groups) > MOST_GROUPS:
        raise InputError(f"A diagram has room for {MOST_GROUPS} groups. Draw each alone, as fit.groups[label].")
    paths, values = _paths_with_values(list(groups.values()) or [model], blank)
    label = label_size(len(groups) or 1)
    nodes, (correlations, left_out) = placed(paths, label[0]), _chosen_correlations(paths)
    arrows = [routed(nodes, pair, values[pair, True], True) for pair in _directed(paths)]
    arrows += [routed(nodes, pair, values[pair, False], False) for pair in correlations]
    corners = [
        (node.x + side * node.width / 2, node.y + side * node.height / 2) for node in nodes.values() for side in (-1, 1)
    ]
    extent = np.concatenate([corners, *(arrow.points for arrow in arrows)])
    (left, top), (right, bottom) = extent.min(axis=0) - label / 2 - 0.1, extent.max(axis=0) + label / 2 + 0.1
    note = textwrap.wrap(_note(paths, left_out, list(groups)), int(LETTERS_IN_AN_INCH * (right - left)))
    foot = bottom + LINE_OF_NOTE * len(note)
    ax = canvas.canvas(ax, right - left, foot - top)
    ax.set(xlim=(left, right), ylim=(foot, top), aspect="equal")
    ax.set_axis_off()
    size = canvas.type_size(len(paths.variables)) * _scale(ax, right - left, foot - top)
    for name, node in nodes.items():
        _draw_node(ax, name, node, size)
    for arrow, place in zip(arrows, label_places(arrows, nodes, label), strict=True):
        _draw_arrow(ax, arrow, place, size)
    ax.text(left + 0.1, bottom, "\n".join(note), va="top", fontsize=size - 1.5, color=GREY, in_layout=False)
    return ax


def _directed(paths: Paths) -> Arrows:
    return paths.loadings | (paths.regressions or {})


def _paths_with_values(groups: list[Any], blank: float | None) -> tuple[Paths, dict[tuple, list[float]]]:
    """The paths that any group shows; and each group's value, by a path's ends and by whether it is directed."""
    shown: list[Paths] = [group.paths(blank) for group in groups]
    whole = [group.paths(0) for group in groups] if len(groups) > 1 else shown
    kinds = ("loadings", "correlations", "regressions")
    joined: dict[str, Any] = {
        kind: {pair: value for own in shown for pair, value in (getattr(own, kind) or {}).items()} for kind in kinds
    }
    values = {
        (pair, kind != "correlations"): [getattr(own, kind).get(pair, 0.0) for own in whole]
        for kind, arrows in joined.items()
        for pair in arrows
    }
    return shown[0]._replace(**joined), values


def _scale(ax: Axes, width: float, height: float) -> float:
    """Of the type, on axes that are smaller than the diagram wants."""
    cell = ax.get_subplotspec()
    rows, columns = cell.get_gridspec().get_geometry() if cell else (1, 1)
    share = np.array([len(cell.colspan) / columns, len(cell.rowspan) / rows] if cell else ax.get_position().size)
    return float(min(1, *(share * ax.figure.bbox.size / ax.figure.dpi / (width, height))))


def _chosen_correlations(paths: Paths) -> tuple[Arrows, Arrows]:
    """Those to draw, and the smallest ones among the factors if there are too many."""
    among_factors = [pair for pair in paths.correlations if set(pair) <= set(paths.factors)]
    smallest = sorted(among_factors, key=lambda pair: -abs(paths.correlations[pair]))[MOST_CURVES:]
    left_out = {pair: paths.correlations[pair] for pair in smallest}
    return {pair: value for pair, value in paths.correlations.items() if pair not in left_out}, left_out


def _note(paths: Paths, left_out: Arrows, groups: list[object]) -> str:
    whose = f", and are given for the groups {' / '.join(map(canvas.label, groups))}" if groups else ""
    sentences = [f"Estimates are standardised{whose}. Residual variances are not shown"]
    sentences[0] += f", nor further loadings below {canvas.brief(paths.least)}." if paths.least else "."
    outcomes = {outcome for _, outcome in _directed(paths)}
    if any(outcomes.intersection(pair) for pair in paths.correlations):
        sentences.append("A curve to a dependent variable is a correlation with its residual.")
    if len(left_out) > MOST_NAMED and not groups:
        largest = canvas.brief(max(map(abs, left_out.values())))
        sentences.append(f"The {len(left_out)} smallest correlations, of up to {largest} in size, are left out.")
    elif left_out and groups:
        sentences.append(f"The {len(left_out)} smallest correlations are left out.")
    elif left_out:
        named = (f"{' with '.join(map(canvas.label, pair))}, {canvas.brief(value)}" for pair, value in left_out.items())
        sentences.append(f"Correlations left out: {'; '.join(named)}.")
    return " ".join(sentences)


def _draw_node(ax: Axes, name: str, node: Node, size: float) -> None:
    look: dict[str, Any] = {"facecolor": "white", "edgecolor": "black", "linewidth": 0.8, "zorder": 3}
    x, y, width, height, is_latent = node
    corner = (x - width / 2, y - height / 2)
    ax.add_patch(Ellipse((x, y), width, height, **look) if is_latent else Rectangle(corner, width, height, **look))
    ax.text(x, y, canvas.label(name), ha="center", va="center_baseline", fontsize=size, zorder=4, in_layout=False)


def _draw_arrow(ax: Axes, arrow: Arrow, place: np.ndarray, size: float) -> None:
    value = float(np.mean(arrow.values))
    colour = GREY if not arrow.directed else BLUE if value > 0 else VERMILION
    width = 0.4 + 1.0 * min(abs(value), 1)
    look: dict[str, Any] = {"path": arrow.path, "color": colour, "mutation_scale": 1.25 * size, "zorder": 1}
    # The heads are drawn apart from the line, whose dashes would fray them.
    ax.add_patch(FancyArrowPatch(arrowstyle="-|>" if arrow.directed else "<|-|>", linewidth=0, **look))
    inked = arrow.points[0 if arrow.directed else 1 : -1]
    ax.plot(*inked.T, color=colour, linewidth=width, linestyle="-" if value > 0 else "--", zorder=1)
    patch = {"boxstyle": "square,pad=0.1", "facecolor": "white", "linewidth": 0}
    text = " / ".join(map(canvas.brief, arrow.values))
    x, y = place
    ax.text(x, y, text, ha="center", va="center_baseline", fontsize=size - 1, bbox=patch, zorder=2, in_layout=False)
