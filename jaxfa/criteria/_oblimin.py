"""The direct oblimin family (Jennrich and Sampson, 1966)."""

from jax import Array

from jaxfa.criteria.criterion import Criterion, Used, parameter


def oblimin(gamma: float = 0.0) -> Criterion:
    """Sum over j != l of `sum_i Q_ij Q_il - (gamma / p) (sum_i Q_ij) (sum_i Q_il)`, with `Q = L**2`.

    SPSS calls gamma "delta". Zero is quartimin. Larger values give more correlated factors, and from
    about 0.5 the factors may collapse into one.
    """
    return Criterion("oblimin", _value, {"gamma": parameter("gamma", gamma)}, allows_padding=True)


def _value(loadings: Array, phi: Array, gamma: Array, used: Used | None = None) -> Array:
    squares, variables = loadings**2, (used or loadings.shape)[0]
    columns = squares.sum(axis=0)
    return distinct_products(squares, axis=1) - gamma / variables * distinct_products(columns, axis=0)


def distinct_products(values: Array, axis: int) -> Array:
    """The sum of the products of all ordered pairs of distinct entries along an axis."""
    return (values.sum(axis) ** 2).sum() - (values**2).sum()
