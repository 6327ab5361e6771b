"""A rotation over a grid of values of one of its criterion's parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxfa import batch
from jaxfa.core import Solution, Status
from jaxfa.core.descent import best
from jaxfa.criteria.criterion import numbers
from jaxfa.criteria.names import FAMILIES, CriterionLike
from jaxfa.display.cells import Style
from jaxfa.display.report import Report
from jaxfa.errors import InputError, choice, warn_once
from jaxfa.inference import driver
from jaxfa.models.efa.options import RotationOptions, make_rotator, name_ranks
from jaxfa.models.efa.rotate import check_row_lengths, labels_for, loading_matrix
from jaxfa.models.efa.rotator import Rotator
from jaxfa.models.efa.solution import RotationSettings
from jaxfa.results import measures
from jaxfa.results.base import Labels, frozen, numbered
from jaxfa.results.printing import Printed

JUMP = 0.05  # the least change in a loading that counts, as a share of the longest row
HALVINGS = 10  # of a step, before a change that will not shrink is called a jump


def rotation_path(loadings: Any, family: str | Callable[..., CriterionLike], **options: Any) -> RotationPath:
    """The lowest minimum at each value of a parameter, with the factors aligned from each value to the next.

    Args:
        loadings: Unrotated loadings, or a fit.
        family: The name of a criterion that has parameters, or any function from parameters to a criterion.
        options: The parameter to vary, with its values in order; any others, with one value; and those of `rotate`.

    >>> import jaxfa
    >>> fit = jaxfa.efa(jaxfa.example("holzinger9"), 3)
    >>> rotation_path(fit, "crawford-ferguson", kappa=[0, 0.5, 1]).loadings.shape
    (3, 9, 3)
    """
    unrotated, names = loading_matrix(loadings)
    make = FAMILIES[choice("family", family, FAMILIES)] if isinstance(family, str) else family
    rotation: Any = {name: options.pop(name) for name in RotationOptions.__annotations__ if name in options}
    parameter, values = _grid(make, options)

    def rotator_at(value: float) -> Rotator:
        return make_rotator(make(**options | {parameter: value}), names, unrotated.shape, rotation)

    rotators, variables = [rotator_at(value) for value in values], names or numbered("V", len(unrotated))
    if rotators[0].criterion is None:
        raise InputError("The family must return a criterion.")
    check_row_lengths(unrotated, rotators[0], variables)
    unrotated = unrotated.astype(rotators[0].layout.dtype)
    with batch.using(batch.Placement.for_one_problem(rotation.get("device"))):
        points = _aligned(_swept(unrotated, values, rotators), name_ranks(variables))
        jumps = [False, *(_jumps(unrotated, *step, rotator_at, HALVINGS) for step in pairwise(points))]
    found = batch.concatenate([point.rotation for point in points])
    loadings, phi, criterion = batch.put(
        (found.loadings, found.phi, found.criterion), found.outcome.status != Status.OK, (np.nan,) * 3
    )
    result = RotationPath(
        parameter,
        frozen(values),
        frozen(loadings),
        frozen(phi),
        frozen(criterion),
        frozen(jumps),
        frozen(found.outcome.status),
        labels_for(rotators[0], variables, unrotated.shape[1]),
        RotationSettings.of(rotators[0], rotation.get("preset")),
    )
    warn_once(result.notes)
    return result


def _grid(make: Any, parameters: dict[str, Any]) -> tuple[str, np.ndarray]:
    varied = [name for name, value in parameters.items() if np.ndim(value) == 1]
    if len(varied) != 1:
        raise InputError(
            "Give one parameter a list of values, as in rotation_path(fit, 'geomin', epsilon=[0.01, 0.1])."
        )
    try:
        signature(make).bind(**parameters)
    except TypeError as error:
        raise InputError(f"The family must be a function of these parameters: {error}.") from None
    values = numbers(varied[0], parameters[varied[0]])
    if len(values) < 2 or not ((np.diff(values) > 0).all() or (np.diff(values) < 0).all()):
        raise InputError(f"{varied[0]} needs two or more values, rising or falling.")
    return varied[0], values


class _Point(NamedTuple):
    value: float
    rotator: Rotator
    descent: Any  # a stack of one, as the solver left it
    rotation: Any = None  # and finished and aligned

    @property
    def solved(self) -> bool:
        return bool(self.descent.outcome.status[0] == Status.OK)

    def bettered_from(self, unrotated: np.ndarray, other: _Point) -> _Point:
        """A neighbour's minimum is one more start, and often reaches what no random one did."""
        attempts = batch.concatenate([self.descent, self.rotator.descend(unrotated[None], other.descent.matrix)])
        return self._replace(descent=batch.take(attempts, [best(attempts.outcome)]))

    def placed(self, move: Callable[[Solution], Solution]) -> _Point:
        rotation = self.rotator.finished(self.descent)
        return self._replace(rotation=rotation._replace(**move(rotation.solution)._asdict()))

    def aligned_to(self, other: _Point) -> _Point:
        return self.placed(lambda solution: self.rotator.aligned(solution, other.rotation.loadings[0]))


def _searched(unrotated: np.ndarray, value: float, rotator: Rotator) -> _Point:
    return _Point(value, rotator, driver.search(rotator, unrotated[None]).best)


def _swept(unrotated: np.ndarray, values: np.ndarray, rotators: list[Rotator]) -> list[_Point]:
    points = [_searched(unrotated, *point) for point in zip(values, rotators, strict=True)]
    places = range(len(points))
    for previous, place in (*pairwise(places), *pairwise(reversed(places))):
        points[place] = points[place].bettered_from(unrotated, points[previous])
    return points


def _aligned(points: list[_Point], ranks: np.ndarray) -> list[_Point]:
    first = next((point for point in points if point.solved), points[0])
    aligned, last = [], first.placed(lambda solution: first.rotator.arranged(solution, ranks))
    for point in points:
        aligned.append(point.aligned_to(last))
        last = aligned[-1] if point.solved else last
    return aligned


def _jumps(unrotated: np.ndarray, left: _Point, right: _Point, rotator_at: Callable, halvings: int) -> bool:
    """A steep stretch evens out as its step is halved, and a jump does not."""
    if not (left.solved and right.solved):
        return False
    change = np.abs(right.aligned_to(left).rotation.loadings - left.rotation.loadings).max()
    if change < JUMP * np.linalg.norm(unrotated, axis=1).max():
        return False
    if not halvings:
        return True
    value = (left.value + right.value) / 2
    middle = _searched(unrotated, value, rotator_at(value)).bettered_from(unrotated, left)
    middle = middle.bettered_from(unrotated, right).aligned_to(left)
    return any(_jumps(unrotated, *half, rotator_at, halvings - 1) for half in ((left, middle), (middle, right)))


@dataclass(frozen=True, eq=False, repr=False)
class RotationPath(Printed):
    """Each array has an entry for each value. Where the rotation failed, as `status` tells, they are NaN."""

    parameter: str
    values: np.ndarray
    loadings: np.ndarray
    phi: np.ndarray
    criterion: np.ndarray
    jumps: np.ndarray  # whether the lowest minimum changed abruptly since the previous value
    status: np.ndarray
    labels: Labels
    settings: RotationSettings  # at the first value

    @property
    def notes(self) -> tuple[str, ...]:
        if not (failed := self.status != Status.OK).any():
            return ()
        values = ", ".join(f"{value:g}" for value in self.values[failed])
        return (f"The factors collapsed, or did not converge, at {self.parameter} = {values}.",)

    def to_frame(self, quantity: str = "loadings") -> pd.DataFrame:
        """A row for each value, and a column for each cell of `"loadings"` or `"phi"`."""
        quantity = choice("quantity", quantity, ("loadings", "phi"))
        return self.labels.stack(quantity, getattr(self, quantity), pd.Index(self.values, name=self.parameter))

    def report(self, style: Style) -> Report:
        columns = {
            "complexity": measures.complexity(self.loadings).mean(axis=1),
            "largest correlation": np.abs(np.tril(self.phi, -1)).max(axis=(1, 2)),
            "largest change": np.abs(np.diff(self.loadings, axis=0, prepend=self.loadings[:1])).max(axis=(1, 2)),
        }
        table = style.numbers(pd.DataFrame(columns, [f"{value:.4g}" for value in self.values]))
        table["jump"] = np.where(self.jumps, "yes", "")
        facts = {"First rotation": self.settings.rotation_fact}
        return Report("Rotation path", facts, {f"By {self.parameter}": table}, self.notes)
