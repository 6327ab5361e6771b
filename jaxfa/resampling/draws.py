"""Bootstrap resamples of rows or of clusters, within any strata."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jax import Array

from jaxfa import batch
from jaxfa.core import Moments, bootstrap_counts
from jaxfa.core.correlations.product_moment import FromComplete
from jaxfa.core.moments import cross_products
from jaxfa.core.resampling import Urns
from jaxfa.data.design import Design
from jaxfa.resampling.first_stage import Matrices
from jaxfa.resampling.resamples import Resamples, rescaled

# Drawing all m units of a stratum understates its variance by 1 / m. Below this size, m - 1 are drawn and
# weighted up (Rao and Wu, 1988).
SMALL_STRATUM = 20
MOST_TICKETS_PER_ROW = 100  # beyond this, and a million in all, frequencies are drawn as one multinomial
MOST_FEATURES_BATCHED = 1500
LANES = 128


class _Scheme(NamedTuple):
    urns: Urns | None
    repeats: np.ndarray | None  # the cases that one draw of a row brings
    weights: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Draws(Resamples):
    matrices: Matrices
    scheme: _Scheme
    seed: int

    def cases(self, numbers: np.ndarray) -> Any:
        shared, layout = (np.uint32(self.seed), self.scheme), self._layout()
        return batch.apply(_cases, (numbers.astype(np.uint32),), shared, layout, rows=self.matrices.rows)

    def weights(self, numbers: np.ndarray) -> np.ndarray:
        return _weighted(self.cases(numbers).astype(float), self.scheme)

    def _layout(self) -> batch.Layout:
        draws = len(self.scheme.urns.first) if self.scheme.urns else 0
        layout = self.matrices.layout_for(max(self.matrices.rows, draws, self.matrices.sums_size // 2))
        return layout.for_products(LANES if self.matrices.sums_size <= MOST_FEATURES_BATCHED**2 else 1)

    def at_once(self) -> int:
        return self._layout().capacity

    def _moments(self, numbers: np.ndarray) -> Moments:
        summed, layout = self.matrices.summed, self._layout()
        batched = self.matrices.sums_size <= MOST_FEATURES_BATCHED**2 and (
            layout.lanes >= 8 or not batch.placement().on_cpu
        )
        finish = summed.from_sums if summed and isinstance(summed.from_sums, FromComplete) else None
        problems, seed = (numbers.astype(np.uint32),), np.uint32(self.seed)
        if summed is None:
            weights = batch.apply(_weights, problems, (seed, self.scheme), layout, rows=self.matrices.rows)
            return self.matrices.of_weights(weights)
        shared, dtype = (seed, self.scheme, summed.features, finish), self._dtype(summed.features, batched)
        result = batch.apply(_drawn_sums, problems, shared, layout, dtype=dtype, batched=batched)
        return result if finish else self.matrices.of_sums(result)

    def _dtype(self, features: np.ndarray, batched: bool) -> str:
        """Plain counts of small whole numbers have exact sums in a narrow type, which is several times as fast."""
        (urns, repeats, weights), rows = self.scheme, self.matrices.rows
        plain = repeats is None and weights is None and (urns is None or len(urns.tickets) <= rows)
        narrow, most_rows = ("int8", 2**23) if batched else ("float32", 2**16)
        return narrow if plain and features.dtype == np.int8 and rows < most_rows else self.matrices.layout.dtype


@dataclass(frozen=True, eq=False)
class Multinomials(Resamples):
    """The same draws in distribution, for frequencies too large to draw case by case."""

    matrices: Matrices
    scheme: _Scheme
    seed: int
    frequencies: np.ndarray
    strata: np.ndarray
    draws: np.ndarray  # in each stratum

    def cases(self, numbers: np.ndarray) -> np.ndarray:
        cases = np.zeros((len(numbers), len(self.strata)), int)
        for counts, number in zip(cases, numbers, strict=True):
            random = np.random.default_rng([self.seed, number])
            for stratum, draws in enumerate(self.draws):
                within = self.strata == stratum
                counts[within] = random.multinomial(draws, self.frequencies[within] / self.frequencies[within].sum())
        return cases

    def weights(self, numbers: np.ndarray) -> np.ndarray:
        return _weighted(self.cases(numbers).astype(float), self.scheme)


def draws(matrices: Matrices, design: Design, seed: int) -> Resamples:
    unit, stratum, copies = design.units()
    sizes = np.bincount(stratum, copies).astype(int)
    counts = sizes - ((sizes < SMALL_STRATUM) & (len(sizes) > 1))
    weights = design.weights
    if (counts < sizes).any():
        weights = (sizes / counts)[stratum[unit]] * (1 if weights is None else weights)
    scheme = _Scheme(None, None if design.clusters is None else design.frequencies, weights)
    if sizes.sum() > max(MOST_TICKETS_PER_ROW * design.rows, 10**6):
        return Multinomials(matrices, scheme, seed, copies, stratum, counts)
    if design.clusters is None and design.strata is None and design.frequencies is None:
        return Draws(matrices, scheme, seed)
    order = np.argsort(stratum, kind="stable")
    parts = order.repeat(copies[order]), (sizes.cumsum() - sizes).repeat(counts), sizes.repeat(counts), unit
    return Draws(matrices, scheme._replace(urns=Urns(*(part.astype(np.uint32) for part in parts))), seed)


def _cases(number: Array, seed: Array, scheme: _Scheme, *, rows: int) -> Array:
    counts = bootstrap_counts(seed, number, rows, scheme.urns)
    return counts if scheme.repeats is None else counts * scheme.repeats


def _weighted(cases: Any, scheme: _Scheme) -> Any:
    return cases if scheme.weights is None else rescaled(cases * scheme.weights, cases)


def _weights(number: Array, seed: Array, scheme: _Scheme, *, rows: int) -> Array:
    return _weighted(_cases(number, seed, scheme, rows=rows).astype(float), scheme)


def _drawn_sums(
    number: Array, seed: Array, scheme: _Scheme, features: Array, finish: Any, *, dtype: str, batched: bool
) -> Any:
    weights = _weighted(_cases(number, seed, scheme, rows=features.shape[1]).astype(dtype), scheme)
    sums = cross_products(features, weights, batched=batched).astype(float)
    return finish(sums) if finish else sums
