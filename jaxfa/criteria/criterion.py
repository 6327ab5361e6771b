"""What a rotation criterion is."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from inspect import signature
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from jaxfa.errors import InputError, flag
from jaxfa.linalg import full_precision

GROUP_ZEROS = 0.25  # a target's group factor has more than this share of zeros, and an echelon form fewer
MANY_STARTS = 128  # for a criterion that often has local minima, or may have


class Symmetry(NamedTuple):
    """The changes to the columns that leave a criterion's value as it is.

    `groups` and `flippable` have one entry for each factor, or one for all of them. A criterion holds them all as
    floats, with 1 for true, so that `jax.grad` can take it as an argument.
    """

    groups: Any = 0.0  # columns with the same number may swap places
    flippable: Any = 1.0  # whether a column may change sign
    general: Any = 0.0  # whether the first column keeps its place
    complete: Any = 1.0  # false if there may be others, that move several columns at once

    def as_floats(self) -> Symmetry:
        return Symmetry(*(part.astype(float) if hasattr(part, "astype") else float(part) for part in self))


class Used(NamedTuple):
    """How many of the rows and columns of some loadings are real. The rest are zeros that pad them."""

    variables: Any
    factors: Any


def without_padding(cells: Array, used: Used | None, otherwise: float = 0) -> Array:
    if used is None:
        return cells
    rows, columns = jnp.indices(cells.shape, sparse=True)
    return jnp.where((rows < used.variables) & (columns < used.factors), cells, otherwise)


def empty_factors(loadings: Array, used: Used | None) -> Array:
    """One for each column of padding and zero for the others, to keep a divisor from being zero."""
    return 1 - without_padding(jnp.ones_like(loadings[:1]), used)[0]


def _static(default: Any) -> Any:
    return field(default=default, metadata={"static": True})


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Criterion:
    """A value for rotation to minimise: `function(loadings, phi, **parameters)`.

    The parameters are leaves of a pytree, so changing them recompiles nothing. Criteria can be weighted and added:

    >>> from jaxfa.criteria import geomin, oblimin
    >>> geomin() + 0.5 * oblimin()
    geomin(epsilon=0.01) + 0.5 * oblimin(gamma=0.0)
    """

    name: str = field(metadata={"static": True})
    function: Callable[..., Array] = field(metadata={"static": True})
    parameters: dict[str, Any] = field(default_factory=dict)
    symmetry: Symmetry = field(default_factory=Symmetry)
    oblique: bool = _static(True)
    either_geometry: bool = _static(True)  # whether `oblique` is only a default
    normalize: bool = _static(False)
    starts: int = _static(32)  # enough, as a rule, to find the lowest minimum
    promax_power: Any = None  # if given, the rotation is orthogonal and promax follows it
    target_of: str | None = _static(None)  # "loadings" or "phi", if each parameter is a matrix of that shape
    variables: tuple[str, ...] | None = _static(None)  # the names of their rows
    factors: tuple[str, ...] | None = _static(None)
    is_sum: bool = _static(False)  # whether the parameters are `weights` and `terms`
    allows_padding: bool = _static(False)  # zero rows and columns change nothing, or the function takes `used`

    @full_precision
    def __call__(self, loadings: Array, phi: Array | None = None) -> Array:
        loadings = jnp.asarray(loadings)
        if phi is None:
            phi = jnp.eye(loadings.shape[1], dtype=loadings.dtype)
        parameters = in_precision(self.parameters, loadings.dtype)
        return jnp.asarray(self.function(loadings, phi, **parameters), loadings.dtype)

    def is_oblique(self, asked: bool | None) -> bool:
        oblique = flag("oblique", asked, self.oblique)
        if oblique != self.oblique and not self.either_geometry:
            kind, other = ("oblique", "varimax") if self.oblique else ("orthogonal", f"cf-{self.name}")
            raise InputError(f"{self.name} is always {kind}. Its counterpart is the rotation {other!r}.")
        return oblique

    @property
    def terms(self) -> list[tuple[Any, Criterion]]:
        """The weights and criteria that this is the sum of."""
        if self.is_sum:
            return list(zip(self.parameters["weights"], self.parameters["terms"], strict=True))
        return [(1.0, self)]

    @property
    def general_factor(self) -> int | None:
        """The column that a bifactor rotation leaves free: the first, or the one in which a target has no zeros."""
        if self.symmetry.general:
            return 0
        for _, term in self.terms:
            if term.target_of == "loadings":
                zeros = ((term.parameters["weights"] > 0) & (term.parameters["cells"] == 0)).mean(axis=0)
                if (zeros == 0).sum() == 1 and (zeros[zeros > 0] > GROUP_ZEROS).all():
                    return int(zeros.argmin())
        return None

    def with_each_term(self, change: Callable[[Criterion], Criterion]) -> Criterion:
        if not self.is_sum:
            return change(self)
        return _weighted_sum([change(term) for _, term in self.terms], self.parameters["weights"])

    def padded(self, shape: tuple[int, int], room: tuple[int, int]) -> Criterion:
        """Its value alone, for loadings of this shape with zeros around them. The shape is then only data."""
        if self.is_sum:
            return self.with_each_term(lambda term: term.padded(shape, room))
        parameters = dict(self.parameters)
        if self.target_of:
            rows, columns = np.subtract(room, shape)
            margins = (0, columns if self.target_of == "phi" else rows), (0, columns)
            parameters = {name: np.pad(cells, margins) for name, cells in parameters.items()}
        if "used" in signature(self.function).parameters:
            parameters["used"] = Used(*shape)
        return replace(self, parameters=parameters, symmetry=Symmetry(), variables=None, factors=None)

    def __add__(self, other: Any) -> Criterion:
        return self if isinstance(other, int) and other == 0 else _weighted_sum([self, other], [1, 1])

    def __radd__(self, other: Any) -> Criterion:
        return self if isinstance(other, int) and other == 0 else _weighted_sum([other, self], [1, 1])

    def __sub__(self, other: Any) -> Criterion:
        return _weighted_sum([self, other], [1, -1])

    def __mul__(self, weight: Any) -> Criterion:
        return _weighted_sum([self], [weight])

    __rmul__ = __mul__
    __array_ufunc__ = None  # so that a NumPy number leaves the product to us

    def __repr__(self) -> str:
        if self.is_sum:
            return " + ".join(f"{weight} * {term}".removeprefix("1.0 * ") for weight, term in self.terms)
        shown = self.parameters if self.promax_power is None else {"power": self.promax_power}
        scalars = [f"{name}={value}" for name, value in shown.items() if getattr(value, "shape", None) == ()]
        return f"{self.name}({', '.join(scalars)})" if scalars else self.name


def _weighted_sum(terms: list[Any], weights: Sequence[Any]) -> Criterion:
    from jaxfa.criteria._sum import weighted_sum  # these two are built on this module
    from jaxfa.criteria.names import resolve

    return weighted_sum([resolve(term) for term in terms], weights)


def is_real(leaf: Any) -> bool:
    return jnp.issubdtype(jnp.result_type(leaf), jnp.floating)


def in_precision(parameters: Any, dtype: DTypeLike) -> Any:
    """As JAX arrays. Integers and booleans stay what they are."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, dtype if is_real(leaf) else None), parameters)


def numbers(what: str, values: Any) -> Any:
    """A NumPy array of floats, unless the values are being traced."""
    if isinstance(values, jax.core.Tracer):
        return values
    try:
        return np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold only numbers: {error}") from None


def parameter(name: str, value: Any, least: float = -math.inf, most: float = math.inf) -> Any:
    """A checked scalar. It is kept in NumPy, where float64 needs no JAX setting."""
    if isinstance(value, jax.core.Tracer):
        return value
    number = np.asarray(value)
    if number.shape or number.dtype.kind not in "iuf" or not np.isfinite(number):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    if not least <= number <= most:
        raise InputError(f"{name} must be from {least:g} to {most:g}, not {value!r}.")
    return number.astype(float)
