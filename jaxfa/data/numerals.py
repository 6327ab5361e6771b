"""Numbers as people write them: with a decimal point or comma, and perhaps with their thousands grouped."""

import re
from collections.abc import Iterable

from jaxfa.errors import InputError

GAPS = frozenset({"", ".", "na", "n/a", "nan", "#n/a", "<na>", "null", "#null!"})
_PLAIN = str.maketrans({"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " "})
_TRUTH = {"true": "1", "false": "0"}


def _grammar(decimal: str, grouping: str) -> re.Pattern:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{grouping} ']\d{{3}})+)"
    return re.compile(rf"[+-]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?|inf(inity)?)")


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def cleaned(text: str) -> str:
    plain = text.translate(_PLAIN).strip().lower()
    return _TRUTH.get(plain, plain)


def is_number(text: str) -> bool:
    return any(grammar.fullmatch(cleaned(text)) for grammar in _GRAMMARS.values())


def decimal_mark(numbers: Iterable[str], delimiter: str | None) -> str:
    """The mark that the first telling number has. If only the likes of 1,234 have one, the file is ambiguous."""
    doubtful = None
    for text in numbers:
        if "." in text or "," in text:
            marks = [mark for mark, grammar in _GRAMMARS.items() if grammar.fullmatch(cleaned(text))]
            if len(marks) == 1:
                return marks[0]
            if marks and ("," in text or delimiter == ";"):
                doubtful = text
    if doubtful:
        raise InputError(f"{doubtful!r} could have decimals or thousands. Set decimal to '.' or ','.")
    return "."


def parsed(text: str, decimal: str) -> float | None:
    """NaN for a gap, and None for text. A number that can be read in only one way is read that way."""
    text = cleaned(text)
    if text in GAPS:
        return float("nan")
    for mark in (decimal, "," if decimal == "." else "."):
        if _GRAMMARS[mark].fullmatch(text):
            return float(re.sub(rf"[^\w+\-{mark}]", "", text).replace(",", "."))
    return None
