"""The rows and columns that are analysed."""

from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from jaxfa.data.columns import Patterns, select
from jaxfa.data.design import PARTS, Design, checked_design, counted_rows, design_columns
from jaxfa.data.frames import as_numbers, as_pandas
from jaxfa.data.screening import suspects, without_codes
from jaxfa.errors import InputError, choice, flag, listed
from jaxfa.limits import check_variables

MISSING = ("listwise", "pairwise", "fiml")
FEWEST_ROWS = 3
TOLERATED_LOSS = 0.1


class DataOptions(TypedDict, total=False):
    """What every verb that takes raw data accepts. `jaxfa.correlate` describes them."""

    missing: str | None
    missing_codes: Any
    columns: Patterns
    exclude: Patterns
    ordinal: Patterns
    frequencies: Any
    weights: Any
    clusters: Any
    strata: Any
    replicate_weights: Any
    as_is: bool | None


@dataclass(frozen=True, eq=False)
class Sample:
    values: np.ndarray  # with NaN in any gaps that remain
    variables: tuple[str, ...]
    index: pd.Index
    missing: str
    dropped: int
    design: Design
    ordered: tuple[str, ...]  # the variables that came as ordered categories
    notes: tuple[str, ...]


def chosen_columns(data: Any, options: DataOptions) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """The variables to analyse, with their missing codes blanked, and the parts of the design."""
    frame = as_pandas(data)
    given = {part: options.get(part) for part in PARTS}
    parts, taken = design_columns(frame, given, labelled=isinstance(data, pd.DataFrame))
    names = [
        name
        for name in select(list(frame.columns), options.get("columns"), options.get("exclude"))
        if name not in taken
    ]
    check_variables(len(names))
    return without_codes(frame, options.get("missing_codes"), names)[names], parts


def checked_sample(data: Any, options: DataOptions) -> Sample:
    missing = choice("missing", options.get("missing") or "listwise", MISSING)
    columns, parts = chosen_columns(data, options)
    frame = as_numbers(columns)
    if frame.shape[1] < 2 or len(frame) < 2:
        raise InputError(f"The data has {len(frame)} rows and {frame.shape[1]} columns, which is too few to correlate.")
    counted = counted_rows(parts, len(frame))
    if not counted.any():
        raise InputError("Every row has a weight or frequency of zero.")
    gaps = frame.isna()
    if (empty := gaps[counted].all()).any():
        raise InputError(f"There are no values in {listed(frame.columns[empty])}. Leave the column out.")
    lost = counted & (gaps.any(axis="columns") if missing == "listwise" else gaps.all(axis="columns")).to_numpy()
    kept = counted & ~lost
    if missing != "listwise" or kept.sum() < FEWEST_ROWS:
        _check_overlap(gaps[counted])
    design = checked_design(parts, kept) if kept.any() else Design(0)
    if design.cases.sum() < FEWEST_ROWS:
        advice = _loss_advice(gaps[counted]) if lost.any() else f"At least {FEWEST_ROWS} are needed."
        raise InputError(f"Only {kept.sum()} rows can be used. {advice}")
    values = frame.to_numpy()[kept]
    _check_variation(values, frame)
    notes = [] if flag("as_is", options.get("as_is"), False) else _suspicions(frame[counted])
    if missing == "listwise" and lost.sum() > TOLERATED_LOSS * counted.sum():
        share = f"{lost.sum():,} of {counted.sum():,} rows ({lost.sum() / counted.sum():.0%})"
        notes.append(f"Listwise deletion dropped {share}. {_loss_advice(gaps[counted])}")
    ordered = tuple(str(name) for name, dtype in columns.dtypes.items() if getattr(dtype, "ordered", False))
    return Sample(
        values, tuple(frame.columns), frame.index[kept], missing, int(lost.sum()), design, ordered, tuple(notes)
    )


def looks_like_matrix(values: np.ndarray) -> bool:
    if values.shape[0] != values.shape[1]:
        return False
    filled = np.where(np.isnan(values), values.T, values)
    return bool(np.allclose(filled, filled.T, atol=0))


def _suspicions(frame: pd.DataFrame) -> list[str]:
    if looks_like_matrix(frame.to_numpy()):
        return [
            "The data is square and symmetric, and was analysed as raw scores. "
            "If it is a correlation matrix, pass jaxfa.Correlations(matrix, n=...)."
        ]
    numbers, codes = suspects(frame)
    notes = []
    if numbers:
        notes.append(f"{listed(numbers)} looks like a respondent number. Pass exclude={numbers}, or as_is=True.")
    if codes:
        values = sorted(set().union(*codes.values()))
        notes.append(
            f"{', '.join(map(str, values))} in {listed(codes)} looks like a code for a missing answer, and was "
            f"analysed as a score. Pass missing_codes={values}, or as_is=True."
        )
    return notes


def _check_variation(values: np.ndarray, frame: pd.DataFrame) -> None:
    high, low = np.nanmax(values, axis=0), np.nanmin(values, axis=0)
    constant = high / 2 - low / 2 <= 2 * np.finfo(float).eps * np.maximum(np.abs(high), np.abs(low))
    if constant.any():
        dropped = len(values) < len(frame) and (frame.loc[:, constant].nunique() > 1).any()
        when = " once rows with gaps are dropped" if dropped else ""
        raise InputError(f"There is no variation in {listed(frame.columns[constant])}{when}. Leave the column out.")


def _check_overlap(gaps: pd.DataFrame) -> None:
    present = (~gaps).to_numpy(np.float32)
    if len(apart := np.argwhere(present.T @ present == 0)):
        first, second = gaps.columns[apart[0]]
        raise InputError(f"{first!r} and {second!r} are never observed in the same row. Leave one of them out.")


def _loss_advice(gaps: pd.DataFrame) -> str:
    worst = gaps.sum().nlargest(3)
    columns = ", ".join(f"{name!r} ({count:,})" for name, count in worst[worst > 0].items())
    return f"The most gaps are in {columns}. Leave those out, or set missing to 'fiml' or 'pairwise' to keep the rows."
