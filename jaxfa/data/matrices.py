"""Correlation and covariance matrices that the user declares as such."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from jaxfa.core.moments import Moments, repair, standardised
from jaxfa.data.columns import Patterns, select
from jaxfa.data.frames import as_numbers, as_pandas
from jaxfa.errors import InputError, listed, whole_number
from jaxfa.limits import check_variables

ROUNDING = 1e-6  # in correlation units; it admits a matrix that was computed in float32
SINGULAR = 1e-10  # an eigenvalue of the correlations
MOST_PLACES = 7  # that a matrix is taken to have been printed with
# The most that a repair may move a correlation: the last printed digit, but within these limits.
FINEST_DIGIT, COARSEST_DIGIT = 0.001, 0.01
REPAIRED = (
    "Rounding left the matrix slightly indefinite, so it was repaired, within its last digit. "
    "The chi-square would depend on that repair, and is left out."
)


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Covariances:
    """A covariance matrix, full or one triangle, and the number of rows that it came from."""

    matrix: np.ndarray
    n: int
    variables: tuple[str, ...]

    def __init__(self, matrix: Any, n: int) -> None:
        frame = _square(matrix)
        names = tuple(frame.columns)
        values = frame.to_numpy()
        values = np.where(np.isnan(values), values.T, values)
        _refuse_cell(np.isnan(values), names, "The matrix has no value for {}. Fill in the cell.")
        self._check_diagonal(values.diagonal(), frame.columns)
        correlations = standardised(values)
        _refuse_cell(
            np.abs(correlations - correlations.T) > ROUNDING,
            names,
            "The matrix is not symmetric: it has two values for {}. Correct one, or leave a triangle empty.",
        )
        _refuse_cell(np.abs(correlations) > 1 + ROUNDING, names, "The correlation of {} is beyond 1. Correct it.")
        values = (values + values.T) / 2
        if beyond_rounding(values):
            eigenvalues, vectors = np.linalg.eigh(correlations)
            blamed = frame.columns[np.argsort(-np.abs(vectors[:, 0]), kind="stable")[:3]]
            raise InputError(
                f"No data can have this matrix: it is not positive semidefinite (an eigenvalue is "
                f"{eigenvalues[0]:.3g}), by more than rounding explains. Check the values for {listed(blamed)}, "
                "or pass the raw data."
            )
        values.setflags(write=False)
        vars(self).update(matrix=values, n=whole_number("n", n, 3), variables=names)

    def select(self, columns: Patterns = None, exclude: Patterns = None) -> Self:
        """The matrix of some of the variables."""
        if columns is None and exclude is None:
            return self
        names = select(self.variables, columns, exclude)
        return type(self)(self.to_frame().loc[names, names], self.n)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.matrix, list(self.variables), list(self.variables), copy=True)

    def __repr__(self) -> str:
        return f"{type(self).__name__} of {len(self.variables)} variables, n = {self.n:,}\n{self.to_frame().round(2)}"

    @staticmethod
    def _check_diagonal(diagonal: np.ndarray, names: pd.Index) -> None:
        if (wrong := diagonal <= 0).any():
            raise InputError(f"The variance of {listed(names[wrong])} is not positive. Correct it or leave it out.")


class Correlations(Covariances):
    """A correlation matrix, full or one triangle, and the number of rows that it came from.

    >>> Correlations([[1, None], [0.5, 1]], n=100).matrix
    array([[1. , 0.5],
           [0.5, 1. ]])
    """

    @staticmethod
    def _check_diagonal(diagonal: np.ndarray, names: pd.Index) -> None:
        if (wrong := np.abs(diagonal - 1) > ROUNDING).any():
            raise InputError(
                f"A correlation matrix has 1 on its diagonal, and this one does not for {listed(names[wrong])}. "
                "Correct it, or declare the matrix as covariances."
            )


def repaired(matrix: np.ndarray) -> tuple[np.ndarray, bool]:
    """A declared matrix made positive semidefinite, and whether it needed that."""
    if np.linalg.eigvalsh(standardised(matrix))[0] >= -ROUNDING:
        return matrix, False
    return repair(Moments(matrix, None, None)).matrix, True


def beyond_rounding(matrix: np.ndarray) -> bool:
    """Whether a repair would have to move some cell by more than the last digit that the matrix was printed with."""
    mended, was_indefinite = repaired(matrix)
    if not was_indefinite:
        return False
    exact = (n for n in range(MOST_PLACES + 1) if np.allclose(matrix, matrix.round(n), rtol=1e-7, atol=0))
    digit = next((10.0**-places for places in exact), 0)
    units = np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
    allowed = np.clip(digit / units, FINEST_DIGIT, COARSEST_DIGIT)
    return bool((np.abs(mended - matrix) / units > allowed).any())


def dependent_variables(matrix: np.ndarray) -> np.ndarray:
    """Which variables are exact linear combinations of others."""
    eigenvalues, vectors = np.linalg.eigh(standardised(matrix))
    floor = max(SINGULAR, 100 * np.finfo(matrix.dtype).eps)
    return (vectors[:, eigenvalues < floor] ** 2).sum(axis=1) > floor


def _square(matrix: Any) -> pd.DataFrame:
    frame = as_numbers(as_pandas(matrix))
    if frame.shape[0] != frame.shape[1] or len(frame) < 2:
        raise InputError(
            f"A declared matrix must be square and at least 2 x 2, but this is {len(frame)} x {frame.shape[1]}."
        )
    check_variables(len(frame))
    rows = frame.index.astype(str)
    if set(rows) == set(frame.columns):
        return frame.set_axis(rows).loc[frame.columns]
    return frame


def _refuse_cell(wrong: np.ndarray, names: tuple[str, ...], message: str) -> None:
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        raise InputError(message.format(f"{names[row]!r} with {names[column]!r}"))
