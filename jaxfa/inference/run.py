"""The options that every way of resampling shares, and the checks that a fit can be resampled."""

from dataclasses import asdict, dataclass, replace
from typing import Any, TypedDict

import numpy as np

from jaxfa import batch, criteria
from jaxfa.core import Solution, start_near
from jaxfa.core.weighting import Weighting
from jaxfa.errors import InputError, choice, flag, known_options, whole_number
from jaxfa.models.efa.fit import Fit

SHARPEST = 3


class RunOptions(TypedDict, total=False):
    """`jaxfa.bootstrap` describes them."""

    align: str
    start: str
    device: Any
    chunk_size: int | None
    threads: int | None
    progress: bool | None


@dataclass(frozen=True)
class ResamplingSettings:
    replicates: int
    seed: int | None
    align: str
    start: str
    device: batch.Placement
    device_given: bool
    chunk_size: int | None
    threads: int | None
    progress: bool | None

    def pace(self, label: str) -> dict[str, Any]:
        return {"threads": self.threads, "progress": self.progress, "label": label}

    def spread(self, work: Any, numbers: np.ndarray, *, layout: batch.Layout, label: str) -> Any:
        size = min(self.chunk_size or layout.capacity, layout.capacity)
        return batch.in_chunks(work, numbers, size, **self.pace(label))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"device": self.device.platform}


def checked_settings(fit: Any, replicates: int, seed: int | None, options: RunOptions) -> ResamplingSettings:
    known_options(options, RunOptions)
    if not isinstance(fit, Fit) and (extra := {"align", "start"} & set(options)):
        raise InputError(
            f"{min(extra)} applies only to an exploratory fit. A confirmatory one starts from its estimate."
        )
    chunk_size, threads, progress = options.get("chunk_size"), options.get("threads"), options.get("progress")
    return ResamplingSettings(
        replicates,
        seed,
        choice("align", options.get("align", "permutation"), ("permutation", "procrustes")),
        choice("start", options.get("start", "auto"), ("auto", "warm", "cold")),
        batch.Placement.for_many(options.get("device"), replicates * fit.loadings.size),
        options.get("device") is not None,
        None if chunk_size is None else whole_number("chunk_size", chunk_size, 1),
        None if threads is None else whole_number("threads", threads, 1, 1024),
        None if progress is None else flag("progress", progress, True),
    )


def checked_keep(keep: Any) -> bool | None:
    return None if keep is None else flag("keep", keep, True)


def check_fit(fit: Any) -> None:
    if not isinstance(fit, Fit):
        raise InputError(f"This takes the result of jaxfa.efa, not a {type(fit).__name__}.")
    if fit.refitter is None:
        raise InputError("A fit that was loaded from a file cannot be refitted or resampled. Fit the data again.")
    if not fit.converged:
        raise InputError("The fit did not converge, so there is no estimate to work from. Its notes say what to do.")
    if not fit.unique:
        raise InputError("The fit's loadings are arbitrary, since others do exactly as well. Its notes say why.")


def check_resamplable(fit: Any) -> None:
    """It may be confirmatory, too."""
    if not hasattr(fit, "reestimator"):
        check_fit(fit)
    elif not fit.converged or fit.undetermined:
        raise InputError(f"There is no estimate to resample. {fit.notes[-1]}")


def check_smooth(fit: Fit, what: str) -> float:
    """At a corner of the criterion a loading stays put under any small change, so that it would seem exact.

    Returns the ratio by which the errors of such loadings are too small, roughly.
    """
    rotator, solution = fit.refitter.rotator, Solution(fit.loadings, fit.phi, fit.rotation_matrix)
    typical_error = (1 if rotator.weighting.unit_rows else fit.matrix.diagonal().mean() ** 0.5) / fit.effective_n**0.5
    if (sharpness := rotator.sharpness(solution, float(typical_error))) > SHARPEST:
        raise InputError(
            f"With {fit.n:,} rows, {rotator.criterion} has in effect a corner that holds some loadings still, so "
            f"{what} would give them far too little error. Use the bootstrap, or a smoother criterion."
        )
    return sharpness


def refitter_for(fit: Any, settings: ResamplingSettings, tolerance: float) -> Any:
    if not isinstance(fit, Fit):
        return fit.reestimator(tolerance)
    refitter = fit.refitter.with_limits(tolerance=tolerance)
    if settings.align == "permutation":
        return refitter
    to_estimate = replace(
        refitter.rotator, criterion=criteria.target(fit.loadings), weighting=Weighting(False), starts=8, optimizer=None
    )
    return replace(refitter, rotator=to_estimate, matrix=start_near(refitter.estimate.loadings, fit.structure))
