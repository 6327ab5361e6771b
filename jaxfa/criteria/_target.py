"""Rotation to a full, partial or weighted target (Browne, 1972)."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfa.criteria.criterion import Criterion, Symmetry, numbers
from jaxfa.errors import InputError


def target(matrix: Any, weights: Any = None) -> Criterion:
    """The sum of `weights * (L - matrix)**2` over the cells of `matrix` that are not NaN.

    The solution keeps the target's column order, and the sign of any column with a nonzero cell.
    A labelled frame is matched to the variables by name, and its columns name the factors.
    """
    cells = numbers("The target", matrix)
    if cells.ndim != 2:
        raise InputError("The target must be a variables x factors matrix of numbers, with NaN where free.")
    variables, factors = _labels(matrix, "index"), _labels(matrix, "columns")
    importance = np.ones(cells.shape)
    if weights is not None:
        if variables and _labels(weights, "index") and _labels(weights, "columns"):
            weights = weights.reindex_like(matrix)
        importance = numbers("The target's weights", weights)
    if importance.shape != cells.shape:
        raise InputError(f"The weights have shape {importance.shape}, but the target has {cells.shape}.")
    xp = np if isinstance(cells, np.ndarray) and isinstance(importance, np.ndarray) else jnp
    importance = xp.where(xp.isnan(cells), 0.0, importance)
    cells = xp.where(importance > 0, cells, 0.0)
    if xp is np and not (np.isfinite(cells + importance).all() and (importance >= 0).all() and importance.any()):
        raise InputError("A target needs some specified cells, with finite values and weights of zero or more.")
    return Criterion(
        "target",
        _value,
        {"cells": cells, "weights": importance},
        Symmetry(groups=np.arange(cells.shape[1]), flippable=~cells.any(axis=0)),
        starts=128,
        by_cell=True,
        variables=variables,
        factors=factors,
    )


def _value(loadings: Array, phi: Array, cells: Array, weights: Array) -> Array:
    return (weights * (loadings - cells) ** 2).sum()


def _labels(frame: Any, axis: str) -> tuple[str, ...] | None:
    """A frame's labels along an axis, unless they are only its default positions."""
    if not hasattr(frame, "reindex_like"):
        return None
    labels = list(getattr(frame, axis, []))
    return None if labels == list(range(len(labels))) else tuple(map(str, labels))
