"""Rotation to a full, partial or weighted target (Browne, 1972), for the loadings or for Phi."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfa.criteria.criterion import MANY_STARTS, Criterion, Symmetry, numbers
from jaxfa.errors import InputError


def target(matrix: Any, weights: Any = None) -> Criterion:
    """The sum of `weights * (L - matrix)**2` over the cells of `matrix` that are not NaN.

    In a target of booleans, True is free and False is zero.
    The solution keeps the target's column order, and the sign of any column with a nonzero cell.
    A labelled frame is matched to the variables by name, and its columns name the factors.
    """
    variables, factors = _labels(matrix, "index"), _labels(matrix, "columns")
    cells, importance = _specified(matrix, weights, "variables x factors")
    return Criterion(
        "target",
        _loadings_distance,
        {"cells": cells, "weights": importance},
        Symmetry(groups=np.arange(cells.shape[1]), flippable=~cells.any(axis=0)).as_floats(),
        starts=MANY_STARTS,
        allows_padding=True,
        target_of="loadings",
        variables=variables,
        factors=factors,
    )


def phi_target(matrix: Any, weights: Any = None) -> Criterion:
    """The sum of `weights * (Phi - matrix)**2` over the cells off the diagonal that are not NaN.

    Add it to a criterion of the loadings (Zhang, Hattori, Trichtinger and Wang, 2019).
    """
    cells, importance = _specified(matrix, weights, "factors x factors")
    if len(cells) != cells.shape[1]:
        raise InputError(f"A target for Phi must be square, but this is {len(cells)} x {cells.shape[1]}.")
    off_diagonal = 1 - np.eye(len(cells))
    cells = cells * off_diagonal
    flippable = ~(cells.any(axis=0) | cells.any(axis=1))
    return Criterion(
        "phi-target",
        _phi_distance,
        {"cells": cells, "weights": importance * off_diagonal},
        Symmetry(groups=np.arange(len(cells)), flippable=flippable, complete=False).as_floats(),
        starts=MANY_STARTS,
        allows_padding=True,
        target_of="phi",
        factors=_labels(matrix, "columns"),
    )


def _specified(matrix: Any, weights: Any, shape: str) -> tuple[Any, Any]:
    """A target's cells and their weights, both zero where it is free."""
    cells = numbers("The target", _true_as_free(matrix))
    if cells.ndim != 2:
        raise InputError(f"The target must be a {shape} matrix of numbers, with NaN where free.")
    importance = np.ones(cells.shape)
    if weights is not None:
        if _labels(matrix, "index") and _labels(weights, "index") and _labels(weights, "columns"):
            weights = weights.reindex_like(matrix)
        importance = numbers("The target's weights", weights)
    if importance.shape != cells.shape:
        raise InputError(f"The weights have shape {importance.shape}, but the target has {cells.shape}.")
    xp = np if isinstance(cells, np.ndarray) and isinstance(importance, np.ndarray) else jnp
    importance = xp.where(xp.isnan(cells), 0.0, importance)
    cells = xp.where(importance > 0, cells, 0.0)
    if xp is np and not (np.isfinite(cells + importance).all() and (importance >= 0).all() and importance.any()):
        raise InputError("A target needs some specified cells, with finite values and weights of zero or more.")
    return cells, importance


def _true_as_free(matrix: Any) -> Any:
    if isinstance(matrix, jax.core.Tracer):
        return jnp.where(matrix, np.nan, 0.0) if matrix.dtype == bool else matrix
    cells = np.array(matrix.astype(object) if hasattr(matrix, "reindex_like") else matrix, object)
    is_true = np.vectorize(lambda cell: cell is True or cell is np.True_, [bool])
    return np.where(is_true(cells), np.nan, cells)


def _phi_distance(loadings: Array, phi: Array, cells: Array, weights: Array) -> Array:
    return (weights * (phi - cells) ** 2).sum()


def _loadings_distance(loadings: Array, phi: Array, cells: Array, weights: Array) -> Array:
    return (weights * (loadings - cells) ** 2).sum()


def _labels(frame: Any, axis: str) -> tuple[str, ...] | None:
    """A frame's labels along an axis, unless they are only its default positions."""
    if not hasattr(frame, "reindex_like"):
        return None
    labels = list(getattr(frame, axis, []))
    return None if labels == list(range(len(labels))) else tuple(map(str, labels))
