"""Errors and intervals for anything that has been computed on each bootstrap replicate."""

from collections import namedtuple
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxfa import batch
from jaxfa.display.cells import Style
from jaxfa.display.report import Report
from jaxfa.errors import InputError, choice
from jaxfa.inference.debiasing import Correction
from jaxfa.inference.intervals import Degrees, Empirical, Interval, tails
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
    degrees: Degrees = field(default_factory=Degrees)
    probed: Any = None  # its values at the probes that debias an interval

    @cached_property
    def se(self) -> Any:
        return self._summary(lambda values, *_: np.nanstd(values, axis=0, ddof=1))

    @property
    def usual_method(self) -> str:
        return "percentile" if self.probed is None else "debiased"

    def interval(self, level: float = 0.95, *, method: str | None = None) -> Interval:
        method = choice("interval", method or "auto", ("auto", self.usual_method, "percentile", "normal"))
        method = self.usual_method if method == "auto" else method
        self.degrees.require_enough()
        lower, upper = (self._summary(partial(self._limit, method, probability)) for probability in tails(level))
        return Interval(lower, upper, level, method)

    def _limit(self, method: str, probability: float, values: np.ndarray, estimate: Any, probed: Any) -> np.ndarray:
        if method == "normal":
            return estimate + self.degrees.critical_value(probability) * np.nanstd(values, axis=0, ddof=1)
        quantile = Empirical(estimate, values, np.ones(len(values))).quantile(probability)
        if method == "percentile":
            return self.degrees.widened(estimate, quantile, probability)
        reach = quantile - np.nanmean(values, axis=0)
        return Correction.of(estimate, probed).about_replicates(estimate, reach, self.degrees, probability)

    def _summary(self, function: Callable[..., np.ndarray]) -> Any:
        def of_leaf(values: np.ndarray, estimate: Any, probed: Any) -> Any:
            enough = np.isfinite(values).sum(axis=0) >= max(len(values) / 2, 2)
            return frozen(np.where(enough, function(np.where(enough, values, 0), estimate, probed), np.nan))[()]

        probed = self.replicates if self.probed is None else self.probed
        return jax.tree.map(of_leaf, self.replicates, self.estimate, probed)

    def to_frame(self, *, level: float = 0.95, method: str | None = None) -> pd.DataFrame:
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
        return Report("", tables={f"With 95% {self.usual_method} intervals": style.table(self.to_frame(), more=1)})
