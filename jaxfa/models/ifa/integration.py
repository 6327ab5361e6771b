"""Integrating over standard normal factors, by rules of rising accuracy.

Few factors get a grid that all rows share. Its spacing follows the narrowest posterior that the items allow, and the
error of equal spacing then falls exponentially. Where that grid would be too large, each row gets quasi-random nodes of
its own, placed about its posterior mode.
"""

from dataclasses import dataclass
from math import gamma, pi
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jax import Array, lax

from jaxfa.linalg import AnyArray, inverse, matrix_power, orthonormalise
from jaxfa.mixtures.nodes import Effects, Nodes, SharedNodes
from jaxfa.responses.table import Responses

# At each level, from the rough one that tells starts apart: a grid's spacing in posterior deviations, and its radius.
GRIDS = ((1.9, 4.0), (1.3, 5.2), (1.0, 6.0), (0.75, 6.6), (0.55, 7.2), (0.4, 7.8), (0.28, 8.4))
NODES_PER_ROW = (32, 256, 1024, 4096, 16384)
MOST_SHARED, MOST_SHARED_AT_ALL = 6000, 2**17  # nodes in the first grid after the rough one, and in any
NO_WEIGHT = -1e4  # the log weight of padding
WIDENING = 1.08  # of a row's nodes, since its posterior has longer tails than a normal one
MODE_TOLERANCE, MOST_NEWTON_STEPS = 1e-9, 100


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
    return unit_ball * (radius / spacing) ** factors * np.linalg.det(precision) ** 0.5


def _grid(precision: np.ndarray, spacing: float, radius: float) -> SharedNodes:
    """Along the posterior's axes and within a ball. It is padded to one of a few sizes, which share their programs."""
    values, axes = np.linalg.eigh(precision)
    points = np.zeros((1, 0))
    for step in spacing / np.sqrt(values):
        line = step * np.arange(-(radius // step), radius // step + 1)
        points = np.column_stack([points.repeat(len(line), axis=0), np.tile(line, len(points))])
        points = points[(points**2).sum(axis=1) <= radius**2]
    padding = -len(points) % max(2 ** (len(points).bit_length() - 3), 32)
    log_weights = np.pad(-(points**2).sum(axis=1) / 2, (0, padding), constant_values=NO_WEIGHT)
    return SharedNodes(np.pad(points @ axes.T, [(0, padding), (0, 0)]), log_weights, np.zeros((len(log_weights), 0)))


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
        return effects

    def joint(self, responses: Responses, of_effects: Any, values: Array, of_rows: Array) -> tuple[Array, Array]:
        centres, roots = modes(values, lax.stop_gradient(of_effects), responses=responses)
        roots *= WIDENING
        points = centres[:, None] + self.points @ (roots @ of_rows).mT
        volumes = jnp.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1, keepdims=True)
        log_weights = volumes + ((self.points**2).sum(axis=1) - (points**2).sum(axis=2)) / 2 - np.log(len(self.points))
        kernels = responses.kernel(values[:, None], points @ of_effects.slopes.T, of_effects.baselines)
        return log_weights + kernels.sum(axis=2), points


def modes(values: Array, effects: Effects, *, responses: Responses) -> tuple[Array, Array]:
    """Each row's posterior mode, and a triangular root of the covariance that the curvature there gives."""
    slopes, identity = effects.slopes, jnp.eye(effects.slopes.shape[1])
    by_predictor = jax.grad(lambda predictors: responses.kernel(values, predictors, effects.baselines).sum())

    def newton(state: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
        """The posterior is log-concave, and damping by the decrement keeps a long step from overshooting."""
        points, _, _, count = state
        first, second = jax.jvp(by_predictor, (points @ slopes.T,), (jnp.ones_like(values),))
        gradients = first @ slopes - points
        precisions = identity - jnp.tensordot(second, slopes[:, None] * slopes[..., None], 1)
        steps = (jax.vmap(inverse)(precisions) * gradients[:, None]).sum(axis=2)
        decrements = jnp.sqrt((steps * gradients).sum(axis=1, keepdims=True))
        return points + steps / jnp.hypot(1, decrements / 2), second, decrements.max(), count + 1

    points, second, _, _ = lax.while_loop(
        lambda state: (state[2] > MODE_TOLERANCE) & (state[3] < MOST_NEWTON_STEPS),
        newton,
        (jnp.zeros((len(values), len(identity))), jnp.zeros_like(values), jnp.ones(()), jnp.int32(0)),
    )

    def root(second: Array) -> Array:
        """With QR = [I; sqrt(W) A], R'R is the precision, and the top of Q is the inverse of R."""
        return orthonormalise(jnp.concatenate([identity, jnp.sqrt(jnp.abs(second))[:, None] * slopes]))[: len(identity)]

    return points, jax.vmap(root)(second)
