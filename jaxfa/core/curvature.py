"""A cheap guess at the Hessian of fitting `A A'` plus a diagonal, shared by the extraction methods.

The Gauss-Newton equations couple the loadings to the uniquenesses. With the loadings eliminated, the
uniquenesses' block is `(I - P)**2` elementwise, where P projects onto the columns of A. Keeping only its
diagonal leaves a few thin products, and takes a case that is heading for its bound straight there.
"""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from jaxfa.core.linalg import epsilon, identity, inverse, row_dots


class Span(NamedTuple):
    """The column space of some loadings."""

    loadings: Array
    inverse_gram: Array
    dual: Array

    @classmethod
    def of(cls, loadings: Array) -> Self:
        inverse_gram = inverse(loadings.T @ loadings + epsilon(loadings) ** 0.5 * identity(loadings))
        return cls(loadings, inverse_gram, loadings @ inverse_gram)

    def solve(self, gradient: Array) -> Array:
        """The Gauss-Newton step for the loadings while the diagonal stays as it is."""
        return self._halve_within(gradient @ self.inverse_gram)

    def response(self, diagonal: Array) -> Array:
        """`solve(diagonal * loadings)`: how the loadings absorb a change in the diagonal."""
        return self._halve_within(diagonal * self.dual)

    def diagonal_step(self, gradient: Array, least_freedom: float) -> Array:
        """The step for the diagonal, given its gradient with the loadings eliminated."""
        freedom = 1 - row_dots(self.loadings, self.dual)
        return 2 * gradient / jnp.maximum(freedom, least_freedom) ** 2

    def _halve_within(self, step: Array) -> Array:
        # A move within the span changes A A' twice over, through A and through A'.
        return step - self.dual @ (self.loadings.T @ step / 2)
