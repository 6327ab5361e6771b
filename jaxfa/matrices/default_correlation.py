"""Which correlation suits some data, where the user has named none."""

from typing import NamedTuple

import numpy as np

from jaxfa.data.sample import Sample
from jaxfa.errors import listed
from jaxfa.limits import MOST_CATEGORIES
from jaxfa.matrices.estimation import CORRELATIONS

ROWS_TO_GLANCE_AT = 100  # enough to show that most data is not binary, without counting every value


class Choice(NamedTuple):
    correlation: str
    ordinal: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def default_correlation(sample: Sample, *, pearson_for: str = "") -> Choice:
    """Ordered categories are ordinal, and so are binary columns if no column is continuous.

    Args:
        pearson_for: Any option that needs Pearson's correlations, in words.
    """
    ordered = np.isin(sample.variables, list(sample.coding.categories))
    if not are_binary(sample.values[:ROWS_TO_GLANCE_AT, ~ordered]) and not ordered.any():
        return Choice("pearson")
    counts = sample.distinct_counts.to_numpy()
    ordinal = ordered & (counts <= MOST_CATEGORIES)
    if (ordinal | (counts == 2)).all():
        kind, ordinal = "tetrachoric" if (counts == 2).all() else "polychoric", np.ones_like(ordinal)
    elif ordinal.any():
        kind = "mixed"
    else:
        return Choice("pearson")

    names = tuple(name for name, chosen in zip(sample.variables, ordinal, strict=True) if chosen)
    subject = f"The answers in {listed(names)}" if kind == "mixed" else "The items"
    nature = "binary" if kind == "tetrachoric" else "ordered categories"
    if sample.missing == "fiml":
        pearson_for = "missing='fiml'"
    if pearson_for:
        note = f"{subject} are {nature}, but were analysed as continuous scores, as {pearson_for} requires."
        return Choice("pearson", (), (note,))
    note = (
        f"{subject} are {nature}, so they were analysed as ordinal, by {CORRELATIONS[kind]}. "
        f"Set correlation to {kind!r} to confirm that, or to 'pearson' to take them as scores."
    )
    return Choice(kind, names, (note,))


def are_binary(values: np.ndarray) -> bool:
    rises = np.diff(np.sort(values, axis=0), axis=0) > 0  # missing values sort last, and are no rise
    return bool((rises.sum(axis=0) <= 1).all())
