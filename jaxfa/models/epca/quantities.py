"""What is reported of exponential-family components, for one solution or a stack."""

from typing import NamedTuple, Self

import numpy as np

from jaxfa.core.quantities import derive
from jaxfa.inference.rows import RowLabels
from jaxfa.linalg import AnyArray, descending_eigh
from jaxfa.models.epca.objective import having
from jaxfa.models.epca.solution import Summary
from jaxfa.responses.columns import Columns
from jaxfa.responses.families import NegativeBinomial, Nominal, Ordinal
from jaxfa.responses.table import Responses
from jaxfa.results.base import Labels

QUANTITIES = {
    "loadings": ("variable", "factor"),
    "phi": ("factor", "factor"),
    "slopes": ("predictor", "factor"),
    "intercepts": ("intercept",),
    **dict.fromkeys(("communalities", "uniquenesses"), ("variable",)),
    "variance": ("factor",),
}


class Parameters(NamedTuple):
    loadings: AnyArray
    phi: AnyArray
    summary: Summary  # for the rotated scores, whose correlations are `phi`

    @classmethod
    def of(cls, summary: Summary, loadings: np.ndarray, phi: np.ndarray, matrix: np.ndarray) -> Self:
        """The rotated scores are the unrotated ones times the rotation's `matrix`."""
        back = np.linalg.pinv(np.nan_to_num(matrix))
        rotated = summary._replace(slopes=summary.slopes @ back.mT, precision=back @ summary.precision @ back.mT)
        return cls(loadings, phi, rotated)


def by_variable(slopes: np.ndarray, toward: np.ndarray, responses: Responses) -> tuple[np.ndarray, np.ndarray]:
    """One row for each column, and the weight of each predictor in it.

    A nominal column's row is that of the contrast of its categories which the components bear on most.
    """
    weights = np.ones(slopes.shape[:-1])
    for column in np.flatnonzero(having(responses, Nominal)):
        own = slopes[..., (places := responses.owners == column), :]
        contrast = descending_eigh(own @ own.mT)[1][..., 0]
        weights[..., places] = contrast * np.where(contrast @ toward[places] < 0, -1, 1)[..., None]
    firsts = np.searchsorted(responses.owners, np.arange(len(responses.families)))
    return np.add.reduceat(slopes * weights[..., None], firsts, axis=-2), weights


def upward(responses: Responses) -> np.ndarray:
    """The direction of each column's predictors in which its later categories gain."""
    return np.concatenate(
        [np.arange(one.categories) @ one.contrasts if isinstance(one, Nominal) else [1.0] for one in responses.families]
    )


def quantity(name: str, parameters: Parameters, responses: Responses) -> np.ndarray:
    loadings, phi, summary = parameters
    if name in ("loadings", "phi", "variance"):
        return derive(name, loadings, phi)
    if name in ("uniquenesses", "communalities"):
        left = summary.deviances / summary.null_deviances
        return left if name == "uniquenesses" else 1 - left
    if name == "dispersions":
        blocks = zip(responses.blocks, summary.baselines, strict=True)
        return next(np.exp(own.log_dispersion) for block, own in blocks if isinstance(block.family, NegativeBinomial))
    return _slopes(summary, responses) if name == "slopes" else _intercepts(summary, responses)


def _slopes(summary: Summary, responses: Responses) -> np.ndarray:
    """In the data's own units, with a row for each category of a nominal column."""
    slopes = summary.slopes * summary.units.deviations[..., responses.owners, None]
    columns = np.split(slopes, np.flatnonzero(np.diff(responses.owners)) + 1, axis=-2)
    pairs = zip(responses.families, columns, strict=True)
    return np.concatenate([family.contrasts @ own if isinstance(family, Nominal) else own for family, own in pairs], -2)


def _intercepts(summary: Summary, responses: Responses) -> np.ndarray:
    found: dict[int, np.ndarray] = {}
    origins, deviations = summary.units
    for (family, columns, _), baseline in zip(responses.blocks, summary.baselines, strict=True):
        own = Ordinal.intercepts(baseline) if isinstance(family, Ordinal) else baseline.intercepts
        own = family.contrasts @ own if isinstance(family, Nominal) else own
        own = origins[..., None, columns] + deviations[..., None, columns] * own
        found |= dict(zip(columns, np.moveaxis(own, -1, 0), strict=True))
    return np.concatenate([found[column] for column in range(len(found))], axis=-1)


def labelled(labels: Labels, columns: Columns) -> RowLabels:
    predictors, intercepts, families = [], [], columns.responses.families
    for name, family, categories in zip(columns.variables, families, columns.categories, strict=True):
        predictors += (
            own := [f"{name} = {value:g}" for value in categories] if isinstance(family, Nominal) else [name]
        )
        is_graded = isinstance(family, Ordinal) and len(categories) > 2
        intercepts += [f"{name} >= {value:g}" for value in categories[1:]] if is_graded else own
    dispersed = np.array(columns.variables)[having(columns.responses, NegativeBinomial)].tolist()
    quantities = QUANTITIES | ({"dispersions": ("count",)} if dispersed else {})
    ticks = {"predictor": predictors, "intercept": intercepts, "count": dispersed}
    return RowLabels(labels.variables, labels.factors, quantities, dict(ticks))
