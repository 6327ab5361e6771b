"""Criteria that ignore the size of the loadings, so that oblique factors gain nothing by shrinking them."""

import jax.numpy as jnp
from jax import Array

from jaxfa.criteria._oblimin import distinct_products
from jaxfa.criteria.criterion import Criterion, Used, empty_factors
from jaxfa.linalg import identity, inverse_and_logdet


def bentler() -> Criterion:
    """Bentler's (1977) pattern simplicity: `-ln det` of `Q'Q` scaled to a unit diagonal, with `Q = L**2`."""
    return Criterion("bentler", _bentler, allows_padding=True)


def binormamin() -> Criterion:
    """Kaiser and Dickman's quartimin of the loadings with each column scaled to unit length."""
    return Criterion("binormamin", _binormamin, allows_padding=True)


def oblimax() -> Criterion:
    """Maximise the kurtosis of all the loadings: `2 ln sum(L**2) - ln sum(L**4)` (Saunders, 1961).

    With more than two oblique factors, they usually collapse.
    """
    return Criterion("oblimax", _oblimax, allows_padding=True)


def _bentler(loadings: Array, phi: Array, used: Used | None = None) -> Array:
    empty = empty_factors(loadings, used)
    squares = loadings**2 / jnp.sqrt((loadings**4).sum(axis=0) + empty)
    return -inverse_and_logdet(squares.T @ squares + empty * identity(phi))[1]


def _binormamin(loadings: Array, phi: Array, used: Used | None = None) -> Array:
    return distinct_products(loadings**2 / ((loadings**2).sum(axis=0) + empty_factors(loadings, used)), axis=1)


def _oblimax(loadings: Array, phi: Array) -> Array:
    return 2 * jnp.log((loadings**2).sum()) - jnp.log((loadings**4).sum())
