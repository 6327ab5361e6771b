"""Which items of a scale count negatively in its sum."""

from collections.abc import Sequence

import numpy as np

from jaxfa.linalg import descending_eigh

TIE = 1e-9


def item_keys(correlations: np.ndarray, names: Sequence[str], loadings: np.ndarray | None = None) -> np.ndarray:
    """1 or -1 for each item, such that each correlates positively with the keyed sum of the others.

    The sum points the way of the factor whose `loadings` are given. Without them as few items as possible are
    reversed, and on a balanced scale the half that correlates less with the rest.

    >>> correlations = np.array([[1, -0.5, 0.4], [-0.5, 1, -0.3], [0.4, -0.3, 1]])
    >>> item_keys(correlations, ["a", "b", "c"])
    array([ 1., -1.,  1.])
    """
    by_name = np.argsort(names)  # so that ties fall the same way in any order of the columns
    others = correlations[np.ix_(by_name, by_name)] * (1 - np.eye(len(names)))
    keys = np.where(descending_eigh(others)[1][:, 0] < 0, -1.0, 1.0)
    # Each reversal raises the variance of the sum, so this ends.
    while (with_rest := keys * (others @ keys)).min() < -TIE:
        keys[with_rest.argmin()] *= -1
    by_factor = 0.0 if loadings is None else keys @ loadings[by_name]
    direction = next(vote for vote in (by_factor, keys.sum(), keys @ with_rest, keys[0]) if abs(vote) > TIE)
    return np.sign(direction) * keys[np.argsort(by_name)]
