"""Errors and intervals for anything that has been computed on each bootstrap replicate."""

from collections import namedtuple
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxfa import batch
from jaxfa.display.cells import Style
from jaxfa.display.report import Report
from jaxfa.errors import InputError, choice
from jaxfa.inference.intervals import Empirical, Interval, critical_value, tails
from jaxfa.linalg import full_precision
from jaxfa.results.base import frozen
from jaxfa.results.printing import Printed

REPLICATES_AT_ONCE = 1024


@cache
def _record(names: tuple[str, ...]) -> Callable[..., tuple]:
    return namedtuple("Replicate", names)


def evaluated(function: Callable[[Any], Any], quantities: dict[str, np.ndarray], layout: batch.Layout) -> Any:
    """Uncompiled, since a compiled function would keep the old value of any outside variable that it reads."""

    @full_precision
    def as_floats(replicate: Any) -> Any:
        return jax.tree.map(lambda leaf: jax.numpy.asarray(leaf, layout.dtype), function(replicate))

    replicates = _record(tuple(quantities))(**quantities)
    parts = batch.blocks(np.arange(batch.length(replicates)), REPLICATES_AT_ONCE)
    try:
        with batch.using(batch.placement()), layout.precision():
            blocks = [jax.vmap(as_floats)(batch.take(replicates, part)) for part in parts]
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise InputError(
            f"JAX cannot trace the statistic ({type(error).__name__}). Use jax.numpy in place of numpy or math, "
            "and jax.numpy.where in place of `if` or a boolean index."
        ) from error
    if not jax.tree.leaves(blocks):
        raise InputError("The statistic must return a number, an array, or a tuple or dict of them.")
    return batch.concatenate(jax.tree.map(np.asarray, blocks))


@dataclass(frozen=True, eq=False, repr=False)
class Statistic(Printed):
    """A number, an array, or a record of them. `se` and the limits have the same form, and `replicates` an axis more.

    A cell that is NaN in over half of the replicates has no error or interval.
    """

    estimate: Any
    replicates: Any

    @cached_property
    def se(self) -> Any:
        return self._summary(lambda values: np.nanstd(values, axis=0, ddof=1))

    def interval(self, level: float = 0.95, *, method: str = "percentile") -> Interval:
        method = choice("interval", method, ("percentile", "normal"))
        lower, upper = (self._limit(probability, method) for probability in tails(level))
        return Interval(lower, upper, level, method)

    def _limit(self, probability: float, method: str) -> Any:
        if method == "percentile":
            return self._summary(
                lambda values: Empirical(values[0], values, np.ones(len(values))).quantile(probability)
            )
        return jax.tree.map(lambda estimate, se: estimate + critical_value(probability) * se, self.estimate, self.se)

    def _summary(self, function: Callable[[np.ndarray], np.ndarray]) -> Any:
        def of_leaf(values: np.ndarray) -> Any:
            enough = np.isfinite(values).sum(axis=0) >= max(len(values) / 2, 2)
            return frozen(np.where(enough, function(np.where(enough, values, 0)), np.nan))[()]

        return jax.tree.map(of_leaf, self.replicates)

    def to_frame(self, *, level: float = 0.95, method: str = "percentile") -> pd.DataFrame:
        """A row for each number, named by its place."""
        lower, upper, *_ = self.interval(level, method=method)
        parts = {"estimate": self.estimate, "se": self.se, "lower": lower, "upper": upper}
        names = [
            (jax.tree_util.keystr(path, simple=True, separator=".") or "value") + (str(list(cell)) if cell else "")
            for path, leaf in jax.tree.leaves_with_path(self.estimate)
            for cell in np.ndindex(np.shape(leaf))
        ]
        columns = {
            name: np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(part)]) for name, part in parts.items()
        }
        return pd.DataFrame(columns, pd.Index(names, name="statistic"))

    def report(self, style: Style) -> Report:
        return Report("", tables={"With 95% percentile intervals": style.table(self.to_frame(), more=1)})
