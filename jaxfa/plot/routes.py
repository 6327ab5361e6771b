"""Where the arrows of a path diagram and their values go. Lengths are in inches."""

from typing import NamedTuple

import numpy as np
from matplotlib.bezier import BezierSegment
from matplotlib.path import Path

from jaxfa.plot.nodes import BULGE, Node

POINTS = 61  # along a path, at which its value may go
DETOURS = (0.3, -0.3, 0.6, -0.6, 0.9, -0.9, 1.2, -1.2)  # by which a path may pass a node that is in its way


class Arrow(NamedTuple):
    path: Path
    values: list[float]  # of each group
    directed: bool
    best: float  # the share of the way along it at which its value is clearest

    @property
    def points(self) -> np.ndarray:
        return BezierSegment(self.path.vertices)(np.linspace(0, 1, POINTS))


def label_size(values: int) -> np.ndarray:
    return np.array([0.3 + 0.34 * (values - 1), 0.135])


def routed(nodes: dict[str, Node], pair: tuple[str, str], values: list[float], directed: bool) -> Arrow:
    start, end = nodes[pair[0]], nodes[pair[1]]
    if start.x == end.x:
        return Arrow(_curve(nodes, start, end, label_size(len(values))[0]), values, directed, 0.5)
    head = end.rim(np.array(start[:2]))
    tail, best = start.rim(head), (0.5 if end.is_latent else 0.78) if start.is_latent else 0.3
    between = {name: node for name, node in nodes.items() if (node.x - start.x) * (node.x - end.x) < 0}
    paths = [Path([tail, head])]
    paths += [Path([tail, (tail + head) / 2 + (0, 2 * by), head], [Path.MOVETO, *[Path.CURVE3] * 2]) for by in DETOURS]
    arrows = [Arrow(path, values, directed, best) for path in (paths if between else paths[:1])]
    return min(arrows, key=lambda arrow: _on_nodes(arrow.points, between, np.zeros(2)).any())


def _curve(nodes: dict[str, Node], start: Node, end: Node, label_width: float) -> Path:
    """Within a column. It stands out further the more nodes it spans."""
    low, high = sorted((start.y, end.y))
    spanned = sum(node.x == start.x and low < node.y <= high for node in nodes.values())
    outwards = 1 if start.x > 0 else -1
    bulge = outwards * (BULGE + label_width) * (spanned**0.9 if start.x else 0.75 * spanned**0.4)
    # Shorter curves leave an ellipse nearer to their other end, so that their heads do not pile up.
    lean = np.sign(end.y - start.y) * 0.9 / spanned**1.3
    tail, head = (
        node.rim(np.array([node.x + outwards, node.y + turn])) for node, turn in ((start, lean), (end, -lean))
    )
    reach, ease = np.array([bulge * 4 / 3, 0]), np.array([0, (head[1] - tail[1]) * 0.15])
    return Path([tail, tail + reach + ease, head + reach - ease, head], [Path.MOVETO, *[Path.CURVE4] * 3])


def _on_nodes(points: np.ndarray, nodes: dict[str, Node], label: np.ndarray) -> np.ndarray:
    boxes = np.reshape([node[:4] for node in nodes.values()], (-1, 4))
    return (np.abs(points[:, None] - boxes[:, :2]) < (boxes[:, 2:] + label) / 2 + 0.05).all(axis=2).any(axis=1)


def label_places(arrows: list[Arrow], nodes: dict[str, Node], label: np.ndarray) -> np.ndarray:
    """For each arrow, the point nearest to its best that is clear of the nodes, and of other labels and lines."""
    lines, places = np.array([arrow.points for arrow in arrows]), np.empty((0, 2))
    for number, (arrow, points) in enumerate(zip(arrows, lines, strict=True)):
        on_labels = (np.abs(points[:, None] - places) < label).all(axis=2).sum(axis=1)
        near = (
            (lines.max(axis=1) > points.min(axis=0) - label) & (lines.min(axis=1) < points.max(axis=0) + label)
        ).all(axis=1)
        near[number] = False
        on_lines = (np.abs(points[:, None, None] - lines[near]) < label / 2).all(axis=3).any(axis=2).sum(axis=1)
        astray = np.abs(np.linspace(0, 1, POINTS) - arrow.best)
        faults = 10 * (_on_nodes(points, nodes, label) + on_labels) + 0.6 * on_lines + astray
        places = np.vstack([places, points[faults.argmin()]])
    return places
