"""Fixing what a user's function computes, since the variables that it reads from outside may change later."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Jaxpr

from jaxfa.criteria._custom import UserFunction
from jaxfa.criteria.criterion import Criterion, in_precision, is_real
from jaxfa.errors import InputError
from jaxfa.linalg import full_precision

CLOSED_OVER = "closed over"  # the parameter for those values that the caller's own `jit` or `grad` is tracing
NOT_TRACEABLE = (jax.errors.JAXTypeError, jax.errors.JAXIndexError)


class Precision(NamedTuple):
    dtype: str  # of the loadings
    x64: bool  # JAX's setting


class Program(NamedTuple):
    """A function of the loadings, Phi and the leaves of the parameters, for one shape and precision."""

    jaxpr: Jaxpr
    constants: tuple[np.ndarray | None, ...]  # None where one is passed in
    dtypes: tuple[np.dtype, ...]  # of the constants

    def __call__(self, loadings: Array, phi: Array, leaves: list[Array], closed_over: list[Array]) -> Array:
        passed = iter(closed_over)
        values = [next(passed) if constant is None else constant for constant in self.constants]
        constants = [jnp.asarray(value, dtype) for value, dtype in zip(values, self.dtypes, strict=True)]
        return jax.core.eval_jaxpr(self.jaxpr, constants, loadings, phi.astype(loadings.dtype), *leaves)[0]


class Origin(NamedTuple):
    """All that a function can be traced again from."""

    name: str
    function: UserFunction
    parameters: dict[str, Any]
    shape: tuple[int, ...]
    precisions: tuple[Precision, ...]


@dataclass(frozen=True, eq=False)
class TracedFunction:
    """Two with the same fingerprint compute the same thing, and so share their compiled code."""

    programs: dict[str, Program]  # by precision
    fingerprint: str
    calls_lapack: bool
    origin: Origin | None  # none if it holds the values of someone else's trace
    snapshot: UserFunction | None

    def __call__(self, loadings: Array, phi: Array, **parameters: Any) -> Array:
        closed_over = parameters.pop(CLOSED_OVER, [])
        return self.programs[loadings.dtype.name](loadings, phi, jax.tree.leaves(parameters), closed_over)

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TracedFunction) and self.fingerprint == other.fingerprint

    def __reduce__(self) -> tuple[Callable, tuple]:
        return _traced_again, (self.origin, self.fingerprint)


def traced(criterion: Criterion, shape: tuple[int, ...], *precisions: Precision) -> Criterion:
    """With any function of the user's replaced by what it computes now, for loadings of this shape."""
    function = criterion.function
    if isinstance(function, TracedFunction) and function.origin and function.snapshot:
        if function.origin.shape == shape:
            return criterion
        _traced_again(function.origin._replace(function=function.snapshot), function.fingerprint)
        function = function.snapshot
    if not isinstance(function, UserFunction):
        return criterion
    function, closed_over = _trace(Origin(criterion.name, function, criterion.parameters, shape, precisions))
    parameters = criterion.parameters | ({CLOSED_OVER: closed_over} if closed_over else {})
    return replace(criterion, function=function, parameters=parameters)


def _traced_again(origin: Origin, fingerprint: str) -> TracedFunction:
    function, _ = _trace(origin)
    if function.fingerprint != fingerprint:
        raise InputError(
            f"Something that the criterion {origin.name} reads has changed since the fit, so the fit cannot be made "
            "again with it. Put that back, or pass it as a parameter of criteria.custom."
        )
    return function


def _trace(origin: Origin) -> tuple[TracedFunction, list[Array]]:
    programs, texts = {}, []
    for dtype, x64 in origin.precisions:
        with jax.enable_x64(x64):
            programs[dtype], closed_over, text = _checked_program(origin, dtype)
        texts.append(text)
    text = "".join(texts)
    fingerprint = hashlib.sha256(text.encode()).hexdigest()
    if closed_over or any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(origin.parameters)):
        return TracedFunction(programs, fingerprint, "lapack" in text, None, None), closed_over
    snapshot = replace(origin.function, function=_snapshot(origin.function.function))
    return TracedFunction(programs, fingerprint, "lapack" in text, origin, snapshot), []


def _checked_program(origin: Origin, dtype: str) -> tuple[Program, list[Array], str]:
    try:
        try:
            return _program(origin, dtype, fixed_integers=False)
        except TypeError, IndexError:  # an integer may be a count or the end of a slice, which JAX has to know
            return _program(origin, dtype, fixed_integers=True)
    except NOT_TRACEABLE as error:
        raise InputError(
            f"JAX cannot trace the criterion {origin.name} ({type(error).__name__}). Use jax.numpy in "
            "place of numpy or math, and jax.numpy.where in place of `if` or a boolean index."
        ) from error
    except InputError:
        raise
    except (TypeError, ValueError, IndexError) as error:
        size = " x ".join(map(str, origin.shape))
        raise InputError(f"The criterion {origin.name} failed on {size} loadings: {error}") from error


@full_precision
def _program(origin: Origin, dtype: str, *, fixed_integers: bool) -> tuple[Program, list[Array], str]:
    """With the traced values that it closes over, and the text of its value and gradient."""
    given, structure = jax.tree.flatten(origin.parameters)

    def value(loadings: Array, phi: Array, leaves: list[Array]) -> Array:
        if fixed_integers:
            leaves = [leaf if is_real(leaf) else _python(own) for leaf, own in zip(leaves, given, strict=True)]
        result = jnp.asarray(origin.function(loadings, phi, **jax.tree.unflatten(structure, leaves)), dtype)
        if result.shape:
            raise InputError(f"A criterion must return one number, not shape {result.shape}. Sum it.")
        return result

    square = (origin.shape[1],) * 2
    leaves = jax.eval_shape(lambda: in_precision(given, dtype))
    arguments = jax.ShapeDtypeStruct(origin.shape, dtype), jax.ShapeDtypeStruct(square, dtype), leaves
    closed = jax.make_jaxpr(value)(*arguments)
    closed_over: list[Array] = [constant for constant in closed.consts if isinstance(constant, jax.core.Tracer)]
    copies = (None if isinstance(constant, jax.core.Tracer) else np.array(constant) for constant in closed.consts)
    program = Program(closed.jaxpr, tuple(copies), tuple(map(jnp.result_type, closed.consts)))
    passed = [jax.ShapeDtypeStruct(constant.shape, constant.dtype) for constant in closed_over]
    with_gradient = jax.jit(jax.value_and_grad(lambda *inputs: program(*inputs), argnums=(0, 1)))
    lowered = with_gradient.trace(*arguments, passed).lower(lowering_platforms=("cpu",))
    return program, closed_over, lowered.as_text()


def _python(value: Any) -> Any:
    return value.item() if isinstance(value, np.ndarray) and not value.ndim else value


def _snapshot(function: Callable) -> Callable:
    """A copy in which each outside name keeps the object that it has now, for tracing at another shape."""
    if not isinstance(function, FunctionType):
        return function
    used = {name: function.__globals__[name] for name in _names(function.__code__) if name in function.__globals__}
    cells = tuple(CellType(cell.cell_contents) if cell != CellType() else cell for cell in function.__closure__ or ())
    copy = FunctionType(function.__code__, used, function.__name__, function.__defaults__, cells)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)
