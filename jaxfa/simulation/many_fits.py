"""The fits of a stack of data sets, each of which can be had as an ordinary fit."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from jaxfa import batch
from jaxfa.core import Extraction, Status
from jaxfa.core.status import usable
from jaxfa.errors import InputError
from jaxfa.inference import driver
from jaxfa.inference.stacks import Stack
from jaxfa.matrices.datasets import StackSources
from jaxfa.matrices.source import Source
from jaxfa.models.efa.efa import assembled, with_cautions
from jaxfa.models.efa.fit import Fit
from jaxfa.models.efa.minima import Minima
from jaxfa.models.efa.model import Exploratory
from jaxfa.models.efa.rotate import labels_for, reported
from jaxfa.models.efa.solution import Rotated, RotationSettings
from jaxfa.results.base import frozen
from jaxfa.simulation.many_solutions import ManySolutions, Searched, concluded, gap_to_rival


class Solved(NamedTuple):
    """For each of a stack of matrices."""

    extraction: Extraction
    gap: np.ndarray  # from the extraction's minimum to the next
    rotation: Searched

    @classmethod
    def of(cls, model: Exploratory, searches: list[driver.Search], reference: np.ndarray | None) -> Solved:
        extractions, rotations = searches
        status, ranks = extractions.best.outcome.status, model.extractor.ranks
        return cls(
            extractions.best, gap_to_rival(extractions), concluded(model.rotator, rotations, status, reference, ranks)
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ManyFits(ManySolutions, Stack):
    """`fits[i]` is an ordinary fit. `bootstrap`, `jackknife`, `standard_errors` and `scores` take them all at once."""

    _solved: Solved
    _model: Exploratory
    _method: str
    _sources: Sequence[Source] | StackSources | None

    @classmethod
    def of(
        cls, solved: Solved, model: Exploratory, variables: tuple[str, ...], preset: str | None, **rest: Any
    ) -> ManyFits:
        rotator, found = model.rotator, solved.rotation
        uniquenesses = np.where(usable(found.status)[:, None], solved.extraction.uniquenesses, np.nan)
        labels, settings = labels_for(rotator, variables, model.extractor.factors), RotationSettings.of(rotator, preset)
        parts: tuple[Any, ...] = *map(frozen, (*found[:-1], uniquenesses)), labels, settings
        return cls(*parts, _solved=solved, _model=model, **rest)

    def __getitem__(self, number: int) -> Fit:
        """Its rotation is searched again, since a stack does not keep every minimum."""
        source, extraction, own = self._parts(number)
        rotator = self._model.rotator
        search = driver.solve_stage(rotator, extraction.loadings[None], rotator.starts)
        rotated, descent = reported(extraction.loadings, rotator, search, source.variables, self.settings.preset)
        rotated = replace(rotated, loadings=own.loadings, phi=own.phi, rotation_matrix=own.rotation_matrix)
        return with_cautions(assembled(source, self._model, self._method, extraction, rotated, descent))

    def bare(self, number: int) -> Fit:
        criterion = self._model.rotator.criterion
        if criterion and criterion.promax_power is not None:  # its replicates start from a matrix that was not kept
            return self[number]
        source, extraction, rotated = self._parts(number)
        return assembled(source, self._model, self._method, extraction, rotated, rotated.rotation_matrix)

    def _parts(self, number: int) -> tuple[Source, Extraction, Rotated]:
        number = range(len(self))[operator.index(number)]
        if self._sources is None:
            raise InputError("These matrices came without their n. Pass a list of jaxfa.Correlations(matrix, n=...).")
        if not usable(self.status[number]):
            raise InputError(
                f"This data set has no fit: it {Status.reasons(self.status[[number]]).removeprefix('1 ')}."
            )
        extraction = batch.take(self._solved.extraction, number)
        arrays = self.loadings[number], self.phi[number], frozen(extraction.loadings), self.rotation_matrix[number]
        rotated = Rotated(*arrays, float(self.criterion[number]), Minima(), True, True, self.labels, self.settings, ())
        return self._sources[number], extraction, rotated

    @property
    def most_cases(self) -> int:
        return 2 if self.n is None else int(self.n.max())

    def most_doubtful_first(self) -> np.ndarray:
        """By the worst of three ranks: the nearness of a rival minimum in either stage, and the solver's slowness."""
        signs = np.array([self._solved.gap, self._solved.rotation.gap, -self._solved.extraction.outcome.iterations])
        ranks = signs.argsort(axis=1).argsort(axis=1).astype(float)
        return np.argsort(np.where(np.isfinite(signs), ranks, np.inf).min(axis=0), kind="stable")
