"""Jackknife resamples: the sample without one row, one cluster, or one random group of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxfa import batch
from jaxfa.core import Moments
from jaxfa.data.design import Design
from jaxfa.resampling.first_stage import Matrices
from jaxfa.resampling.resamples import Resamples, rescaled

LEAST_SHARE_LEFT = 1e-4  # of a sum of squares; a subtraction that leaves less has lost too many digits


@dataclass(frozen=True, eq=False)
class Omissions(Resamples):
    """Resample r lacks `counts[span]` cases of each of the rows `members[span]`, for its span of `bounds`."""

    matrices: Matrices
    design: Design
    members: np.ndarray
    counts: np.ndarray
    bounds: np.ndarray
    strata: np.ndarray  # of each resample, whose other rows are weighted up to make good the loss
    copies: np.ndarray  # how many identical resamples each stands for

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of resamples in each one's stratum."""
        return np.bincount(self.strata, self.copies)[self.strata]

    @property
    def degrees(self) -> int:
        return int(self.copies.sum() - self.strata.max() - 1)

    @property
    def sandwich_coefficients(self) -> np.ndarray:
        """Of the square of each unit's first-order effect."""
        return self.copies / (1 - 1 / self.sizes)

    def omitted_weights(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows that each resample lacks, and the weight that each loses, padded with zeros."""
        rows, counts = self._omitted(numbers)
        return rows, counts * self._case_weights[rows]

    def cases(self, numbers: np.ndarray) -> np.ndarray:
        rows, counts = self._omitted(numbers)
        cases = np.tile(self.design.cases, (len(numbers), 1))
        np.subtract.at(cases, (np.arange(len(numbers))[:, None], rows), counts)
        return cases

    def weights(self, numbers: np.ndarray) -> np.ndarray:
        cases = self.cases(numbers)
        boosts = 1 + (self._row_strata == self.strata[numbers, None]) / (self.sizes[numbers, None] - 1)
        return rescaled(cases * self._case_weights * boosts, cases) if self._is_weighted else cases.astype(float)

    def to_check(self, count: int) -> np.ndarray:
        return np.random.default_rng(0).permutation(len(self.strata))[:count]

    @cached_property
    def subtracts(self) -> bool:
        """Whether a resample's cost is free of the number of rows."""
        return bool(
            self.matrices.summed and (self.strata.max() + 1) * self.matrices.sums_size <= 4 * batch.NUMBERS_AT_ONCE
        )

    def at_once(self) -> int:
        if not self.subtracts:
            return super().at_once()
        gathered = self.widest * self.matrices.sums_size**0.5
        return self.matrices.layout_for(max(gathered, self.matrices.sums_size)).capacity

    def _moments(self, numbers: np.ndarray) -> Moments:
        if self.matrices.summed is None or not self.subtracts:
            return super()._moments(numbers)
        rows, counts = self._omitted(numbers)
        features, weights = self.matrices.summed.features.T[rows].astype(float), counts * self._case_weights[rows]
        total, by_stratum, cases = self._totals
        problems = (features, weights, self.strata[numbers], self.sizes[numbers], cases - counts.sum(axis=1))
        layout = self.matrices.layout_for(self.matrices.sums_size)
        sums = batch.apply_to_stack(_remaining, problems, (total, by_stratum), layout, rescale=self._is_weighted)
        squares = (weights[..., None] * features**2).sum(axis=1)
        if (drained := (squares > (1 - LEAST_SHARE_LEFT) * total.diagonal()).any(axis=1)).any():
            afresh = [self.matrices.sums(self.weights(number[None])[0]) for number in numbers[drained]]
            sums = batch.put(sums, drained, np.array(afresh))
        return self.matrices.of_sums(sums)

    def _omitted(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first, last = self.bounds[numbers, None], self.bounds[numbers + 1, None]
        places = first + np.arange(self.widest)
        within = np.minimum(places, last - 1)
        return self.members[within], self.counts[within] * (places < last)

    @cached_property
    def widest(self) -> int:
        return int(np.diff(self.bounds).max())

    @cached_property
    def _row_strata(self) -> np.ndarray:
        strata = self.design.strata
        return strata if strata is not None and self.strata.any() else np.zeros(self.design.rows, int)

    @cached_property
    def _case_weights(self) -> np.ndarray:
        return self.design.row_weights / self.design.cases

    @cached_property
    def _is_weighted(self) -> bool:
        return self.design.weights is not None or bool(self.strata.any())

    @cached_property
    def _totals(self) -> tuple[np.ndarray, np.ndarray, int]:
        weights = self.design.row_weights
        sums = np.array([self.matrices.sums(weights * (self._row_strata == s)) for s in range(self.strata.max() + 1)])
        return sums.sum(axis=0), sums, self.design.cases.sum()


def _remaining(
    features: Any, weights: Any, stratum: Any, size: Any, cases: Any, total: Any, by_stratum: Any, *, rescale: bool
) -> Any:
    """The sums less those of some rows, for one resample or a stack."""
    removed = (features * weights[..., None]).mT @ features
    sums = total - removed
    if len(by_stratum) > 1:
        sums += (by_stratum[stratum] - removed) / (size[..., None, None] - 1)
    return sums * (cases / sums[..., 0, 0])[..., None, None] if rescale else sums


def dealt(design: Design, groups: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Deal units at random, evenly from every stratum. Returns rows, their groups, and their cases that go there."""
    unit, strata, copies = design.units()
    if copies.max() > 1:  # the cases of one row may fall in different groups
        shares = random.multinomial(copies, np.full(groups, 1 / groups))
        rows, group = np.nonzero(shares)
        return rows, group, shares[rows, group]
    order = random.permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")] if strata.any() else order
    group = np.empty_like(order)
    group[order] = np.arange(len(order)) % groups
    return np.arange(design.rows), group[unit], design.cases


def omissions(matrices: Matrices, design: Design, groups: int | None, seed: int | None) -> Omissions:
    """Without each unit in turn, or each of so many groups that are dealt evenly from every stratum."""
    unit, strata, copies = design.units()
    rows = np.arange(design.rows)
    counts = design.cases if design.clusters is not None else np.ones_like(rows)
    if groups is not None:
        rows, unit, counts = dealt(design, groups, np.random.default_rng(seed))
        _, unit = np.unique(unit, return_inverse=True)
        strata, copies = np.zeros(unit.max() + 1, int), np.ones(unit.max() + 1, int)
    order = np.argsort(unit, kind="stable")
    return Omissions(
        matrices, design, rows[order], counts[order], np.append(0, np.bincount(unit).cumsum()), strata, copies
    )
