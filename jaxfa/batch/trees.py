"""Records of NumPy arrays whose first axis runs over problems."""

from collections.abc import Sequence
from typing import Any, TypeVar

import jax
import numpy as np

Tree = TypeVar("Tree")


def length(tree: Any) -> int:
    return len(jax.tree.leaves(tree)[0])


def take(tree: Tree, index: Any) -> Tree:
    return jax.tree.map(lambda leaf: leaf[index], tree)


def put(tree: Tree, index: Any, replacement: Tree) -> Tree:
    """A copy with some problems replaced."""
    tree = jax.tree.map(np.array, tree)
    for whole, part in zip(jax.tree.leaves(tree), jax.tree.leaves(replacement), strict=True):
        whole[index] = part
    return tree


def repeat(tree: Tree, count: int) -> Tree:
    """One problem as `count` problems, without a copy."""
    return jax.tree.map(lambda leaf: np.broadcast_to(leaf, (count, *np.shape(leaf))), tree)


def concatenate(trees: Sequence[Tree]) -> Tree:
    return trees[0] if len(trees) == 1 else jax.tree.map(lambda *leaves: np.concatenate(leaves), *trees)
