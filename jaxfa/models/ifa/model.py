"""An item factor model: the likelihood's maximum, then rotation, then alignment."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple, Self, cast

import numpy as np

from jaxfa import batch
from jaxfa.core import Status
from jaxfa.core.axes import pointing_up
from jaxfa.core.quantities import DERIVED, derive
from jaxfa.core.status import flagged
from jaxfa.inference.rows import RowWeights
from jaxfa.linalg import AnyArray, descending_eigh
from jaxfa.mixtures.fit import MixtureModel
from jaxfa.mixtures.likelihood import Position, Solution
from jaxfa.mixtures.nodes import Effects
from jaxfa.mixtures.stage import Maximiser, size_of
from jaxfa.models.efa.rotator import Rotator
from jaxfa.responses.families import Ordinal
from jaxfa.responses.table import Baselines, Responses

LOGISTIC_SCALE = 1.702  # with which a logistic curve lies within 0.01 of a normal one
LEAST_UNIQUENESS = 0.02  # a steeper item is a step, which no rule integrates well
LONGEST_SLOPE = LOGISTIC_SCALE * (1 / LEAST_UNIQUENESS - 1) ** 0.5
SAME_SLOPES = 1e-6

QUANTITIES = {
    **dict.fromkeys(("loadings", "slopes", "structure"), ("variable", "factor")),
    "phi": ("factor", "factor"),
    **dict.fromkeys(("intercepts", "thresholds"), ("variable", "threshold")),
    **dict.fromkeys(("communalities", "uniquenesses"), ("variable",)),
    "variance": ("factor",),
}


class Parameters(NamedTuple):
    loadings: AnyArray
    phi: AnyArray
    baselines: Baselines


def quantity(name: str, parameters: Parameters, responses: Responses) -> np.ndarray:
    """For one solution or a stack. An item with fewer categories than others has NaN for the thresholds it lacks."""
    loadings, phi, baselines = parameters
    if name in DERIVED:
        return derive(name, loadings, phi)
    uniquenesses = 1 - derive("communalities", loadings, phi)
    if name == "uniquenesses":
        return uniquenesses
    scales = LOGISTIC_SCALE / np.sqrt(uniquenesses)[..., None]
    if name == "slopes":
        return loadings * scales
    intercepts = np.full((*uniquenesses.shape, max(family.categories for family in responses.families) - 1), np.nan)
    for block, baseline in zip(responses.blocks, baselines, strict=True):
        intercepts[..., block.columns, : block.family.categories - 1] = Ordinal.intercepts(baseline).mT
    return intercepts if name == "intercepts" else -intercepts / scales


def is_at_bound(slopes: np.ndarray) -> np.ndarray:
    return (slopes**2).sum(axis=-1) > LONGEST_SLOPE**2


def turned_towards(anchor: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """A stack of slopes, each by its orthogonal Procrustes rotation."""
    left, _, right = np.linalg.svd(np.nan_to_num(slopes).mT @ anchor)
    return slopes @ left @ right


@dataclass(frozen=True, kw_only=True)
class ItemMaximiser(Maximiser):
    ROUGH_TOLERANCE = 3e-4

    @staticmethod
    def flat_directions(effects: Effects) -> np.ndarray:
        """Those that rotate the slopes."""
        slopes, pairs = effects.slopes, list(combinations(range(effects.slopes.shape[1]), 2))
        turns = np.zeros((*slopes.shape, len(pairs)))
        for number, (first, second) in enumerate(pairs):
            turns[:, first, number], turns[:, second, number] = slopes[:, second], -slopes[:, first]
        return np.linalg.qr(
            np.pad(turns.reshape(slopes.size, len(pairs)), [(0, size_of(effects) - slopes.size), (0, 0)])
        )[0]

    def restart(self, solution: Solution) -> Position:
        """A search that reflected a weak factor is turned back, and forgets the curvature that it had learnt."""
        (effects, inverse), first = solution.position, batch.take(self.cold, 0)
        turned = turned_towards(first.effects.slopes, effects.slopes)
        if not (reflected := np.abs(turned - effects.slopes).max(axis=(1, 2)) > SAME_SLOPES).any():
            return solution.position
        return Position(effects._replace(slopes=turned), np.where(reflected[:, None, None], first.inverse, inverse))

    def output(self, solution: Solution) -> np.ndarray:
        """The loadings, on their principal axes."""
        slopes = np.nan_to_num(solution.position.effects.slopes)
        loadings = slopes / np.sqrt(LOGISTIC_SCALE**2 + (slopes**2).sum(axis=-1, keepdims=True))
        return pointing_up(loadings @ descending_eigh(loadings.mT @ loadings)[1])


@dataclass(frozen=True, kw_only=True)
class ItemRotator(Rotator):
    def warm_start(self, problems: AnyArray, *, moved: bool) -> AnyArray:
        """Principal axes may flip or swap, however near to the estimate a replicate lies."""
        return super().warm_start(problems, moved=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class ItemModel(MixtureModel[Parameters]):
    reference: np.ndarray  # the estimate's loadings

    @property
    def rotator(self) -> Rotator:
        return cast(Rotator, self.stages[1])

    def parameters(self, statistics: RowWeights, solutions: list) -> tuple[Parameters, AnyArray]:
        (position, outcome), rotation = solutions
        loadings, phi, _ = self.rotator.aligned(rotation.solution, self.reference)
        at_bound = flagged(is_at_bound(position.effects.slopes).any(axis=-1), Status.HEYWOOD)
        status = np.max([outcome.status, rotation.outcome.status, at_bound], axis=0)
        return Parameters(loadings, phi, position.effects.baselines), status

    def quantity(self, name: str, parameters: Parameters) -> np.ndarray:
        return quantity(name, parameters, self.maximiser.responses)

    def with_room(self) -> Self:
        return replace(self, stages=(self.maximiser, self.rotator.with_room(*self.reference.shape)))
