"""Running a vmapped function with its lanes side by side in memory.

`vmap` puts the batch axis first, so a CPU vectorises along the last axis of each small matrix, which may
be three numbers long. Here the traced function is replayed with the axes of every array reversed. Each
instruction then works on many lanes at once, and small problems run about three times as fast.

An operation with no rule below is applied as it stands between two transposes, which is always right.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import ClosedJaxpr, JaxprEqn, Literal

ELEMENTWISE = {
    *("add", "add_any", "sub", "mul", "div", "neg", "abs", "sign", "max", "min", "pow", "integer_pow", "square"),
    *("sqrt", "rsqrt", "exp", "log", "log1p", "erf", "is_finite", "convert_element_type", "stop_gradient"),
    *("eq", "ne", "lt", "le", "gt", "ge", "and", "or", "not", "select_n"),
}
REDUCTIONS: dict[str, tuple[Callable, Callable]] = {
    "reduce_sum": (jnp.sum, jnp.add),
    "reduce_prod": (jnp.prod, jnp.multiply),
    "reduce_max": (jnp.max, jnp.maximum),
}
LONGEST_UNROLLED = 9


def lanes_last(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def replayed(argument: Any) -> Any:
        traced, shapes = jax.make_jaxpr(function, return_shape=True)(argument)
        results = _replay(traced, *_reversed(jax.tree.leaves(argument)))
        return jax.tree.unflatten(jax.tree.structure(shapes), _reversed(results))

    return replayed


def _reversed(arrays: Sequence[Any]) -> list[Any]:
    return [jnp.transpose(array) if jnp.ndim(array) > 1 else array for array in arrays]


def _replay(traced: ClosedJaxpr, *arguments: Array) -> list[Array]:
    jaxpr = traced.jaxpr
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*_reversed(traced.consts), *arguments], strict=True))

    def read(variable: Any) -> Any:
        return _reversed([variable.val])[0] if isinstance(variable, Literal) else values[variable]

    for equation in jaxpr.eqns:
        results = _apply(equation, [read(variable) for variable in equation.invars])
        values.update(zip(equation.outvars, results if equation.primitive.multiple_results else [results], strict=True))
    return [read(variable) for variable in jaxpr.outvars]


def _apply(equation: JaxprEqn, inputs: list[Any]) -> Any:
    name, given = equation.primitive.name, equation.params

    def bind(*operands: Any, **changes: Any) -> Any:
        return equation.primitive.bind(*operands, **given | changes)

    def mirrored(axes: Sequence[int], like: Any) -> tuple[int, ...]:
        return tuple(like.aval.ndim - 1 - axis for axis in reversed(axes))

    match name:
        case _ if name in ELEMENTWISE:
            return bind(*inputs)
        case _ if name in REDUCTIONS and inputs[0].size:
            result = _reduce(jnp.asarray, name, inputs, mirrored(given["axes"], equation.invars[0]))
            return result.astype(inputs[0].dtype)
        case "reduce_min" | "reduce_and" | "reduce_or":
            return bind(*inputs, axes=mirrored(given["axes"], equation.invars[0]))
        case "broadcast_in_dim":
            axes = mirrored(given["broadcast_dimensions"], equation.outvars[0])
            return lax.broadcast_in_dim(inputs[0], given["shape"][::-1], axes)
        case "transpose":
            return lax.transpose(inputs[0], mirrored(given["permutation"], equation.invars[0]))
        case "squeeze":
            return lax.squeeze(inputs[0], mirrored(given["dimensions"], equation.invars[0]))
        case "reshape" if given["dimensions"] is None and _long(given["new_sizes"]) == _long(inputs[0].shape[::-1]):
            return lax.reshape(inputs[0], given["new_sizes"][::-1])
        case "concatenate":
            return lax.concatenate(inputs, *mirrored([given["dimension"]], equation.invars[0]))
        case "slice":
            return bind(*inputs, **{key: value and value[::-1] for key, value in given.items()})
        case "dynamic_slice":
            return bind(inputs[0], *inputs[:0:-1], slice_sizes=given["slice_sizes"][::-1])
        case "dot_general" if inputs[0].dtype == inputs[1].dtype and inputs[0].dtype.kind == "f" and inputs[0].size:
            return _product(inputs[0], inputs[1], given["dimension_numbers"])
        case "while":
            return _loop(inputs, **given)
        case "jit":
            return _replay(given["jaxpr"], *inputs)
        case "custom_jvp_call":
            return _replay(given["call_jaxpr"], *inputs)
    results = bind(*_reversed(inputs))
    return _reversed(results) if equation.primitive.multiple_results else _reversed([results])[0]


def _long(shape: Sequence[int]) -> list[int]:
    return [size for size in shape if size != 1]


def _product(left: Array, right: Array, dimension_numbers: Any) -> Array:
    """A matrix product as a multiplication and a sum, which the compiler fuses into one loop."""
    summed, batched = dimension_numbers
    own = [side.ndim - len(summed[0]) - len(batched[0]) for side in (left, right)]

    def spread(side: Array, which: int) -> Array:
        """With the axes: free on the right, free on the left, summed, batched."""
        shared = [*batched[which], *summed[which]]
        order = [*shared, *(axis for axis in range(side.ndim) if axis not in shared)]
        # Without the barrier, whatever computes a factor is fused in and repeated for every term.
        side = lax.optimization_barrier(side).transpose([side.ndim - 1 - axis for axis in reversed(order)])
        return jnp.expand_dims(side, range(own[1], sum(own)) if which else range(own[1]))

    axes = range(sum(own), sum(own) + len(summed[0]))
    return _reduce(jnp.multiply, "reduce_sum", [spread(left, 0), spread(right, 1)], axes)


def _reduce(term: Callable, name: str, operands: Sequence[Array], axes: Sequence[int]) -> Array:
    """Reduce `term(*operands)` in pieces short enough for the compiler to unroll, and so to vectorise."""
    reduction, combine = REDUCTIONS[name]
    for axis in sorted(axes, key=lambda axis: operands[0].shape[axis]):
        size = operands[0].shape[axis]
        edges = np.linspace(0, size, -(-size // LONGEST_UNROLLED) + 1).astype(int).tolist()
        pieces = [
            reduction(term(*(lax.slice_in_dim(operand, *span, axis=axis) for operand in operands)), axis, keepdims=True)
            for span in pairwise(edges)
        ]
        term, operands = jnp.asarray, [reduce(combine, pieces)]
    return term(*operands).squeeze(tuple(axes))


def _loop(inputs: list[Any], cond_jaxpr: Any, cond_nconsts: int, body_jaxpr: Any, body_nconsts: int) -> list[Array]:
    condition = partial(_replay, cond_jaxpr, *inputs[:cond_nconsts])
    body = partial(_replay, body_jaxpr, *inputs[cond_nconsts : cond_nconsts + body_nconsts])

    def advance(state: list[Array]) -> list[Array]:
        (running,) = condition(*state)
        if running.ndim == 0:
            return body(*state)
        return [jnp.where(running, new, old) for new, old in zip(body(*state), state, strict=True)]

    return lax.while_loop(lambda state: condition(*state)[0].any(), advance, inputs[cond_nconsts + body_nconsts :])
