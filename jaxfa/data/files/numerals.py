"""Numbers as people write them: with a decimal point or comma, and perhaps with their thousands grouped."""

import re
from collections.abc import Iterable
from functools import lru_cache

from jaxfa.errors import InputError

MISSING_TEXTS = frozenset({"", ".", "na", "n/a", "nan", "#n/a", "<na>", "null", "#null!"})
MARKS = {".": "point", ",": "comma"}
REMEMBERED = 4096  # texts, since the first rows are looked at again and again
_PLAIN = str.maketrans({"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " "})
_TRUTH = {"true": "1", "false": "0"}

# An answer that carries its number: "5 - Strongly agree", "(5) Strongly agree" or "Strongly agree (5)".
_LABEL = r"(?!(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)$)[^\W\d_]\D*"  # a spreadsheet turns 1-2 into 02-Jan
_NUMBER, _SEPARATOR = r"([+-]?\d+)", "[-\N{EN DASH}\N{EM DASH}=:.)(]"
_NUMBERED = re.compile(rf"{_NUMBER} *{_SEPARATOR} *{_LABEL}|\({_NUMBER}\) *{_LABEL}|{_LABEL} \({_NUMBER}\)")


def _grammar(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{grouping} ']\d{{3}})+)"
    return re.compile(rf"[+-]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?|inf(inity)?)")


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


@lru_cache(REMEMBERED)
def cleaned(text: str) -> str:
    plain = text.translate(_PLAIN).strip().lower()
    return _TRUTH.get(plain, plain)


def is_missing(text: str) -> bool:
    return cleaned(text) in MISSING_TEXTS


def possible_marks(text: str) -> list[str]:
    """The decimal marks under which this is a number."""
    return [mark for mark, grammar in _GRAMMARS.items() if grammar.fullmatch(cleaned(text))]


@lru_cache(REMEMBERED)
def is_number(text: str) -> bool:
    return bool(possible_marks(text))


def parsed(text: str, decimal: str) -> float | None:
    """NaN for a missing value, and None for text."""
    text = cleaned(text)
    if text in MISSING_TEXTS:
        return float("nan")
    if _GRAMMARS[decimal].fullmatch(text):
        return float(re.sub(rf"[^\w+\-{decimal}]", "", text).replace(",", "."))
    return None


def number_of_answer(text: str) -> float | None:
    """
    >>> [number_of_answer(text) for text in ("5 - Strongly agree", "Never (0)", "18 - 24 years", "4-year degree")]
    [5.0, 0.0, None, None]
    """
    if re.match(r"\d+-[a-z]", text) or not (found := _NUMBERED.fullmatch(cleaned(text))):
        return None
    return float(next(filter(None, found.groups())))


def decimal_mark(numbers: Iterable[tuple[str, str]], delimiter: str | None) -> str:
    """The one mark that suits some numbers. Before each comes its place, in words."""
    telling: dict[str, str] = {}
    doubtful: dict[str, str] = {}  # the likes of 1,234, by the sign in them
    for place, text in numbers:
        marks = possible_marks(text)
        if len(marks) == 1:
            telling.setdefault(marks[0], f"{text!r} in {place}")
        elif marks:
            doubtful |= {sign: f"{text!r} in {place}" for sign in MARKS if sign in text}
    if len(telling) > 1:
        raise InputError(
            f"The file has a decimal point, as in {telling['.']}, and a decimal comma, as in {telling[',']}. "
            "Correct one, leave its column out, or set decimal to '.' or ','."
        )
    # Where commas part the cells, a point is hardly ever a sign of thousands.
    if "," in telling and "." in doubtful and delimiter == ",":
        unsettled = doubtful["."]
    else:
        unsettled = "" if telling else doubtful.get(",") or (doubtful.get(".", "") if delimiter == ";" else "")
    if unsettled:
        raise InputError(f"{unsettled} could have decimals or thousands. Set decimal to '.' or ','.")
    return next(iter(telling), ".")
