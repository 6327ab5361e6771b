"""A cheap guess at the Hessian of fitting `A A'` plus a diagonal, shared by the extraction methods.

The Gauss-Newton equations couple the loadings to the uniquenesses. With the loadings eliminated, the
uniquenesses' block is `(I - P)**2` elementwise, where P projects onto the columns of A. Keeping only its
diagonal leaves a few thin products, and takes a case that is heading for its bound straight there.

The extraction solvers work on `axes`, which is A': XLA is slow to multiply by a transpose on the left.
"""

import jax.numpy as jnp
from jax import Array

from jaxfa.linalg import column_dots, epsilon, inverse

# Floors on the diagonal of I - P, whose square divides the step.
LEAST_FREEDOM, LEAST_WHITENED_FREEDOM = 0.03, 1e-3


def gauss_newton_step(
    axes: Array, gradient: Array, by_diagonal: Array | float, free: Array, *, whitened: bool
) -> tuple[Array, Array]:
    """Scaled gradients for the axes, and for the diagonal where it is `free`.

    `whitened` says that the variables have unit unique variance, and that the residuals are weighted by the
    model's inverse, as in Fisher scoring.
    """
    inverse_gram = inverse(axes @ axes.T + epsilon(axes) ** 0.5 * jnp.eye(len(axes), dtype=axes.dtype))
    dual, within = inverse_gram @ axes, gradient @ axes.T
    # A move within the span changes A A' twice over, through A and through A'. Hence the halves.
    absorbed = column_dots(gradient - within / 2 @ dual, dual)
    floor = max(LEAST_WHITENED_FREEDOM, 100 * epsilon(axes) ** 0.5) if whitened else LEAST_FREEDOM
    freedom = jnp.maximum(1 - column_dots(axes, dual), floor)
    diagonal = jnp.where(free, 2 * (by_diagonal - absorbed) / freedom**2, 0)
    response = diagonal * dual
    step = inverse_gram @ gradient - response
    mixing = (response @ axes.T - inverse_gram @ within) @ inverse_gram
    if whitened:
        step, mixing = step + gradient, mixing + within
    return step + mixing / 2 @ axes, diagonal
