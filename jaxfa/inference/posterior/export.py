"""Chains for ArviZ, which is optional."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from jaxfa.errors import InputError
from jaxfa.results.base import Labels


def to_arviz(labels: Labels, by_chain: Callable[[str], np.ndarray], transitions: dict[str, np.ndarray]) -> Any:
    try:
        import arviz
    except ImportError:
        raise InputError("This needs ArviZ. Install it with: pip install 'jaxfa[arviz]'") from None
    coordinates: dict[str, list] = {}
    dimensions: dict[str, list[str]] = {}
    for quantity in labels.QUANTITIES:
        names = dimensions[quantity] = []
        for axis in labels.axes(quantity):
            name = "parameter" if axis.nlevels > 1 else str(axis.name)
            names.append(f"other_{name}" if name in names else name)
            coordinates[names[-1]] = flattened(axis)
    groups = {"posterior": {name: by_chain(name) for name in labels.QUANTITIES}, "sample_stats": transitions}
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(**groups, coords=coordinates, dims=dimensions)
    return arviz.from_dict(groups, coords=coordinates, dims=dimensions)


def flattened(index: pd.Index) -> list:
    """With one label for each row, such as `f =~ x1`."""
    return [" ".join(map(str, row)).strip() for row in index] if index.nlevels > 1 else list(index)
