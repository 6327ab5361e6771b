"""A user's own function as a criterion."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Number
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxfa.criteria.criterion import MANY_STARTS, Criterion, numbers


def custom(function: Callable[..., Array], **parameters: Any) -> Criterion:
    """Minimise `function(loadings, **parameters)`, or `function(loadings, phi, **parameters)`.

    The function is written with `jax.numpy` and returns a scalar. Its gradient comes from autodiff. Each parameter
    is a number, an array, or any pytree of them. A fit keeps what the function computed when the fit was made.

    >>> custom(lambda loadings, power: (loadings**2 + 0.01).sum() ** power, power=0.5)
    custom(power=0.5)
    """
    required = [
        argument
        for argument in inspect.signature(function).parameters.values()
        if argument.default is argument.empty
        and argument.kind in (argument.POSITIONAL_ONLY, argument.POSITIONAL_OR_KEYWORD)
        and argument.name not in parameters
    ]
    name = getattr(function, "__name__", "")
    return Criterion(
        name if name.isidentifier() else "custom",
        UserFunction(function, takes_phi=len(required) > 1),
        {key: _as_arrays(key, value) for key, value in parameters.items()},
        starts=MANY_STARTS,
    )


def _as_arrays(name: str, value: Any) -> Any:
    """Any pytree, with arrays for its leaves. A list of numbers is one array, and integers stay integers."""

    def is_array(part: Any) -> bool:
        if not isinstance(part, list) or not all(isinstance(leaf, Number) for leaf in jax.tree.leaves(part)):
            return False
        return all(isinstance(cell, Number) for cell in np.array(part, object).flat)

    def as_array(leaf: Any) -> Any:
        if isinstance(leaf, jax.core.Tracer):
            return leaf
        return array if (array := np.array(leaf)).dtype.kind in "biu" else numbers(name, leaf)

    return jax.tree.map(as_array, value, is_leaf=is_array)


@dataclass(frozen=True, eq=False)
class UserFunction:
    """Gives a user's function the signature of a criterion's."""

    function: Callable[..., Array]
    takes_phi: bool

    def __call__(self, loadings: Array, phi: Array, **parameters: Array) -> Array:
        arguments = (loadings, phi) if self.takes_phi else (loadings,)
        return self.function(*arguments, **parameters)
