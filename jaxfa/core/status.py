"""How a computation ended."""

from enum import IntEnum

from jaxfa.linalg import AnyArray


class Status(IntEnum):
    """A larger code arises in an earlier stage, so the maximum over the stages names the cause."""

    OK = 0
    HEYWOOD = 1  # converged, with a uniqueness at its bound
    COLLAPSED = 2  # oblique factors merged into one
    NOT_CONVERGED = 3
    SINGULAR = 4  # the method needs the inverse of a matrix that has none
    CONSTANT = 5  # a variable has no variance
    MISSING = 6  # there were too few complete rows, or no numbers, to work on

    @classmethod
    def counts(cls, codes: AnyArray) -> dict[str, int]:
        return {status.name.lower(): int((codes == status).sum()) for status in cls}

    @classmethod
    def reasons(cls, codes: AnyArray) -> str:
        """The failures among some codes, counted in words."""
        counts = {reason: int((codes == status).sum()) for status, reason in _REASONS.items()}
        return ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)


_REASONS = {
    Status.COLLAPSED: "had factors that collapsed into one",
    Status.NOT_CONVERGED: "did not converge",
    Status.SINGULAR: "had a singular matrix",
    Status.CONSTANT: "had a constant variable",
    Status.MISSING: "had too few values",
}


def usable(status: AnyArray) -> AnyArray:
    """Which of these codes, in a NumPy or a JAX array, come with a valid solution."""
    return status <= Status.HEYWOOD.value


def flagged(condition: AnyArray, status: Status) -> AnyArray:
    return condition.astype("int32") * status.value
