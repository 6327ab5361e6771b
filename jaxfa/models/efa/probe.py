"""Learning what we need about a user's own criterion by running it."""

from dataclasses import replace
from typing import Any

import numpy as np
from jax import Array

from jaxfa import batch
from jaxfa.criteria import Criterion, Symmetry
from jaxfa.criteria._traced import Precision, TracedFunction, traced
from jaxfa.errors import InputError

# A penalty may act only on large loadings or only on small ones, so the trials span both.
SIZES = (0.03, 0.3, 1, 1, 3, 3, 30)


def probed(criterion: Criterion, shape: tuple[int, int], layout: batch.Layout) -> Criterion:
    """Check a user's function, and find which swaps and sign changes leave its value as it is."""
    # A search among rival minima is in float64, whatever the fit's own precision.
    precisions = (Precision(dtype, dtype == "float64") for dtype in dict.fromkeys((layout.dtype, "float64")))
    criterion = traced(criterion, shape, *precisions)
    if not isinstance(criterion.function, TracedFunction):
        return criterion
    random, factors = np.random.default_rng(0), shape[1]
    loadings = random.uniform(-1, 1, shape) / factors**0.5
    skew = np.eye(factors) + random.uniform(-0.3, 0.3, (factors, factors)) / factors**0.5
    skew /= np.linalg.norm(skew, axis=0)
    left, right = np.triu_indices(factors, 1)
    orders = np.tile(np.arange(factors), (1 + factors + len(left), 1))
    swaps = np.arange(len(left)) + 1 + factors
    orders[swaps, left], orders[swaps, right] = right, left
    signs = np.ones(orders.shape)
    signs[1 : 1 + factors] -= 2 * np.eye(factors)
    # The last trial halves the first factor, which only a bifactor criterion does not notice.
    orders, signs = np.vstack([orders, orders[0]]), np.vstack([signs, np.where(orders[0], 1, 0.5)])
    same = np.ones(len(orders), bool)
    for attempt, size in enumerate((0, *SIZES)):
        point = loadings if attempt == 0 else random.uniform(-size, size, shape)
        values: Any = batch.apply(_moved_value, (orders, signs), (criterion, point, skew.T @ skew), layout)
        if attempt == 0 and not np.isfinite(values).all():
            raise InputError(
                f"The criterion {criterion.name} returned NaN or infinity. "
                "Check it for logs, roots or divisions of values that can be zero or negative."
            )
        same &= np.isclose(values, values[0], rtol=1000 * np.finfo(values.dtype).eps, atol=0, equal_nan=True)
    groups = np.arange(factors)
    np.minimum.at(groups, right[same[swaps]], left[same[swaps]])
    general = factors > 2 and same[-1] and (groups[1:] == 1).all()
    symmetry = Symmetry(groups, same[1 : 1 + factors], bool(general), bool(same[:-1].all()))
    return replace(criterion, symmetry=symmetry.as_floats())


def _moved_value(order: Array, signs: Array, criterion: Criterion, loadings: Array, phi: Array) -> Array:
    return criterion(loadings[:, order] * signs, phi[order][:, order] * signs * signs[:, None])
