"""How near each of a stack of fits comes to the truth, and how often its intervals hold it."""

from typing import Any

import numpy as np

from jaxfa.inference.stacks import ManyErrors
from jaxfa.results import measures
from jaxfa.simulation.many_solutions import ManySolutions

LARGE = 0.4  # loading


def matchings(loadings: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """For each of a stack, the signed permutation that takes it nearest to the reference. NaN if it is NaN."""
    overlaps = loadings.mT @ reference
    moves = np.zeros_like(overlaps)
    for move, overlap in zip(moves, np.nan_to_num(overlaps), strict=True):
        pairs = measures.best_pairs(overlap)
        move[pairs] = np.where(overlap[pairs] < 0, -1, 1)
    return moves + 0 * overlaps


def recovery(fits: ManySolutions, pattern: np.ndarray, phi: np.ndarray) -> dict[str, Any]:
    """A factor that either side lacks counts there as one with no loadings, and is left out of `phi_rmse`."""
    (count, true_count), own = (fits.loadings.shape[2], pattern.shape[1]), fits.loadings
    spare, lacking = max(count - true_count, 0), max(true_count - count, 0)
    wide, wide_pattern = np.pad(own, ((0, 0), (0, 0), (0, lacking))), np.pad(pattern, ((0, 0), (0, spare)))
    moves = matchings(wide, wide_pattern)
    loadings, to_true = wide @ moves, moves[:, :count, :true_count]
    errors, congruence = loadings - wide_pattern, measures.congruence(loadings[..., :true_count], pattern)
    found = np.abs(to_true).sum(axis=1, keepdims=True)
    phi_errors = to_true.mT @ fits.phi @ to_true - phi * found * found.mT
    shared = min(count, true_count)
    columns = {
        "rmse": np.sqrt((errors**2).mean(axis=(1, 2))),
        "largest_error": np.abs(errors).max(axis=(1, 2)),
        "congruence": congruence.mean(axis=1),
        "least_congruence": congruence.min(axis=1),
        "phi_rmse": np.sqrt((phi_errors**2).sum(axis=(1, 2)) / max(shared * (shared - 1), 1)),
        "assigned": (np.abs(loadings).argmax(axis=2) == np.abs(pattern).argmax(axis=1)).mean(axis=1),
        "value": fits.criterion,
        "share_at_lowest": fits.starts_at_lowest / fits.settings.starts,
        "minima": fits.minima,
        "hyperplane_count": measures.hyperplane_count(own),
        "complexity": measures.complexity(own).mean(axis=1),
    }
    return {name: np.where(np.isnan(fits.criterion), np.nan, values) for name, values in columns.items()}


def coverage(
    fits: ManySolutions, errors: ManyErrors, loadings: np.ndarray, phi: np.ndarray, **interval: Any
) -> dict[str, np.ndarray]:
    """For each fit's large loadings, small ones and correlations: their mean error and width, and the share covered."""
    moves, (lower, upper, *_) = matchings(fits.loadings, loadings), errors.interval(**interval)
    # The truth is put in the order and signs of each fit, so that the limits can stay as they are.
    true_loadings, true_phi = loadings @ moves.mT, moves @ phi @ moves.mT
    parts = {
        "large": ("loadings", true_loadings, np.abs(true_loadings) >= LARGE),
        "small": ("loadings", true_loadings, np.abs(true_loadings) < LARGE),
        "phi": ("phi", true_phi, np.tri(len(phi), k=-1, dtype=bool) & fits.settings.oblique & (true_phi < np.inf)),
    }
    columns = {}
    for part, (quantity, true, cells) in parts.items():
        low, high, se = (getattr(one, quantity) for one in (lower, upper, errors.se))
        covered = np.where(np.isnan(low), np.nan, (low <= true) & (true <= high))
        counts = np.where(cells.any(axis=(1, 2)), cells.sum(axis=(1, 2)), np.nan)
        for name, values in {"se": se, "width": high - low, "coverage": covered}.items():
            columns[f"{part}_{name}"] = np.where(cells, values, 0).sum(axis=(1, 2)) / counts
    return columns
