"""A SciPy sparse matrix as a sample. It is never made dense, and a cell that is not stored is a score of zero."""

from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import scipy

from jaxfa.data.coding import Coding
from jaxfa.data.design import PARTS, checked_design, counted_rows, design_columns, names_columns
from jaxfa.data.sample import FEWEST_ROWS, DataOptions, Sample, written
from jaxfa.errors import InputError, listed, refuse_given
from jaxfa.limits import check_columns


@dataclass(frozen=True, eq=False)
class SparseSample(Sample):
    """`values` and `given` are absent, so that whatever needs dense rows is refused."""

    values: np.ndarray = field(init=False, repr=False)
    given: pd.DataFrame = field(init=False, repr=False)
    table: Any  # every row, analysed or not

    has_missing = False

    def __getattr__(self, name: str) -> NoReturn:
        if name in ("values", "given"):
            raise InputError("This needs dense rows, and the data is a sparse matrix. Fit its .toarray() instead.")
        raise AttributeError(name)

    def marginals(self) -> tuple[np.ndarray, np.ndarray]:
        rows, shares = self.table[self.kept], self.design.row_weights / self.design.row_weights.sum()
        return shares @ rows, shares @ rows**2 - (shares @ rows) ** 2

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        (means, variances), cases = self.marginals(), self.design.cases.sum()
        return means, np.sqrt(variances * cases / (cases - 1))


def sparse_table(data: Any) -> Any:
    """As compressed rows of finite floats."""
    if data.ndim != 2 or data.dtype.kind not in "biuf":
        raise InputError(f"Expected a sparse table of real numbers, not one of {data.dtype} and shape {data.shape}.")
    check_columns(data.shape[1])
    table = scipy.sparse.csr_array(data, dtype=float, copy=True)
    table.sum_duplicates()
    if not (finite := np.isfinite(table.data)).all():
        names = (f"V{column + 1}" for column in np.unique(table.indices[~finite]))
        raise InputError(f"A sparse matrix cannot have missing or infinite values, as {listed(names)} has. Fill them.")
    return table


def sparse_sample(data: Any, options: DataOptions) -> SparseSample:
    of_columns = ("missing_codes", "columns", "exclude", "ordinal")
    refuse_given("a sparse matrix", **{name: options.get(name) for name in of_columns})
    if named := [part for part in PARTS if names_columns(part, options.get(part))]:
        raise InputError(f"A sparse matrix has no named columns, so {named[0]} takes one value for each row.")
    table = sparse_table(data)
    rows, variables = pd.RangeIndex(table.shape[0]), tuple(f"V{column + 1}" for column in range(table.shape[1]))
    parts, _ = design_columns(pd.DataFrame(index=rows), {part: options.get(part) for part in PARTS}, labelled=False)
    kept = counted_rows(parts, len(rows))
    if kept.sum() < FEWEST_ROWS or len(variables) < 2:
        raise InputError(f"The data has {kept.sum()} rows and {len(variables)} columns, which is too few to correlate.")
    columns = table[kept].tocsc()
    if (constant := (columns.max(axis=0) - columns.min(axis=0)).toarray().ravel() == 0).any():
        raise InputError(f"There is no variation in {listed(np.array(variables)[constant])}. Leave the column out.")
    design = checked_design(parts, kept)
    return SparseSample(variables, rows[kept], "listwise", 0, design, (), Coding(), kept, written(options), {}, table)
