"""The two sets that a rotation matrix T can lie in. They know nothing of criteria or solvers."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxfa.linalg import identity, inverse_transpose, orthonormalise


class Orthogonal:
    """`T'T = I`, and `L = A T`."""

    @staticmethod
    def transform(matrix: Array) -> Array:
        """What the unrotated loadings are multiplied by."""
        return matrix

    @staticmethod
    def pull_back(transform: Array, by_transform: Array) -> Array:
        """The gradient for T, from that for the transform."""
        return by_transform

    @staticmethod
    def phi(matrix: Array) -> Array:
        return identity(matrix)

    @staticmethod
    def retraction(matrix: Array) -> Array:
        return orthonormalise(matrix)

    @staticmethod
    def tangent(matrix: Array, move: Array) -> Array:
        relative = matrix.T @ move
        return matrix @ (relative - relative.T) / 2

    @staticmethod
    def direction(matrix: Array, gradient: Array, sizes: Array) -> Array:
        """Rotate each pair of factors in inverse proportion to their sizes."""
        return matrix @ (2 * matrix.T @ gradient / (sizes + sizes[:, None]))

    @staticmethod
    def dimension(factors: int) -> int:
        return factors * (factors - 1) // 2

    @staticmethod
    def nearby(matrix: Array, coordinates: Array) -> Array:
        """A chart around the matrix, with a coordinate for the angle of each pair of factors."""
        skew = _filled(np.tri(len(matrix), k=-1, dtype=bool), coordinates)
        skew = skew - skew.T
        return matrix + matrix @ (skew + skew @ skew / 2)  # orthogonal to second order, which is all that is used


class Oblique:
    """T has unit columns, `L = A inv(T')` and `Phi = T'T`."""

    @staticmethod
    def transform(matrix: Array) -> Array:
        return inverse_transpose(matrix)

    @staticmethod
    def pull_back(transform: Array, by_transform: Array) -> Array:
        # Autodiff would put a transpose on the left of a product, which XLA is slow at.
        return -jnp.inner(transform, by_transform) @ transform

    @staticmethod
    def phi(matrix: Array) -> Array:
        return jnp.where(identity(matrix) > 0, 1, matrix.T @ matrix)

    @staticmethod
    def retraction(matrix: Array) -> Array:
        return matrix * lax.rsqrt((matrix**2).sum(axis=0))

    @staticmethod
    def tangent(matrix: Array, move: Array) -> Array:
        return move - matrix * (matrix * move).sum(axis=0)

    @staticmethod
    def direction(matrix: Array, gradient: Array, sizes: Array) -> Array:
        """Move each factor along the others, in inverse proportion to its size."""
        return Oblique.tangent(matrix, matrix @ (matrix.T @ gradient) / sizes)

    @staticmethod
    def dimension(factors: int) -> int:
        return factors * (factors - 1)

    @staticmethod
    def nearby(matrix: Array, coordinates: Array) -> Array:
        """A chart around the matrix, with a coordinate for the move of each factor along each other."""
        return Oblique.retraction(matrix + matrix @ _filled(~np.eye(len(matrix), dtype=bool), coordinates))


Geometry = type[Oblique] | type[Orthogonal]


def geometry(oblique: bool) -> Geometry:
    return Oblique if oblique else Orthogonal


def _filled(cells: np.ndarray, values: Array) -> Array:
    return jnp.pad(values, (1, 0))[cells.cumsum().reshape(cells.shape) * cells]
