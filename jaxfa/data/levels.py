"""Answers in words, and the numbers that stand for them."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxfa.data.columns import select
from jaxfa.errors import InputError, listed

Levels = Sequence[str] | Mapping[str, Sequence[str]] | None
ROWS_TO_GLANCE_AT = 1000
MOST_LEVELS = 11  # a column with more different words is taken for comments

# The usual English scales, only to put a suggestion in order.
CUSTOMARY = (
    "strongly disagree|completely disagree|disagree|moderately disagree|somewhat disagree|slightly disagree|"
    "very inaccurate|moderately inaccurate|slightly inaccurate|very dissatisfied|dissatisfied|somewhat dissatisfied|"
    "very unlikely|unlikely|very poor|poor|no|not at all|never|almost never|rarely|seldom|a little|slightly|"
    "several days|occasionally|sometimes|somewhat|fair|neither agree nor disagree|neither disagree nor agree|"
    "neither satisfied nor dissatisfied|neutral|undecided|moderately|more than half the days|often|quite a bit|"
    "usually|very often|very|almost always|nearly every day|always|extremely|yes|good|very good|excellent|likely|"
    "very likely|somewhat satisfied|satisfied|very satisfied|slightly accurate|moderately accurate|very accurate|"
    "slightly agree|somewhat agree|moderately agree|agree|completely agree|strongly agree"
)


def answer_key(answer: object) -> str:
    """The same for answers that differ only in case, spacing or the kind of apostrophe."""
    text = f"{answer:.15g}" if isinstance(answer, float) else unicodedata.normalize("NFKC", str(answer))
    return "".join(text.casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split())


def answers_in(given: Any) -> list[str]:
    """All that an option names: as one value, a list, or a mapping from column patterns to those."""
    if isinstance(given, Mapping):
        return [answer for part in given.values() for answer in answers_in(part)]
    return [] if given is None else list(map(str, given if pd.api.types.is_list_like(given) else [given]))


def with_levels(
    frame: pd.DataFrame, levels: Levels, names: list[str], untouched: Collection[str], rows: np.ndarray
) -> pd.DataFrame:
    """With the answers numbered from 1. `names` are all that patterns may match, and `rows` the file's, from 0.

    A column takes the levels of a pattern that matches it. Those for all columns go to any that mostly holds them.
    """
    if levels is None:
        return frame
    frame, done = frame.copy(deep=False), set(untouched)
    by_pattern = dict(levels) if isinstance(levels, Mapping) else {"*": levels}
    for pattern in sorted(by_pattern, key=lambda pattern: pattern == "*"):
        numbers, matching = _numbers(by_pattern[pattern]), set(select(names, pattern)) - done
        places = [place for place, name in enumerate(frame.columns) if name in matching]
        tried = {place: _coded(frame.iloc[:, place], numbers, rows, surely=pattern != "*") for place in places}
        coded = {place: values for place, values in tried.items() if values is not None}
        if places and not coded:
            words = answers_found(frame.iloc[:, places])
            found = f" The answers found are {listed(words)}." if words else ""
            raise InputError(f"No column holds the levels {listed(by_pattern[pattern])}.{found}")
        for place, values in coded.items():
            frame.isetitem(place, pd.Series(values, frame.index, copy=False))  # type: ignore[arg-type]
        done |= set(frame.columns[list(coded)])
    return frame


def _numbers(levels: Sequence[str]) -> dict[str, float]:
    if not pd.api.types.is_list_like(levels, allow_sets=False):
        raise InputError(f"levels takes a list of answers from lowest to highest, not {levels!r}.")
    numbers = {answer_key(level): float(number) for number, level in enumerate(levels, 1)}
    if len(numbers) < max(len(levels), 2):
        raise InputError(f"levels takes two or more different answers, not {listed(levels)}.")
    return numbers


def _coded(column: pd.Series, numbers: dict[str, float], rows: np.ndarray, *, surely: bool) -> np.ndarray | None:
    """None for a column that is left as it is."""
    if column.dtype.kind in "biufmM" and not surely:
        return None
    if not surely and (first := column.head(ROWS_TO_GLANCE_AT)).nunique() > len(first) / 2 + len(numbers):
        return None
    categories = pd.Categorical(column)
    picks, answers = categories.codes, categories.categories
    known = [numbers.get(key, 0 if key else np.nan) for key in map(answer_key, answers)]
    values = np.array([*known, np.nan])[picks]
    unknown = values == 0
    if not unknown.any():
        return values
    if column.dtype.kind in "biufmM" or (not surely and unknown.sum() > (values > 0).sum()):
        return None
    raise InputError(
        f"The column {column.name!r} has {listed(answers[np.unique(picks[unknown])])}, first in row "
        f"{rows[unknown][0] + 1} of the file, which is not among its levels. Add it to them, declare it as a missing "
        "code, or give this column levels of its own."
    )


def answers_found(frame: pd.DataFrame) -> list[str]:
    """The words of the first scale in some columns, in their likely order. None if the text is no scale."""
    scales = []
    for _, column in frame.items():
        answers = column.dropna()
        words = {
            answer_key(answer): answer.strip()
            for answer in answers.unique()[: 10 * MOST_LEVELS]
            if isinstance(answer, str) and pd.isna(pd.to_numeric(answer, errors="coerce"))
        }
        if 1 < len(words) <= MOST_LEVELS and len(words) < len(answers) and isinstance(answers.mode().iloc[0], str):
            scales.append(words)
    if not scales:
        return []
    commonest = max(scales, key=lambda scale: sum(bool(scale.keys() & other.keys()) for other in scales))
    found = {
        key: word
        for scale in reversed(scales)
        if 2 * len(scale.keys() & commonest.keys()) >= min(len(scale), len(commonest))
        for key, word in scale.items()
    }
    return _in_likely_order(found.values())


def _in_likely_order(answers: Iterable[str]) -> list[str]:
    ranks = {answer_key(answer): rank for rank, answer in enumerate(CUSTOMARY.split("|"))}

    def key(answer: str) -> tuple[int, str]:
        padded = re.sub(r"\d+", lambda digits: digits[0].zfill(9), answer_key(answer))  # so that A10 follows A9
        return ranks.get(answer_key(answer), len(ranks)), padded

    return sorted(answers, key=key)
