"""Populations to simulate from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy

from jaxfa.criteria.criterion import numbers
from jaxfa.display.cells import Style, below_diagonal
from jaxfa.display.report import Report
from jaxfa.errors import InputError, listed, number_between, random_seed, refuse_given, whole_number
from jaxfa.limits import MOST_CATEGORIES, require_memory
from jaxfa.models.efa.rotate import loading_matrix
from jaxfa.models.efa.solution import Rotated
from jaxfa.results.base import Labels, frozen, numbered
from jaxfa.results.printing import Printed

MINOR_FACTORS = 50
MINOR_DECAY = 0.9  # in size, from each minor factor to the next


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Population(Printed):
    """Standardised variables with a known pattern of loadings.

    Args:
        pattern: A variables x factors matrix or frame, or a fit, which brings its own `phi`.
        phi: The factor correlations: a matrix, or one number for every pair. The default is zero.
        skewness: Of the independent gamma variables that the factors and the unique parts are made from.
        thresholds: Cuts that make the variables ordinal: one list for all, a row for each, or a number of equally
            likely categories.
        model_error: The share of each unique variance that instead comes from many minor factors
            (Tucker, Koopman and Linn, 1969).
        seed: Fixes the minor factors.

    >>> Population([[0.8], [0.7], [0.6]], thresholds=2).sample(4).shape
    (4, 3)
    """

    pattern: np.ndarray
    phi: np.ndarray
    minor: np.ndarray  # the loadings on the minor factors
    skewness: float
    thresholds: np.ndarray | None
    labels: Labels

    def __init__(
        self,
        pattern: Any,
        phi: Any = None,
        *,
        skewness: float = 0.0,
        thresholds: Any = None,
        model_error: float = 0.0,
        seed: int = 0,
    ) -> None:
        if isinstance(pattern, Rotated):
            pattern, phi = pattern.to_frame(), pattern.phi if phi is None else phi
        if isinstance(phi, pd.DataFrame) and set(factors := list(getattr(pattern, "columns", []))) == set(phi.columns):
            phi = phi.set_axis(phi.index if set(phi.index) == set(factors) else phi.columns).loc[factors, factors]
        pattern, names = loading_matrix(pattern)
        labels = Labels(names or numbered("V", len(pattern)), numbered("F", pattern.shape[1]))
        phi = _checked_phi(0 if phi is None else phi, pattern.shape[1])
        unique = 1 - (pattern @ phi * pattern).sum(axis=1)
        if (unique < 0).any():
            raise InputError(f"The communality of {listed(np.array(labels.variables)[unique < 0])} is above 1.")
        share = number_between("model_error", model_error, 0, 1) if model_error else 0
        if not share:
            refuse_given("a population without model_error; sample takes its own", seed=seed or None)
        minor = np.random.default_rng(random_seed(seed)).standard_normal((len(pattern), MINOR_FACTORS))
        minor *= MINOR_DECAY ** np.arange(MINOR_FACTORS)
        minor *= np.sqrt(share * unique / (minor**2).sum(axis=1))[:, None]
        vars(self).update(
            pattern=frozen(pattern),
            phi=frozen(phi),
            minor=frozen(minor if share else minor[:, :0]),
            skewness=number_between("skewness", skewness, -20, 20),
            thresholds=None if thresholds is None else frozen(_checked_thresholds(thresholds, len(pattern))),
            labels=labels,
        )

    @cached_property
    def matrix(self) -> np.ndarray:
        """The correlations of the variables, before any thresholds."""
        return frozen(self._root @ self._root.T)

    def sample(self, n: int, datasets: int | None = None, *, seed: int = 0) -> np.ndarray:
        """n rows, or a stack of that many data sets. Each data set depends only on n, the seed and its number."""
        n, count = whole_number("n", n, 1), 1 if datasets is None else whole_number("datasets", datasets, 1)
        require_memory(16 * count * n * len(self.pattern), "The sample", count * n, "rows")
        stack = self.numbered(n, np.arange(count), random_seed(seed))
        return stack[0] if datasets is None else stack

    def numbered(self, n: int, numbers: np.ndarray, seed: int) -> np.ndarray:
        # Normal scores need only as many sources as there are variables.
        root = self._root if self.skewness else np.linalg.qr(self._root.T, mode="r").T
        stack = np.empty((len(numbers), n, len(root)))
        for scores, number in zip(stack, numbers, strict=True):
            np.matmul(self._sources(np.random.default_rng([seed, n, number]), (n, root.shape[1])), root.T, out=scores)
        if self.thresholds is None:
            return stack
        return sum((stack > cuts for cuts in self.thresholds.T), start=np.ones(()))

    def _sources(self, random: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        if not self.skewness:
            return random.standard_normal(shape)
        return random.standard_gamma(4 / self.skewness**2, shape) * self.skewness / 2 - 2 / self.skewness

    @cached_property
    def _root(self) -> np.ndarray:
        common = np.hstack([self.pattern @ scipy.linalg.sqrtm(self.phi).real, self.minor])
        return np.hstack([common, np.diag(np.sqrt(np.maximum(1 - (common**2).sum(axis=1), 0)))])

    @property
    def description(self) -> str:
        facts = [f"skewed ({self.skewness:g})" if self.skewness else "normal"]
        if self.thresholds is not None:
            facts.append(f"cut into {self.thresholds.shape[1] + 1} categories")
        return ", ".join([*facts, "with minor factors" if self.minor.size else "without model error"])

    def report(self, style: Style) -> Report:
        tables = {"Pattern": style.numbers(self.labels.frame("loadings", self.pattern))}
        if len(self.phi) > 1:
            tables["Factor correlations"] = below_diagonal(style.numbers(self.labels.frame("phi", self.phi)))
        return Report("Population", {"Scores": self.description}, tables)


def _checked_phi(given: Any, factors: int) -> np.ndarray:
    phi = numbers("phi", given)
    if phi.ndim == 0:
        phi = np.where(np.eye(factors), 1, phi)
    valid = phi.shape == (factors, factors) and np.allclose(phi, phi.T) and np.allclose(phi.diagonal(), 1)
    if not (valid and np.linalg.eigvalsh(phi)[0] > 0):
        raise InputError(f"phi must be a positive definite {factors} x {factors} correlation matrix, or one number.")
    return phi


def _checked_thresholds(given: Any, variables: int) -> np.ndarray:
    if np.isscalar(given):
        categories = whole_number("The number of categories", given, 2, MOST_CATEGORIES)
        given = scipy.special.ndtri(np.arange(1, categories) / categories)
    cuts = np.atleast_2d(numbers("thresholds", given))
    shaped = cuts.ndim == 2 and len(cuts) in (1, variables) and 0 < cuts.shape[1] < MOST_CATEGORIES
    if not (shaped and np.isfinite(cuts).all() and (np.diff(cuts) > 0).all()):
        raise InputError(
            f"thresholds takes rising numbers: one list for all, or a row for each of {variables} variables."
        )
    return np.broadcast_to(cuts, (variables, cuts.shape[1]))
