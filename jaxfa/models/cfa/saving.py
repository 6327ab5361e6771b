"""A confirmatory fit in a saved file: its model and estimates, and what only its rows could tell."""

from typing import Any

import numpy as np
import pandas as pd

from jaxfa.core.structure import Implied
from jaxfa.errors import InputError, choice
from jaxfa.inference.storage import Saved, source_record
from jaxfa.models.cfa.fit import Confirmatory
from jaxfa.models.cfa.method import METHODS
from jaxfa.models.cfa.multigroup import CONSTRAINT_COLUMNS, MultiGroup, OneGroup
from jaxfa.models.cfa.parameters import KEYS
from jaxfa.models.cfa.settings import Settings
from jaxfa.models.cfa.specification import Groups, Row, Specification
from jaxfa.results.indices import Indices

ROLES = ("indicators", "covariates", "blocks", "cuts", "theta")


def record(fit: Confirmatory) -> dict[str, Any]:
    if isinstance(fit, OneGroup):
        raise InputError(f"This is only the group {fit.label!r}. Save the fit of all the groups.")
    names = ["free", "moments", "steps", "parameters", "undetermined", "log_likelihood"]
    found = {name: getattr(fit, name) for name in names} | {name: getattr(fit.specification, name) for name in ROLES}
    found["tables"] = [own.rows for own in fit.specifications.each]
    if fit.has_tests:
        found |= {"indices": vars(fit.indices), "modification_indices": fit.modification_indices}
    if isinstance(fit, MultiGroup):
        found["groups"] = [source_record(own) for own in fit.groups.values()]
        found |= {"constraints": fit.constraints} if fit.has_tests else {}
    return found


def restored(saved: Saved) -> Confirmatory:
    record, settings = (
        saved.record,
        Settings(**{name: _tuples(value) for name, value in saved.record["settings"].items()}),
    )
    choice("method", settings.method, METHODS)
    free, roles = np.array(record["free"], saved.dtype), (_tuples(record[name]) for name in ROLES)
    shared = saved.labels.variables, saved.labels.factors, *roles, len(free)
    model = Groups(tuple(Specification(tuple(map(_row, rows)), *shared) for rows in record["tables"]))  # type: ignore[arg-type]
    moments = Implied(*(None if part is None else np.array(part, saved.dtype) for part in record["moments"].values()))
    shape = (len(settings.groups) or 1, *saved.source.moments.matrix.shape)
    if model.columns.free.max() != len(free) or len(model.each) != shape[0] or moments.covariances.shape != shape:
        raise ValueError("its estimates do not match its model")
    steps = None if record["steps"] is None else np.array(record["steps"], float)
    fit = (MultiGroup if settings.groups else Confirmatory)(
        saved.source, settings, saved.converged, model, free, moments, steps
    )
    known = {
        "_parameters": _frame(record["parameters"]),
        "undetermined": list(map(str, record["undetermined"])),
        "log_likelihood": _number(record["log_likelihood"]),
        "notes": saved.notes,
    }
    vars(fit).update(known)  # in place of the cached properties that would need the rows
    if fit.has_tests:
        columns = [*["group"] * bool(settings.groups), *KEYS[:3], "mi", "epc"]
        modification = _frame(record["modification_indices"], columns)
        vars(fit).update(indices=Indices.restored(record["indices"]), modification_indices=modification)
    if isinstance(fit, MultiGroup):
        vars(fit)["groups"] = fit.groups_from([Saved(record | own).source for own in record["groups"]])
        if fit.has_tests:
            vars(fit)["constraints"] = _frame(record["constraints"], CONSTRAINT_COLUMNS).astype({"df": int})
    if fit.converged and not np.allclose(fit.parameters["estimate"], fit.estimates, rtol=1e-4):
        raise ValueError("its table of parameters does not agree with its estimates")
    return fit


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _row(record: dict[str, Any]) -> Row:
    lhs, op, rhs, label = (str(record[name]) for name in KEYS)
    value, start = (float(_number(record[name])) for name in ("value", "start"))
    return Row(lhs, op, rhs, label, value, start, int(record["free"]))


def _frame(records: list[dict[str, Any]], columns: list[str] | None = None) -> pd.DataFrame:
    frame = pd.DataFrame(records, columns=columns)
    return frame.astype({name: str if name in KEYS else float for name in frame if name != "group"})


def _number(value: Any) -> Any:
    return np.nan if value is None else value + 0
