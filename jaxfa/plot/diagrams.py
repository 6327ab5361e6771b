"""Path diagrams."""

import textwrap
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.bezier import BezierSegment
from matplotlib.patches import Ellipse, FancyArrowPatch, Rectangle
from matplotlib.path import Path

from jaxfa.errors import InputError
from jaxfa.plot import canvas
from jaxfa.plot.canvas import BLUE, GREY, VERMILION
from jaxfa.plot.nodes import Node, placed
from jaxfa.results.arrows import Arrows, Paths

MOST_CURVES, MOST_NAMED = 15, 13  # correlations among factors: drawn, as all of six factors are; and named if not
BULGE = 0.42  # inches that a curve stands out for each node that it spans
LABEL = np.array([0.3, 0.135])  # the inches that a value takes
POINTS = 61  # along a path, at which its value may go
LINE_OF_NOTE, LETTERS_IN_AN_INCH = 0.15, 17


class _Arrow(NamedTuple):
    path: Path
    value: float
    directed: bool
    best: float  # the share of the way along it at which its value is clearest

    @property
    def points(self) -> np.ndarray:
        return BezierSegment(self.path.vertices)(np.linspace(0, 1, POINTS))


def diagram(result: Any, *, blank: float | None = None, ax: Axes | None = None) -> Axes:
    """Factors, variables and standardised paths, without the loadings that are smaller than `blank`.

    By default that is 0.3 for an exploratory fit, and a confirmatory one shows every path. A negative path is dashed,
    and a correlation has two heads. A note under the diagram says what it leaves out.
    """
    model = result if hasattr(result, "paths") else getattr(result, "fit", None)
    if not hasattr(model, "paths"):
        raise InputError(f"This plot takes a fit or a higher-order analysis, not a {type(result).__name__}.")
    paths: Paths = model.paths(blank)  # type: ignore[union-attr]
    nodes, (correlations, left_out) = placed(paths), _chosen_correlations(paths)
    directed = paths.loadings | (paths.regressions or {})
    arrows = [_arrow(nodes, pair, value, True) for pair, value in directed.items()]
    arrows += [_arrow(nodes, pair, value, False) for pair, value in correlations.items()]
    corners = [
        (node.x + side * node.width / 2, node.y + side * node.height / 2) for node in nodes.values() for side in (-1, 1)
    ]
    extent = np.concatenate([corners, *(arrow.points for arrow in arrows)])
    (left, top), (right, bottom) = extent.min(axis=0) - 0.2, extent.max(axis=0) + 0.2
    note = textwrap.wrap(_note(paths, left_out), int(LETTERS_IN_AN_INCH * (right - left)))
    foot = bottom + LINE_OF_NOTE * len(note)
    ax = canvas.canvas(ax, right - left, foot - top)
    ax.set(xlim=(left, right), ylim=(foot, top), aspect="equal")
    ax.set_axis_off()
    size = canvas.type_size(len(paths.variables)) * _scale(ax, right - left, foot - top)
    for name, node in nodes.items():
        _draw_node(ax, name, node, size)
    for arrow, place in zip(arrows, _label_places(arrows, nodes), strict=True):
        _draw_arrow(ax, arrow, place, size)
    ax.text(left + 0.1, bottom, "\n".join(note), va="top", fontsize=size - 1.5, color=GREY, in_layout=False)
    return ax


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


def _note(paths: Paths, left_out: Arrows) -> str:
    sentences = ["Estimates are standardised. Residual variances are not shown"]
    sentences[0] += f", nor further paths below {canvas.brief(paths.least)}." if paths.least else "."
    if len(left_out) > MOST_NAMED:
        largest = canvas.brief(max(map(abs, left_out.values())))
        sentences.append(f"The {len(left_out)} smallest correlations, of up to {largest} in size, are left out.")
    elif left_out:
        named = (f"{' with '.join(map(canvas.label, pair))}, {canvas.brief(value)}" for pair, value in left_out.items())
        sentences.append(f"Correlations left out: {'; '.join(named)}.")
    return " ".join(sentences)


def _arrow(nodes: dict[str, Node], pair: tuple[str, str], value: float, directed: bool) -> _Arrow:
    """Straight between columns. Within one it is a curve, which stands out further the more nodes it spans."""
    start, end = nodes[pair[0]], nodes[pair[1]]
    if start.x != end.x:
        head = end.rim(np.array(start[:2]))
        return _Arrow(Path([start.rim(head), head]), value, directed, 0.5 if end.is_latent else 0.78)
    low, high = sorted((start.y, end.y))
    spanned = sum(node.x == start.x and low < node.y <= high for node in nodes.values())
    outwards = 1 if start.x > 0 else -1
    bulge = outwards * BULGE * (spanned**0.9 if start.x else 0.75 * spanned**0.4)
    # Shorter curves leave an ellipse nearer to their other end, so that their heads do not pile up.
    lean = np.sign(end.y - start.y) * 0.9 / spanned**1.3
    tail, head = (
        node.rim(np.array([node.x + outwards, node.y + turn])) for node, turn in ((start, lean), (end, -lean))
    )
    reach, ease = np.array([bulge * 4 / 3, 0]), np.array([0, (head[1] - tail[1]) * 0.15])
    curve = Path([tail, tail + reach + ease, head + reach - ease, head], [Path.MOVETO, *[Path.CURVE4] * 3])
    return _Arrow(curve, value, directed, 0.5)


def _label_places(arrows: list[_Arrow], nodes: dict[str, Node]) -> list[np.ndarray]:
    """For each arrow, the point nearest to its best that is clear of the nodes, and of other labels and lines."""
    lines, places = np.array([arrow.points for arrow in arrows]), []
    centres, reaches = np.array([node[:2] for node in nodes.values()]), np.array([node[2:4] for node in nodes.values()])
    for number, (arrow, points) in enumerate(zip(arrows, lines, strict=True)):
        on_nodes = (np.abs(points[:, None] - centres) < (reaches + LABEL) / 2 + 0.05).all(axis=2).any(axis=1)
        on_labels = (np.abs(points[:, None] - np.reshape(places, (-1, 2))) < LABEL).all(axis=2).sum(axis=1)
        near = (
            (lines.max(axis=1) > points.min(axis=0) - LABEL) & (lines.min(axis=1) < points.max(axis=0) + LABEL)
        ).all(axis=1)
        near[number] = False
        on_lines = (np.abs(points[:, None, None] - lines[near]) < LABEL / 2).all(axis=3).any(axis=2).sum(axis=1)
        astray = np.abs(np.linspace(0, 1, POINTS) - arrow.best)
        places.append(points[(10 * (on_nodes + on_labels) + 0.6 * on_lines + astray).argmin()])
    return places


def _draw_node(ax: Axes, name: str, node: Node, size: float) -> None:
    look: dict[str, Any] = {"facecolor": "white", "edgecolor": "black", "linewidth": 0.8, "zorder": 3}
    x, y, width, height, is_latent = node
    corner = (x - width / 2, y - height / 2)
    ax.add_patch(Ellipse((x, y), width, height, **look) if is_latent else Rectangle(corner, width, height, **look))
    ax.text(x, y, canvas.label(name), ha="center", va="center_baseline", fontsize=size, zorder=4, in_layout=False)


def _draw_arrow(ax: Axes, arrow: _Arrow, place: np.ndarray, size: float) -> None:
    colour = GREY if not arrow.directed else BLUE if arrow.value > 0 else VERMILION
    width = 0.4 + 1.0 * min(abs(arrow.value), 1)
    look: dict[str, Any] = {"path": arrow.path, "color": colour, "mutation_scale": 1.25 * size, "zorder": 1}
    # The heads are drawn apart from the line, whose dashes would fray them.
    ax.add_patch(FancyArrowPatch(arrowstyle="-|>" if arrow.directed else "<|-|>", linewidth=0, **look))
    inked = arrow.points[0 if arrow.directed else 1 : -1]
    ax.plot(*inked.T, color=colour, linewidth=width, linestyle="-" if arrow.value > 0 else "--", zorder=1)
    patch = {"boxstyle": "square,pad=0.1", "facecolor": "white", "linewidth": 0}
    text = canvas.brief(arrow.value)
    ax.text(*place, text, ha="center", va="center_baseline", fontsize=size - 1, bbox=patch, zorder=2, in_layout=False)
