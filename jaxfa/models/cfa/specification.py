"""A confirmatory model as a table of parameters, completed by lavaan's rules."""

import difflib
import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from jaxfa.core.structure import SYMMETRIC, Parts, Structure
from jaxfa.errors import InputError, listed
from jaxfa.models.cfa.syntax import Term
from jaxfa.models.cfa.tokens import failure

MOST_FACTORS = 500


@dataclass(frozen=True, eq=False)
class Specification:
    """`table` has `lhs`, `op`, `rhs` and `label`; any fixed `value` or `start`; and `free`, its number from 1, or 0."""

    table: pd.DataFrame
    variables: tuple[str, ...]  # in the data's order
    factors: tuple[str, ...]
    indicators: dict[str, list[str]]  # of each factor, lower factors first
    ordinal: bool

    @property
    def free(self) -> int:
        return int(self.table["free"].max())

    @property
    def has_means(self) -> bool:
        return bool((self.table["op"] == "~1").any())

    def blank(self, dtype: Any = float, *stack: int) -> Parts:
        p, m = len(self.variables), len(self.factors)
        return Parts(*(np.zeros((*stack, *shape), dtype) for shape in ((p, m), (m, m), (m, m), (p, p), (p, 1), (m, 1))))

    def cells(self, table: pd.DataFrame) -> np.ndarray:
        """For each row of such a table, which of the `Parts` holds it, and in what row and column."""
        places = {name: place for names in (self.variables, self.factors) for place, name in enumerate(names)}
        latent, part = set(self.factors), Parts._fields.index

        def cell(lhs: str, op: str, rhs: str) -> tuple[int, int, int]:
            if op == "=~":
                return part("higher" if rhs in latent else "loadings"), places[rhs], places[lhs]
            if op == "~~":
                return part("factor_residuals" if lhs in latent else "residuals"), places[lhs], places[rhs]
            return part("factor_intercepts" if lhs in latent else "intercepts"), places[lhs], 0

        return np.array(list(map(cell, table["lhs"], table["op"], table["rhs"])), int).reshape(-1, 3)

    @cached_property
    def own_cells(self) -> np.ndarray:
        return self.cells(self.table)

    def read(self, parts: Parts, cells: np.ndarray | None = None) -> np.ndarray:
        """The value of each row, from one set of parts or a stack."""
        part, row, column = (self.own_cells if cells is None else cells).T
        values = np.empty((*parts.loadings.shape[:-2], len(part)), parts.loadings.dtype)
        for number, matrix in enumerate(parts):
            values[..., part == number] = matrix[..., row[part == number], column[part == number]]
        return values

    def filled(self, values: np.ndarray) -> Parts:
        parts = self.blank(values.dtype)
        for (part, row, column), value in zip(self.own_cells, values, strict=True):
            parts[part][row, column] = value
            if part in SYMMETRIC:
                parts[part][column, row] = value
        return parts

    @cached_property
    def depths(self) -> np.ndarray:
        """For each factor, the most steps from it down to a first-order one."""
        depths: dict[str, int] = {}
        for factor, names in self.indicators.items():
            depths[factor] = max(depths.get(name, -1) + 1 for name in names)
        return np.array([depths[factor] for factor in self.factors])

    @cached_property
    def _paths(self) -> Parts:
        """Whether each cell is free, or fixed at something other than zero."""
        return self.filled(self.table["value"].to_numpy() != 0)

    @cached_property
    def members(self) -> np.ndarray:
        """Variables x factors: whether the factor bears on the variable, directly or through lower factors."""
        paths = Parts(*(part.astype(float) for part in self._paths))
        return self.structure.effects(paths, paths.loadings) > 0

    @cached_property
    def general_factor(self) -> int | None:
        """The place of a factor that bears on every item where others do not: of a bifactor model, or the highest."""
        spans_all = (self.members == self.members.any(axis=1, keepdims=True)).all(axis=0)
        return None if spans_all.all() or not spans_all.any() else int((spans_all * (1 + self.depths)).argmax())

    @cached_property
    def levels(self) -> tuple[np.ndarray, ...]:
        """The factors that variables load on; and then, order by order, those with none above them so far."""
        orders = np.where(self._paths.loadings.any(axis=0), 0, self.depths)
        levels = [np.flatnonzero(orders == 0)]
        for order in np.unique(orders[orders > 0]):
            beneath = self._paths.higher[:, (orders > 0) & (orders <= order)].any(axis=1)
            levels.append(np.flatnonzero((orders == order) | ((orders < order) & ~beneath)))
        return tuple(levels) if len(levels) > 1 else ()

    @cached_property
    def structure(self) -> Structure:
        fixed = self.filled(self.table["value"].fillna(0).to_numpy())
        places = self.filled(self.table["free"].to_numpy(np.int32))
        return Structure(fixed, places, int(self.depths.max()), self.ordinal, self.has_means)

    def free_among(self, rows: pd.Series) -> np.ndarray:
        """For each free parameter, whether one of the chosen rows stands for it."""
        return np.isin(1 + np.arange(self.free), self.table["free"][rows])

    def free_means(self, values: np.ndarray) -> np.ndarray:
        """For each free parameter, the mean of the values of its rows."""
        numbers = self.table["free"].to_numpy()
        return np.bincount(numbers, values)[1:] / np.bincount(numbers)[1:]

    def names(self, chosen: np.ndarray) -> list[str]:
        """Of the rows that some of the free parameters stand for."""
        rows = self.table[np.append(False, chosen)[self.table["free"]]]
        return [f"{lhs} {op} {rhs}".strip() for lhs, op, rhs in rows[["lhs", "op", "rhs"]].to_numpy()]


def completed(
    terms: list[Term],
    columns: Sequence[str],
    markers: dict[str, str],
    *,
    std_lv: bool,
    meanstructure: bool,
    orthogonal: bool,
    ordinal: bool,
) -> Specification:
    """A factor's marker is its first indicator, unless `markers` names another. A factor hides a column of its name."""
    terms = _spelled_as(columns, terms)
    indicators = _indicators(terms)
    _check_names(terms, columns, indicators, ordinal)
    factors = list(dict.fromkeys(term.lhs for term in terms if term.op == "=~"))
    mentioned = [name for term in sorted(terms, key=lambda term: term.op != "=~") for name in (term.lhs, term.rhs)]
    observed = [name for name in dict.fromkeys(mentioned) if name and name not in indicators]
    alone = {names[0] for names in indicators.values() if len(names) == 1}
    lower = {name for names in indicators.values() for name in names}

    def default(lhs: str, op: str, rhs: str) -> float:
        """NaN is free."""
        if op == "=~":
            return 1.0 if rhs == markers.get(lhs, indicators[lhs][0]) and not std_lv else math.nan
        if op == "~~" and lhs == rhs:
            if lhs in indicators:
                return 1.0 if std_lv else math.nan
            return 0.0 if lhs in alone or ordinal else math.nan
        return 0.0 if lhs in indicators and (op == "~1" or orthogonal) else math.nan

    def value_of(term: Term) -> float:
        """Whatever the user writes is free unless it is given a value, but for a marker and a unit variance."""
        if term.value is not None:
            return term.value
        sets_scale = term.op == "=~" or (std_lv and term.lhs == term.rhs and term.lhs in indicators)
        return default(*term.key) if sets_scale else math.nan

    rows = [(*term.key, term.label, value_of(term), math.nan if term.start is None else term.start) for term in terms]
    implied = [(name, "~~", name) for name in observed + factors]
    implied += [(a, "~~", b) for a, b in combinations([name for name in factors if name not in lower], 2)]
    if not ordinal and (meanstructure or any(term.op == "~1" for term in terms)):
        implied += [(name, "~1", "") for name in observed + factors]
    written = {term.key for term in terms} | {(term.rhs, "~~", term.lhs) for term in terms if term.op == "~~"}
    rows += [(*key, "", default(*key), math.nan) for key in implied if key not in written]
    table = _numbered(pd.DataFrame(rows, columns=["lhs", "op", "rhs", "label", "value", "start"]))
    if len(observed) < 2 or not table["free"].any():
        raise InputError("A model needs two or more observed variables, and a free parameter.")
    variables = tuple(name for name in columns if name in set(observed))
    return Specification(table, variables, tuple(factors), indicators, ordinal)


def _spelled_as(columns: Sequence[str], terms: list[Term]) -> list[Term]:
    """An accented letter is one character or two, depending on where the text was typed."""
    spellings = {unicodedata.normalize("NFC", name): name for name in columns}

    def spelled(name: str) -> str:
        return name if name in columns else spellings.get(composed := unicodedata.normalize("NFC", name), composed)

    return [term._replace(lhs=spelled(term.lhs), rhs=spelled(term.rhs)) for term in terms]


def _indicators(terms: list[Term]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for term in terms:
        if term.op == "=~":
            found.setdefault(term.lhs, []).append(term.rhs)
    if not 1 <= len(found) <= MOST_FACTORS:
        raise InputError(f"A model needs from 1 to {MOST_FACTORS} factors, each written as in 'f =~ a + b + c'.")
    try:
        return {name: found[name] for name in TopologicalSorter(found).static_order() if name in found}
    except CycleError as error:
        cycle = error.args[1]
        line = max(term.line for term in terms if term.op == "=~" and {term.lhs, term.rhs} <= set(cycle))
        raise failure(line, f"{listed(cycle[1:])} would be its own indicator. Give the factor another name.") from None


def _check_names(terms: list[Term], columns: Sequence[str], factors: dict[str, list[str]], ordinal: bool) -> None:
    known = set(columns)
    for line, lhs, op, rhs, *_ in terms:
        for name in filter(None, (lhs, rhs)):
            if name not in known and name not in factors:
                names = {other.lower(): other for other in (*columns, *factors)}
                nearest = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.5)
                hint = f"Did you mean {names[nearest[0]]!r}?" if nearest else f"The columns are {listed(columns)}."
                raise failure(line, f"{name!r} is neither a column of the data nor a factor. {hint}")
        if op == "~~" and (lhs in factors) != (rhs in factors):
            raise failure(line, "covariances between a factor and an observed variable are outside the scope of cfa.")
        if ordinal and (op == "~1" or (lhs == rhs and lhs not in factors)):
            raise failure(line, "with ordinal items, means and residual variances are not parameters.")


def _numbered(table: pd.DataFrame) -> pd.DataFrame:
    """Rows with one label are one parameter, and are all fixed if one is."""
    keys = table["label"].where(table["label"] != "", "#" + table.index.astype(str))
    by_key = table["value"].groupby(keys)
    if (clashing := by_key.transform("nunique") > 1).any():
        raise InputError(
            f"The label {listed(table['label'][clashing].unique())} joins parameters fixed at different values."
        )
    values = by_key.transform("max")
    return table.assign(value=values, free=pd.factorize(keys.where(values.isna()))[0] + 1)
