"""From the terms that the user wrote to every parameter of one group's model, by lavaan's rules."""

import difflib
import math
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import combinations
from typing import NamedTuple

from jaxfa.errors import InputError, listed
from jaxfa.models.cfa.specification import Key, Row, Specification
from jaxfa.models.cfa.syntax import Term, identity_of
from jaxfa.models.cfa.tokens import failure

MOST_FACTORS = 500


class Rules(NamedTuple):
    std_lv: bool = False
    meanstructure: bool = False
    orthogonal: bool = False
    theta: bool = False
    markers: Mapping[str, str] = {}  # of the factors whose marker is not their first indicator
    cuts: Mapping[str, int] = {}  # the number of thresholds of each ordinal variable
    grouped: bool = False  # the ordinal variables' intercepts and scales are then listed


@dataclass(frozen=True, eq=False)
class Written:
    """Some terms, and the part that each name plays in them. A factor hides a column of its name."""

    terms: list[Term]
    columns: Sequence[str]

    @classmethod
    def checked(cls, terms: list[Term], columns: Sequence[str]) -> Written:
        written = cls(spelled_as(columns, terms), columns)
        _check_paths(written)
        _check_names(written)
        if len(written.observed) < 2:
            raise InputError("A model needs two or more observed variables.")
        return written

    @cached_property
    def factors(self) -> list[str]:
        return list(dict.fromkeys(term.lhs for term in self.terms if term.op == "=~"))

    @cached_property
    def indicators(self) -> dict[str, list[str]]:
        """Lower factors come first."""
        found: dict[str, list[str]] = {factor: [] for factor in self.factors}
        for term in self.terms:
            if term.op == "=~":
                found[term.lhs].append(term.rhs)
        return {name: found[name] for name in TopologicalSorter(found).static_order() if name in found}

    @cached_property
    def measuring(self) -> set[str]:
        """The variables and factors that are indicators."""
        return {name for names in self.indicators.values() for name in names}

    @cached_property
    def observed(self) -> list[str]:
        """In the order of their first mention."""
        terms = sorted(self.terms, key=lambda term: term.op != "=~")
        names = [name for term in terms for name in (term.lhs, "" if term.op == "|" else term.rhs)]
        return [name for name in dict.fromkeys(names) if name and name not in self.indicators]

    @cached_property
    def variables(self) -> tuple[str, ...]:
        observed = set(self.observed)
        return tuple(name for name in self.columns if name in observed)

    @cached_property
    def outcomes(self) -> set[str]:
        return {term.lhs for term in self.terms if term.op == "~"}

    @cached_property
    def predictors(self) -> set[str]:
        return {term.rhs for term in self.terms if term.op == "~"}

    @cached_property
    def covariates(self) -> tuple[str, ...]:
        """The observed predictors of which the model says nothing else."""
        modelled = {name for term in self.terms if term.op != "~" for name in (term.lhs, term.rhs)}
        return tuple(name for name in self.observed if name in self.predictors - self.outcomes - modelled)

    @cached_property
    def blocks(self) -> tuple[tuple[str, ...], ...]:
        found: dict[str, dict[str, None]] = {}
        for term in self.terms:
            if term.block:
                found.setdefault(term.block, {})[term.lhs] = None
        return tuple(map(tuple, found.values()))

    @cached_property
    def exploratory(self) -> set[str]:
        return {factor for block in self.blocks for factor in block}

    def completed(self, rules: Rules) -> Specification:
        """Its rows are not yet numbered."""
        self._check_ordinal(rules)
        rows = [Row(*term.key, term.label, self._value(term, rules), _or_nan(term.start)) for term in self.terms]
        written = {identity_of(*term.key) for term in self.terms}
        implied = [key for key in self._implied(rules) if identity_of(*key) not in written]
        rows += [Row(*key, "", self._default(*key, rules)) for key in implied]
        cuts = tuple(rules.cuts.get(name, 0) for name in self.variables) if rules.cuts else ()
        roles = self.variables, tuple(self.factors), self.indicators, self.covariates, self.blocks
        return Specification(tuple(rows), *roles, cuts, rules.theta and bool(cuts))

    def _implied(self, rules: Rules) -> list[Key]:
        """Factors that nothing explains covary, as do outcomes that predict nothing, and as do covariates."""
        names, explained = self.observed + self.factors, self.measuring | self.outcomes
        ordinal = [name for name in self.observed if name in rules.cuts]
        last = self.outcomes - self.predictors - self.measuring
        sets = (
            *self.blocks,
            [name for name in self.factors if name not in explained],
            [name for name in self.factors + self.observed if name in last],
            self.covariates,
        )
        keys = [(name, "|", f"t{number + 1}") for name in ordinal for number in range(rules.cuts[name])]
        keys += [(name, "~~", name) for name in names]
        keys += dict.fromkeys((a, "~~", b) for covarying in sets for a, b in combinations(covarying, 2))
        keys += [(name, "~*~", name) for name in ordinal if rules.grouped]
        is_mixed = 0 < len(ordinal) < len(self.observed)
        if rules.meanstructure or rules.grouped or is_mixed or any(term.op == "~1" for term in self.terms):
            keys += [(name, "~1", "") for name in names]
        return keys

    def has_unit_variance(self, name: str, rules: Rules) -> bool:
        return name in self.indicators and (rules.std_lv or name in self.exploratory)

    def _default(self, lhs: str, op: str, rhs: str, rules: Rules) -> float:
        """NaN is free."""
        if op == "=~":
            is_marker = rhs == rules.markers.get(lhs, self.indicators[lhs][0])
            return 1.0 if is_marker and not self.has_unit_variance(lhs, rules) else math.nan
        if op == "~*~" or (op == "~~" and lhs == rhs and self.has_unit_variance(lhs, rules)):
            return 1.0
        if op == "~~" and lhs == rhs:
            if lhs in rules.cuts:
                return float(rules.theta)
            return 0.0 if lhs not in self.indicators and [lhs] in self.indicators.values() else math.nan
        if op == "~~":
            return 0.0 if rules.orthogonal and lhs in self.indicators and rhs in self.indicators else math.nan
        return 0.0 if op == "~1" and (lhs in self.indicators or lhs in rules.cuts) else math.nan

    def _value(self, term: Term, rules: Rules) -> float:
        """Whatever the user writes is free unless it is given a value, but for a marker and a unit variance."""
        if term.value is not None:
            return term.value
        is_unit = term.op == "~~" and term.lhs == term.rhs and self.has_unit_variance(term.lhs, rules)
        return self._default(*term.key, rules) if term.op == "=~" or is_unit else math.nan

    def _check_ordinal(self, rules: Rules) -> None:
        for line, lhs, op, rhs, *_ in self.terms:
            count = rules.cuts.get(lhs, 0)
            if op in ("|", "~*~") and not count:
                raise failure(line, f"{op} is for ordinal variables, and {lhs!r} is not analysed as one.")
            if op == "|" and rhs not in [f"t{number + 1}" for number in range(count)]:
                raise failure(line, f"the thresholds of {lhs!r} are t1 to t{count}, and {rhs!r} is none of them.")
            if op == "~*~" and (rules.theta or lhs != rhs):
                raise failure(line, f"a scale is written {lhs} ~*~ {lhs}, and needs parameterization='delta'.")
            if count and not rules.theta and ((op, lhs) == ("~~", rhs) or lhs in self.predictors):
                raise failure(line, f"the residual variance of {lhs!r} needs parameterization='theta'.")
            if op == "~" and rhs in rules.cuts and not rules.theta:
                raise failure(line, f"the ordinal predictor {rhs!r} needs parameterization='theta'.")


def spelled_as(columns: Sequence[str], terms: list[Term]) -> list[Term]:
    """An accented letter is one character or two, depending on where the text was typed."""
    spellings = {unicodedata.normalize("NFC", name): name for name in columns}

    def spelled(name: str) -> str:
        return name if name in columns else spellings.get(composed := unicodedata.normalize("NFC", name), composed)

    return [term._replace(lhs=spelled(term.lhs), rhs=spelled(term.rhs)) for term in terms]


def nearest(name: str, names: Sequence[str]) -> str:
    """A hint for a name that is none of these, or nothing."""
    spellings = {other.lower(): other for other in names}
    found = difflib.get_close_matches(name.lower(), spellings, n=1, cutoff=0.5)
    return f"Did you mean {spellings[found[0]]!r}?" if found else ""


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value


def _check_paths(written: Written) -> None:
    if not 1 <= len(written.factors) <= MOST_FACTORS:
        raise InputError(f"A model needs from 1 to {MOST_FACTORS} factors, each written as in 'f =~ a + b + c'.")
    causes: dict[str, dict[str, Term]] = {}
    for term in written.terms:
        path = Row(*term.key).path
        if path and causes.setdefault(path[0], {}).setdefault(path[1], term) is not term:
            raise failure(term.line, f"{path[0]!r} is both an indicator of {path[1]!r} and regressed on it.")
    try:
        TopologicalSorter(causes).prepare()
    except CycleError as error:
        cycle = error.args[1]
        terms = [term for name in cycle for cause, term in causes[name].items() if cause in cycle]
        problem = "would be its own indicator. Give the factor another name."
        if any(term.op == "~" for term in terms):
            problem = "would predict itself, and feedback loops are outside the scope of cfa."
        raise failure(max(term.line for term in terms), f"{listed(cycle[1:])} {problem}") from None


def _check_names(written: Written) -> None:
    columns, factors = written.columns, written.indicators
    known = {*columns, *factors, ""}
    for term in written.terms:
        for name in (term.lhs, "" if term.op == "|" else term.rhs):
            if name not in known:
                hint = nearest(name, [*columns, *factors]) or f"The columns are {listed(columns)}."
                raise failure(term.line, f"{name!r} is neither a column of the data nor a factor. {hint}")
    for block in written.blocks:
        items = [set(factors[factor]) for factor in block]
        if any(own != items[0] for own in items) or items[0] & set(factors):
            raise InputError(f"The exploratory factors {listed(block)} must all have the same observed indicators.")
    if sum(map(len, written.blocks)) > len(written.exploratory):
        raise InputError("A factor can be in only one exploratory block.")
