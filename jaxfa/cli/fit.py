"""`jaxfa fit`."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import pandas as pd

import jaxfa
from jaxfa import criteria
from jaxfa.data.columns import select
from jaxfa.data.frames import as_numbers
from jaxfa.data.sample import looks_like_matrix
from jaxfa.display.cells import Style
from jaxfa.errors import InputError, choice, number_between

# The rotations that take a number, by the option that gives it.
PARAMETERS: dict[str, tuple[str, Callable[..., criteria.Criterion]]] = {
    "gamma": ("oblimin", criteria.oblimin),
    "kappa": ("crawford-ferguson", criteria.crawford_ferguson),
    "epsilon": ("geomin", criteria.geomin),
    "power": ("promax", criteria.promax),
}


def run(options: Namespace) -> str:
    """What the command prints."""
    _check_combinations(options)
    style = Style(**_given(options, "sort", "blank", "digits"))
    model = _given(
        options, "method", "oblique", "normalize", "starts", "seed", "correlation", "preset", "max_iterations"
    )
    fit = jaxfa.efa(_data(options), options.factors, rotation=_rotation(options), **model)
    resampled = _resample(fit, options)
    interval = _given(options, "level") | {"method": options.interval}
    if not options.json:
        return str(resampled.report(style, **interval) if resampled else fit.report(style))
    for note in fit.notes + (resampled.notes if resampled else ()):
        print("jaxfa: warning:", note, file=sys.stderr)
    extra = {resampled.NAME: resampled.to_dict(**interval)} if resampled else {}
    return json.dumps(fit.to_dict() | extra, allow_nan=False)


def _given(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names if getattr(options, name) is not None}


def _check_combinations(options: Namespace) -> None:
    """An option that would do nothing is an error, and it is raised before the work begins."""

    def only(condition: object, when: str, *names: str) -> None:
        if not condition and (given := _given(options, *names)):
            raise InputError(f"--{next(iter(given)).replace('_', '-')} applies only {when}.")

    resampling = options.bootstrap is not None or options.jackknife
    only(resampling, "with --bootstrap or --jackknife", "level", "align", "start", "threads")
    only(options.bootstrap is not None, "with --bootstrap", "interval")
    only(options.jackknife, "with --jackknife", "groups")
    only(options.matrix, "with --matrix", "n")
    only(options.n is not None, "with --n, the number of rows that the matrix came from", "matrix")
    only(not options.json, "to tables, not with --json", "sort", "blank", "digits")
    only(options.rotation is None, "without --rotation", "target")
    chosen = "target" if options.target else (options.rotation or "oblimin").lower()
    for parameter, (rotation, _) in PARAMETERS.items():
        only(chosen == rotation, f"with --rotation {rotation}", parameter)
    if options.level is not None:
        number_between("--level", options.level, 0, 1)


def _data(options: Namespace) -> Any:
    prefix, _, name = options.file.partition(":")
    frame = jaxfa.example(name) if prefix == "example" else jaxfa.read(options.file)
    chosen = [_split(patterns, frame.columns) for patterns in (options.columns, options.exclude)]
    if options.matrix:
        declare = jaxfa.Correlations if options.matrix == "correlations" else jaxfa.Covariances
        frame = declare(_with_row_names(frame), options.n).to_frame()
        names = select(list(frame.columns), *chosen)
        return declare(frame.loc[names, names], options.n)
    frame = as_numbers(frame[select(list(frame.columns), *chosen)])
    if looks_like_matrix(frame.to_numpy()):
        raise InputError("The file holds a symmetric matrix. Declare it with --matrix correlations --n ROWS.")
    return frame


def _split(patterns: list[str] | None, names: pd.Index) -> list[str] | None:
    """Commas separate patterns too, except within the name of a column."""
    if patterns is None:
        return None
    return [part.strip() for text in patterns for part in ([text] if text in names else text.split(",")) if part]


def _with_row_names(frame: pd.DataFrame) -> pd.DataFrame:
    return frame if frame.dtypes.iloc[0].kind in "iuf" else frame.set_index(frame.columns[0])


def _rotation(options: Namespace) -> Any:
    if options.target:
        return criteria.target(_with_row_names(jaxfa.read(options.target)))
    name = choice("rotation", options.rotation or "oblimin", [*criteria.NAMED, "crawford-ferguson", "none"])
    for parameter, (rotation, make) in PARAMETERS.items():
        if name == rotation:
            return make(**_given(options, parameter))
    return name


def _resample(fit: jaxfa.Fit, options: Namespace) -> jaxfa.Bootstrap | jaxfa.Jackknife | None:
    shared = _given(options, "align", "start", "threads")
    if options.bootstrap is not None:
        return jaxfa.bootstrap(fit, options.bootstrap, **_given(options, "seed"), **shared)
    if options.jackknife:
        return jaxfa.jackknife(
            fit, **(_given(options, "groups", "seed") if options.groups is not None else {}), **shared
        )
    return None
