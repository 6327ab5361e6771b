"""Integrating over standard normal factors, by rules of rising accuracy.

Few factors get a grid that all rows share. Its spacing follows the narrowest posterior that the items allow, and the
error of equal spacing then falls exponentially. Where that grid would be too large, each row gets adaptive nodes.
"""

from math import gamma, pi
from typing import NamedTuple

import numpy as np
import scipy

from jaxfa.linalg import matrix_power
from jaxfa.mixtures.nodes import Nodes, SharedNodes
from jaxfa.models.ifa.adaptive import RowNodes, on_spheres
from jaxfa.responses.table import Responses

# At each level, from the rough one that tells starts apart: a grid's spacing in posterior deviations, and its radius.
GRIDS = ((1.9, 4.0), (1.4, 5.0), (1.0, 6.0), (0.75, 6.6), (0.55, 7.2), (0.4, 7.8), (0.28, 8.4))
CELL = 2**0.5  # a lattice with a point in the centre of each cell is as accurate as a plain one this much finer
SPHERES = ((2, 32), (4, 256), (6, 1024), (8, 4096), (10, 16384))  # and a row's spheres, with its nodes in all
MOST_SHARED, MOST_SHARED_AT_ALL = 2500, 2**17  # nodes in the first grid after the rough one, and in any
NO_WEIGHT = -1e4  # the log weight of padding
POPULATION_POINTS = 2**14


class Rule(NamedTuple):
    adaptive: bool
    level: int

    @classmethod
    def first(cls, responses: Responses, slopes: np.ndarray) -> Rule:
        return cls(bool(_grid_size(_precision(responses, slopes), 1) > MOST_SHARED), 1)

    def finer(self) -> Rule:
        return self._replace(level=self.level + 1)

    def is_possible(self, responses: Responses, slopes: np.ndarray) -> bool:
        if self.adaptive:
            return self.level < len(SPHERES)
        return self.level < len(GRIDS) and _grid_size(_precision(responses, slopes), self.level) <= MOST_SHARED_AT_ALL

    def nodes(self, responses: Responses, slopes: np.ndarray) -> Nodes:
        if not self.adaptive:
            return _grid(_precision(responses, slopes), *GRIDS[self.level])
        (variables, factors), random = slopes.shape, np.random.default_rng(self.level)
        scrambler = random.normal(0, pi, (variables + 1, factors**2))
        return RowNodes(*on_spheres(*SPHERES[self.level], factors), scrambler)


def _precision(responses: Responses, slopes: np.ndarray) -> np.ndarray:
    """Of the narrowest posterior: that of a row for which every item's categories are equally likely."""
    information = np.array([(1 - family.categories**-2) / 3 for family in responses.families])
    return np.eye(slopes.shape[1]) + slopes.T * information @ slopes


def _grid_size(precision: np.ndarray, level: int) -> float:
    (spacing, radius), factors = GRIDS[level], len(precision)
    unit_ball = pi ** (factors / 2) / gamma(factors / 2 + 1)
    return 2 * unit_ball * (radius / (CELL * spacing)) ** factors * np.linalg.det(precision) ** 0.5


def _grid(precision: np.ndarray, spacing: float, radius: float) -> SharedNodes:
    """Along the posterior's axes and within a ball. It is padded to one of a few sizes, which share their programs."""
    values, axes = np.linalg.eigh(precision)
    steps = CELL * spacing / np.sqrt(values)
    points = np.concatenate([_lattice(steps, shift, radius) for shift in (0, 0.5)])
    padding = -len(points) % max(2 ** (len(points).bit_length() - 3), 32)
    log_weights = np.pad(-(points**2).sum(axis=1) / 2, (0, padding), constant_values=NO_WEIGHT)
    return SharedNodes(np.pad(points @ axes.T, [(0, padding), (0, 0)]), log_weights, np.zeros((len(log_weights), 0)))


def _lattice(steps: np.ndarray, shift: float, radius: float) -> np.ndarray:
    points = np.zeros((1, 0))
    for step in steps:
        line = step * (np.arange(-(radius // step) - 1, radius // step + 1) + shift)
        points = np.column_stack([points.repeat(len(line), axis=0), np.tile(line, len(points))])
        points = points[(points**2).sum(axis=1) <= radius**2]
    return points


def population(factors: int) -> SharedNodes:
    """For what the model implies of two items, where a grid would be too large. The points are Sobol's, in opposite
    pairs and with exactly the normal's covariance."""
    half = scipy.special.ndtri(scipy.stats.qmc.Sobol(factors, seed=0).random(POPULATION_POINTS // 2))
    half = half @ matrix_power(half.T @ half / len(half), -0.5)
    return SharedNodes(np.concatenate([half, -half]), np.zeros(POPULATION_POINTS), np.zeros((POPULATION_POINTS, 0)))
