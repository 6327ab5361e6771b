"""Estimating a confirmatory model, for one discrepancy or a stack."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxfa import batch
from jaxfa.core import Limits, Outcome, Status
from jaxfa.core.discrepancies import Discrepancy, Frame, Metric, NormalMetric, Squares, minimise, value_of
from jaxfa.core.structure import Implied, Parts, Structure
from jaxfa.linalg import AnyArray
from jaxfa.models.cfa.room import Room

ROUNDS, STEPS_IN_A_ROUND = 40, 25
PASSES = (26, 30, 60, 400)  # the steps in each, for a stack
DIRECTIONS_AT_ONCE = 32
RIDGE = 1e-7  # on an information matrix with a unit diagonal


@dataclass(frozen=True, eq=False)
class Estimator:
    structure: Structure
    rows: Any  # for a discrepancy of each row
    layout: batch.Layout

    def descend(
        self, discrepancies: Discrepancy, starts: np.ndarray, frame: Frame, tolerance: float
    ) -> tuple[Any, Outcome]:
        """A stack. The slow ones go on together, so that they hold up no lane of quick ones."""
        found = self._descend(discrepancies, starts, frame, Limits(tolerance, PASSES[0]))
        for steps in PASSES[1:]:
            if (slow := found[1].status != Status.OK).any():
                rest = batch.take((discrepancies, found[0]), slow)
                found = batch.put(found, slow, self._descend(*rest, frame, Limits(tolerance, steps)))
        return found

    def _descend(self, discrepancies: Discrepancy, starts: np.ndarray, frame: Frame, limits: Limits) -> Any:
        return batch.apply(minimise, (discrepancies, starts), (self.structure, self.rows, frame, limits), self.layout)

    def _descend_one(self, discrepancy: Discrepancy, start: np.ndarray, limits: Limits, **static: Any) -> Any:
        room = Room.around(self.structure, discrepancy)
        frame = room.frame(self.frame(discrepancy, start))
        arguments = room.discrepancy(discrepancy), room.free(start), room.structure, self.rows, frame, limits
        free, outcome = batch.once(minimise, arguments, self.layout, **static)
        return free[: len(start)], outcome._replace(value=outcome.value - room.further_variables / 2)

    def scored(
        self, discrepancy: Discrepancy, start: np.ndarray, tolerance: float, rounds: int = ROUNDS
    ) -> tuple[Any, Outcome]:
        """Fisher's scoring, in effect: short descents, each scaled by the information where the last one ended."""
        free = start
        for _ in range(rounds):
            free, outcome = self._descend_one(discrepancy, free, Limits(tolerance, STEPS_IN_A_ROUND))
            if outcome.status == Status.OK or not np.isfinite(outcome.value):
                break
        return free, outcome

    def estimate(self, discrepancy: Discrepancy, start: np.ndarray, tolerance: float) -> tuple[Any, Outcome]:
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

    def metric(self, discrepancy: Discrepancy, implied: Implied) -> Metric:
        """The one that the discrepancy has, near a good fit."""
        return discrepancy.metric if isinstance(discrepancy, Squares) else normal_metric(implied.covariances)

    def jacobian(self, free: np.ndarray, directions: Parts | None = None) -> Any:
        """The change in the stacked moments along each of some changes in the parts; by default, each parameter."""
        if directions is None:
            numbers = 1 + np.arange(len(free))[:, None, None]
            directions = Parts(*(places == numbers for places in self.structure.places))
        room = Room.around(self.structure)
        layout = self.layout.holding(min(DIRECTIONS_AT_ONCE, 2**20 / room.variables**2)).for_products(
            DIRECTIONS_AT_ONCE
        )
        shared = room.structure.parts(free), room.structure
        return batch.apply(_derivative, (room.parts(directions),), shared, layout)[:, room.own_moments]

    def frame(self, discrepancy: Discrepancy, free: np.ndarray) -> Frame:
        jacobian = self.metric(discrepancy, self.implied(free))(self.jacobian(free))
        units = 1 / np.where((lengths := np.linalg.norm(jacobian, axis=1)) > 0, lengths, 1)
        scaled = jacobian * units[:, None]
        return Frame(units, np.linalg.inv(scaled @ scaled.T + RIDGE * np.eye(len(free))))

    def at(self, discrepancy: Discrepancy, implied: Implied) -> tuple[float, Implied]:
        """The discrepancy of any moments, and its gradient for them."""
        room, own = Room.around(self.structure, discrepancy), slice(len(implied.covariances))
        arguments = room.implied(implied), room.discrepancy(discrepancy), room.structure, self.rows
        value, gradient = batch.once(_at, arguments, self.layout)
        return float(value) - room.further_variables / 2, jax.tree.map(lambda part: part[(own,) * part.ndim], gradient)

    def hessian(self, discrepancy: Discrepancy, free: np.ndarray) -> AnyArray:
        room = Room.around(self.structure, discrepancy)
        shared = room.free(free), room.discrepancy(discrepancy), room.structure, self.rows
        rows = batch.apply(_hessian_product, (room.free(np.eye(len(free))),), shared, self._singly)[:, : len(free)]
        return (rows + rows.T) / 2

    def scores(self, free: np.ndarray, rows: Any) -> AnyArray:
        """Rows x parameters: the gradient of each row's share of the likelihood."""
        pad = Room.around(self.structure).free
        return batch.apply(_score, (pad(np.eye(len(free))),), (pad(free), self.structure, rows), self._singly).T

    @property
    def _singly(self) -> batch.Layout:
        return self.layout.holding(16).for_products(1)


def normal_metric(covariances: np.ndarray) -> NormalMetric:
    return NormalMetric(np.linalg.inv(np.linalg.cholesky(covariances)))


@cache
def _lbfgs() -> Any:
    import optax  # slow to import, and seldom needed

    return optax.lbfgs()


def _derivative(direction: Parts, parts: Parts, structure: Structure) -> Array:
    tangent = Parts(*(part.astype(parts.loadings.dtype) for part in direction))
    return jax.jvp(lambda parts: structure.stacked(structure.implied(parts)), (parts,), (tangent,))[1]


def _at(implied: Implied, discrepancy: Discrepancy, structure: Structure, rows: Any) -> Any:
    return jax.value_and_grad(lambda implied: discrepancy(implied, structure, rows))(implied)


def _hessian_product(direction: Array, free: Array, discrepancy: Discrepancy, structure: Structure, rows: Any) -> Array:
    return jax.jvp(lambda free: jax.grad(value_of)(free, discrepancy, structure, rows), (free,), (direction,))[1]


def _score(direction: Array, free: Array, structure: Structure, rows: Any) -> Array:
    def halves(free: Array) -> Array:
        return rows.deviances(*structure.implied(structure.parts(free))) / 2

    return jax.jvp(halves, (free,), (direction,))[1]
