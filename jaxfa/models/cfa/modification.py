"""How much freeing each fixed parameter would improve a model: the score test."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
import pandas as pd

from jaxfa.core.discrepancies import NormalMetric
from jaxfa.core.structure import SYMMETRIC, Implied, Parts
from jaxfa.limits import require_memory
from jaxfa.models.cfa.estimator import normal_metric
from jaxfa.models.cfa.inference import Inference
from jaxfa.models.cfa.specification import Specification

OWN_SHARE = 1e-8  # of a candidate's information; with less, freeing it would leave the model unidentified
NUMBERS_IN_BLOCK = 2**21  # of the candidates' Jacobian


def modification_indices(model: Specification, inference: Inference) -> pd.DataFrame:
    table, structure, estimator = _candidates(model), model.structure, inference.estimator
    metric = _by_pattern(inference) if inference.statistics.by_rows else inference.metric
    basis = np.linalg.qr(metric(inference.jacobian).T)[0]
    by_means, by_covariances = estimator.at(inference.discrepancy, inference.implied)[1]
    by_pairs = by_covariances + by_covariances.T - np.diag(by_covariances.diagonal())
    gradient = structure.stacked(Implied(by_means, by_pairs))
    cells, scores, own = model.cells(table), [], []
    for block in np.array_split(cells, 1 + len(cells) * len(basis) // NUMBERS_IN_BLOCK):
        jacobian = estimator.jacobian(inference.free, _directions(model, block))
        whitened = metric(jacobian)
        whole = (whitened**2).sum(axis=1)
        left = whole - ((whitened @ basis) ** 2).sum(axis=1)
        scores.append(-jacobian @ gradient)
        own.append(np.where(left > OWN_SHARE * whole, left, np.nan))
    score, information = np.concatenate(scores) * inference.cases / inference.n, np.concatenate(own)
    table = table.assign(mi=inference.n * score**2 / information, epc=score / information)
    return table.dropna().sort_values("mi", ascending=False, kind="stable", ignore_index=True)


def _candidates(model: Specification) -> pd.DataFrame:
    """Every loading and covariance that the model could have, and whatever else it fixes."""
    fixed = model.table[model.table["free"] == 0]
    loaded = [name for name in model.variables if any(name in own for own in model.indicators.values())]
    rows = [tuple(row) for row in fixed[["lhs", "op", "rhs"]].to_numpy()]
    rows += [(factor, "=~", name) for factor in model.factors for name in loaded]
    rows += [(a, "~~", b) for names in (model.variables, model.factors) for a, b in combinations(names, 2)]
    table = pd.DataFrame(rows, columns=["lhs", "op", "rhs"])
    cells = model.cells(table)
    keys = np.where(np.isin(cells[:, :1], SYMMETRIC), np.sort(cells[:, 1:], axis=1), cells[:, 1:])
    repeated = pd.DataFrame(np.c_[cells[:, 0], keys]).duplicated().to_numpy()
    return table[~repeated & (model.read(model.structure.places, cells) == 0)]


def _directions(model: Specification, cells: np.ndarray) -> Parts:
    directions = model.blank(bool, len(cells))
    for number, (part, row, column) in enumerate(cells):
        directions[part][number, row, column] = True
        if part in SYMMETRIC:
            directions[part][number, column, row] = True
    return directions


def _by_pattern(inference: Inference) -> Callable[[np.ndarray], np.ndarray]:
    """The normal metric of what each pattern of missing values leaves, side by side."""
    sample = inference.statistics.source.rows[0]
    patterns, pattern = np.unique(~np.isnan(sample.values), axis=0, return_inverse=True)
    size = patterns.shape[1]
    needed = 40 * len(inference.free) * len(patterns) * size**2
    require_memory(needed, "Modification indices", len(patterns), "patterns of missing values")
    both = patterns[:, :, None] & patterns[:, None, :]
    metric = NormalMetric(normal_metric(np.where(both, inference.implied.covariances, np.eye(size))).root * both)
    shares = np.sqrt(np.bincount(pattern.ravel(), sample.design.row_weights) / inference.n)[:, None]
    return lambda vectors: (metric(vectors[:, None]) * shares).reshape(len(vectors), -1)
