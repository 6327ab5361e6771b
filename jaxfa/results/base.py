"""What all results share: labels, read-only arrays and plain records."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
import scipy

from jaxfa.display.cells import p_value
from jaxfa.display.markup import is_unlabelled
from jaxfa.errors import choice
from jaxfa.results.printing import Printed

# For each quantity, what its axes run over.
AXES = {
    "loadings": ("variable", "factor"),
    "structure": ("variable", "factor"),
    "unrotated": ("variable", "axis"),
    "rotation_matrix": ("axis", "factor"),
    "phi": ("factor", "factor"),
    "variance": ("factor",),
    "communalities": ("variable",),
    "initial_communalities": ("variable",),
    "uniquenesses": ("variable",),
    "eigenvalues": ("number",),
    "reduced_eigenvalues": ("number",),
    "matrix": ("variable", "variable"),
    "reproduced": ("variable", "variable"),
    "residuals": ("variable", "variable"),
}


def frozen(values: Any) -> np.ndarray:
    array = np.asarray(values)
    array.setflags(write=False)
    return array


def numbered(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{number + 1}" for number in range(count))


@dataclass(frozen=True)
class Labels:
    variables: tuple[str, ...]
    factors: tuple[str, ...]

    QUANTITIES: ClassVar[tuple[str, ...]] = (  # those that are resampled; the first is the default
        *("loadings", "structure", "phi", "communalities", "uniquenesses", "variance", "eigenvalues"),
    )

    def axes(self, quantity: str) -> list[pd.Index]:
        labels: dict[str, Sequence[Any]] = {
            "variable": self.variables,
            "factor": self.factors,
            "axis": range(1, len(self.factors) + 1),
            "number": range(1, len(self.variables) + 1),
        }
        return [pd.Index(list(labels[axis]), name=axis) for axis in self.axis_names(quantity)]

    def axis_names(self, quantity: str) -> tuple[str, ...]:
        return AXES[quantity]

    def frame(self, quantity: str, values: np.ndarray) -> pd.DataFrame:
        rows, *columns = self.axes(quantity)
        return pd.DataFrame(values, rows, columns[0] if columns else [quantity], copy=True)

    def stack(self, quantity: str, values: np.ndarray, rows: str | pd.Index) -> pd.DataFrame:
        """A row for each of a stack of arrays, numbered under the given name, and a column for each cell."""
        index = pd.RangeIndex(len(values), name=rows) if isinstance(rows, str) else rows
        return pd.DataFrame(values.reshape(len(values), -1), index, self.cells(quantity), copy=True)

    def cells(self, quantity: str) -> pd.Index:
        """An index with an entry for each cell of a quantity, in the order of `ravel`."""
        axes = self.axes(quantity)
        if len(axes) == 1:
            return axes[0]
        names = [axes[0].name, "other" if axes[0].name == axes[1].name else axes[1].name]
        return pd.MultiIndex.from_product(axes, names=names)


class Estimates:
    """One array for each resampled quantity, such as its standard errors. Each is computed on first use."""

    QUANTITIES: tuple[str, ...] = Labels.QUANTITIES

    loadings: np.ndarray
    structure: np.ndarray
    phi: np.ndarray
    communalities: np.ndarray
    uniquenesses: np.ndarray
    variance: np.ndarray
    eigenvalues: np.ndarray

    def __init__(self, compute: Callable[[str], np.ndarray], labels: Labels) -> None:
        vars(self).update(_compute=compute, _labels=labels, QUANTITIES=labels.QUANTITIES)

    def __getattr__(self, name: str) -> Any:
        if name not in self.QUANTITIES:
            raise AttributeError(f"There is no {name!r} here. Choose from: {', '.join(self.QUANTITIES)}.")
        return vars(self).setdefault(name, frozen(self._compute(name)))

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("Results cannot be changed.")

    def __dir__(self) -> list[str]:
        return [*self.QUANTITIES, "to_dict", "to_frame"]

    def to_frame(self, quantity: str | None = None) -> pd.DataFrame:
        """One quantity with its labels. Replicates get a row each."""
        values = getattr(self, quantity := choice("quantity", quantity or self.QUANTITIES[0], self.QUANTITIES))
        if values.ndim == len(self._labels.axes(quantity)):
            return self._labels.frame(quantity, values)
        return self._labels.stack(quantity, values, "replicate")

    def to_dict(self) -> dict[str, Any]:
        return {name: plain(getattr(self, name)) for name in self.QUANTITIES}

    def __repr__(self) -> str:
        return f"Estimates of {', '.join(self.QUANTITIES)}. The {self.QUANTITIES[0]}:\n{self.to_frame().round(3)}"


class Test(NamedTuple):
    """NaN where the test does not apply. The result's notes then say why."""

    statistic: float = np.nan
    df: float = np.nan
    p_value: float = np.nan

    @classmethod
    def chi_square(cls, statistic: float, df: float) -> Self:
        return cls(float(statistic), df, float(scipy.special.chdtrc(df, max(statistic, 0))) if df else np.nan)

    def __str__(self) -> str:
        if np.isnan(self.statistic):
            return "none"
        df = "" if np.isnan(self.df) else f" on {self.df:,.{2 if self.df % 1 else 0}f} df"
        return f"{self.statistic:z,.2f}{df}" + ("" if np.isnan(self.p_value) else f", {p_value(self.p_value)}")


class Tabled(Printed):
    """A result that is some numbers and some labelled frames. The first frame is the main one."""

    NUMBERS: ClassVar[tuple[str, ...]] = ()
    FRAMES: ClassVar[tuple[str, ...]]

    def _frame(self, name: str) -> pd.DataFrame:
        return getattr(self, name).copy()

    def to_frame(self, name: str | None = None) -> pd.DataFrame:
        return self._frame(choice("frame", name or self.FRAMES[0], self.FRAMES))

    def to_dict(self) -> dict[str, Any]:
        """The result as plain lists and numbers, ready for JSON. A missing number is None."""
        numbers = {name: getattr(self, name) for name in (*self.NUMBERS, "notes")}
        return plain(numbers | {name: self._frame(name) for name in self.FRAMES})


def plain(value: Any) -> Any:
    """A frame becomes a list of records, each with its labels."""
    if isinstance(value, pd.DataFrame):
        value = value.reset_index(drop=is_unlabelled(value), allow_duplicates=True).to_dict("records")
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {str(key): plain(part) for key, part in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind == "f" and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain(part) for part in value]
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)
