"""Telling XLA where its kernels should begin and end on a CPU.

Left alone it launches a hundred kernels in each turn of a solver's loop, and repeats the work of whatever it fuses into
a product. Both hints are attributes of a call, which a version of XLA that does not know them ignores.
"""

from collections.abc import Callable
from typing import Any

import jax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import JaxprEqn, jaxprs_in_params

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
    first, *rest = jax.jit(function)(*arguments)
    return [set_xla_metadata(first, inlineable="false", xla_cpu_small_call="true"), *rest]


def operations(equation: JaxprEqn) -> set[str]:
    inner = (operations(part) for jaxpr in jaxprs_in_params(equation.params) for part in jaxpr.eqns)
    return {equation.primitive.name}.union(*inner)
