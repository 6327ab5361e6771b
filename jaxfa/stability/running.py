"""Running the replicates of a fit, whichever way its resamples are made."""

import operator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypedDict

import numpy as np

from jaxfa import batch, criteria
from jaxfa.analysis.fit import Fit
from jaxfa.core import Solution, start_near
from jaxfa.core.weighting import Weighting
from jaxfa.errors import InputError, choice, flag, known_options, whole_number
from jaxfa.fitting.refitter import Effort, Refits, Refitter
from jaxfa.fitting.resamples import Resamples
from jaxfa.fitting.start_check import StartCheck, check_start
from jaxfa.limits import require_memory

SHARPEST = 3


@dataclass(frozen=True)
class ResamplingSettings:
    replicates: int
    seed: int | None
    align: str
    start: str
    chunk_size: int
    threads: int | None
    progress: bool | None

    def spread(self, work: Any, numbers: np.ndarray, label: str) -> Any:
        return batch.in_chunks(
            work, numbers, self.chunk_size, threads=self.threads, progress=self.progress, label=label
        )


class RunOptions(TypedDict, total=False):
    """What every way of resampling accepts. `jaxfa.bootstrap` describes them."""

    align: str
    start: str
    chunk_size: int | None
    threads: int | None
    progress: bool | None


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
        fit.layout.capacity if chunk_size is None else whole_number("chunk_size", chunk_size, 1),
        None if threads is None else whole_number("threads", threads, 1, 1024),
        None if progress is None else flag("progress", progress, True),
    )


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
    if not hasattr(fit, "replicated"):
        check_fit(fit)
    elif not fit.converged or fit.undetermined:
        raise InputError(f"There is no estimate to resample. {fit.notes[-1]}")


def replicates_of(
    fit: Any, resamples: Resamples, settings: ResamplingSettings, tolerance: float, *, brief: bool = False
) -> tuple[Any, StartCheck]:
    if isinstance(fit, Fit):
        return run(refitter_for(fit, settings, tolerance), resamples, settings, brief=brief)
    return fit.replicated(resamples, settings, tolerance), StartCheck(Effort())


def check_smooth(fit: Fit, what: str) -> float:
    """At a corner of the criterion a loading stays put under any small change, so that it would seem exact.

    Returns the ratio by which the errors of such loadings are too small, roughly.
    """
    rotator, solution = fit.refitter.rotator, Solution(fit.loadings, fit.phi, fit.rotation_matrix)
    typical_error = (1 if rotator.weighting.unit_rows else fit.matrix.diagonal().mean() ** 0.5) / fit.n**0.5
    if (sharpness := rotator.sharpness(solution, float(typical_error))) > SHARPEST:
        raise InputError(
            f"With {fit.n:,} rows, {rotator.criterion} has in effect a corner that holds some loadings still, so "
            f"{what} would give them far too little error. Use the bootstrap, or a smoother criterion."
        )
    return sharpness


def refitter_for(fit: Fit, settings: ResamplingSettings, tolerance: float) -> Refitter:
    refitter = fit.refitter.with_limits(tolerance=tolerance)
    if settings.align == "permutation":
        return refitter
    to_estimate = replace(
        refitter.rotator, criterion=criteria.target(fit.loadings), weighting=Weighting(False), starts=8, optimizer=None
    )
    return replace(refitter, rotator=to_estimate, matrix=start_near(refitter.estimate.loadings, fit.structure))


def run(
    refitter: Refitter, resamples: Resamples, settings: ResamplingSettings, *, brief: bool = False
) -> tuple[Refits, StartCheck]:
    """`brief` says that the warm replicates take so little time that they may as well be tried."""
    variables, factors = refitter.reference.shape
    # The replicates, and room for the copies that their summaries make.
    numbers_each = 4 * (variables * (factors + 1) + factors**2)
    require_memory(8 * numbers_each * settings.replicates, "Resampling", settings.replicates, "replicates")

    def refit_all(effort: Effort) -> Refits:
        numbers = np.arange(settings.replicates)
        return settings.spread(lambda chunk: refitter.refit(resamples.moments(chunk), effort), numbers, "Replicates")

    if settings.start != "auto":
        check = StartCheck(refitter.full_effort if settings.start == "cold" else Effort())
    elif brief and settings.threads != 1:
        # The check's calls are too short to keep the cores busy, so the warm run goes ahead beside it.
        with ThreadPoolExecutor(1) as beside:
            pending = beside.submit(check_start, refitter, resamples, operator.call)
            warm = refit_all(Effort())
        if (check := pending.result()).start == "warm":
            return warm, check
    else:
        check = check_start(refitter, resamples, partial(settings.spread, label="Checking starts"))
    return refit_all(check.effort), check
