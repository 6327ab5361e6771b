"""A cheap guess at the Hessian of fitting `A A'` plus a diagonal, shared by the extraction methods.

The Gauss-Newton equations couple the loadings to the uniquenesses. With the loadings eliminated, the
uniquenesses' block is `(I - P)**2` elementwise, where P projects onto the columns of A. Keeping only its
diagonal leaves a few thin products, and takes a case that is heading for its bound straight there.
"""

import jax.numpy as jnp
from jax import Array

from jaxfa.core.linalg import epsilon, identity, inverse, row_dots


def gauss_newton_step(
    loadings: Array, gradient: Array, by_diagonal: Array | float, free: Array, *, whitened: bool
) -> tuple[Array, Array]:
    """Scaled gradients for the loadings, and for the column of the diagonal where it is `free`.

    `whitened` says that the variables have unit unique variance, and that the residuals are weighted by the
    model's inverse, as in Fisher scoring.
    """
    inverse_gram = inverse(loadings.T @ loadings + epsilon(loadings) ** 0.5 * identity(loadings))
    dual, within = loadings @ inverse_gram, loadings.T @ gradient
    # A move within the span changes A A' twice over, through A and through A'. Hence the halves.
    absorbed = row_dots(gradient - dual @ (within / 2), dual)
    freedom = jnp.maximum(1 - row_dots(loadings, dual), 1e-3 if whitened else 0.03)
    diagonal = jnp.where(free, 2 * (by_diagonal - absorbed) / freedom**2, 0)
    response = diagonal * dual
    step = gradient @ inverse_gram - response
    turn = inverse_gram @ (loadings.T @ response - within @ inverse_gram)
    if whitened:
        step, turn = step + gradient, turn + within
    return step + loadings @ (turn / 2), diagonal
