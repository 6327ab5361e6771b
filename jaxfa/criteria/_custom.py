"""A user's own function as a criterion."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from jax import Array

from jaxfa.criteria.criterion import Criterion, numbers


def custom(function: Callable[..., Array], **parameters: Any) -> Criterion:
    """Minimise `function(loadings, **parameters)`, or `function(loadings, phi, **parameters)`.

    The function is written with `jax.numpy` and returns a scalar. Its gradient comes from autodiff.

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
        {key: numbers(key, value) for key, value in parameters.items()},
        starts=128,
    )


@dataclass(frozen=True, eq=False)
class UserFunction:
    """Gives a user's function the signature of a criterion's.

    Two with the same `fingerprint` compute the same thing, and so share their compiled code.
    """

    function: Callable[..., Array]
    takes_phi: bool
    fingerprint: str | None = None
    calls_lapack: bool = False

    def __call__(self, loadings: Array, phi: Array, **parameters: Array) -> Array:
        arguments = (loadings, phi) if self.takes_phi else (loadings,)
        return self.function(*arguments, **parameters)

    def __hash__(self) -> int:
        return hash(self.fingerprint or id(self))

    def __eq__(self, other: object) -> bool:
        return self is other or (
            self.fingerprint is not None and self.fingerprint == getattr(other, "fingerprint", None)
        )
