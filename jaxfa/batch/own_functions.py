"""A user's own function, made ready for `apply`. It is traced for each call, since what it reads may have changed."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from math import prod
from typing import Any, NoReturn, Self

import jax
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn, Literal, jaxprs_in_params

from jaxfa.batch.layout import Layout
from jaxfa.linalg import full_precision

LAPACK = {"cholesky", "eig", "eigh", "geqrf", "householder_product", "lu", "qr", "schur", "svd", "triangular_solve"}
OF_DERIVATIVES = ("jvp_jaxpr_fun", "fwd_jaxpr_thunk", "bwd", "out_trees")  # new in each trace, and not run here


@dataclass(frozen=True)
class OwnFunction:
    """Called with a problem and then the arrays that it closed over. Two that are equal compute the same."""

    digest: bytes
    results: Any  # their tree
    jaxpr: Jaxpr = field(compare=False)

    @classmethod
    def traced(cls, function: Callable, problem: tuple) -> tuple[Self, list]:
        closed, shapes = jax.make_jaxpr(full_precision(function), return_shape=True)(*problem)
        constants = [constant if _is_key(constant) else np.asarray(constant) for constant in closed.consts]
        return cls(_digest(closed.jaxpr), jax.tree.structure(shapes), closed.jaxpr), constants

    def __call__(self, problem: tuple, constants: list) -> Any:
        return jax.tree.unflatten(self.results, jax.core.eval_jaxpr(self.jaxpr, constants, *jax.tree.leaves(problem)))

    def __reduce__(self) -> NoReturn:
        raise TypeError("The cache on disk knows a user's function by its text alone.")

    @property
    def result_size(self) -> int:
        return sum(getattr(result.aval, "size", 0) for result in self.jaxpr.outvars)

    def layout(self, dtype: str) -> Layout:
        """Chosen as for jaxfa's own solvers, by the largest product within a loop."""
        work, largest, calls_lapack = _demands(self.jaxpr)
        layout = Layout.for_solver(1, work, dtype).fitting(max(largest, 1))
        return layout.for_lapack() if calls_lapack else layout._replace(solver=work > 0)


def _is_key(constant: Any) -> bool:
    return jax.dtypes.issubdtype(jax.typeof(constant).dtype, jax.dtypes.prng_key)


@lru_cache(maxsize=64)
def _digest(jaxpr: Jaxpr) -> bytes:
    """JAX reuses the trace of a jitted function, so only what lies outside those is gone through again."""
    digest, numbers = hashlib.sha256(), dict[Any, int]()

    def note(part: Any) -> None:
        if isinstance(part, tuple | list):
            digest.update(b"(%d" % len(part))
            for one in part:
                note(one)
        elif isinstance(part, Jaxpr) or hasattr(part, "jaxpr"):
            digest.update(_digest(part if isinstance(part, Jaxpr) else part.jaxpr))
            note(list(getattr(part, "consts", [])))
        elif isinstance(part, Literal):
            note([part.aval, np.asarray(part.val)])
        elif hasattr(part, "__array__"):
            digest.update(np.asarray(jax.random.key_data(part) if _is_key(part) else part).tobytes())
        elif hasattr(part, "aval"):
            note([numbers.setdefault(part, len(numbers)), part.aval])
        else:
            digest.update(repr(part).encode() + b";")

    note([jaxpr.constvars, jaxpr.invars])
    for equation in jaxpr.eqns:
        options = [option for option in equation.params.items() if option[0] not in OF_DERIVATIVES]
        note([equation.primitive, options, equation.invars, equation.outvars])
    note(jaxpr.outvars)
    return digest.digest()


def _demands(jaxpr: Jaxpr) -> tuple[int, int, bool]:
    """The multiplications in its largest product within a loop, its largest array, and whether it calls LAPACK."""
    equations = list(_equations(jaxpr, False))
    products = [equation for equation, looped in equations if looped and equation.primitive.name == "dot_general"]
    variables = [*jaxpr.invars, *(result for equation, _ in equations for result in equation.outvars)]
    return (
        max(map(_multiplications, products), default=0),
        max(getattr(variable.aval, "size", 0) for variable in variables),
        any(equation.primitive.name in LAPACK for equation, _ in equations),
    )


def _equations(jaxpr: Jaxpr, looped: bool) -> Iterator[tuple[JaxprEqn, bool]]:
    for equation in jaxpr.eqns:
        yield equation, looped
        for inner in jaxprs_in_params(equation.params):
            yield from _equations(inner, looped or equation.primitive.name == "while")


def _multiplications(product: Any) -> int:
    summed = product.params["dimension_numbers"][0][0]
    return product.outvars[0].aval.size * prod(product.invars[0].aval.shape[axis] for axis in summed)
