"""Estimating a confirmatory model, for one discrepancy or a stack."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
lazy import optax  # slow to import, and seldom needed

from jaxfa import batch
from jaxfa.core import Limits, Outcome, Status
from jaxfa.core.discrepancies import (
    STEPS_IN_A_ROUND,
    Frame,
    Joint,
    Metric,
    Squares,
    frame_of,
    minimise,
    normal_metric,
    value_of,
)
from jaxfa.core.structure import Implied, Parts, Structure
from jaxfa.inference.scaled_tests import NUMBERS_IN_BLOCK, blocks
from jaxfa.linalg import AnyArray
from jaxfa.models.cfa.room import Room

ROUNDS = 40
PASSES = (26, 30, 60, 400)  # the steps in each, for a stack
IMAGINARY_STEP = 1e-100  # so small that a function's imaginary part is its derivative, to every digit


class JointMetric(NamedTuple):
    """Whitens the stacked moments of all the groups, which lie side by side."""

    each: list[Any]
    shares: np.ndarray

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        parts = zip(self.each, self.shares, by_group(vectors, len(self.each)), strict=True)
        return np.concatenate([share**0.5 * whitened(metric, part) for metric, share, part in parts], axis=-1)


def by_group(vectors: np.ndarray, groups: int) -> list[np.ndarray]:
    return np.split(vectors, groups, axis=-1)


def whitened(metric: Metric, vectors: np.ndarray) -> np.ndarray:
    """A block at a time, since a metric may unpack each vector into a matrix. Most are zero in all groups but one."""
    if vectors.ndim == 1 or not (used := vectors.any(axis=1)).any():
        return metric(vectors)
    found = np.concatenate([metric(block) for block in blocks(vectors[used])])
    whole = np.zeros((len(vectors), found.shape[1]))
    whole[used] = found
    return whole


@dataclass(frozen=True, eq=False)
class Estimator:
    structure: Structure  # a stack, with one for each group
    rows: Any  # for a discrepancy of each row
    layout: batch.Layout

    def descend(self, discrepancies: Joint, starts: np.ndarray, frame: Frame, tolerance: float) -> tuple[Any, Outcome]:
        """A stack. The slow ones go on together, so that they hold up no lane of quick ones."""
        found = self._descend(discrepancies, starts, frame, Limits(tolerance, PASSES[0]))
        for steps in PASSES[1:]:
            if (slow := found[1].status != Status.OK).any():
                rest = batch.take((discrepancies, found[0]), slow)
                found = batch.put(found, slow, self._descend(*rest, frame, Limits(tolerance, steps)))
        return found

    def queued(self, discrepancies: Joint, starts: AnyArray, frame: Frame, limits: Limits) -> tuple[Any, Outcome]:
        """The same in one pass, for a stack that stays on the devices."""
        return self._descend(discrepancies, starts, frame, limits._replace(max_iterations=sum(PASSES)))

    def _descend(self, discrepancies: Joint, starts: np.ndarray, frame: Frame, limits: Limits) -> Any:
        return batch.apply(minimise, (discrepancies, starts), (self.structure, self.rows, frame, limits), self.layout)

    def _descend_one(self, discrepancy: Joint, start: np.ndarray, limits: Limits, **static: Any) -> Any:
        room = self._room(discrepancy)
        frame = room.frame(self.frame(discrepancy, start))
        arguments = room.discrepancy(discrepancy), room.free(start), room.structure, self.rows, frame, limits
        free, outcome = batch.once(minimise, arguments, self.layout, **static)
        return free[: len(start)], outcome._replace(value=outcome.value - room.further_variables / 2)

    def _room(self, discrepancy: Joint) -> Room:
        return Room.around(self.structure, discrepancy, self._free)

    @cached_property
    def _free(self) -> int:
        return int(max(places.max() for places in jax.tree.leaves(self.structure.places)))

    @cached_property
    def groups(self) -> list[Structure]:
        return [batch.take(self.structure, group) for group in range(len(self.structure.fixed.loadings))]

    def scored(
        self, discrepancy: Joint, start: np.ndarray, tolerance: float, rounds: int = ROUNDS
    ) -> tuple[Any, Outcome]:
        """Fisher's scoring, in effect: short descents, each scaled by the information where the last one ended."""
        free = start
        for _ in range(rounds):
            free, outcome = self._descend_one(discrepancy, free, Limits(tolerance, STEPS_IN_A_ROUND))
            if outcome.status == Status.OK or not np.isfinite(outcome.value):
                break
        return free, outcome

    def estimate(self, discrepancy: Joint, start: np.ndarray, tolerance: float) -> tuple[Any, Outcome]:
        """Where the information misleads, L-BFGS needs none, and may find its way to where it does not."""
        first = self.scored(discrepancy, start, tolerance)
        if first[1].status == Status.OK or not np.isfinite(first[1].value):
            return first
        near, outcome = self._descend_one(
            discrepancy, start, Limits(1e-4, ROUNDS * STEPS_IN_A_ROUND), optimizer=_lbfgs()
        )
        second = self.scored(discrepancy, near, tolerance) if np.isfinite(outcome.value) else first
        return second if second[1].status == Status.OK else first

    def implied(self, free: np.ndarray) -> Implied:
        return self.structure.implied(self.structure.parts(free))

    def stacked(self, moments: Implied) -> np.ndarray:
        return self.structure.stacked(moments).ravel()

    def metric(self, discrepancy: Joint, implied: Implied) -> JointMetric:
        """The one that the discrepancy has, near a good fit."""
        own, shares = discrepancy
        metrics = own.metric if isinstance(own, Squares) else normal_metric(implied.covariances)
        return JointMetric([batch.take(metrics, group) for group in range(len(shares))], shares)

    def jacobian(self, free: np.ndarray) -> np.ndarray:
        """Parameters x the stacked moments of every group."""
        return np.hstack([_jacobian(structure, free) for structure in self.groups])

    def frame(self, discrepancy: Joint, free: np.ndarray) -> Frame:
        return frame_of(self.metric(discrepancy, self.implied(free))(self.jacobian(free)))

    def at(self, discrepancy: Joint, implied: Implied) -> tuple[float, Implied]:
        """The discrepancy of any moments, and its gradient for them."""
        room = self._room(discrepancy)
        arguments = room.implied(implied), room.discrepancy(discrepancy), room.structure, self.rows
        value, gradient = batch.once(_at, arguments, self.layout)
        own = jax.tree.map(lambda part, like: part[tuple(map(slice, like.shape))], gradient, implied)
        return float(value) - room.further_variables / 2, own

    def hessian(self, discrepancy: Joint, free: np.ndarray) -> AnyArray:
        room = self._room(discrepancy)
        shared = room.free(free), room.discrepancy(discrepancy), room.structure, self.rows
        rows = batch.apply(_hessian_product, (room.free(np.eye(len(free))),), shared, self._singly)[:, : len(free)]
        return (rows + rows.T) / 2

    def scores(self, discrepancy: Joint, free: np.ndarray, group: int) -> AnyArray:
        """Rows x parameters: the gradient of each row's share of the likelihood, if it were in this group."""
        pad, structure = self._room(discrepancy).free, self.groups[group]
        own, scores = _own_parameters(structure), np.zeros((self.rows.scores.shape[1], len(free)))
        directions = pad(np.eye(len(free))[own])
        scores[:, own] = batch.apply(_score, (directions,), (pad(free), structure, self.rows), self._singly).T
        return scores

    @property
    def _singly(self) -> batch.Layout:
        return self.layout.holding(16).for_products(1)


@cache
def _lbfgs() -> Any:
    return optax.lbfgs()


def derivatives(structure: Structure, free: np.ndarray, directions: Parts) -> np.ndarray:
    """Of one group's stacked moments, along each of a stack of changes in its parts. It waits for no compiler."""
    parts = jax.tree.map(lambda part, move: part + 1j * IMAGINARY_STEP * move, structure.parts(free), directions)
    return structure.stacked(structure.implied(parts)).imag / IMAGINARY_STEP


def directions_at_once(structure: Structure) -> int:
    return max(NUMBERS_IN_BLOCK // 8 // max(structure.fixed.loadings.shape) ** 2, 1)


def _own_parameters(structure: Structure) -> np.ndarray:
    numbers = np.unique(np.concatenate([places.ravel() for places in jax.tree.leaves(structure.places)]))
    return numbers[numbers > 0] - 1


def _jacobian(structure: Structure, free: np.ndarray) -> np.ndarray:
    def along(numbers: np.ndarray) -> np.ndarray:
        directions = jax.tree.map(lambda places: places == numbers[:, None, None] + 1, structure.places)
        return derivatives(structure, free, directions)

    own = _own_parameters(structure)
    found = np.concatenate([along(block) for block in batch.blocks(own, directions_at_once(structure)) or [own]])
    jacobian = np.zeros((len(free), found.shape[1]))
    jacobian[own] = found
    return jacobian


def _at(implied: Implied, discrepancy: Joint, structure: Structure, rows: Any) -> Any:
    return jax.value_and_grad(lambda implied: discrepancy(implied, structure, rows))(implied)


def _hessian_product(direction: Array, free: Array, discrepancy: Joint, structure: Structure, rows: Any) -> Array:
    return jax.jvp(lambda free: jax.grad(value_of)(free, discrepancy, structure, rows), (free,), (direction,))[1]


def _score(direction: Array, free: Array, structure: Structure, rows: Any) -> Array:
    def halves(free: Array) -> Array:
        return rows.deviances(*structure.implied(structure.parts(free))[:2]) / 2

    return jax.jvp(halves, (free,), (direction,))[1]
