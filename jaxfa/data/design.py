"""How the rows were sampled: their frequencies, weights, clusters and strata."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxfa.data.columns import select
from jaxfa.data.frames import as_numbers, as_pandas
from jaxfa.errors import InputError, listed

PARTS = ("frequencies", "weights", "clusters", "strata", "replicate_weights")
ROWS_TO_COMPARE = 5  # at first, which rules out nearly every column
MOST_CASES = 2**53  # the last whole number that float64 counts exactly


@dataclass(frozen=True, eq=False)
class Design:
    """Each array has an entry for each row analysed, and is None if the user gave none."""

    rows: int
    frequencies: np.ndarray | None = None
    weights: np.ndarray | None = None  # with a mean of 1 over the cases
    clusters: np.ndarray | None = None  # numbered from 0, as are the strata
    strata: np.ndarray | None = None
    replicate_weights: np.ndarray | None = None  # replicates x rows
    cluster_names: pd.Index | None = None
    stratum_names: pd.Index | None = None

    @property
    def cases(self) -> np.ndarray:
        """How many times each row occurs."""
        return np.ones(self.rows, int) if self.frequencies is None else self.frequencies

    @property
    def row_weights(self) -> np.ndarray:
        return self.cases * (1.0 if self.weights is None else self.weights)

    @property
    def is_simple(self) -> bool:
        """Whether the cases are independent and count equally."""
        return all(getattr(self, part) is None for part in PARTS[1:])

    @property
    def description(self) -> list[str]:
        facts = {
            f"frequencies for {self.rows:,} rows": self.frequencies,
            "sampling weights": self.weights,
            f"{_count(self.clusters):,} clusters": self.clusters,
            f"{_count(self.strata):,} strata": self.strata,
            "replicate weights": self.replicate_weights,
        }
        return [fact for fact, part in facts.items() if part is not None]

    def of_rows(self, kept: np.ndarray) -> Design:
        parts: dict[str, Any] = {
            part: values[..., kept] for part in PARTS if (values := getattr(self, part)) is not None
        }
        if "weights" in parts:
            parts["weights"] = parts["weights"] / np.average(parts["weights"], weights=parts.get("frequencies"))
        for part, names in (("clusters", "cluster_names"), ("strata", "stratum_names")):
            if part in parts:
                parts[part], left = pd.factorize(parts[part])
                parts[names] = getattr(self, names)[left]
        return Design(int(kept.sum()), **parts)

    def independent(self, by_row: np.ndarray) -> np.ndarray:
        """From each row's share of some totals, rows whose cross-products estimate those totals' covariances."""
        if self.clusters is None and self.strata is None:
            return by_row * (self.row_weights / np.sqrt(self.cases))[:, None]
        unit, stratum, copies = self.units()
        totals = pd.DataFrame(by_row * self.row_weights[:, None]).groupby(unit).sum()
        sizes = np.bincount(stratum, copies)[stratum, None]
        stratum_means = totals.groupby(stratum).transform("sum").to_numpy() / sizes
        centred = totals.to_numpy() / copies[:, None] - stratum_means
        return centred * np.sqrt(copies[:, None] * sizes / (sizes - 1))

    def units(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What resampling draws or leaves out: each row's unit, and each unit's stratum and number of copies."""
        if self.replicate_weights is not None:
            raise InputError("This fit has replicate weights, which hold its design. Use jaxfa.reweight.")
        unit = np.arange(self.rows) if self.clusters is None else self.clusters
        stratum = np.zeros(_count(unit), int)
        if self.strata is not None:
            stratum[unit] = self.strata
        copies = self.cases if self.clusters is None else np.ones_like(stratum)
        if (alone := np.bincount(stratum, copies) < 2).any():
            if self.stratum_names is None:
                raise InputError("All the rows are in one cluster, so there is nothing to resample.")
            raise InputError(
                f"There is only one {'row' if self.clusters is None else 'cluster'} in the stratum "
                f"{listed(self.stratum_names[alone])}, so its variance is unknown. Merge it with a similar one."
            )
        return unit, stratum, copies


def design_columns(
    frame: pd.DataFrame, given: dict[str, Any], *, labelled: bool
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Each part of the design as a frame beside the data, and the names of the data's columns that it took.

    `labelled` says that the data came with its own row labels.
    """
    parts: dict[str, pd.DataFrame] = {}
    taken: list[str] = []
    for part, value in given.items():
        if value is None:
            continue
        several = part == "replicate_weights"
        if names_columns(part, value):
            names = select(list(frame.columns), value)
            parts[part], taken = frame[names], taken + names
        else:
            values = as_pandas(value) if several else _column(part, value)
            by_label = labelled and isinstance(value, pd.Series | pd.DataFrame)
            parts[part] = _beside(frame, part, values, labelled=by_label)
            for name, column in parts[part].items():
                taken += _copies_of(column, frame, part, str(name if several else getattr(value, "name", "")))
        if not several and parts[part].shape[1] > 1:
            raise InputError(f"{part} takes one column, but {value!r} matches {listed(parts[part])}.")
    if "replicate_weights" in parts and (others := set(parts) - {"replicate_weights", "weights"}):
        raise InputError(f"Replicate weights already hold the design, so {min(others)} does not apply.")
    return parts, taken


def _copies_of(given: pd.Series, frame: pd.DataFrame, part: str, name: str) -> list[str]:
    """The data's columns that a part of the design came from: any equal to it, or its namesake rescaled or recoded."""
    top = frame.head(ROWS_TO_COMPARE).to_numpy(object)
    alike = _filled(top) == _filled(given.head(ROWS_TO_COMPARE).to_numpy(object))[:, None]
    copies = [column for column in frame.columns[alike.all(axis=0)] if _equal(frame[column], given)]
    if name not in frame.columns or name in copies:
        return copies
    if part in ("clusters", "strata"):
        recoded = np.array_equal(pd.factorize(frame[name])[0], pd.factorize(given)[0])
    else:
        own, other = (
            pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=0) for column in (frame[name], given)
        )
        recoded = np.allclose(own * other.sum(), other * own.sum(), atol=0)
    return [*copies, name] if recoded else copies


def _equal(first: pd.Series, second: pd.Series) -> bool:
    return np.array_equal(_filled(first.to_numpy(object)), _filled(second.to_numpy(object)))


def _filled(values: np.ndarray) -> np.ndarray:
    """With None for every kind of missing value, since that alone equals itself."""
    return np.where(pd.isna(values), np.array(None), values)


def names_columns(part: str, value: object) -> bool:
    """Whether a part of the design is given by the names of columns, and not by its values."""
    if part == "replicate_weights" and isinstance(value, list | tuple) and value:
        return isinstance(value[0], str)
    return isinstance(value, str)


def counted_rows(parts: dict[str, pd.DataFrame], rows: int) -> np.ndarray:
    """False for a row whose frequency or weight is zero."""
    counted = np.ones(rows, bool)
    for part in {"frequencies", "weights"} & set(parts):
        counted &= as_numbers(parts[part]).to_numpy()[:, 0] != 0
    return counted


def checked_design(parts: dict[str, pd.DataFrame], kept: np.ndarray) -> Design:
    arrays: dict[str, Any] = {}
    for part, whole in parts.items():
        frame = whole[kept]
        _refuse_row(frame, frame.isna().to_numpy(), f"{part} has no value")
        if part not in ("clusters", "strata"):
            values = as_numbers(frame).to_numpy()
            _refuse_row(frame, values < 0, f"{part} is negative")
            arrays[part] = values.T if part == "replicate_weights" else values[:, 0]
    if "frequencies" in arrays:
        fractional = arrays["frequencies"][:, None] % 1 > 0
        _refuse_row(
            parts["frequencies"][kept], fractional, "frequencies, unlike weights, count rows, but one is a fraction"
        )
        if arrays["frequencies"].sum() > MOST_CASES:
            raise InputError("The frequencies sum to more cases than can be counted exactly. Are they weights?")
        arrays["frequencies"] = arrays["frequencies"].astype(int)
    if "weights" in arrays:
        arrays["weights"] = arrays["weights"] / np.average(arrays["weights"], weights=arrays.get("frequencies"))
    if "replicate_weights" in arrays:
        means = arrays["replicate_weights"].mean(axis=1, keepdims=True)
        if len(means) < 2 or not means.all():
            raise InputError("replicate_weights needs two or more columns, none of them all zero.")
        arrays["replicate_weights"] = arrays["replicate_weights"] / means
    labels = {part: parts[part][kept].iloc[:, 0] for part in ("strata", "clusters") if part in parts}
    if "strata" in labels:
        arrays["strata"], arrays["stratum_names"] = pd.factorize(labels["strata"])
    if "clusters" in labels:  # surveys often number the clusters afresh in each stratum
        nested = pd.MultiIndex.from_arrays(list(labels.values())) if "strata" in labels else labels["clusters"]
        arrays["clusters"], names = pd.factorize(nested)
        arrays["cluster_names"] = names.to_flat_index().rename("cluster")
    return Design(int(kept.sum()), **arrays)


def by_row(name: str, values: Any, index: pd.Index) -> pd.Series:
    """One value for each of some rows, such as their groups."""
    if isinstance(values, str):
        raise InputError(f"{name} takes one value for each row, as in data[{values!r}], and not the name of a column.")
    labelled = isinstance(values, pd.Series)
    return _beside(pd.DataFrame(index=index), name, _column(name, values), labelled=labelled).iloc[:, 0]


def _count(numbers: np.ndarray | None) -> int:
    return 0 if numbers is None else int(numbers.max()) + 1


def _column(part: str, values: Any) -> pd.DataFrame:
    if np.ndim(values) != 1:
        raise InputError(f"{part} takes the name of a column, or one value for each row.")
    return (values if isinstance(values, pd.Series) else pd.Series(np.asarray(values))).to_frame(part)


def _beside(frame: pd.DataFrame, part: str, values: pd.DataFrame, *, labelled: bool) -> pd.DataFrame:
    """pandas objects are matched to the rows by label, and all else by position."""
    if labelled and not values.index.equals(frame.index):
        unmatched = frame.index.difference(values.index, sort=False)
        if values.index.is_unique and unmatched.empty:
            return values.loc[frame.index]
        if len(values) == len(frame):
            problem = "some of its labels repeat" if unmatched.empty else f"it has none labelled {listed(unmatched, 3)}"
            raise InputError(
                f"The values of {part} are matched to the rows by label, but {problem}. "
                "Give it the data's index, or pass its .to_numpy() to match them by position."
            )
    if len(values) != len(frame):
        raise InputError(f"{part} has {len(values):,} values, but the data has {len(frame):,} rows.")
    return values.set_axis(frame.index)


def _refuse_row(frame: pd.DataFrame, wrong: np.ndarray, problem: str) -> None:
    if wrong.any():
        raise InputError(f"In row {frame.index[wrong.any(axis=1)][0]}, {problem}. Correct it, or drop the row.")
