"""Bifactor rotation (Jennrich and Bentler, 2011 and 2012): the first factor is general, and is left free."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from jax import Array

from jaxfa.criteria._geomin import geomin
from jaxfa.criteria._oblimin import oblimin
from jaxfa.criteria.criterion import MANY_STARTS, Criterion, Symmetry, Used


def bi_quartimin() -> Criterion:
    """Quartimin of every column but the first."""
    return _with_general_factor(oblimin(), "bi-quartimin")


def bi_geomin(epsilon: float = 0.01) -> Criterion:
    """Geomin of every column but the first."""
    return _with_general_factor(geomin(epsilon), "bi-geomin")


def _with_general_factor(criterion: Criterion, name: str) -> Criterion:
    function = _OfGroupFactors(criterion.function)
    return replace(criterion, name=name, function=function, symmetry=Symmetry(general=1.0), starts=MANY_STARTS)


@dataclass(frozen=True)
class _OfGroupFactors:
    function: Callable[..., Array]

    def __call__(self, loadings: Array, phi: Array, used: Used | None = None, **parameters: Array) -> Array:
        if loadings.shape[1] == 1:
            return 0 * loadings.sum()
        used = used and Used(used.variables, used.factors - 1)
        return self.function(loadings[:, 1:], phi[1:, 1:], used=used, **parameters)
