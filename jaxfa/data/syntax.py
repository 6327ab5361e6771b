"""Reading the part of lavaan's model syntax that describes a measurement model."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from jaxfa.errors import InputError

PLAIN_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
TOKEN = re.compile(
    rf"""(?P<skip>[^\S\n]+|[\#!].*)|(?P<end>[\n;])|`(?P<quoted>[^`\n]+)`|(?P<name>{PLAIN_NAME})
    |(?P<number>-?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|(?P<symbol>=~|~~|~\*~|<~|:=|==|.)""",
    re.VERBOSE,
)
OPERATORS = ("=~", "~~", "~")
OUT_OF_SCOPE = {
    ":=": "defined parameters",
    "==": "constraints other than a shared label",
    "<": "inequality constraints",
    ">": "inequality constraints",
    "<~": "formative factors",
    "|": "thresholds",
    "~*~": "scale factors",
    ":": "groups, levels and interactions",
    "?": "starting values",
    "%": "variance shares",
}
CALLS = {"c": "multiple groups", "start": "starting values", "efa": "exploratory blocks", "equal": "links by name"}
LONGEST = 1_000_000  # characters


class Term(NamedTuple):
    """One parameter that the user wrote. An intercept has the operator `~1`, and no right side."""

    line: int
    lhs: str
    op: str
    rhs: str
    value: float | None = None  # if it is fixed; NaN if `NA*` frees it
    label: str = ""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.lhs, self.op, self.rhs


class _Token(NamedTuple):
    line: int
    kind: str
    text: str

    def is_symbol(self, *texts: str) -> bool:
        return self.kind == "symbol" and self.text in texts


def failure(line: int, problem: str) -> InputError:
    return InputError(f"In line {line} of the model: {problem}")


def quoted(name: str) -> str:
    """A name as it has to be written in a model."""
    if "`" in name or "\n" in name:
        raise InputError(f"The name {name!r} cannot be written in a model. Rename the column.")
    return name if re.fullmatch(PLAIN_NAME, name) and name != "NA" else f"`{name}`"


def parse(model: str) -> list[Term]:
    """The terms in their order.

    >>> parse("f =~ NA*a + b  # two")[0]
    Term(line=1, lhs='f', op='=~', rhs='a', value=nan, label='')
    """
    if not isinstance(model, str) or len(model) > LONGEST:
        raise InputError(f"The model comes first, as text like 'f =~ a + b + c' of at most {LONGEST:,} characters.")
    terms: dict[tuple[str, ...], Term] = {}
    for statement in _statements(model):
        for term in _terms(statement):
            key = (term.op, *sorted((term.lhs, term.rhs))) if term.op == "~~" else (term.op, term.lhs, term.rhs)
            terms[key] = _merged(terms[key], term) if key in terms else term
    if not terms:
        raise InputError("The model is empty. Write a factor and its indicators, as in 'f =~ a + b + c'.")
    return list(terms.values())


def _statements(model: str) -> Iterator[list[_Token]]:
    """A line goes on with the last one if a plus sign or an operator joins them."""
    statement: list[_Token] = []
    line, ended = 1, False
    for found in TOKEN.finditer(model.removeprefix("\ufeff")):
        token = _Token(line, kind := str(found.lastgroup), found[kind])
        if kind == "end":
            line, ended = line + (token.text == "\n"), True
        elif kind != "skip":
            joined = token.is_symbol("+") or (statement and statement[-1].is_symbol("+", "*", *OPERATORS))
            if ended and statement and not joined:
                yield statement
                statement = []
            statement.append(token)
            ended = False
    if statement:
        yield statement


def _terms(statement: list[_Token]) -> Iterator[Term]:
    _refuse_out_of_scope(statement)
    places = [place for place, token in enumerate(statement) if token.is_symbol(*OPERATORS)]
    if len(places) != 1:
        problem = "there are two operators in one statement" if places else "there is no =~, ~~ or ~ 1"
        raise failure(statement[places[1] if places else 0].line, f"{problem}. Is a + missing, or left over?")
    operator = statement[places[0]]
    for left in _split(statement[: places[0]], "+", operator):
        lhs = _name(left)
        for right in _split(statement[places[0] + 1 :], "+", operator):
            *modifiers, last = _split(right, "*", operator)
            if operator.text != "~":
                term = Term(last[0].line, lhs, operator.text, _name(last))
            elif [token.text for token in last] in (["1"], ["0"]):
                term = Term(last[0].line, lhs, "~1", "", 0.0 if last[0].text == "0" else None)
            else:
                raise failure(
                    operator.line, "regressions are outside the scope of cfa. Only intercepts, ~ 1, are in it."
                )
            for modifier in modifiers:
                term = _merged(term, term._replace(value=None, label="")._replace(**_modifier(modifier)))
            yield term


def _refuse_out_of_scope(statement: list[_Token]) -> None:
    for token, following in zip(statement, [*statement[1:], statement[-1]], strict=True):
        if token.is_symbol(*OUT_OF_SCOPE):
            raise failure(token.line, f"{OUT_OF_SCOPE[token.text]} ({token.text}) are outside the scope of cfa.")
        if token.kind == "name" and following.is_symbol("("):
            raise failure(
                token.line, f"{CALLS.get(token.text, 'functions')} ({token.text}()) are outside the scope of cfa."
            )


def _split(tokens: list[_Token], separator: str, near: _Token) -> list[list[_Token]]:
    parts: list[list[_Token]] = [[]]
    for token in tokens:
        if token.is_symbol(separator):
            near = token if parts[-1] and all(parts) else near
            parts.append([])
        else:
            parts[-1].append(token)
    if not all(parts):
        raise failure(near.line, f"a name is missing beside {near.text}.")
    return parts


def _name(tokens: list[_Token]) -> str:
    if len(tokens) > 1 or tokens[0].kind not in ("name", "quoted"):
        found = " ".join(token.text for token in tokens[:6])
        raise failure(
            tokens[0].line, f"expected one name, not {found!r}. Join names by +, and put an odd one in `backticks`."
        )
    return tokens[0].text


def _modifier(tokens: list[_Token]) -> dict:
    if len(tokens) == 3 and tokens[0].is_symbol("(") and tokens[2].is_symbol(")"):
        tokens = tokens[1:2]
    if len(tokens) == 1 and tokens[0].kind == "number" and math.isfinite(value := float(tokens[0].text)):
        return {"value": value}
    if len(tokens) == 1 and tokens[0].kind == "name":
        return {"value": math.nan} if tokens[0].text == "NA" else {"label": tokens[0].text}
    raise failure(
        tokens[0].line, f"expected a number, NA or a label before *, not {' '.join(t.text for t in tokens[:6])!r}."
    )


def _merged(first: Term, second: Term) -> Term:
    """A parameter may be written twice, to give it both a label and a value."""
    values, labels = {str(term.value) for term in (first, second)} - {"None"}, {first.label, second.label} - {""}
    if len(values) > 1 or len(labels) > 1:
        raise failure(second.line, f"{second.lhs} {second.op} {second.rhs} is given two different values or labels.")
    return first._replace(value=second.value if first.value is None else first.value, label=first.label or second.label)
