"""Resamples that divide the cases into parts. Resample r is part `r % parts` of division `r // parts`."""

from dataclasses import dataclass

import numpy as np

from jaxfa.data.design import Design
from jaxfa.errors import InputError
from jaxfa.resampling.first_stage import Matrices
from jaxfa.resampling.omissions import dealt
from jaxfa.resampling.resamples import Resamples, rescaled


@dataclass(frozen=True, eq=False)
class Divisions(Resamples):
    matrices: Matrices
    design: Design
    parts: int
    seed: int

    def cases(self, numbers: np.ndarray) -> np.ndarray:
        divisions = {number: self._division(number) for number in np.unique(numbers // self.parts).tolist()}
        return np.array([divisions[number // self.parts][number % self.parts] for number in numbers.tolist()])

    def weights(self, numbers: np.ndarray) -> np.ndarray:
        cases = self.cases(numbers)
        return rescaled(cases * (self.design.row_weights / self.design.cases), cases)

    def _division(self, number: int) -> np.ndarray:
        """The cases of each row that fall in each part."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Splits(Divisions):
    """Equal random parts, of whole clusters and from every stratum."""

    complement: bool = False  # each resample is instead all but its part

    def _division(self, number: int) -> np.ndarray:
        rows, part, counts = dealt(self.design, self.parts, np.random.default_rng([self.seed, number]))
        cases = np.zeros((self.parts, self.design.rows), int)
        cases[part, rows] = counts
        return self.design.cases - cases if self.complement else cases


@dataclass(frozen=True, eq=False)
class Relabellings(Divisions):
    """Division 0 is the groups as they are, and each later one shuffles their labels among the rows or clusters."""

    groups: np.ndarray  # of each row or cluster

    def _division(self, number: int) -> np.ndarray:
        groups = np.random.default_rng([self.seed, number]).permutation(self.groups) if number else self.groups
        groups = groups if self.design.clusters is None else groups[self.design.clusters]
        return (groups == np.arange(self.parts)[:, None]) * self.design.cases


def groups_of_units(design: Design, groups: np.ndarray) -> np.ndarray:
    """From the group of each row, that of each row or cluster."""
    unit = design.units()[0]
    found = np.zeros(unit.max() + 1, int)
    found[unit] = groups
    if (found[unit] != groups).any():
        raise InputError("Whole clusters are shuffled between the groups, so each cluster must lie within one group.")
    return found
