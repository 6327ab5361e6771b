"""How a rotation follows the unrotated loadings and the criterion's parameters, and the criterion's Hessian there."""

from functools import partial

import jax.numpy as jnp
from jax import Array

from jaxfa.core.derivatives.implicit import hessian, newton_step, pseudo_inverse
from jaxfa.core.geometry import Geometry
from jaxfa.criteria import Criterion
from jaxfa.linalg import full_precision


def follow_matrix(space: Geometry, matrix: Array, weighted: Array, criterion: Criterion) -> Array:
    """`weighted` is the unrotated loadings as the criterion sees them."""
    size = space.dimension(len(matrix))
    step = newton_step(partial(_value_nearby, space, matrix), size, pseudo_inverse, weighted, criterion)
    return space.nearby(matrix, step)


@full_precision
def curvatures(space: Geometry, matrix: Array, weighted: Array, criterion: Criterion) -> Array:
    """The eigenvalues of the criterion's Hessian on the manifold, at a stationary point, lowest first."""
    size = space.dimension(len(matrix))
    return jnp.linalg.eigvalsh(hessian(partial(_value_nearby, space, matrix), size, weighted, criterion))


def _value_nearby(space: Geometry, matrix: Array, coordinates: Array, weighted: Array, criterion: Criterion) -> Array:
    moved = space.nearby(matrix, coordinates)
    return criterion(weighted @ space.transform(moved), space.phi(moved))
