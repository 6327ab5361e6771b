"""Which of a fit's local minima is the lowest in each resample."""

import numpy as np

from jaxfa.core import Moments
from jaxfa.core.descent import clearly_lower
from jaxfa.core.status import usable
from jaxfa.models.efa.model import Effort, Refitter

ANOTHER = -1


def winners(refitter: Refitter, moments: Moments, effort: Effort, matrices: np.ndarray) -> np.ndarray:
    """The minima are given by their rotation matrices. `ANOTHER` says that a random start did better than all."""
    rotator, unrotated = refitter.rotator, refitter.extracted(moments, effort).loadings
    structures = refitter.estimate.loadings @ matrices
    followed = [rotator.near(unrotated, structure) for structure in structures]
    reached = np.array([usable(rotation.outcome.status) for rotation in followed])
    values = np.where(reached, [rotation.outcome.value for rotation in followed], np.finfo(matrices.dtype).max / 2)
    # Minima that are distinct in the sample may merge in a resample. The one that moved least then has it.
    moves = np.array(
        [((unrotated @ r.matrix - s) ** 2).sum(axis=(1, 2)) for r, s in zip(followed, structures, strict=True)]
    )
    nearest = np.where(clearly_lower(values.min(axis=0), values), np.inf, moves).argmin(axis=0)
    fresh = rotator.cold(unrotated, rotator.starts).outcome
    return np.where(usable(fresh.status) & clearly_lower(fresh.value, values.min(axis=0)), ANOTHER, nearest)
