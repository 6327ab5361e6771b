"""Which way a factor points, where the model leaves that open or the user turns it round."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from jaxfa.errors import InputError, listed
from jaxfa.models.cfa.specification import Groups

# A first indicator with less than this share of the factor's largest loading has its sign by chance.
SOUND_MARKER = 1 / 3


class Reflection(NamedTuple):
    """A change of sign, by one factor or by several together, that leaves the model as it is."""

    loadings: np.ndarray  # which rows are those factors' free loadings
    rows: np.ndarray  # the sign that it gives to each row
    free: np.ndarray  # and to each free parameter


def reflections(model: Groups) -> list[Reflection]:
    """Lowest order first. Factors that share a loading, in one group or across groups, can only turn together."""
    columns, first = model.columns, model.first
    names = len(first.variables) + len(first.factors) + 1
    left, right = (
        np.concatenate([number * names + own.sides[side] % names for number, own in enumerate(model.each)])
        for side in (0, 1)
    )
    is_loading, value = columns.op == "=~", np.nan_to_num(columns.value)
    places = [len(first.variables) + first.factors.index(name) for name in first.indicators]
    factors = (np.array(places)[:, None] + names * np.arange(len(model.each))).ravel()
    factors = factors[~np.isin(factors, left[is_loading & (value != 0) & (right % names < len(first.variables))])]
    if not factors.size:
        return []
    has = np.array([model.free_among(is_loading & (left == factor)) for factor in factors], float)
    count, sets = scipy.sparse.csgraph.connected_components(has @ has.T)
    found = []
    for together in (factors[sets == number] for number in range(count)):
        signs = np.where(np.isin(left, together) != np.isin(right, together), -1.0, 1.0)
        by_parameter = model.free_means(signs)
        if (np.abs(by_parameter) == 1).all() and not value[signs < 0].any():
            found.append(Reflection(is_loading & np.isin(left, together) & (columns.free > 0), signs, by_parameter))
    return found


def upright(model: Groups, free: np.ndarray, standardised: np.ndarray) -> np.ndarray:
    """As in lavaan, a factor points the way of its first indicator; but of most of them, if that one is weak.

    `standardised` has the standardised estimate of each of the model's rows.
    """
    for rows, by_row, by_parameter in reflections(model):
        loadings, starts = np.nan_to_num(standardised[rows]), np.nan_to_num(model.columns.start[rows])
        if not loadings.size:
            continue
        if starts.any():
            direction = loadings @ starts
        elif abs(loadings[0]) >= SOUND_MARKER * np.abs(loadings).max():
            direction = loadings[0]
        else:
            direction = (loadings**3).sum()
        if direction < 0:
            free, standardised = free * by_parameter, standardised * by_row
    return free


def aligned(model: Groups, free: np.ndarray, estimate: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A stack of replicates, with each factor pointing as in the estimate. `weights` make parameters comparable."""
    for rows, _, signs in reflections(model):
        own = model.free_among(rows)
        overlap = free[:, own] @ (estimate * weights)[own]
        free = np.where(overlap[:, None] < 0, free * signs, free)
    return free


def sign_of(factors: Sequence[str], lhs: str, op: str, rhs: str) -> int:
    """What reflecting these factors multiplies a parameter by."""
    return -1 if (lhs in factors) != (op != "|" and rhs in factors) else 1


def free_signs(model: Groups, factors: Sequence[str]) -> np.ndarray:
    """The same for each free parameter."""
    signs = model.free_means(np.array([sign_of(factors, *row.key) for row in model.rows], float))
    if (mixed := np.abs(signs) < 1).any():
        raise InputError(f"The model holds {listed(model.names(mixed))} equal, so reflect all their factors or none.")
    return signs


def with_fixed_values_reflected(model: Groups, factors: Sequence[str]) -> Groups:
    """A marker's loading becomes -1."""
    tables = (
        [row._replace(value=row.value * sign_of(factors, *row.key) + 0.0) for row in own.rows] for own in model.each
    )
    return Groups(tuple(replace(own, rows=tuple(rows)) for own, rows in zip(model.each, tables, strict=True)))
