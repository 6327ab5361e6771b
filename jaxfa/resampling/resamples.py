"""Numbered resamples of a sample, and their matrices."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxfa import batch
from jaxfa.core import Moments
from jaxfa.core.moments import standardised
from jaxfa.core.resampling import normal_covariances
from jaxfa.errors import InputError
from jaxfa.resampling.first_stage import Matrices


class Resamples:
    """A subclass gives the row weights, and may know a quicker way from its numbers to their moments."""

    matrices: Matrices

    def cases(self, numbers: np.ndarray) -> np.ndarray:
        """How many times each row occurs in each of these resamples."""
        raise NotImplementedError

    def weights(self, numbers: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def to_check(self, count: int) -> np.ndarray:
        """The numbers of a seeded random sample of the resamples."""
        return np.arange(count)

    def moments(self, numbers: np.ndarray) -> Moments:
        return batch.concatenate([self._moments(block) for block in batch.blocks(numbers, self.at_once())])

    def at_once(self) -> int:
        """How many matrices there is room to form together."""
        return self.matrices.layout_for(self.matrices.rows).capacity

    def _moments(self, numbers: np.ndarray) -> Moments:
        return self.matrices.of_weights(self.weights(numbers))


def rescaled(weights: Any, cases: Any) -> Any:
    """Sampling weights, in NumPy or JAX, made to sum to the number of cases as those of a fresh fit do."""
    return weights * (cases.sum(axis=-1, keepdims=True) / weights.sum(axis=-1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Supplied(Resamples):
    """The replicate weights that came with a survey."""

    matrices: Matrices
    table: np.ndarray

    def cases(self, numbers: np.ndarray) -> np.ndarray:
        return (self.table[numbers] > 0).astype(int)

    def weights(self, numbers: np.ndarray) -> np.ndarray:
        return rescaled(self.table[numbers], self.cases(numbers))

    def to_check(self, count: int) -> np.ndarray:
        return np.arange(min(count, len(self.table)))


@dataclass(frozen=True, eq=False)
class NormalSamples(Resamples):
    """Samples from the normal distribution that has the observed matrix. No rows are ever formed."""

    root: np.ndarray
    n: int
    covariance: bool
    seed: int
    layout: batch.Layout

    def cases(self, numbers: np.ndarray) -> np.ndarray:
        raise InputError("A parametric replicate is drawn as a matrix, and has no rows.")

    weights = cases

    def at_once(self) -> int:
        return self.layout.capacity

    def _moments(self, numbers: np.ndarray) -> Moments:
        shared = (np.uint32(self.seed), self.root, float(self.n))
        layout = self.layout.for_products(self.layout.lanes)
        matrices: Any = batch.apply(_normal_sample, (numbers.astype(np.uint32),), shared, layout)
        rest: Any = batch.repeat((np.array(self.n, matrices.dtype), np.int32(0)), len(numbers))
        return Moments(matrices if self.covariance else standardised(matrices), *rest)


def _normal_sample(number: Any, seed: Any, root: Any, n: Any) -> Any:
    return normal_covariances(seed, number, root, n)
