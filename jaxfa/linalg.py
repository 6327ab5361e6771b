"""Small-matrix algebra for the solvers' inner loops.

A LAPACK call on a k x k matrix costs far more than its arithmetic, so these use array operations.
"""

from collections.abc import Callable
from functools import wraps
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

type AnyArray = Any  # of JAX or of NumPy
type Pair = tuple[Array, Array]

LANES = "lanes"  # the name of the axis of problems that are solved side by side
LARGEST_ELIMINATED_ON_GPU = 16  # there, each step of an elimination writes the whole matrix twice
LEAST_INVERTIBLE = 1e-11  # eigenvalue of a matrix with a unit diagonal; less is rounding


def full_precision[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Stop accelerators from rounding the inputs of float32 matrix products.

    It also keeps NumPy's rules of broadcasting and promotion within, where the caller has chosen JAX's strict ones.
    """

    @wraps(function)
    def pinned(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with (
            jax.default_matmul_precision("highest"),
            jax.numpy_rank_promotion("allow"),
            jax.numpy_dtype_promotion("standard"),
        ):
            return function(*args, **kwargs)

    return pinned


def epsilon(like: AnyArray) -> float:
    return float(jnp.finfo(like.dtype).eps)


def namespace(array: AnyArray) -> ModuleType:
    """`jax.numpy` for a JAX array, and NumPy for one of its own or a plain number.

    A function with no loop is written against this, and takes a stack of problems as readily as one.
    Given NumPy arrays it waits for no compiler, which is most of the time of a first fit.
    """
    return np if isinstance(array, int | float) else array.__array_namespace__()


def identity(like: Array) -> Array:
    return namespace(like).eye(like.shape[-1], dtype=like.dtype)


def diagonal(matrix: AnyArray) -> AnyArray:
    """The diagonal, as a column."""
    if isinstance(matrix, np.ndarray):
        return matrix.diagonal(axis1=-2, axis2=-1)[..., None]
    if not isinstance(matrix, Array):  # one that is known only by its products
        return matrix.diagonal()[..., None]
    return row_dots(matrix, identity(matrix))  # compiles to less than a gather


def row_dots(left: Array, right: Array) -> Array:
    """The dot product of each pair of rows, as a column."""
    return (left * right).sum(axis=-1, keepdims=True)


def column_dots(left: Array, right: Array) -> Array:
    return (left * right).sum(axis=0)


@jax.custom_jvp
def inverse_and_logdet(matrix: Array) -> tuple[Array, Array]:
    """Of a positive definite matrix."""
    if len(matrix) <= LARGEST_ELIMINATED_ON_GPU:
        return _by_elimination(matrix)
    return lax.platform_dependent(matrix, cuda=_by_cholesky, default=_by_elimination)


def _by_cholesky(matrix: Array) -> tuple[Array, Array]:
    root = lax.linalg.cholesky(matrix, symmetrize_input=False)
    half = lax.linalg.triangular_solve(root, identity(matrix), left_side=True, lower=True)
    return jnp.matmul(half.T, half, precision="highest"), 2 * jnp.log(diagonal(root)).sum()


def _by_elimination(matrix: Array) -> tuple[Array, Array]:
    """Gauss-Jordan elimination, which needs no pivoting here."""
    index = jnp.arange(len(matrix))

    def eliminate(j: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        work, pivots = state
        here = index == j
        row, column = (lax.dynamic_index_in_dim(work, j, axis) for axis in (0, 1))
        pivot = lax.dynamic_index_in_dim(row, j, 1)
        row = jnp.where(here, 1, row) / pivot
        work = jnp.where(here[:, None], row, jnp.where(here, 0, work) - column * row)
        return work, jnp.where(here, pivot[0], pivots)

    result, pivots = repeated(len(matrix), eliminate, (matrix, jnp.ones_like(matrix[0])))
    return result, jnp.log(pivots).sum()


@inverse_and_logdet.defjvp
@full_precision
def _inverse_and_logdet_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Pair, Pair]:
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
def orthonormalise(matrix: Array) -> Array:
    """Modified Gram-Schmidt on the columns."""
    index = jnp.arange(matrix.shape[1])

    def project_out(j: int, work: Array) -> Array:
        column = lax.dynamic_index_in_dim(work, j, 1)
        unit = column * lax.rsqrt((column**2).sum())
        overlap = jnp.where(index > j, (unit * work).sum(axis=0), 0)
        return jnp.where(index == j, unit, work - unit * overlap)

    return repeated(matrix.shape[1], project_out, matrix)


@orthonormalise.defjvp
@full_precision
def _orthonormalise_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """The derivative of Q in the QR decomposition of a square matrix."""
    result = orthonormalise(*primals)
    lower = jnp.tril(result.T @ tangents[0] @ inverse_transpose(primals[0]).T @ result, -1)
    return result, result @ (lower - lower.T)


def while_loop[Result](
    unfinished: Callable[[Result], Array], advance: Callable[[Result], Result], initial: Result
) -> Result:
    """`lax.while_loop`, for a state that starts from constants. Under a caller's mesh, those need its types."""
    mesh = jax.sharding.get_abstract_mesh()
    if mesh.empty:
        return lax.while_loop(unfinished, advance, initial)
    after_one = jax.tree.leaves(jax.eval_shape(advance, initial))
    varying = frozenset().union(*map(_varying_axes, after_one))

    def typed(leaf: Array) -> Array:
        if mesh.explicit_axes and jax.typeof(leaf).sharding.mesh.empty:
            leaf = jax.sharding.reshard(leaf, jax.sharding.PartitionSpec())
        return lax.pcast(leaf, tuple(varying - _varying_axes(jax.typeof(leaf))), to="varying")

    return lax.while_loop(unfinished, lambda state: jax.tree.map(typed, advance(state)), jax.tree.map(typed, initial))


def _varying_axes(kind: Any) -> frozenset:
    return kind.manual_axis_type.varying if kind.manual_axis_type else frozenset()


def repeated[Result](count: int | Array, step: Callable[[Any, Result], Result], initial: Result) -> Result:
    """`fori_loop` as a plain while loop, whose trace has the same form in every version of JAX."""
    first: tuple[AnyArray, Result] = np.uint32(0), initial
    return while_loop(lambda state: state[0] < count, lambda state: (state[0] + 1, step(*state)), first)[1]


def as_real(weights: AnyArray, like: AnyArray) -> AnyArray:
    """Row weights of any type as floats, at least as wide as the scores that they weight."""
    reals = [np.dtype(part.dtype) for part in (weights, like) if jnp.issubdtype(part.dtype, jnp.floating)]
    return jnp.asarray(weights, jax.dtypes.canonicalize_dtype(np.result_type(np.float32, *reals or [float])))


def descending_eigh(matrix: AnyArray) -> tuple[AnyArray, AnyArray]:
    values, vectors = namespace(matrix).linalg.eigh(matrix)
    return values[..., ::-1], vectors[..., ::-1]


def eigenvalues(matrices: AnyArray) -> np.ndarray:
    """Largest first. In NumPy, because JAX would compute the eigenvectors too."""
    return np.linalg.eigvalsh(matrices)[..., ::-1]


def matrix_power(matrix: AnyArray, power: float) -> AnyArray:
    """Of a positive definite matrix."""
    values, vectors = namespace(matrix).linalg.eigh(matrix)
    return vectors * values[..., None, :] ** power @ vectors.mT


def inverse_root(matrix: np.ndarray) -> np.ndarray:
    """An R such that `R' R` is the inverse of a matrix, or of each of a stack; NaN where there is none."""
    if not isinstance(matrix, np.ndarray):  # eigenvectors have no derivative at a tie
        return jnp.linalg.inv(jnp.linalg.cholesky(matrix))
    variances = diagonal(matrix)
    deviations = np.sqrt(np.where(variances > 0, variances, 1))
    values, vectors = np.linalg.eigh(matrix / deviations / deviations.mT)
    roots = np.sqrt(np.where(values > LEAST_INVERTIBLE, values, np.nan))
    return (vectors / deviations / roots[..., None, :]).mT


def is_singular(correlations: Array) -> Array:
    pivots = jnp.diag(jnp.linalg.cholesky(correlations)) ** 2  # NaN if the factorisation fails
    return ~(pivots > epsilon(correlations) ** (2 / 3)).all()


def scaled_inverse(information: np.ndarray) -> np.ndarray:
    """In NumPy, of a matrix whose rows differ widely in their units."""
    units = np.abs(information.diagonal()) ** -0.5
    return np.linalg.inv(information * units * units[:, None]) * units * units[:, None]
