"""Where the boxes and ellipses of a path diagram go. Lengths are in inches, and y runs down."""

from typing import NamedTuple

import numpy as np

from jaxfa.display.cells import by_factor
from jaxfa.plot import canvas
from jaxfa.results.arrows import Paths

STEP = 1.15  # from one column of nodes to the next, between their edges, beside the room for a value
BULGE = 0.12  # that a curve stands out for each node that it spans, likewise
ELLIPSE_HEIGHT, LEAST_APART = 0.46, 0.75


class Node(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    is_latent: bool

    def side(self, towards: float) -> np.ndarray:
        """The middle of the edge that faces that x."""
        return np.array([self.x + np.sign(towards - self.x) * self.width / 2, self.y])

    def rim(self, towards: np.ndarray) -> np.ndarray:
        """Where a line to that point leaves the node."""
        if not self.is_latent:
            return self.side(towards[0])
        direction = towards - (self.x, self.y)
        return (self.x, self.y) + direction / np.hypot(*(2 * direction / (self.width, self.height)))


def placed(paths: Paths, label_width: float) -> dict[str, Node]:
    """The items run down a column at x = 0, grouped by factor, and each factor lies level with its own.

    A general factor, which loads on them all where others do not, goes on their left. A variable that is no item,
    such as a covariate, goes on the right of all the factors.
    """
    indicators = {child for _, child in paths.loadings}
    joined = {name for pair in (*paths.correlations, *(paths.regressions or ())) for name in pair}
    items = [name for name in paths.variables if name in indicators or name not in joined] or paths.variables
    rows = len(items)
    spacing = 0.3 if rows <= canvas.MANY_ROWS else 0.17
    box, ellipse = canvas.margin(items, rows) + 0.2, 1.15 * canvas.margin(paths.factors, rows) + 0.3
    ellipse = max(ellipse, 1.4 * ELLIPSE_HEIGHT)
    weights = np.array([[paths.loadings.get((factor, name), 0) for factor in paths.factors] for name in items])
    counts = (weights != 0).sum(axis=0)
    general = (counts == rows) & (counts.min() < rows) & ((counts == rows).sum() == 1)
    general |= np.arange(len(counts)) == paths.general
    weights = np.where(general, 1e-3 * weights, weights)
    order, homes = by_factor(weights) if paths.sort else np.arange(rows), np.abs(weights).argmax(axis=1)
    nodes = {items[row]: Node(0, place * spacing, box, 0.72 * spacing, False) for place, row in enumerate(order)}

    def add(name: str, x: float, y: float, width: float, height: float) -> None:
        while any(x == other.x and abs(y - other.y) < LEAST_APART for other in nodes.values()):
            y += 0.05
        nodes[name] = Node(x, y, width, height, name in paths.factors)

    step = STEP + 1.5 * label_width
    first_column, waiting = (box + ellipse) / 2 + step, list(paths.factors)
    while waiting:
        ready = [name for name in waiting if not any((name, child) in paths.loadings for child in waiting)]
        for factor in ready or waiting[:1]:
            column = paths.factors.index(factor)
            children = [child for parent, child in paths.loadings if parent == factor and child in nodes]
            own = [name for name in children if name not in items or homes[items.index(name)] == column]
            beyond = [nodes[child].x + ellipse + step for child in children if child not in items]
            y = float(np.mean([nodes[name].y for name in own or children or items]))
            add(factor, -first_column if general[column] else max([first_column, *beyond]), y, ellipse, ELLIPSE_HEIGHT)
            waiting.remove(factor)
    others = [name for name in paths.variables if name not in nodes]
    if others:
        width, last = canvas.margin(others, rows) + 0.2, max(node.x for node in nodes.values())
        curves = (BULGE + label_width) * (sum(node.x == last for node in nodes.values()) - 1) ** 0.9
        middle, apart = (rows - 1) * spacing / 2, max(LEAST_APART, rows * spacing / (len(others) + 1))
        for place, name in enumerate(others):
            y = middle + (place - (len(others) - 1) / 2) * apart
            nodes[name] = Node(last + (ellipse + width) / 2 + curves + step, y, width, 0.3, False)
    return nodes
