"""Q-type analysis, which factors the persons."""

from dataclasses import replace
from typing import Any, Unpack

import pandas as pd

from jaxfa.criteria.names import CriterionLike
from jaxfa.data.columns import Patterns
from jaxfa.data.sample import DataOptions, checked_sample
from jaxfa.errors import InputError, choice, flag, listed, warn_once
from jaxfa.limits import MOST_VARIABLES
from jaxfa.matrices.estimation import precision
from jaxfa.matrices.source import load
from jaxfa.models.efa.efa import fit_source
from jaxfa.models.efa.fit import METHODS, Fit
from jaxfa.models.efa.options import RotationOptions


def q_analysis(
    data: Any,
    factors: int,
    *,
    method: str = "pca",
    rotation: CriterionLike | None = "varimax",
    standardize: bool = True,
    correlation: str = "pearson",
    missing: str | None = None,
    missing_codes: Any = None,
    columns: Patterns = None,
    exclude: Patterns = None,
    as_is: bool | None = None,
    **options: Unpack[RotationOptions],
) -> Fit:
    """Find types of person: a fit whose variables are the rows of the data, and whose cases are its columns.

    `jaxfa.scores` of it gives each type's profile over the columns. The other options are as for `efa`.

    Args:
        method: As for `efa`. With as many persons as columns the matrix is singular, which rules out `"gls"`.
        standardize: Whether to standardise each column before the persons are correlated, which standardises each
            person in turn. Turn it off for Q-sorts, which are on one scale already.

    >>> import jaxfa
    >>> q_analysis(jaxfa.example("holzinger24")[:40], 3).loadings.shape
    (40, 3)
    """
    reading = DataOptions(missing=missing, missing_codes=missing_codes, columns=columns, exclude=exclude, as_is=as_is)
    sample, kind = checked_sample(data, reading), choice("correlation", correlation, ("pearson", "spearman"))
    if len(sample.index) > MOST_VARIABLES:
        raise InputError(f"There are {len(sample.index):,} persons, and the limit is {MOST_VARIABLES:,}. Choose fewer.")
    if (names := sample.index.map(str)).has_duplicates:
        raise InputError(f"More than one row is labelled {listed(names[names.duplicated()].unique())}. Relabel them.")
    means, deviations = sample.moments() if flag("standardize", standardize, True) else (0, 1)
    profiles = pd.DataFrame(((sample.values - means) / deviations).T, list(sample.variables), names)
    source = load(profiles, kind, precision(options.get("dtype")), {"missing": sample.missing, "as_is": True})
    source = replace(source, of_persons=True, notes=(*sample.notes, *source.notes))
    fit = fit_source(source, factors, choice("method", method, METHODS), rotation, None, options)
    warn_once(fit.notes, converged=fit.converged)
    return fit
