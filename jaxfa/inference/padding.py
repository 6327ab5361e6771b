"""One fit is padded with variables and factors that are zero and stay so. Its programs then serve similar sizes."""

import numpy as np

from jaxfa import batch

VARIABLES_STEP, FACTORS_STEP, FEWEST_FACTORS = 16, 4, 8
MOST_VARIABLES = 256  # beyond this, a fit takes longer than its compilation
HELD = 64  # starts in one call


def room_for(variables: int, factors: int) -> tuple[int, int] | None:
    """None where a fit keeps its own size."""
    usual = (
        batch.rounded_up(variables, VARIABLES_STEP),
        max(batch.rounded_up(factors + 1, FACTORS_STEP), FEWEST_FACTORS),
    )
    if variables > MOST_VARIABLES or (variables, factors) in _resampled:
        return None
    rows, columns = batch.room_for("loadings", (variables, factors), usual)
    return rows, columns


_resampled: set[tuple[int, int]] = set()


def expect_replicates(variables: int, factors: int) -> None:
    """Replicates are never padded. A fit of this size is to use their programs, and compile none of its own."""
    _resampled.add((variables, factors))


def padded(stack: np.ndarray, shape: tuple[int, ...], diagonal: np.ndarray | float = 0) -> np.ndarray:
    """Each array in the corner of a larger one. The rest is zero, but for any `diagonal` of a vector or square."""
    whole = np.zeros((len(stack), *shape), stack.dtype)
    if np.any(diagonal):
        cells: tuple = (slice(None), *np.diag_indices(shape[0], len(shape)))
        whole[cells] = diagonal
    whole[tuple(map(slice, stack.shape))] = stack
    return whole
