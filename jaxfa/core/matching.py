"""The best one-to-one pairing of rows with columns, by the Hungarian method (Kuhn, 1955).

It works on masks and never on indices, so that it runs side by side in lanes and under any sharding.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxfa.linalg import namespace, while_loop


class _State(NamedTuple):
    pairs: Array
    slack: Array  # what each cell's gain lacks of its row's and column's prices; zero in every pair
    tree: Array  # of cells without slack, grown from a row that has no pair


def favourites(gain: Array) -> Array:
    """Each column's best row. Where no two share one, that is the best pairing."""
    return namespace(gain).arange(gain.shape[-1])[:, None] == gain.argmax(axis=-2, keepdims=True)


def best_pairing(gain: Array) -> Array:
    """The cells of a finite square matrix, one in each row and column, whose sum is largest."""
    wanted = favourites(gain)
    initial = _State(_first_in_rows(wanted), gain.max(axis=0) - gain, jnp.zeros_like(wanted))
    return while_loop(lambda state: ~state.pairs.any(axis=1).all(), _grown, initial).pairs


def _first_in_rows(cells: Array) -> Array:
    return cells & (jnp.arange(cells.shape[-1]) == cells.argmax(axis=-1, keepdims=True))


def _grown(state: _State) -> _State:
    """Reach one more column. If it has no pair, the path to it gives one more."""
    pairs, slack, tree = state
    columns = tree.any(axis=0)
    rows = (_first_in_rows(~pairs.any(axis=1)) | (pairs & columns).any(axis=1))[:, None]
    leaving = jnp.where(rows & ~columns, slack, jnp.inf)
    least = leaving.min()
    edge = _first_in_rows((leaving == least).ravel()).reshape(leaving.shape)
    tree, slack = tree | edge, slack - least * rows + least * columns
    is_free = ~(edge & pairs.any(axis=0)).any()

    def swapped(path: tuple[Array, Array]) -> tuple[Array, Array]:
        pairs, column = path
        row = (tree & column).any(axis=1, keepdims=True)
        return jnp.where(row, column, pairs), (pairs & row).any(axis=0)

    pairs, _ = while_loop(lambda path: path[1].any(), swapped, (pairs, edge.any(axis=0) & is_free))
    return _State(pairs, slack, tree & ~is_free)
