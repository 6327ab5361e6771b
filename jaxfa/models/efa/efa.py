"""Exploratory factor analysis."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import jax
import numpy as np

from jaxfa import batch
from jaxfa.core import Extraction, Limits, Status
from jaxfa.core.extraction import NEEDS_INVERSE
from jaxfa.core.moments import standardised
from jaxfa.criteria.names import CriterionLike
from jaxfa.data.sample import DataOptions, Sample
from jaxfa.errors import InputError, choice, listed, refuse_given, warn_once
from jaxfa.inference import driver
from jaxfa.limits import WIDEST_SCALES
from jaxfa.matrices.default_correlation import default_correlation
from jaxfa.matrices.estimation import precision
from jaxfa.matrices.source import Source, load
from jaxfa.models.efa import wide_model
from jaxfa.models.efa.fit import METHODS, Fit, Settings
from jaxfa.models.efa.model import Exploratory
from jaxfa.models.efa.options import (
    RotationOptions,
    checked_factors,
    is_spss,
    is_unrotated,
    make_extractor,
    make_rotator,
)
from jaxfa.models.efa.rotate import check_room, reported
from jaxfa.models.efa.solution import Rotated
from jaxfa.models.efa.wide_fit import WideFit
from jaxfa.models.efa.wide_model import WideExploratory, WideExtractor, weighted
from jaxfa.results.base import frozen


def efa(
    data: Any,
    factors: int,
    *,
    method: str = "minres",
    rotation: CriterionLike | None = "oblimin",
    oblique: bool | None = None,
    normalize: bool | str | None = None,
    starts: int | None = None,
    extraction_starts: int | None = None,
    seed: int = 0,
    optimizer: Any = None,
    correlation: str | None = None,
    preset: str | None = None,
    tolerance: float | None = None,
    max_iterations: int = Limits().max_iterations,
    dtype: Any = None,
    device: Any = None,
    **data_options: Unpack[DataOptions],
) -> Fit:
    """Extract factors and rotate them.

    Args:
        data: A frame or array with a row for each case, which may be sparse; the result of `correlate`; or a
            declared matrix.
        factors: How many to extract.
        method: `"minres"` (also `"uls"`), `"paf"`, `"ml"`, `"gls"`, `"dwls"` or `"pca"`.
        rotation: A name, something from `jaxfa.criteria`, a JAX function of the loadings, or None.
        oblique: Whether the factors may correlate. The default is the criterion's.
        normalize: Whether to apply Kaiser normalisation, or `"cureton-mulaik"`. The default is the criterion's.
        starts: Random starts for the rotation. The default is the criterion's, from 32 to 512.
        extraction_starts: Starts for the extraction. The default falls from 16 to 8 as variables grow.
        seed: Fixes the starts.
        optimizer: An optax optimiser to take the rotation's steps.
        correlation: Any `method` of `correlate`. By default ordered categorical columns are ordinal, and so is data
            that is all binary. Other numbers get Pearson's, as all do under `missing="fiml"` or the SPSS preset.
        preset: `"spss"` normalises every rotation, and stops principal axes where SPSS does.
        tolerance: The solvers stop when their next move is smaller than this.
        max_iterations: The limit for each solver.
        dtype: `"float64"`, the default wherever the hardware has it, or `"float32"`.
        device: Where the solvers run, as for `bootstrap`. The default for one fit is the CPU, where it is quickest.
        data_options: `missing`, `weights`, `frequencies`, `clusters`, `columns` and the rest, as for `correlate`.

    >>> import jaxfa
    >>> efa(jaxfa.example("holzinger9"), 3).phi.round(2)
    array([[1.  , 0.32, 0.21],
           [0.32, 1.  , 0.26],
           [0.21, 0.26, 1.  ]])
    """
    method = choice("method", method, METHODS)
    if method == "pca" and is_unrotated(rotation):
        changed_limit = None if max_iterations == Limits().max_iterations else max_iterations
        refuse_given("unrotated components, which need no solver", tolerance=tolerance, max_iterations=changed_limit)
    default = partial(default_correlation, pearson_for="the SPSS preset" if is_spss(preset) else "")
    source = load(data, correlation, precision(dtype), data_options, variances=method == "dwls", default=default)
    options = RotationOptions(
        oblique=oblique,
        normalize=normalize,
        starts=starts,
        seed=seed,
        optimizer=optimizer,
        preset=preset,
        tolerance=tolerance,
        max_iterations=max_iterations,
        dtype=dtype,
        device=device,
    )
    fit = fit_source(source, factors, method, rotation, extraction_starts, options)
    warn_once(fit.notes, converged=fit.converged)
    return fit


def fit_source(
    source: Source,
    factors: int,
    method: str,
    rotation: CriterionLike | None,
    extraction_starts: int | None,
    options: RotationOptions,
) -> Fit:
    if method == "dwls" and source.correlation == "covariance":
        raise InputError("'dwls' weights correlations, not covariances. Use 'gls' or 'ml' for those.")
    variables = len(source.variables)
    factors = checked_factors(factors, variables, method)
    rotator = make_rotator(rotation, source.variables, (variables, factors), options)
    extractor = make_extractor(method, source.variables, factors, extraction_starts, options)
    _check_scales(source, extractor.method)
    check_room(rotator, (variables, factors))
    statistics: object
    if source.sample and wide_model.suits(source, extractor.method):
        _check_rows(source.sample, factors, extractor.method)
        model: Exploratory = WideExploratory(stages=(WideExtractor.like(extractor, source), rotator))
        statistics = weighted(source.sample.design.row_weights, source.dtype)
    else:
        _check_rank(source, method)
        model, statistics = Exploratory(stages=(extractor, rotator)), source.moments
    padded = model.with_room()
    with batch.using(batch.Placement.for_one_problem(options.get("device"))), ThreadPoolExecutor(1) as spare_core:
        spare_core.submit(batch.for_another_thread(padded.compile_ahead))
        extractions, rotations = driver.solve(padded, batch.repeat(statistics, 1), model.full_effort)
        extraction = jax.tree.map(np.copy, batch.take(extractions.best, 0))
        rotated = reported(extraction.loadings, padded.rotator, rotations, source.variables, options.get("preset"))
    return with_cautions(assembled(source, model, method, extraction, *rotated))


def assembled(
    source: Source, model: Exploratory, method: str, extraction: Extraction, rotated: Rotated, descent: np.ndarray
) -> Fit:
    """The fit that some solutions make. `descent` is the rotation matrix where the solver left it."""
    extractor, rotator = model.extractor, model.rotator
    settings = Settings(
        **vars(rotated.settings),
        factors=extractor.factors,
        method=method,
        extraction_starts=extractor.starts,
        correlation=source.correlation,
        missing=source.missing,
    )
    converged = rotated.converged and bool(extraction.outcome.status != Status.NOT_CONVERGED)
    extractor = replace(extractor, estimate=extractor.restart(extraction), is_last=rotator.criterion is None)
    kind: type[Fit] = WideFit if isinstance(model, WideExploratory) else Fit
    return kind(
        **vars(replace(rotated, converged=converged, settings=settings)),
        uniquenesses=frozen(extraction.uniquenesses),
        heywood=[source.variables[place] for place in np.flatnonzero(extraction.heywood)],
        source=source,
        model=replace(model, stages=(extractor, rotator)).starting_from(descent, rotated.loadings),
        extraction=extraction,
    )


def with_cautions(fit: Fit) -> Fit:
    """With notes on its data and its extraction, before those on its rotation."""
    assert fit.extraction
    assert fit.model
    source, notes, identified = fit.source, list(fit.source.notes), True
    if not isinstance(fit, WideFit):
        if fit.settings.method != "pca" and not source.of_persons and source.singularity:
            notes.append("The matrix is singular: {}. {}.".format(*source.singularity))
        identified = not (fit.model.extractor.is_iterative and _is_one_of_many(source, fit.unrotated))
    notes += _extraction_notes(fit.extraction, fit.heywood)
    if not identified:
        notes.append(
            "Many different sets of loadings fit this matrix exactly, so these are arbitrary. Use fewer factors."
        )
    return replace(fit, unique=identified and fit.unique, notes=(*notes, *fit.notes))


def refitted(fit: Fit, source: Source) -> Fit:
    """The same model of other data, or of some of the variables."""
    settings, model = fit.settings, fit.resamplable_model()
    names = ["seed", "preset", "tolerance", "max_iterations", "dtype"]
    names += ["oblique", "normalize", "starts"] if model.rotator.criterion else []
    options: Any = {name: getattr(settings, name) for name in names} | {"optimizer": model.rotator.optimizer}
    tries = settings.extraction_starts if model.extractor.is_iterative else None
    return fit_source(source, settings.factors, settings.method, model.rotator.criterion, tries, options)


def _check_rank(source: Source, method: str) -> None:
    if method in NEEDS_INVERSE and (reason := source.no_inverse(METHODS[method].capitalize())):
        raise InputError(f"{reason.removesuffix('.')}, or use the method 'minres'.")


def _check_rows(sample: Sample, factors: int, solver: str) -> None:
    """As many factors as the rows span would leave nothing unique, and are components."""
    most = min(len(sample.index), len(sample.variables)) - 1 - (solver != "pca")
    if factors > most:
        raise InputError(f"These rows can give at most {most:,} factors, not {factors:,}. Use fewer, or more rows.")


def _check_scales(source: Source, solver: str) -> None:
    deviations = np.sqrt(source.variances)
    if solver in ("minres", "spss-paf") and deviations.max() > WIDEST_SCALES * deviations.min():
        small, large = (source.variables[place] for place in (deviations.argmin(), deviations.argmax()))
        raise InputError(
            f"{large!r} varies over {WIDEST_SCALES} times as widely as {small!r}, so least squares on covariances "
            "would all but ignore the latter. Rescale them, analyse correlations, or use the method 'ml'."
        )


def _is_one_of_many(source: Source, loadings: np.ndarray) -> bool:
    """Whether the fit is exact, and some change in the uniquenesses would leave it so."""
    matrix = np.asarray(source.moments.matrix)
    loadings = loadings / np.sqrt(matrix.diagonal())[:, None]
    if np.abs(np.tril(standardised(matrix) - loadings @ loadings.T, -1)).max() > 1e-6:
        return False
    outside = np.eye(len(matrix)) - loadings @ np.linalg.pinv(loadings, rtol=1e-3)
    return bool(np.linalg.eigvalsh(outside**2)[0] < 1e-10)


def _extraction_notes(extraction: Extraction, heywood: list[str]) -> list[str]:
    notes, outcome = [], extraction.outcome
    if outcome.status == Status.NOT_CONVERGED:
        notes.append(
            f"The extraction did not converge in {outcome.iterations} iterations (gradient "
            f"{outcome.gradient_norm:.1g}). Raise max_iterations, or try fewer factors."
        )
    if heywood:
        notes.append(
            f"Heywood case: no unique variance is left for {listed(heywood)}. "
            "There may be too many factors, or too few variables on one of them."
        )
    return notes
