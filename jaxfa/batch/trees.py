"""Records of arrays whose first axis runs over problems."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxfa.batch.devices import may_wait
from jaxfa.linalg import AnyArray, namespace


def length(tree: Any) -> int:
    return len(jax.tree.leaves(tree)[0])


def take[Tree](tree: Tree, index: Any) -> Tree:
    if isinstance(index, np.ndarray) and not may_wait():
        return _take_on_device(tree, index)
    return jax.tree.map(lambda leaf: leaf[index], tree)


def put[Tree](tree: Tree, index: Any, replacement: Tree) -> Tree:
    """A copy with some problems replaced."""
    if not may_wait():
        return _put_on_device(tree, index, replacement)
    tree = jax.tree.map(np.array, tree)
    for whole, part in zip(jax.tree.leaves(tree), jax.tree.leaves(replacement), strict=True):
        whole[index] = part
    return tree


@jax.jit
def _take_on_device[Tree](tree: Tree, index: jax.Array) -> Tree:
    return jax.tree.map(lambda leaf: leaf[index], tree)


@jax.jit
def _put_on_device[Tree](tree: Tree, index: jax.Array, replacement: Tree) -> Tree:
    return jax.tree.map(lambda whole, part: whole.at[index].set(part), tree, replacement)


def where[Tree](condition: AnyArray, chosen: Tree, other: Tree) -> Tree:
    """Each problem from one record or the other, wherever the arrays are."""
    if isinstance(condition, np.ndarray) and condition.all():
        return chosen

    def choose(one: AnyArray, another: AnyArray) -> AnyArray:
        new_axes = [None] * (one.ndim - condition.ndim)
        return namespace(one).where(condition[(..., *new_axes)], one, another)

    return jax.tree.map(choose, chosen, other)


def padded[Tree](tree: Tree, size: int, *, repeated_to: int = 0) -> Tree:
    """Lengthened with zeros; but up to `repeated_to`, with the last problem."""

    def pad(leaf: np.ndarray) -> np.ndarray:
        whole = np.zeros((size, *leaf.shape[1:]), leaf.dtype)
        whole[: len(leaf)], whole[len(leaf) : repeated_to] = leaf, leaf[-1]
        return whole

    return tree if length(tree) == size else jax.tree.map(pad, tree)


def cast[Tree](tree: Tree, dtype: str) -> Tree:
    """With its real numbers in this precision."""
    return jax.tree.map(lambda leaf: np.asarray(leaf, dtype if leaf.dtype.kind == "f" else None), tree)


def concatenate[Tree](trees: Sequence[Tree]) -> Tree:
    return trees[0] if len(trees) == 1 else jax.tree.map(lambda *leaves: np.concatenate(leaves), *trees)


def blocks(numbers: np.ndarray, size: int) -> list[np.ndarray]:
    return [numbers[first : first + size] for first in range(0, len(numbers), size)]
