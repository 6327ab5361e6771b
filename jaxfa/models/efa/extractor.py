"""The first stage of an exploratory model: from a stack of matrices to their unrotated loadings."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from jaxfa import batch
from jaxfa.core import Extraction, Moments, Solution, arrange, extract_from, extraction
from jaxfa.core.extraction import NEEDS_INVERSE, SEARCHED, Factors
from jaxfa.inference import padding
from jaxfa.inference.model import Stage
from jaxfa.linalg import AnyArray, diagonal, identity

MANY_VARIABLES = 50


@dataclass(frozen=True, kw_only=True)
class Extractor(Stage[Moments, Factors, Extraction]):
    method: str
    factors: int
    seed: int
    ranks: np.ndarray  # of the variables' names, which break ties in the order and signs of the axes
    room: tuple[int, int] | None = None  # the variables and factors that problems are padded to
    estimate: Factors | None = None
    is_last: bool = False  # no rotation follows

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.ranks), self.factors

    @property
    def is_iterative(self) -> bool:
        return self.method in SEARCHED

    @property
    def is_large(self) -> bool:
        return len(self.ranks) > MANY_VARIABLES

    @staticmethod
    def layout_for(variables: int, factors: int, dtype: str) -> batch.Layout:
        return batch.Layout.for_solver(variables, variables**2 * factors, dtype)

    def with_room(self, most_factors: int = 0) -> Self:
        """For a few problems, whose programs should serve other sizes too, up to so many factors."""
        if self.room or not self.is_iterative:
            return self
        if not (room := padding.room_for(len(self.ranks), max(self.factors, most_factors))):
            return self
        return replace(self, room=room, layout=self.layout_for(*room, self.layout.dtype).holding(padding.HELD))

    def cold_starts(self, problems: Moments, count: int) -> Factors:
        if not self.is_iterative:
            return _no_start(batch.length(problems), count)
        static = {"factors": self.factors, "method": self.method}
        origins = batch.apply_to_stack(extraction.first_axes, (problems.matrix,), (), self.layout, **static)
        return extraction.varied_starts(origins, self.factors, count, self.seed)

    def warm_start(self, problems: Moments, *, moved: bool) -> Factors:
        if self.estimate is None or not self.is_iterative:
            return _no_start(batch.length(problems))
        return batch.repeat(batch.cast(self.estimate, self.layout.dtype), batch.length(problems))

    def restart(self, solution: Extraction) -> Factors:
        return Factors(solution.loadings, solution.uniquenesses)

    def screened(self, problems: Moments) -> Moments:
        # Without the fields that extraction ignores, every kind of correlation shares one program.
        moments = Moments(problems.matrix, problems.n, problems.status, problems.variances)
        if self.method not in NEEDS_INVERSE:
            return moments
        layout = self.layout.for_lapack()
        return moments._replace(status=batch.apply(extraction.invertibility, (self._padded(moments),), (), layout))

    def descend(self, problems: Moments, starts: Factors) -> Extraction:
        if self.method == "pca":
            return batch.apply_to_stack(extraction.components, (problems,), (), self.layout, factors=self.factors)
        if self.method == "spss-paf":
            layout = self.layout.for_lapack()
            return batch.apply(extraction.extract_as_spss, (problems,), (self.limits,), layout, factors=self.factors)
        if self.room is None:
            return batch.apply(extract_from, (problems, starts), (self.limits,), self.layout, method=self.method)
        variables, problems = len(self.ranks), self._padded(problems)
        unique = padding.padded(starts.uniquenesses, self.room[:1], problems.matrix[:, -1, -1:])
        found = replace(self, room=None).descend(problems, Factors(padding.padded(starts.loadings, self.room), unique))
        loadings, uniquenesses, heywood = batch.take(found[:3], (slice(None), slice(variables)))
        return Extraction(loadings[..., : self.factors], uniquenesses, heywood, found.outcome)

    def _padded(self, moments: Moments) -> Moments:
        """With further variables that have the mean variance, and are unrelated to any other."""
        if self.room is None:
            return moments
        square, mean_variance = (self.room[0],) * 2, diagonal(moments.matrix).mean(axis=1)
        variances = None if moments.variances is None else padding.padded(moments.variances - 1, square) + 1
        return moments._replace(matrix=padding.padded(moments.matrix, square, mean_variance), variances=variances)

    def finished(self, solution: Extraction, *, warm: bool) -> Extraction:
        """A warm solution keeps the estimate's orientation, which a warm rotation relies on."""
        if warm and not self.is_last:
            return solution
        with np.errstate(invalid="ignore"):  # in those that failed
            return batch.apply_to_stack(_oriented, (solution,), (self.ranks,), self.layout, method=self.method)

    def output(self, solution: Extraction) -> AnyArray:
        return solution.loadings


def _no_start(*shape: int) -> Factors:
    """For a method that needs none."""
    return Factors(np.zeros(shape), np.zeros(shape))


def _oriented(found: Extraction, ranks: AnyArray, *, method: str) -> Extraction:
    found = extraction.on_principal_axes(found, method=method) if method in SEARCHED else found
    unrotated = Solution(found.loadings, identity(found.loadings), identity(found.loadings))
    return found._replace(loadings=arrange(unrotated, ranks=ranks).loadings)
