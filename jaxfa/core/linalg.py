"""Small-matrix algebra for the solvers' inner loops.

A LAPACK call on a k x k matrix costs far more than its arithmetic, so these use array operations.
"""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def full_precision(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Stop accelerators from rounding the inputs of float32 matrix products."""

    @wraps(function)
    def pinned(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with jax.default_matmul_precision("highest"):
            return function(*args, **kwargs)

    return pinned


def epsilon(like: Array) -> float:
    return float(jnp.finfo(like.dtype).eps)


def identity(like: Array) -> Array:
    return jnp.eye(like.shape[-1], dtype=like.dtype)


def row_dots(left: Array, right: Array) -> Array:
    """The dot product of each pair of rows, as a column."""
    return (left * right).sum(axis=-1, keepdims=True)


@jax.custom_jvp
def inverse_and_logdet(matrix: Array) -> tuple[Array, Array]:
    """Gauss-Jordan elimination of a positive definite matrix, which needs no pivoting."""
    index = jnp.arange(len(matrix))

    def eliminate(j: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        work, pivots = state
        here = index == j
        row = jnp.where(here, 1, work[j]) / work[j, j]
        rest = jnp.where(here, 0, work) - work[:, j, None] * row
        return jnp.where(here[:, None], row, rest), jnp.where(here, work[j, j], pivots)

    result, pivots = lax.fori_loop(0, len(matrix), eliminate, (matrix, jnp.ones_like(matrix[0])))
    return result, jnp.log(pivots).sum()


@inverse_and_logdet.defjvp
@full_precision
def _inverse_and_logdet_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[tuple, tuple]:
    result, logdet = inverse_and_logdet(*primals)
    return (result, logdet), (-result @ tangents[0] @ result, (result * tangents[0]).sum())


def inverse(matrix: Array) -> Array:
    """The inverse of a positive definite matrix."""
    return inverse_and_logdet(matrix)[0]


@jax.custom_jvp
def inverse_transpose(matrix: Array) -> Array:
    return matrix @ inverse(matrix.T @ matrix)


@inverse_transpose.defjvp
@full_precision
def _inverse_transpose_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    result = inverse_transpose(*primals)
    return result, -result @ tangents[0].T @ result


@jax.custom_jvp
def quadratic_form(matrix: Array, columns: Array) -> Array:
    """`columns.T @ matrix @ columns` for a symmetric matrix.

    Autodiff does not know of the symmetry, and would form the costly `matrix @ columns` twice.
    """
    return columns.T @ (matrix @ columns)


@partial(quadratic_form.defjvp, symbolic_zeros=True)
@full_precision
def _quadratic_form_jvp(primals: tuple[Array, Array], tangents: tuple[Any, Any]) -> tuple[Array, Array]:
    matrix, columns = primals
    product = matrix @ columns
    change = jnp.zeros_like(columns, shape=(columns.shape[1],) * 2)
    if not isinstance(tangents[0], SymbolicZero):
        change += columns.T @ tangents[0] @ columns
    if not isinstance(tangents[1], SymbolicZero):
        half = product.T @ tangents[1]
        change += half + half.T
    return columns.T @ product, change


def orthonormalise(matrix: Array) -> Array:
    """Modified Gram-Schmidt on the columns."""
    index = jnp.arange(matrix.shape[1])

    def project_out(j: int, work: Array) -> Array:
        column = work[:, j, None]
        unit = column * lax.rsqrt((column**2).sum())
        overlap = jnp.where(index > j, (unit * work).sum(axis=0), 0)
        return jnp.where(index == j, unit, work - unit * overlap)

    return lax.fori_loop(0, matrix.shape[1], project_out, matrix)


def descending_eigh(matrix: Array) -> tuple[Array, Array]:
    values, vectors = jnp.linalg.eigh(matrix)
    return values[::-1], vectors[:, ::-1]


def is_singular(correlations: Array) -> Array:
    pivots = jnp.diag(jnp.linalg.cholesky(correlations)) ** 2  # NaN if the factorisation fails
    return ~(pivots > epsilon(correlations) ** (2 / 3)).all()
