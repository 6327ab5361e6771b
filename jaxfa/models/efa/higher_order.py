"""Factors of the factors, and the Schmid-Leiman form."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from jaxfa import batch
from jaxfa.core import Moments, Status
from jaxfa.core.quantities import derive
from jaxfa.criteria.names import CriterionLike
from jaxfa.data.matrices import Correlations
from jaxfa.display.cells import Style, below_diagonal
from jaxfa.display.report import Report
from jaxfa.errors import InputError, choice, known_options, refuse_given, warn_once, whole_number
from jaxfa.inference import driver
from jaxfa.inference.bootstrap import Bootstrap
from jaxfa.inference.intervals import Interval
from jaxfa.inference.statistic import Statistic
from jaxfa.matrices.source import load
from jaxfa.models.efa.efa import fit_source
from jaxfa.models.efa.fit import METHODS, Fit, checked_exploratory
from jaxfa.models.efa.options import RotationOptions
from jaxfa.results.arrows import LEAST_PATH, Paths, correlation_arrows, loading_arrows
from jaxfa.results.base import Tabled, numbered


class Hierarchy(NamedTuple):
    """For one solution or a stack."""

    second_order: np.ndarray  # the factors' loadings on the higher factors
    phi: np.ndarray  # the higher factors' correlations
    loadings: np.ndarray  # the variables' loadings on the higher factors
    schmid_leiman: np.ndarray  # those, and then what each first-order factor keeps of its own
    variance_share: np.ndarray  # of the first-order factors' variance, for each higher factor


def higher_order(
    fit: Fit | Bootstrap,
    factors: int = 1,
    *,
    method: str = "minres",
    rotation: CriterionLike | None = "oblimin",
    **options: Unpack[RotationOptions],
) -> HigherOrder:
    """Factor the correlations of an oblique fit's factors. Given a bootstrap of the fit, the result has intervals.

    Two factors cannot identify a higher one, so they are taken to load on it equally.
    The replicates' second order is fitted where and as the bootstrap ran.

    >>> import jaxfa
    >>> higher_order(jaxfa.efa(jaxfa.example("holzinger24"), 4)).schmid_leiman.shape
    (24, 5)
    """
    boot = fit if isinstance(fit, Bootstrap) else None
    first = checked_exploratory(boot.fit if boot else fit)
    known_options(options, RotationOptions)
    if factors == 1 and rotation not in ("oblimin", None):
        refuse_given("one higher factor", rotation=rotation)
    result = analysed(first, whole_number("factors", factors, 1), choice("method", method, METHODS), rotation, options)
    if boot is not None:
        boot.require_available()
        result = replace(result, _bootstrap=boot)
    warn_once(result.notes)
    return result


def analysed(first: Fit, factors: int, method: str, rotation: Any, options: RotationOptions) -> HigherOrder:
    if not first.has_phi:
        raise InputError("A higher-order analysis needs two or more correlated factors. Use an oblique rotation.")
    if first.general_factor is not None:
        raise InputError("A bifactor rotation already has its general factor. Use an oblique one such as 'oblimin'.")
    if len(first.factors) == 2 and factors == 1 and method != "pca":
        refuse_given("two factors, whose loadings on a higher one are set equal", **options)
        note = "Two factors cannot identify a higher one, so their loadings were set equal."
        return HigherOrder(first, None, (note,))
    options = {"dtype": first.settings.dtype, **options}
    source = load(Correlations(first.to_frame("phi"), first.n), None, options["dtype"], {})
    second = fit_source(source, factors, method, rotation if factors > 1 else None, None, options)
    return HigherOrder(first, second, tuple(f"In the second order: {note}" for note in second.notes))


def _hierarchy(loadings: np.ndarray, second_order: np.ndarray, phi: np.ndarray) -> Hierarchy:
    general = loadings @ second_order
    own = np.sqrt(np.maximum(1 - derive("communalities", second_order, phi), 0))
    schmid_leiman = np.concatenate([general, loadings * own[..., None, :]], axis=-1)
    return Hierarchy(second_order, phi, general, schmid_leiman, derive("variance", second_order, phi) / own.shape[-1])


def _equal_loadings(phi: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    correlation = phi[..., :1, 1:]
    signs = np.concatenate([np.ones_like(correlation), np.sign(correlation)], axis=-2)
    return signs * np.sqrt(np.abs(correlation)), np.ones_like(correlation)


@dataclass(frozen=True, eq=False, repr=False)
class HigherOrder(Tabled):
    """It has the fields of `Hierarchy`, and so do `se` and the limits of `interval()`."""

    first: Fit
    second: Fit | None  # of the factor correlations
    notes: tuple[str, ...]
    _bootstrap: Bootstrap | None = None

    NUMBERS = ("variance_share",)
    FRAMES = ("schmid_leiman", "second_order", "loadings", "phi")
    loading_options = ("sort", "blank")

    @cached_property
    def estimate(self) -> Hierarchy:
        second = (self.second.loadings, self.second.phi) if self.second else _equal_loadings(self.first.phi)
        return _hierarchy(self.first.loadings, *second)

    second_order = property(lambda self: self.estimate.second_order)
    phi = property(lambda self: self.estimate.phi)
    loadings = property(lambda self: self.estimate.loadings)
    schmid_leiman = property(lambda self: self.estimate.schmid_leiman)
    variance_share = property(lambda self: self.estimate.variance_share)

    def of_replicates(self, boot: Bootstrap) -> Hierarchy:
        """For those that a bootstrap of the first order kept. One whose second order fails is NaN."""
        return self._of_stack(boot.survivors("loadings"), boot.survivors("phi"), boot)

    def _of_stack(self, loadings: np.ndarray, phi: np.ndarray, boot: Bootstrap) -> Hierarchy:
        if self.second is None:
            return _hierarchy(loadings, *_equal_loadings(phi))
        model, n = self.second.model, self.second.source.moments.n
        assert model

        def refit(numbers: np.ndarray) -> Any:
            cases, status = batch.repeat((n, np.int32(Status.OK)), len(numbers))
            return driver.refit(model, Moments(phi[numbers], cases, status), model.full_effort).parameters

        refits = boot.settings.map(refit, np.arange(len(phi)), model.layout, "Second order")
        return _hierarchy(loadings, refits.loadings, refits.phi)

    @cached_property
    def resampled(self) -> Statistic:
        if (boot := self._bootstrap) is None:
            raise InputError("Errors need replicates: call higher_order(jaxfa.bootstrap(fit)).")
        return boot.summarised(
            self.estimate, self.of_replicates(boot), lambda one: self._of_stack(one.loadings, one.phi, boot)
        )

    @property
    def se(self) -> Hierarchy:
        return self.resampled.se

    def interval(self, level: float = 0.95, *, method: str | None = None) -> Interval:
        return self.resampled.interval(level, method=method)

    def _frame(self, name: str, of: Hierarchy | None = None) -> pd.DataFrame:
        higher, first = list(numbered("G", len(self.phi))), self.first
        rows = {"second_order": first.factors, "phi": higher}.get(name, first.variables)
        index = pd.Index(rows, name="variable" if name in ("loadings", "schmid_leiman") else "factor")
        columns = higher + first.factors if name == "schmid_leiman" else higher
        return pd.DataFrame(getattr(of or self.estimate, name), index, columns, copy=True)

    def paths(self, least: float | None) -> Paths:
        least = LEAST_PATH if least is None else least
        lower, upper = self.first.paths(least), self._frame("second_order")
        loadings = lower.loadings | loading_arrows(upper, least)
        correlations = correlation_arrows(self._frame("phi"), 0)
        return Paths(lower.variables, [*lower.factors, *upper.columns], loadings, correlations, least=least)

    def report(self, style: Style) -> Report:
        interval = self.interval() if self._bootstrap and self._bootstrap.has_intervals else None

        def cells(name: str) -> pd.DataFrame:
            if interval is None:
                return style.numbers(self._frame(name))
            return style.intervals(*(self._frame(name, of) for of in (self.estimate, interval.lower, interval.upper)))

        suffix = f", with 95% {interval.method} intervals" if interval else ""
        tables = {f"Second-order loadings{suffix}": cells("second_order")}
        if len(self.phi) > 1:
            tables[f"Correlations of the higher factors{suffix}"] = below_diagonal(cells("phi"))
        by_variable = style.by_variable(cells("schmid_leiman"), self._frame("schmid_leiman"), self.first.group_loadings)
        tables[f"Schmid-Leiman loadings{suffix}"] = by_variable
        explained = {"Higher order": f"explains {self.variance_share.sum():.1%} of the factors' variance"}
        return Report("Higher-order analysis", self.first.report(style).facts | explained, tables, self.notes)
