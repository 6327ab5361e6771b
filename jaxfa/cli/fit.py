"""`jaxfa fit`."""

import json
import sys
from argparse import Namespace
from inspect import signature
from typing import Any

import pandas as pd

import jaxfa
from jaxfa import criteria
from jaxfa.analysis.uncertainty import Uncertainty
from jaxfa.cli.arguments import given
from jaxfa.cli.data import load
from jaxfa.criteria.names import FAMILIES
from jaxfa.display.cells import Style
from jaxfa.errors import InputError, choice, number_between

PARAMETERS = ("gamma", "kappa", "epsilon", "power", "zeros")


def run(options: Namespace) -> str:
    """What the command prints."""
    _check_combinations(options)
    style = Style(**given(options, "sort", "blank", "digits"))
    model = given(
        options, "method", "oblique", "normalize", "starts", "seed", "correlation", "preset", "max_iterations"
    )
    data, data_options = load(options)
    fit = jaxfa.efa(data, options.factors, rotation=_rotation(options), **model, **data_options)
    resampled = _resample(fit, options)
    interval = given(options, "level") | {"method": options.interval}
    if not options.json:
        return str(resampled.report(style, **interval) if resampled else fit.report(style))
    for note in fit.notes + (resampled.notes if resampled else ()):
        print("jaxfa: warning:", note, file=sys.stderr)
    extra = {resampled.NAME: resampled.to_dict(**interval)} if resampled else {}
    return json.dumps(fit.to_dict() | extra, allow_nan=False)


def _check_combinations(options: Namespace) -> None:
    """An option that would do nothing is an error, and it is raised before the work begins."""

    def only(condition: object, when: str, *names: str) -> None:
        if not condition and (found := given(options, *names)):
            raise InputError(f"--{next(iter(found)).replace('_', '-')} applies only {when}.")

    resampling = options.bootstrap is not None or options.jackknife or options.reweight or options.errors
    only(resampling, "with --bootstrap, --jackknife, --reweight or --errors", "level", "align", "start", "threads")
    only(options.bootstrap is not None, "with --bootstrap", "interval", "parametric")
    only(options.reweight, "with --reweight", "fay", "replicate_weights")
    only(options.jackknife, "with --jackknife", "groups")
    only(options.matrix, "with --matrix", "n")
    only(options.n is not None, "with --n, the number of rows that the matrix came from", "matrix")
    only(not options.json, "to tables, not with --json", "sort", "blank", "digits")
    only(options.rotation is None, "without --rotation", "target")
    chosen = "target" if options.target else (options.rotation or "oblimin").lower()
    for parameter in PARAMETERS:
        takers = [name for name, make in FAMILIES.items() if parameter in signature(make).parameters]
        only(chosen in takers, f"with --rotation {' or '.join(takers)}", parameter)
    only(not options.errors, "with --bootstrap, --jackknife or --reweight", "align", "start", "threads")
    if options.level is not None:
        number_between("--level", options.level, 0, 1)


def _with_row_names(frame: pd.DataFrame) -> pd.DataFrame:
    return frame if frame.dtypes.iloc[0].kind in "iuf" else frame.set_index(frame.columns[0])


def _rotation(options: Namespace) -> Any:
    if options.target:
        return criteria.target(_with_row_names(jaxfa.read(options.target)))
    name = choice("rotation", options.rotation or "oblimin", [*criteria.NAMED, "none"])
    return FAMILIES[name](**given(options, *PARAMETERS)) if name in FAMILIES else name


def _resample(fit: jaxfa.Fit, options: Namespace) -> Uncertainty | None:
    shared = given(options, "align", "start", "threads")
    if options.bootstrap is not None:
        return jaxfa.bootstrap(fit, options.bootstrap, **given(options, "seed", "parametric"), **shared)
    if options.errors:
        return jaxfa.standard_errors(fit, method=options.errors)
    if options.reweight:
        return jaxfa.reweight(fit, options.reweight, fay=options.fay, **shared)
    if options.jackknife:
        return jaxfa.jackknife(
            fit, **(given(options, "groups", "seed") if options.groups is not None else {}), **shared
        )
    return None
