"""Reading lavaan's syntax for factors, regressions, covariances, intercepts and thresholds."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from jaxfa.errors import InputError
from jaxfa.models.cfa.tokens import PLAIN_NAME, Token, failure, number, tokens

OPERATORS = ("=~", "~~", "~", "|", "~*~")
OUT_OF_SCOPE = {
    ":=": "defined parameters",
    "==": "constraints other than a shared label",
    "<": "inequality constraints",
    ">": "inequality constraints",
    "<~": "formative factors",
    ":": "blocks for groups, levels and interactions",
    "%": "variance shares",
}
CALLS_OUT_OF_SCOPE = {"lower": "bounds", "upper": "bounds", "prior": "priors"}
INTERCEPT, NO_INTERCEPT = [("number", "1")], [("number", "0")]
LONGEST = 1_000_000  # characters


class Term(NamedTuple):
    """One parameter that the user wrote. An intercept has the operator `~1`, and no right side."""

    line: int
    lhs: str
    op: str
    rhs: str
    value: float | None = None  # if it is fixed; NaN if `NA*` frees it
    label: str = ""
    start: float | None = None
    block: str = ""  # the exploratory block of the factor on the left

    @property
    def key(self) -> tuple[str, str, str]:
        return self.lhs, self.op, self.rhs


def identity_of(lhs: str, op: str, rhs: str) -> tuple[str, str, str]:
    """The same for both ways of writing a covariance."""
    return (rhs, op, lhs) if op == "~~" and rhs < lhs else (lhs, op, rhs)


class _Group(NamedTuple):
    number: int
    among: int | None


def quoted(name: str) -> str:
    """A name as it has to be written in a model."""
    if set(name) & set("`\r\n\v\N{LINE SEPARATOR}"):
        raise InputError(f"The name {name!r} cannot be written in a model. Rename the column.")
    return name if re.fullmatch(PLAIN_NAME, name) and name != "NA" else f"`{name}`"


def parse(model: str, group: int = 0, among: int | None = None) -> list[Term]:
    """The terms in their order, for the group of this number `among` so many, if that is known.

    >>> parse("f =~ NA*a + b  # two")[0]
    Term(line=1, lhs='f', op='=~', rhs='a', value=nan, label='', start=None, block='')
    """
    if not isinstance(model, str) or len(model) > LONGEST:
        raise InputError(f"The model comes first, as text like 'f =~ a + b + c' of at most {LONGEST:,} characters.")
    terms: dict[tuple[str, ...], Term] = {}
    for statement in _statements(model):
        for term in _terms(statement, _Group(group, among)):
            key = identity_of(*term.key)
            terms[key] = _merged(terms[key], term) if key in terms else term
    if not terms:
        raise InputError("The model is empty. Write a factor and its indicators, as in 'f =~ a + b + c'.")
    return _linked(list(terms.values()))


def _statements(model: str) -> Iterator[list[Token]]:
    """A line goes on with the last one if a sign or an operator joins them, or a bracket is open."""
    statement: list[Token] = []
    ended, depth = False, 0
    for token in tokens(model):
        if token.kind == "end":
            ended = True
            continue
        joined = depth > 0 or any(side.is_symbol("+", "*", *OPERATORS) for side in (token, *statement[-1:]))
        if ended and statement and not joined:
            yield statement
            statement = []
        statement.append(token)
        ended, depth = False, depth + token.is_symbol("(") - token.is_symbol(")")
    if statement:
        yield statement


def _terms(statement: list[Token], group: _Group) -> Iterator[Term]:
    _refuse_out_of_scope(statement)
    places = [place for place, token in enumerate(statement) if token.is_symbol(*OPERATORS)]
    if len(places) != 1:
        problem = "there are two operators in one statement" if places else "there is no =~, ~~ or ~"
        raise failure(statement[places[1] if places else 0].line, f"{problem}. Is a + missing, or left over?")
    operator = statement[places[0]]
    for left in _summands(statement[: places[0]], operator):
        lhs, block = _left_side(left, operator)
        for right in _summands(statement[places[0] + 1 :], operator):
            *modifiers, last = _factors(right)
            if operator.text == "~" and [(token.kind, token.text) for token in last] in (INTERCEPT, NO_INTERCEPT):
                term = Term(last[0].line, lhs, "~1", "", 0.0 if last[0].text == "0" else None)
            else:
                term = Term(last[0].line, lhs, operator.text, _name(last), block=block)
            for modifier in modifiers:
                term = _merged(term, _modified(Term(term.line, *term.key), modifier, group))
            yield term


def _left_side(summand: list[Token], operator: Token) -> tuple[str, str]:
    """A name, and any block that `efa("block")*` puts it in."""
    texts = [token.text for token in summand]
    if texts[:2] != ["efa", "("]:
        return _name(summand), ""
    if operator.text != "=~" or texts[3:5] != [")", "*"] or len(texts) < 6:
        raise failure(operator.line, 'write an exploratory block as in efa("a")*f + efa("a")*g =~ x1 + x2 + x3.')
    return _name(summand[5:]), texts[2]


def _refuse_out_of_scope(statement: list[Token]) -> None:
    for token, following in zip(statement, [*statement[1:], statement[-1]], strict=True):
        if token.is_symbol(*OUT_OF_SCOPE):
            raise failure(token.line, f"{OUT_OF_SCOPE[token.text]} ({token.text}) are outside the scope of cfa.")
        if token.kind == "name" and following.is_symbol("(") and token.text in CALLS_OUT_OF_SCOPE:
            raise failure(
                token.line, f"{CALLS_OUT_OF_SCOPE[token.text]} ({token.text}()) are outside the scope of cfa."
            )


def _split(statement: list[Token], *separators: str) -> list[list[Token]]:
    """Outside any brackets. Each part keeps the separator that ends it."""
    parts: list[list[Token]] = [[]]
    depth = 0
    for token in statement:
        depth += token.is_symbol("(") - token.is_symbol(")")
        parts[-1].append(token)
        if not depth and token.is_symbol(*separators):
            parts.append([])
    return parts


def _summands(side: list[Token], operator: Token) -> list[list[Token]]:
    """A plus sign too many does no harm, as when one ends a line and another begins the next."""
    parts = [part[:-1] if part and part[-1].is_symbol("+") else part for part in _split(side, "+")]
    if not any(parts):
        raise failure(operator.line, f"a name is missing beside {operator.text}.")
    return list(filter(None, parts))


def _factors(summand: list[Token]) -> list[list[Token]]:
    """The modifiers, each with its * or ?, and then what they modify."""
    parts = _split(summand, "*", "?")
    if not parts[-1] or any(len(part) == 1 for part in parts[:-1]):
        raise failure(summand[-1].line, "a name or a number is missing beside *.")
    return parts


def _name(parts: list[Token]) -> str:
    if len(parts) > 1 or parts[0].kind not in ("name", "quoted"):
        found = " ".join(token.text for token in parts[:6])
        raise failure(
            parts[0].line, f"expected one name, not {found!r}. Join names by +, and put an odd one in `backticks`."
        )
    return parts[0].text


def _modified(term: Term, modifier: list[Token], group: _Group) -> Term:
    *inside, sign = modifier
    call = ""
    if _is_call(inside, "start", "label", "equal"):
        call, inside = inside[0].text, inside[2:-1]
    if _is_call(inside, "c"):
        inside = _entry_for(group, inside[2:-1])
    if call == "start" or sign.text == "?":
        return term._replace(start=number(inside))
    if len(inside) == 3 and inside[0].is_symbol("(") and inside[2].is_symbol(")"):
        inside = inside[1:2]
    if len(inside) > 1 or inside[0].kind not in ("name", "string"):
        return term._replace(value=number(inside))
    if inside[0].kind == "name" and inside[0].text == "NA":
        return term._replace(value=math.nan)
    return term._replace(label="".join(inside[0].text.split()))


def _is_call(parts: list[Token], *names: str) -> bool:
    return len(parts) > 3 and parts[0].text in names and parts[1].is_symbol("(")


def _entry_for(group: _Group, listed: list[Token]) -> list[Token]:
    """Of the entries of `c(a, b)`. One alone serves every group."""
    *earlier, last = _split(listed, ",")
    entries, line = [*(entry[:-1] for entry in earlier), last], listed[0].line
    if not all(entries):
        raise failure(line, "an entry is missing in c(). Write NA for a parameter that is free.")
    if len(entries) > 1 and group.among not in (None, len(entries)):
        found = "no group was given" if group.among == 1 else f"the data has {group.among} groups"
        raise failure(line, f"c() has {len(entries)} entries, one for each of multiple groups, but {found}.")
    return entries[group.number % len(entries)]


def _merged(first: Term, second: Term) -> Term:
    """A parameter may be written twice, to give it both a label and a value."""
    values, labels = {str(term.value) for term in (first, second)} - {"None"}, {first.label, second.label} - {""}
    if len(values) > 1 or len(labels) > 1:
        raise failure(second.line, f"{second.lhs} {second.op} {second.rhs} is given two different values or labels.")
    return first._replace(
        value=second.value if first.value is None else first.value,
        label=first.label or second.label,
        start=second.start if first.start is None else first.start,
        block=first.block or second.block,
    )


def _linked(terms: list[Term]) -> list[Term]:
    """A label that spells out another parameter, as in `equal("f=~a")`, joins the two."""
    by_name = {"".join("".join(term.key).split()): term for term in terms}
    links = {term.label for term in terms if "~" in term.label}
    if unknown := [term for term in terms if term.label in links - set(by_name)]:
        raise failure(unknown[0].line, f"the model does not write the parameter {unknown[0].label!r}.")
    shared = {link: by_name[link].label or link for link in links}
    labels = {by_name[link].key: label for link, label in shared.items()}
    return [term._replace(label=labels.get(term.key) or shared.get(term.label, term.label)) for term in terms]
