"""The largest jobs that are accepted. Anything larger is refused before the work begins."""

import psutil

from jaxfa.errors import InputError

MOST_VARIABLES = 5000  # of a matrix
MOST_COLUMNS = 1_000_000  # of data whose matrix is never formed
MOST_CATEGORIES = 50  # of an ordinal variable
MOST_REPLICATES = 10_000_000
MOST_STARTS = 100_000
# Beyond this ratio between variables, the smaller are lost in the rounding of an unweighted sum over all.
WIDEST_SCALES = 50


def check_variables(count: int) -> None:
    if count > MOST_VARIABLES:
        raise InputError(
            f"This needs the matrix of {count:,} variables, and the limit is {MOST_VARIABLES:,}. Choose fewer. Only "
            "PCA, minres and ML take more, from complete scores that are sparse or have more columns than rows."
        )


def check_columns(count: int) -> None:
    if count > MOST_COLUMNS:
        raise InputError(f"There are {count:,} variables, and the limit is {MOST_COLUMNS:,}. Choose fewer.")


def require_memory(needed: float, job: str, amount: int, unit: str, *, power: float = 1) -> None:
    """Refuse a job of `needed` bytes that cannot fit. Its need grows as `amount ** power`."""
    free = psutil.virtual_memory().available
    if needed > free:
        raise InputError(
            f"{job} would need about {needed / 2**30:,.1f} GiB of memory, and {free / 2**30:,.1f} GiB is free. "
            f"About {int(amount * (free / needed) ** (1 / power)):,} {unit} would fit, where there are {amount:,}."
        )
