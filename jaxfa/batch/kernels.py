"""Telling XLA where its kernels should begin and end on a CPU.

Left alone, that of JAX 0.10 launches a hundred kernels in each iteration of a solver, and repeats the work that it
fuses into a product. Both hints are undocumented attributes of a call. Later versions do nearly as well without them.
"""

from collections.abc import Callable
from typing import Any

import jax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import JaxprEqn, jaxprs_in_params

NEEDED = jax.__version_info__ < (0, 11)
ELEMENTWISE = {
    *("add", "add_any", "sub", "mul", "div", "neg", "abs", "sign", "max", "min", "pow", "integer_pow", "square"),
    *("sqrt", "rsqrt", "exp", "log", "log1p", "erf", "is_finite", "convert_element_type", "stop_gradient"),
    *("eq", "ne", "lt", "le", "gt", "ge", "and", "or", "not", "select_n"),
}
# What one kernel can hold. A sort, a scatter or a call to LAPACK needs XLA's runtime.
SELF_CONTAINED = ELEMENTWISE | {
    *("reduce_sum", "reduce_prod", "reduce_max", "reduce_min", "reduce_and", "reduce_or", "iota", "pad", "gather"),
    *("broadcast_in_dim", "transpose", "squeeze", "reshape", "concatenate", "stack", "split", "slice", "dynamic_slice"),
    *("dot_general", "while", "jit", "custom_jvp_call"),
}


def unfused(function: Callable, *arguments: Any) -> Any:
    """Its arguments and its one result are stored, so that nothing around it is computed within it."""
    return set_xla_metadata(jax.jit(function)(*arguments), inlineable="false")


def as_one_kernel(function: Callable, *arguments: Any) -> list[Any]:
    def tagged(function: Callable, *arguments: Any, **attributes: str) -> list[Any]:
        first, *rest = jax.jit(function)(*arguments)
        return [set_xla_metadata(first, inlineable="false", **attributes), *rest]

    # XLA aborts if it finds that the kernel has no use for an argument. Passing it to an inner call is a use.
    return tagged(lambda *arguments: tagged(function, *arguments), *arguments, xla_cpu_small_call="true")


def operations(equation: JaxprEqn) -> set[str]:
    inner = (operations(part) for jaxpr in jaxprs_in_params(equation.params) for part in jaxpr.eqns)
    return {equation.primitive.name}.union(*inner)
