"""The Crawford-Ferguson family (1970). Its orthogonal members are the orthomax rotations."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import jax.numpy as jnp
from jax import Array

from jaxfa.criteria._oblimin import distinct_products
from jaxfa.criteria.criterion import MANY_STARTS, Criterion, Used, parameter


def crawford_ferguson(kappa: float = 0.0) -> Criterion:
    """`(1 - kappa)` times the complexity of the rows plus `kappa` times that of the columns.

    Complexity is the sum of the products of distinct squared loadings.
    """
    return Criterion("crawford-ferguson", _value, {"kappa": parameter("kappa", kappa, 0, 1)}, allows_padding=True)


def promax(power: float = 4.0) -> Criterion:
    """Varimax, then an oblique fit to its loadings raised to `power` (Hendrickson and White, 1964)."""
    return replace(MEMBERS["varimax"], name="promax", oblique=True, promax_power=parameter("power", power, 1))


def varimin() -> Criterion:
    """The opposite of varimax: the least variance of squared loadings in each column (Ertel, 2011). Orthogonal."""
    return Criterion("varimin", _column_variance, oblique=False, starts=MANY_STARTS, allows_padding=True)


def _column_variance(loadings: Array, phi: Array, used: Used | None = None) -> Array:
    return (loadings**4).sum() - ((loadings**2).sum(axis=0) ** 2).sum() / (used or loadings.shape)[0]


def _value(loadings: Array, phi: Array, kappa: Array | float) -> Array:
    squares = loadings**2
    return (1 - kappa) * distinct_products(squares, axis=1) + kappa * distinct_products(squares, axis=0)


def _member_value(member: str, loadings: Array, phi: Array, used: Used | None = None) -> Array:
    return _value(loadings, phi, _KAPPAS[member](*(used or loadings.shape)))


_KAPPAS: dict[str, Callable[[int, int], Array | float]] = {
    "quartimax": lambda p, k: 0.0,
    "varimax": lambda p, k: 1 / p,
    "equamax": lambda p, k: k / (2 * p),
    "parsimax": lambda p, k: (k - 1) / jnp.maximum(p + k - 2, 1),
    "facparsim": lambda p, k: 1.0,
}
_VALUES = {member: partial(_member_value, member) for member in _KAPPAS}

MEMBERS = {
    member: Criterion(
        member, _VALUES[member], oblique=False, either_geometry=False, normalize=True, allows_padding=True
    )
    for member in ("varimax", "quartimax", "equamax", "parsimax")
} | {f"cf-{member}": Criterion(f"cf-{member}", value, allows_padding=True) for member, value in _VALUES.items()}
