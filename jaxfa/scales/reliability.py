"""The reliability of a sum of items."""

from typing import Any, Unpack

import numpy as np

from jaxfa.analysis.assignment import THRESHOLD, assign
from jaxfa.analysis.efa import fit_source
from jaxfa.analysis.fit import Fit
from jaxfa.analysis.options import checked_factors
from jaxfa.analysis.source import Source, load
from jaxfa.data.columns import Patterns, select
from jaxfa.data.matrices import Correlations
from jaxfa.data.sample import DataOptions
from jaxfa.errors import InputError, listed, random_seed, warn_once, whole_number
from jaxfa.limits import MOST_REPLICATES
from jaxfa.linalg import descending_eigh
from jaxfa.scales.coefficients import Reliability, Scales
from jaxfa.scales.higher_order import analysed


def reliability(
    items: Any,
    *,
    reverse: Patterns | bool = None,
    factors: int = 1,
    replicates: int | None = None,
    seed: int = 0,
    threshold: float | None = None,
    correlation: str | None = None,
    **options: Unpack[DataOptions],
) -> Any:
    """Alpha and omega of the plain sum of some items, as a `Reliability`; or of each scale of a fit, as `Scales`.

    Args:
        items: Data or a declared matrix, as for `efa`. Or a fit, each of whose items joins its nearest factor's scale.
        reverse: The items that count negatively, or True to key them by the first principal component.
        factors: In the ML model behind omega. With two or more there is also omega hierarchical.
        replicates: Bootstrap this many times, and print intervals. `interval()` draws 2,000 if this is not given.
        threshold: For a fit, the least loading of an item that joins a scale.
        correlation: `"polychoric"` gives the ordinal coefficients, which describe a sum of latent responses.

    >>> import jaxfa
    >>> round(reliability(jaxfa.example("holzinger9"), columns="x4:x6").alpha, 3)
    0.883
    """
    settings = (
        whole_number("factors", factors, 1),
        replicates and whole_number("replicates", replicates, 2, MOST_REPLICATES),
        random_seed(seed),
    )
    result: Reliability | Scales
    if isinstance(items, Fit):
        if reverse is not None or factors != 1:
            raise InputError("A fit keys its own scales, each of one factor, so reverse and factors do not apply.")
        result = _of_scales(load(items, correlation, items.source.dtype, options), items, threshold, settings)
    elif threshold is not None:
        raise InputError("threshold applies only to the scales of a fit.")
    else:
        raw = correlation in (None, "pearson") and not isinstance(items, Correlations) and not hasattr(items, "source")
        source = load(items, "covariance" if raw else correlation, "float64", options)
        if _has_units(source):
            source = source.again(correlation="covariance")
        result = _of_items(source, _keys(source, reverse), *settings)
    warn_once(result.notes)
    return result


def _has_units(source: Source) -> bool:
    return source.correlation == "pearson" and source.scaling.deviations is not None


def _keys(source: Source, reverse: Patterns | bool) -> np.ndarray:
    if reverse is True:
        return _natural_keys(source)
    chosen = [] if reverse is None or reverse is False or not len(reverse) else select(source.variables, reverse)  # type: ignore[arg-type]
    return np.where(np.isin(source.variables, chosen), -1.0, 1.0)


def _natural_keys(source: Source) -> np.ndarray:
    """The signs of the first component, with as few reversed as can be."""
    first = descending_eigh(source.correlations)[1][:, 0]
    return np.where(first * (np.sign(first).sum() or first[0]) < 0, -1.0, 1.0)


def _of_items(source: Source, keys: np.ndarray, factors: int, replicates: int | None, seed: int) -> "Reliability":
    notes, model = list(source.notes), None
    if factors > 1:
        checked_factors(factors, len(keys), "ml")
    if reason := source.no_inverse("Omega"):
        notes.append(reason)
    elif len(keys) < 3:
        notes.append("Omega needs three or more items.")
    else:
        unit_free = source.again(correlation="pearson") if source.correlation == "covariance" else source
        model = fit_source(unit_free, factors, "ml", "oblimin" if factors > 1 else None, None, {"seed": seed})
        notes += [f"In the model behind omega: {note}" for note in model.notes if note not in unit_free.notes]
    hierarchy = analysed(model, 1, "ml", None, {}) if model and factors > 1 else None
    natural = keys * _natural_keys(source)
    against = natural * (natural.sum() or natural[0]) < 0
    if against.any():
        names = np.array(source.variables)[against]
        notes.append(f"{listed(names)} runs against the other items, which distorts every coefficient. Reverse it.")
    return Reliability(
        source, keys, model, hierarchy, replicates, seed, (*notes, *(hierarchy.notes if hierarchy else ()))
    )


def _of_scales(source: Source, fit: Fit, threshold: float | None, settings: tuple) -> "Scales":
    assignment = assign(fit, threshold=THRESHOLD if threshold is None else threshold, gap=0)
    scales, notes, raw = {}, [], _has_units(source)
    for factor, names in assignment.scales.items():
        if len(names) < 2:
            notes.append(f"{factor} has fewer than two items, so it is no scale.")
            continue
        keys = np.where(np.isin(names, assignment.reversed), -1.0, 1.0)
        scales[factor] = _of_items(source.again(names, "covariance" if raw else None), keys, *settings)
        notes += [f"{factor}: {note}" for note in scales[factor].notes]
    return Scales(scales, tuple(notes))
