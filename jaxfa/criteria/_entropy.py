"""Criteria that treat the squared loadings as frequencies. `H(x) = -sum(x ln x)`, and `Q = L**2`."""

import jax.numpy as jnp
from jax import Array

from jaxfa.criteria.criterion import MANY_STARTS, Criterion, Used, empty_factors


def entropy() -> Criterion:
    """`H(Q)` (Jennrich, 2004). It is orthogonal by default."""
    return Criterion("entropy", _entropy, oblique=False, starts=MANY_STARTS, allows_padding=True)


def infomax() -> Criterion:
    """McKeon's `H(E) - H(row sums of E) - H(column sums of E)`, with `E = Q / sum(Q)` (Browne, 2001)."""
    return Criterion("infomax", _infomax, starts=MANY_STARTS, allows_padding=True)


def mccammon() -> Criterion:
    """`ln H(Q with unit column sums) - ln H(column sums of Q / sum(Q))` (McCammon, 1966). Orthogonal by default."""
    return Criterion("mccammon", _mccammon, oblique=False, starts=MANY_STARTS, allows_padding=True)


def _entropy(loadings: Array, phi: Array) -> Array:
    return _shannon(loadings**2)


def _infomax(loadings: Array, phi: Array) -> Array:
    shares = loadings**2 / (loadings**2).sum()
    return _shannon(shares) - _shannon(shares.sum(axis=1)) - _shannon(shares.sum(axis=0))


def _mccammon(loadings: Array, phi: Array, used: Used | None = None) -> Array:
    columns = (loadings**2).sum(axis=0)
    between = _shannon(columns / columns.sum()) if len(columns) > 1 else 1.0
    return jnp.log(_shannon(loadings**2 / (columns + empty_factors(loadings, used))) / between)


def _shannon(shares: Array) -> Array:
    return -(shares * jnp.log(jnp.where(shares > 0, shares, 1))).sum()
