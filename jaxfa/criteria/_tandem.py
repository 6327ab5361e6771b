"""Comrey's (1967) two criteria, with `Q = L**2` and `C = (L L')**2`. Both are orthogonal by default."""

from jax import Array

from jaxfa.criteria.criterion import Criterion


def tandem1() -> Criterion:
    """`-sum(C * QQ')`: variables that correlate should share a factor. It keeps a general factor."""
    return Criterion("tandem1", _first, oblique=False, allows_padding=True)


def tandem2() -> Criterion:
    """`sum((1 - C) * QQ')`: variables that do not correlate should not share a factor."""
    return Criterion("tandem2", _second, oblique=False, allows_padding=True)


def _first(loadings: Array, phi: Array) -> Array:
    squares = loadings**2
    return -(squares * ((loadings @ loadings.T) ** 2 @ squares)).sum()


def _second(loadings: Array, phi: Array) -> Array:
    return ((loadings**2).sum(axis=0) ** 2).sum() + _first(loadings, phi)
