"""How an estimate bends under sampling error, and the limits that allow for it. Every kind of interval shares this.

Draws of the sampling error are added to the sample's statistics and taken from them, at two sizes, and the model is
fitted again. Half the sum of an opposite pair is a second difference, which gives the bias, and half their difference
is a first one. How both change with the size tells what they were before the sample had its own error.
docs/coverage.md has the formulas, and the simulations that set the constants.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from jaxfa import batch
from jaxfa.core.status import usable
from jaxfa.inference import driver
from jaxfa.inference.intervals import Degrees
from jaxfa.inference.model import Effort, Model
from jaxfa.inference.run import Run
from jaxfa.resampling.resamples import Resamples

DRAWS = 64
SMALLER = 0.7  # the second size, in standard errors
MOVES = np.array([1, -1, SMALLER, -SMALLER])

MOST_FADING, FADING_POWER = 1.16, 3  # of the bias, from the smaller size to the larger
LEAST_SLOPE, SLOPE_POWER = 0.75, 0.7
MOST_SKEW, SKEW_WEIGHT = 0.5, 0.9
DOUBT_WEIGHT = 1.25  # the standard error of an extrapolated bias, over the length of the extrapolation
ALLOWANCE = 1.04  # for the noise in a standard error

Errors = Callable[[np.ndarray], Any]  # from their numbers to a stack of draws of the error in the statistics


def drawn_errors(model: Model, resamples: Resamples, sample: Any) -> Errors:
    """How far some resamples lie from the sample. One that has no statistics lies nowhere, and is left out later."""

    def errors(numbers: np.ndarray) -> Any:
        drawn: Any = model.statistics(resamples, numbers)
        return batch.take(_with_real_parts(np.subtract, drawn, sample), usable(drawn.status))

    return errors


def combined_errors(differences: Any, coefficients: np.ndarray) -> Errors:
    """From replicates that were laid out: with random signs, their weighted sum has the sampling variance."""
    mixtures = np.random.default_rng(0).choice([-1, 1], (DRAWS, len(coefficients))) * np.sqrt(coefficients)

    def errors(numbers: np.ndarray) -> Any:
        like = batch.take(differences, np.zeros_like(numbers))
        return _with_real_parts(lambda _, each: np.tensordot(mixtures[numbers], each, 1), like, differences)

    return errors


def probes(model: Model, sample: Any, errors: Errors, run: Run) -> Any:
    """The parameters after each of `MOVES` along each draw, in one stack. None if too few draws gave all four."""

    def work(numbers: np.ndarray) -> list:
        if not (count := batch.length(drawn := errors(numbers))):
            return []
        moved = [_with_real_parts(lambda error, own, by=by: own + by * error, drawn, sample) for by in MOVES]
        refits = driver.refit(model, batch.concatenate(moved), Effort())
        places = np.arange(len(MOVES) * count).reshape(len(MOVES), count).T
        return [batch.take(refits.parameters, places[usable(refits.status)[places].all(axis=1)].ravel())]

    with batch.using(run.device):
        size = max(model.at_once // len(MOVES), 1)
        chunks = batch.each_chunk(work, np.arange(DRAWS), size, **run.pace("Intervals"))
        found = [part for _, parts in chunks for part in parts]
    return batch.concatenate(found) if sum(map(batch.length, found)) >= len(MOVES) * DRAWS / 4 else None


def _with_real_parts(function: Callable, stack: Any, other: Any) -> Any:
    """A function of the real numbers that both hold. Codes, flags and anything else stay as in the stack."""

    def apply(own: Any, theirs: Any) -> Any:
        return own if own is None or theirs is None or own.dtype.kind != "f" else function(own, theirs)

    with np.errstate(invalid="ignore"):  # in a resample that has no statistics
        return jax.tree.map(apply, stack, other, is_leaf=lambda part: part is None)


class Correction(NamedTuple):
    """For each cell of one quantity."""

    bias: np.ndarray
    doubt: np.ndarray  # the standard error of the bias
    shrinkage: np.ndarray  # of a change in the true value, by one sample's worth of error
    skew: np.ndarray

    @classmethod
    def of(cls, estimate: np.ndarray, probed: np.ndarray) -> Self:
        """From its values at the `probes`. A draw at which a cell is not finite does not count for that cell."""
        changes = np.asarray(probed - estimate, float).reshape(-1, len(MOVES), *np.shape(estimate))
        counts = np.maximum((finite := np.isfinite(changes).all(axis=1)).sum(axis=0), 1)
        up, down, smaller_up, smaller_down = np.where(finite[:, None], changes, 0).swapaxes(0, 1)
        second, first = (up + down) / 2, (up - down) / 2
        smaller_second, smaller_first = (smaller_up + smaller_down) / 2, (smaller_up - smaller_down) / 2

        def mean(values: np.ndarray) -> np.ndarray:
            return values.sum(axis=0) / counts

        def ratio(above: np.ndarray, below: np.ndarray, otherwise: float) -> np.ndarray:
            return np.divide(above, below, out=np.full(np.shape(below), otherwise), where=below > 0)

        bias, variance = mean(second), mean(first**2)
        fading = ratio((mean(smaller_second) * bias).sum() / SMALLER**2, (bias**2).sum(), 1.0)
        extrapolated = bias * np.clip(fading, 1, MOST_FADING) ** FADING_POWER
        slope = ratio(SMALLER * mean(first * smaller_first), mean(smaller_first**2), 1.0)
        skew = ratio(mean(first**2 * (second - bias)), variance**1.5, 0.0)
        return cls(
            extrapolated,
            DOUBT_WEIGHT * abs(extrapolated - bias),
            np.clip(slope, LEAST_SLOPE, 1) ** SLOPE_POWER,
            np.clip(skew, -MOST_SKEW, MOST_SKEW),
        )

    def about_error(self, estimate: np.ndarray, error: np.ndarray, critical: float) -> np.ndarray:
        """A limit from a standard error that comes from small changes in the sample."""
        error = error / self.shrinkage
        return self._limit(estimate + SKEW_WEIGHT * self.skew * error, critical * error, critical)

    def about_replicates(
        self, estimate: np.ndarray, reach: np.ndarray, degrees: Degrees, probability: float
    ) -> np.ndarray:
        """A limit from the distance of a bootstrap quantile from the mean. Replicates are shrunk once more."""
        reach = degrees.widened(0, reach, probability)
        return self._limit(estimate, reach / self.shrinkage**2, degrees.critical_value(probability))

    def _limit(self, centre: np.ndarray, reach: np.ndarray, critical: float) -> np.ndarray:
        return centre - self.bias + np.sign(critical) * np.hypot(ALLOWANCE * reach, critical * self.doubt)
