"""The two sets that a rotation matrix T can lie in. They know nothing of criteria or solvers."""

import jax.numpy as jnp
from jax import Array, lax

from jaxfa.core.linalg import identity, inverse_transpose, orthonormalise


class Orthogonal:
    """`T'T = I`, and `L = A T`."""

    @staticmethod
    def transform(matrix: Array) -> Array:
        """What the unrotated loadings are multiplied by."""
        return matrix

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
        """Turn each pair of factors in inverse proportion to their sizes."""
        return matrix @ (2 * matrix.T @ gradient / (sizes + sizes[:, None]))


class Oblique:
    """T has unit columns, `L = A inv(T')` and `Phi = T'T`."""

    @staticmethod
    def transform(matrix: Array) -> Array:
        return inverse_transpose(matrix)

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


def geometry(oblique: bool) -> type[Oblique] | type[Orthogonal]:
    return Oblique if oblique else Orthogonal
