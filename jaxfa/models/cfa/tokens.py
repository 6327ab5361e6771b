"""The names, numbers and signs in the text of a model, as people type it or paste it from a page."""

import ast
import math
import operator
import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple

from jaxfa.errors import InputError

# Vowel signs and accents belong to a name, though a regular expression does not count them as letters.
MARKS = "".join(chr(code) for code in range(0x300, 0x10000) if unicodedata.category(chr(code))[0] == "M")
JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"
PLAIN_NAME = rf"(?:[^\W\d]|\.(?!\d))[\w.{MARKS}{JOINERS}]*"
INVISIBLE = "\N{ZERO WIDTH SPACE}\N{WORD JOINER}\N{BYTE ORDER MARK}\N{LEFT-TO-RIGHT MARK}\N{RIGHT-TO-LEFT MARK}"
QUOTES = "'\"\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}\u201c\u201d"
# What typesetting, and keyboards for other scripts, put in place of the signs.
SIGNS = {
    "~": "\N{SMALL TILDE}\N{TILDE OPERATOR}\N{FULLWIDTH TILDE}\N{WAVE DASH}\N{SWUNG DASH}\N{COMBINING TILDE}",
    "=": "\N{FULLWIDTH EQUALS SIGN}",
    "+": "\N{FULLWIDTH PLUS SIGN}",
    "-": "\N{MINUS SIGN}\N{EN DASH}",
    "*": "\N{ASTERISK OPERATOR}\N{FULLWIDTH ASTERISK}\N{MULTIPLICATION SIGN}",
}
AS_TYPED = str.maketrans({variant: sign for sign, variants in SIGNS.items() for variant in variants})
TILDE, EQUALS = (f"[{sign}{SIGNS[sign]}]" for sign in "~=")
TOKEN = re.compile(
    rf"""(?P<skip>[^\S\n]+|[{INVISIBLE}]|[\#!].*)|(?P<end>[\n;])|`(?P<quoted>[^`\n]+)`
    |[{QUOTES}](?P<string>[^{QUOTES}\n]+)[{QUOTES}]|(?P<name>{PLAIN_NAME})
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<symbol>(?:{EQUALS}|{TILDE})[^\S\n]*{TILDE}|~\*~|<~|:=|==|.)""",
    re.VERBOSE,
)
# A model copied from an R script, with the assignment and the quotes around it.
R_STRING = re.compile(rf"(?s)(\s*)(?:[\w.]+ *(?:<-|=)\s*)?[{QUOTES}](.*)[{QUOTES}][\s;]*")

ARITHMETIC: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
FUNCTIONS: dict[str, Callable[[float], float]] = {"sqrt": math.sqrt, "exp": math.exp, "log": math.log}
LONGEST_NUMBER = 100  # tokens


class Token(NamedTuple):
    line: int
    kind: str
    text: str

    def is_symbol(self, *texts: str) -> bool:
        return self.kind == "symbol" and self.text in texts


def failure(line: int, problem: str) -> InputError:
    return InputError(f"In line {line} of the model: {problem}")


def tokens(model: str) -> Iterator[Token]:
    """Without spaces and comments. A line break or a semicolon has the kind `end`."""
    model, line = re.sub(r"\r\n?|[\N{LINE SEPARATOR}\v]", "\n", model), 1
    if pasted := R_STRING.fullmatch(model):
        model = pasted[1] + pasted[2]
    for found in TOKEN.finditer(model):
        kind = str(found.lastgroup)
        if kind != "skip":
            text = "".join(found[kind].translate(AS_TYPED).split()) if kind == "symbol" else found[kind]
            yield Token(line, kind, text)
        line += found[0] == "\n"


def number(parts: list[Token]) -> float:
    """The value of some arithmetic, such as `-1/2` or `sqrt(0.8)`."""
    try:
        words = [repr(float(part.text)) if part.kind == "number" else part.text.replace("^", "**") for part in parts]
        value = _value(ast.parse(" ".join(words), mode="eval").body) if len(parts) <= LONGEST_NUMBER else math.nan
        if math.isfinite(value):
            return value
    except SyntaxError, ValueError, ArithmeticError:
        pass
    found = " ".join(part.text for part in parts[:6])
    raise failure(parts[0].line, f"expected a number, NA or a label before *, not {found!r}.")


def _value(node: ast.expr) -> float:
    match node:
        case ast.Constant(float(value)):
            return value
        case ast.UnaryOp(sign, operand) if type(sign) in ARITHMETIC:
            return ARITHMETIC[type(sign)](_value(operand))
        case ast.BinOp(left, sign, right) if type(sign) in ARITHMETIC:
            return ARITHMETIC[type(sign)](_value(left), _value(right))
        case ast.Call(ast.Name(name), [argument], []) if name in FUNCTIONS:
            return FUNCTIONS[name](_value(argument))
    raise ValueError("not arithmetic")
