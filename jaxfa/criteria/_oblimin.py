"""The direct oblimin family (Jennrich and Sampson, 1966)."""

from jax import Array

from jaxfa.criteria.criterion import Criterion, parameter


def oblimin(gamma: float = 0.0) -> Criterion:
    """Sum over j != l of `sum_i Q_ij Q_il - (gamma / p) (sum_i Q_ij) (sum_i Q_il)`, with `Q = L**2`.

    SPSS calls gamma "delta". Zero is quartimin. Larger values give more correlated factors, and from
    about 0.5 the factors may collapse into one.
    """
    return Criterion("oblimin", _value, {"gamma": parameter("gamma", gamma)})


def _value(loadings: Array, phi: Array, gamma: Array) -> Array:
    squares = loadings**2
    columns = squares.sum(axis=0)
    return distinct_products(squares, axis=1) - gamma / len(loadings) * distinct_products(columns, axis=0)


def distinct_products(values: Array, axis: int) -> Array:
    """The sum of the products of all ordered pairs of distinct entries along an axis."""
    return (values.sum(axis) ** 2).sum() - (values**2).sum()
