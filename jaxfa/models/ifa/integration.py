"""Integrating over standard normal factors, by rules of rising accuracy.

Few factors get a grid that all rows share. Its spacing follows the narrowest posterior that the items allow, and the
error of equal spacing then falls exponentially. Where that grid would be too large, each row gets quasi-random nodes of
its own, placed about its posterior mode.
"""

from dataclasses import dataclass
from itertools import permutations
from math import gamma, pi
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jax import Array, lax

from jaxfa.linalg import AnyArray, inverse, matrix_power, orthonormalise
from jaxfa.mixtures.nodes import Effects, Nodes, SharedNodes
from jaxfa.responses.families import Ordinal
from jaxfa.responses.table import Baselines, Responses

# At each level, from the rough one that tells starts apart: a grid's spacing in posterior deviations, and its radius.
GRIDS = ((1.9, 4.0), (1.4, 5.0), (1.0, 6.0), (0.75, 6.6), (0.55, 7.2), (0.4, 7.8), (0.28, 8.4))
CELL = 2**0.5  # a lattice with a point in the centre of each cell is as accurate as a plain one this much finer
NODES_PER_ROW = (32, 256, 1024, 4096, 16384)
MOST_SHARED, MOST_SHARED_AT_ALL = 6000, 2**17  # nodes in the first grid after the rough one, and in any
NO_WEIGHT = -1e4  # the log weight of padding
WIDENING = 1.08  # of a row's nodes, since its posterior has longer tails than a normal one
MODE_TOLERANCE, MOST_NEWTON_STEPS = 1e-6, 100


class Rule(NamedTuple):
    adaptive: bool
    level: int

    @classmethod
    def first(cls, responses: Responses, slopes: np.ndarray) -> "Rule":
        return cls(bool(_grid_size(_precision(responses, slopes), 1) > MOST_SHARED), 1)

    def finer(self) -> "Rule":
        return self._replace(level=self.level + 1)

    def is_possible(self, responses: Responses, slopes: np.ndarray) -> bool:
        if self.adaptive:
            return self.level < len(NODES_PER_ROW)
        return self.level < len(GRIDS) and _grid_size(_precision(responses, slopes), self.level) <= MOST_SHARED_AT_ALL

    def nodes(self, responses: Responses, slopes: np.ndarray) -> Nodes:
        if not self.adaptive:
            return _grid(_precision(responses, slopes), *GRIDS[self.level])
        (variables, factors), random = slopes.shape, np.random.default_rng(self.level)
        scrambler = random.normal(0, pi, (variables + 1, factors**2))
        return RowNodes(normal_points(NODES_PER_ROW[self.level], factors), scrambler)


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


def normal_points(count: int, factors: int) -> np.ndarray:
    """Sobol's, in opposite pairs, and with exactly the normal's covariance."""
    half = scipy.special.ndtri(scipy.stats.qmc.Sobol(factors, seed=0).random(count // 2))
    half = half @ matrix_power(half.T @ half / len(half), -0.5)
    return np.concatenate([half, -half])


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class RowNodes(Nodes):
    """Importance sampling. Each row turns the points its own way, so that the rows' errors cancel in their sum."""

    points: AnyArray
    scrambler: AnyArray  # from a row's answers to its turn, which so owes nothing to the other rows

    NOISE = 1e-4  # the gradient holds the nodes still, and they move with the parameters

    def numbers_per_row(self, responses: Responses) -> int:
        return len(self.points) * responses.width

    def of_rows(self, responses: Responses, values: Array) -> Array:
        angles = jnp.nan_to_num(values + 1) @ self.scrambler[1:] + self.scrambler[0]
        factors = self.points.shape[1]
        return jax.vmap(orthonormalise)(jnp.sin(angles).reshape(-1, factors, factors))

    def of_effects(self, responses: Responses, effects: Effects) -> Any:
        return effects.slopes, _odds(responses, effects.baselines)

    def joint(self, responses: Responses, of_effects: Any, values: Array, of_rows: Array) -> tuple[Array, Array]:
        """The nodes lie along the last axis, and two opposite ones share one exponential for each item."""
        slopes, (short, beyond, log_gaps) = of_effects[0], _of_answers(of_effects[1], values)
        centres, roots = _modes(*lax.stop_gradient((slopes, short, beyond)))
        half, to_row = self.points[: len(self.points) // 2].T, WIDENING * roots @ of_rows
        points = centres[..., None] + to_row @ self.points.T
        volumes = jnp.log(WIDENING * roots.diagonal(axis1=1, axis2=2)).sum(axis=1) - np.log(len(self.points))
        log_weights = volumes[:, None] + ((self.points**2).sum(axis=1) - (points**2).sum(axis=1)) / 2

        central, away = jnp.exp(centres @ slopes.T), jnp.exp(slopes @ to_row @ half)
        both, short, beyond = (part[..., None] for part in (1 + short * beyond, short / central, beyond * central))
        sides = [jnp.log(both + short * down + beyond * up).sum(axis=1) for up, down in permutations((away, 1 / away))]
        return log_weights + log_gaps.sum(axis=1, keepdims=True) - jnp.hstack(sides), points.mT


def _odds(responses: Responses, baselines: Baselines) -> Array:
    """`Ordinal.odds` for all the items. One with fewer categories than another has zeros for those it lacks."""
    parts, most = map(Ordinal.odds, baselines), max(family.categories for family in responses.families)
    return responses.joined([jnp.pad(part, [(0, 0), (0, most - part.shape[1]), (0, 0)]) for part in parts])


def _of_answers(odds: Array, values: Array) -> Array:
    """3 x rows x items. A missing answer gets zeros, and so a probability of 1."""
    return jnp.where(values[:, None] == jnp.arange(odds.shape[1])[:, None], odds[:, None], 0).sum(axis=2)


def modes(values: Array, effects: Effects, *, responses: Responses) -> tuple[Array, Array]:
    """Each row's posterior mode, and a triangular root of the covariance that the curvature there gives."""
    short, beyond, _ = _of_answers(_odds(responses, effects.baselines), values)
    return _modes(effects.slopes, short, beyond)


def _modes(slopes: Array, short: Array, beyond: Array) -> tuple[Array, Array]:
    identity = jnp.eye(slopes.shape[1])

    def newton(state: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
        """The posterior is log-concave, and damping by the decrement keeps a long step from overshooting."""
        points, _, _, count = state
        odds = jnp.exp(points @ slopes.T)
        reaching, staying = 1 / (1 + short / odds), 1 / (1 + beyond * odds)
        gradients = (staying - reaching) @ slopes - points
        curvatures = reaching * (1 - reaching) + staying * (1 - staying)
        precisions = identity + jnp.tensordot(curvatures, slopes[:, None] * slopes[..., None], 1)
        steps = (jax.vmap(inverse)(precisions) * gradients[:, None]).sum(axis=2)
        decrements = jnp.sqrt(jnp.abs((steps * gradients).sum(axis=1, keepdims=True)))
        return points + steps / jnp.hypot(1, decrements / 2), precisions, decrements.max(), count + 1

    points = jnp.zeros((len(short), len(identity)))
    points, precisions, _, _ = lax.while_loop(
        lambda state: (state[2] > MODE_TOLERANCE) & (state[3] < MOST_NEWTON_STEPS),
        newton,
        (points, points[..., None] * identity, jnp.ones(()), jnp.int32(0)),
    )
    return points, jax.vmap(_inverse_root)(precisions)


def _inverse_root(precision: Array) -> Array:
    """Gram-Schmidt on the axes, in the precision's inner product. That needs no call to LAPACK."""
    index = jnp.arange(len(precision))

    def project_out(j: int, work: Array) -> Array:
        column = lax.dynamic_index_in_dim(work, j, 1)
        weighted = (precision * column).sum(axis=0)[:, None]
        scale = lax.rsqrt((weighted * column).sum())
        overlap = jnp.where(index > j, (weighted * work).sum(axis=0) * scale**2, 0)
        return jnp.where(index == j, column * scale, work - column * overlap)

    return lax.fori_loop(0, len(precision), project_out, jnp.eye(len(precision)))
