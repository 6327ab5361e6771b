"""Parameters that are equal, within a group or across groups, and those that this leaves free to differ.

Ordinal items are identified as Wu and Estabrook (2016) do. Each threshold that an item shares between groups pays for
one parameter of its latent response in the later groups: the first for its intercept, and the second for its scale.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

from jaxfa.errors import InputError, choice, listed
from jaxfa.models.cfa.completion import Rules, Written, nearest, spelled_as
from jaxfa.models.cfa.specification import Groups, Key, Row, Specification
from jaxfa.models.cfa.syntax import identity_of, parse

KINDS = (
    *("thresholds", "loadings", "intercepts", "residuals", "residual.covariances"),
    *("means", "lv.variances", "lv.covariances", "regressions"),
)


class Equality(NamedTuple):
    kinds: tuple[str, ...] = ()  # of the parameters that all groups share
    partial: tuple[str, ...] = ()  # the exceptions, as they were written

    @classmethod
    def checked(cls, equal: object, partial: object) -> Self:
        kinds = {choice("equal", name.replace("_", "."), KINDS) for name in _texts("equal", equal)}
        return cls(tuple(kind for kind in KINDS if kind in kinds), _texts("partial", partial))

    def exceptions(self, written: Written, model: Specification) -> set[Key]:
        known, found = {identity_of(*row.key): " ".join(row.key).strip() for row in model.rows}, set()
        for text in self.partial:
            try:
                keys = {identity_of(*term.key) for term in spelled_as(written.columns, parse(text))}
            except InputError:
                keys = {("", "", "")}
            if not keys <= set(known):
                hint = nearest(text, list(known.values())) or "Write it as in 'x3 ~ 1', 'f =~ x2' or 'x1 | t2'."
                raise InputError(f"In partial, {text!r} is no parameter of the model. {hint}")
            found |= keys
        return found


UNCONSTRAINED = Equality()


def _texts(name: str, given: object) -> tuple[str, ...]:
    texts = (
        [] if given is None else list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    )
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f"{name} takes a list of strings, not {given!r}.")
    return tuple(map(str, texts))


def kind_of(row: Row, model: Specification) -> str:
    """Which of `KINDS` a parameter is, or none."""
    if row.lhs in model.covariates or row.op == "~*~":
        return ""
    latent = row.lhs in model.factors
    if row.op == "~~" and row.lhs == row.rhs:
        return "lv.variances" if latent else "residuals"
    if row.op == "~~":
        return "lv.covariances" if latent or row.rhs in model.factors else "residual.covariances"
    return {"=~": "loadings", "~": "regressions", "|": "thresholds", "~1": "means" if latent else "intercepts"}[row.op]


def specified(groups: Sequence[Written], rules: Rules, equality: Equality = UNCONSTRAINED) -> Groups:
    """The whole model, from what was written for each group."""
    first, *later = (written.completed(rules) for written in groups)
    exceptions = equality.exceptions(groups[0], first)
    shared = {
        row.key
        for row in first.rows
        if kind_of(row, first) in equality.kinds and identity_of(*row.key) not in exceptions
    }
    released = _released(groups[0], first, rules, shared, exceptions) - shared
    identities: list[Hashable] = [row.label or (0, row.key) for row in first.rows]
    models = [first]
    for number, (written, model) in enumerate(zip(groups[1:], later, strict=True), 1):
        given = {term.key for term in written.terms if term.value is not None}
        valued = {term.key for term in written.terms if term.value is not None and not math.isnan(term.value)}
        rows = (row._replace(value=math.nan) if row.key in released - given else row for row in model.rows)
        models.append(replace(model, rows=tuple(rows)))
        identities += [
            row.label or (reference if row.key in shared and row.key not in valued else (number, row.key))
            for row, reference in zip(model.rows, identities, strict=False)
        ]
    whole = Groups.numbered(_with_shared_values(models, identities), identities)
    if not whole.free:
        raise InputError("A model needs a free parameter.")
    return whole


def _released(written: Written, model: Specification, rules: Rules, shared: set[Key], exceptions: set[Key]) -> set[Key]:
    """The parameters that identify the first group, and that the others need not fix given what they share with it."""
    released: set[Key] = set()
    for factor, names in model.indicators.items():
        if any((factor, "=~", name) in shared for name in names):
            released |= {(factor, "=~", name) for name in names} & exceptions  # which may be the marker
            released |= {(factor, "~~", factor)} if written.has_unit_variance(factor, rules) else set()
        if any((name, "~1", "") in shared for name in names if name in model.variables):
            released.add((factor, "~1", ""))
    for name, count in Counter(lhs for lhs, op, _ in shared if op == "|").items():
        released.add((name, "~1", ""))
        is_anchored = (name, "~1", "") in shared and any(op == "=~" and rhs == name for _, op, rhs in shared)
        if count > 1 or is_anchored:
            released.add((name, "~~" if rules.theta else "~*~", name))
    return released


def _with_shared_values(models: list[Specification], identities: list[Hashable]) -> list[Specification]:
    """Rows that are one parameter are all fixed if one is."""
    values: dict[Hashable, float] = {}
    for row, identity in zip((row for model in models for row in model.rows), identities, strict=True):
        if not math.isnan(row.value) and values.setdefault(identity, row.value) != row.value:
            raise InputError(f"The label {listed([row.label])} joins parameters fixed at different values.")
    names = iter(identities)
    return [
        replace(model, rows=tuple(Row(*row[:4], values.get(next(names), math.nan), row.start) for row in model.rows))
        for model in models
    ]
