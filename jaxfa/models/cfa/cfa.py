"""Fitting a confirmatory model."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from jaxfa import batch
from jaxfa.core import Limits, Status
from jaxfa.core.descent import clearly_lower, default_tolerance
from jaxfa.core.discrepancies import DiagonalMetric
from jaxfa.core.structure import Implied
from jaxfa.data.frames import as_pandas
from jaxfa.data.matrices import Correlations, Covariances
from jaxfa.data.sample import DataOptions, checked_sample
from jaxfa.errors import InputError, choice, flag, known_options, number_between, warn_once
from jaxfa.inference import driver
from jaxfa.limits import WIDEST_SCALES, require_memory
from jaxfa.matrices.correlate import Correlated
from jaxfa.matrices.default_correlation import default_correlation
from jaxfa.matrices.estimation import precision
from jaxfa.matrices.source import NORMAL_THEORY, Source, estimated, load
from jaxfa.models.cfa.estimator import ROUNDS, Estimator
from jaxfa.models.cfa.fit import METHODS, Confirmatory, Settings
from jaxfa.models.cfa.inference import Inference
from jaxfa.models.cfa.model import ConfirmatoryModel, Solver
from jaxfa.models.cfa.quantities import Quantities
from jaxfa.models.cfa.sample_statistics import LIKELIHOODS, SampleStatistics
from jaxfa.models.cfa.signs import upright
from jaxfa.models.cfa.specification import Specification, completed
from jaxfa.models.cfa.starts import better_markers, check_identified, scattered, starting_values
from jaxfa.models.cfa.syntax import Term, parse

ORDINAL = ("polychoric", "tetrachoric")
ROUNDS_FROM_OTHER_STARTS = 8
FINER = 0.01  # than the tolerance of replicates, since a jackknife multiplies the error of the estimate by n


def cfa(
    model: str,
    data: Any,
    *,
    std_lv: bool = False,
    meanstructure: bool = False,
    orthogonal: bool = False,
    method: str | None = None,
    correlation: str | None = None,
    level: float = 0.95,
    device: object = None,
    **options: Unpack[DataOptions],
) -> Confirmatory:
    """Fit a measurement model that is written in lavaan's syntax.

    Args:
        model: Statements with `=~`, `~~` and `~ 1`, on lines of their own or between semicolons.
        data: A frame or array with a row for each case, or a declared matrix. Only the model's variables are used.
        std_lv: Set each factor's scale by a unit variance, and not by its first loading.
        meanstructure: Estimate intercepts too. Any `~ 1`, clusters, or `missing="fiml"`, turns this on.
        orthogonal: Fix the factors' covariances at zero, unless the model frees them.
        method: `"ml"`; `"mlm"` or `"mlr"`, which add robust errors and a scaled test; `"uls"`, `"gls"`, `"wls"`; or
            `"dwls"` (also `"wlsmv"`). The default is `"dwls"` for polychorics, and otherwise `"ml"`, which becomes
            `"mlr"` if there are sampling weights, clusters or strata.
        correlation: `"pearson"`, which analyses covariances, or `"polychoric"` for ordinal items. By default the
            items are ordinal if all are ordered categories or binary, unless the other options need covariances.
        level: Of the intervals.
        device: Where the solver runs, as for `efa`.
        options: `missing`, `weights`, `frequencies`, `clusters` and the rest, as for `correlate`.

    >>> import jaxfa
    >>> fit = cfa("visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9", jaxfa.example())
    >>> print(fit.indices.test)
    85.31 on 24 df, p < .001
    """
    terms, level = parse(model), number_between("level", level, 0, 1)
    kind = correlation and choice("correlation for cfa", correlation, ("pearson", "covariance", *ORDINAL))
    method = method and choice("method", method, [*METHODS, "wlsmv"]).replace("wlsmv", "dwls")
    if isinstance(data, Correlated) or any(options.get(name) is not None for name in ("columns", "exclude", "ordinal")):
        raise InputError(
            "The model chooses its own variables and matrix: pass the data, without columns, exclude or ordinal."
        )
    known_options(options, DataOptions)
    rules = {
        "std_lv": flag("std_lv", std_lv, False),
        "meanstructure": flag("meanstructure", meanstructure, False),
        "orthogonal": flag("orthogonal", orthogonal, False),
    }
    if kind in ORDINAL and rules["meanstructure"]:
        raise InputError("meanstructure does not apply to ordinal items, whose thresholds stand in for their means.")
    columns = data.variables if isinstance(data, Covariances) else list(as_pandas(data).columns)
    parsed = completed(terms, columns, {}, **rules, ordinal=kind in ORDINAL)
    source = _source(data, parsed, kind, _needs_covariances(terms, parsed, method), options)
    ordinal = bool(source.ordinal)
    method = method or ("dwls" if ordinal else "ml")
    # As in lavaan, these bring the means in.
    rules["meanstructure"] |= source.missing == "fiml" or options.get("clusters") is not None
    if ordinal != parsed.ordinal or rules["meanstructure"] != parsed.has_means:
        parsed = completed(terms, columns, {}, **rules, ordinal=ordinal)
    if not rules["std_lv"] and (markers := better_markers(terms, parsed, source.moments.matrix)):
        parsed = completed(terms, columns, markers, **rules, ordinal=ordinal)
        changes = ", ".join(f"{marker} for {factor}" for factor, marker in markers.items())
        note = (
            f"A first indicator is all but unrelated to the keyed sum of the rest, so the marker is {changes}. "
            "A factor points the way of its marker. Write 1* before the first indicator to keep that one."
        )
        source = replace(source, notes=(*source.notes, note))
    method = "mlr" if method == "ml" and source.sample and not source.sample.design.is_simple else method
    _check_method(method, source, parsed)
    tolerance = default_tolerance(source.dtype)
    with batch.using(batch.Placement.for_one_problem(device)):
        finer = tolerance * (FINER if source.dtype == "float64" else 1)
        inference, converged = _estimated(parsed, SampleStatistics(source, method, parsed.structure), finer)
    settings = Settings(
        model,
        method,
        rules["std_lv"],
        parsed.has_means,
        rules["orthogonal"],
        source.correlation if ordinal else kind or "pearson",
        source.missing,
        level,
        tolerance,
        source.dtype,
    )
    fit = Confirmatory(source, settings, converged, parsed, inference.free, inference.statistics.sample, inference)
    warn_once(fit.notes, converged=converged)
    return fit


def _needs_covariances(terms: list[Term], model: Specification, method: str | None) -> str:
    """In words, anything in the call that ordinal items would not allow."""
    if method in (*LIKELIHOODS, "gls"):
        return f"the method {method!r}"
    own_variances = any(term.op == "~~" and term.lhs == term.rhs and term.lhs not in model.factors for term in terms)
    return "a model of their means or variances" if model.has_means or own_variances else ""


def _source(data: Any, model: Specification, kind: str | None, covariances_for: str, options: DataOptions) -> Source:
    options = {**options, "columns": model.variables}
    if kind is None and not isinstance(data, Covariances):
        sample = checked_sample(data, options)
        chosen = default_correlation(sample, pearson_for=covariances_for, mixed=False)
        chosen = chosen if chosen.ordinal else chosen._replace(correlation="covariance")
        source = estimated(sample, chosen, precision(None), variances=bool(chosen.ordinal))
    else:
        continuous = "pearson" if isinstance(data, Correlations) else "covariance"
        source = load(data, kind if model.ordinal else continuous, precision(None), options, variances=model.ordinal)
    if source.variables != model.variables:
        raise InputError("A column that holds weights, frequencies, clusters or strata cannot be in the model too.")
    if source.ordinal:
        return source.unrepaired()  # least squares needs no definite matrix, and a repair could hide a Heywood case
    if not isinstance(data, Correlations):
        return source
    note = "Correlations were analysed as covariances. The test holds for most models, but the errors are not exact."
    return replace(source, notes=(*source.notes, note))


def _check_method(method: str, source: Source, model: Specification) -> None:
    sample, name = source.sample, f"The method {method!r}"
    if model.ordinal and method in (*LIKELIHOODS, "gls"):
        raise InputError(f"{name} does not hold for polychorics. Use 'dwls'.")
    if sample is None:
        if method not in ("ml", "gls", "uls"):
            raise InputError(f"{name} needs the rows, and a declared matrix has none.")
        if model.has_means:
            raise InputError("A declared matrix has no means. Leave the intercepts out.")
    else:
        if sample.has_missing and not model.ordinal and sample.missing != "fiml":
            raise InputError("Pairwise covariances have no valid test. Use missing='fiml'.")
        if sample.missing == "fiml" and method not in ("ml", "mlr"):
            raise InputError(f"{name} cannot use missing='fiml'. Use 'ml' or 'mlr'.")
        if not sample.design.is_simple and (method in ("gls", "wls") or (method == "uls" and not model.ordinal)):
            raise InputError(f"{name} {NORMAL_THEORY}. Use 'mlr' or 'dwls'.")
    deviations = np.sqrt(source.moments.matrix.diagonal())
    if method == "uls" and deviations.max() > WIDEST_SCALES * deviations.min():
        raise InputError(
            f"One variable varies over {WIDEST_SCALES} times as widely as another, which 'uls' would ignore. Use 'ml'."
        )
    if method != "dwls" and not model.ordinal and source.singularity:
        raise InputError(source.no_inverse(name))


def _estimated(model: Specification, statistics: SampleStatistics, tolerance: float) -> tuple[Inference, bool]:
    size, structure = len(model.variables), model.structure
    numbers = 5 * model.free * size**2 + (size**4 if statistics.method == "wls" else 0)
    require_memory(8 * numbers, "This model", size, "variables", power=3)
    layout = batch.Layout.choose(size, size**2 // 2, statistics.source.dtype)
    if statistics.needs_weights:
        layout = layout.holding(16)._replace(lanes=1)
    estimator = Estimator(structure, statistics.rows if statistics.by_rows else None, layout)
    start, deviations = starting_values(model, statistics.sample), np.sqrt(statistics.sample.covariances.diagonal())
    unit_free = DiagonalMetric(1 / structure.stacked(Implied(deviations, np.outer(deviations, deviations))))
    check_identified(model, estimator, start, unit_free)
    if statistics.of_sample.status == Status.SINGULAR:
        raise InputError(
            f"The method {statistics.method!r} cannot weight these moments: it needs many more rows than its "
            f"{size * (size + 1) // 2:,} of them, and no variable of only two values. Use 'mlr' or 'dwls'."
        )

    def best_from(origins: np.ndarray, rounds: int = ROUNDS) -> Any:
        solver = Solver(
            starts=len(origins),
            limits=Limits(tolerance),
            layout=layout,
            estimator=estimator,
            origins=origins,
            rounds=rounds,
        )
        whole = ConfirmatoryModel(stages=(solver,), specification=model, sample=statistics)
        return batch.take(driver.solve(whole, batch.repeat(statistics.of_sample, 1), whole.full_effort)[0].best, 0)

    free, outcome = best_from(start[None])
    if outcome.status != Status.OK or not Quantities(model, free).admissible:  # then there are often other minima
        other, ended = best_from(np.array(list(scattered(model, start))), rounds=ROUNDS_FROM_OTHER_STARTS)
        if ended.status == Status.OK and (outcome.status != Status.OK or clearly_lower(ended.value, outcome.value)):
            free, outcome = other, ended
    free = upright(model, free, Quantities(model, free).standardized)
    return Inference(statistics, estimator, free), bool(outcome.status == Status.OK)
