"""A confirmatory fit in a saved file: its model and estimates, and what only its rows could tell."""

from typing import Any

import numpy as np
import pandas as pd

from jaxfa.core.structure import Implied
from jaxfa.errors import choice
from jaxfa.inference.storage import Saved
from jaxfa.models.cfa.fit import METHODS, Confirmatory, Settings
from jaxfa.models.cfa.parameters import KEYS
from jaxfa.models.cfa.specification import Specification
from jaxfa.results.indices import Indices


def record(fit: Confirmatory) -> dict[str, Any]:
    tests = {"indices": vars(fit.indices), "modification_indices": fit.modification_indices} if fit.has_tests else {}
    names = ("free", "observed", "parameters", "omega", "undetermined", "log_likelihood")
    specification = {"table": fit.specification.table, "indicators": fit.specification.indicators}
    return {name: getattr(fit, name) for name in names} | specification | tests


def restored(saved: Saved) -> Confirmatory:
    record, settings, source = saved.record, Settings(**saved.record["settings"]), saved.source
    choice("method", settings.method, METHODS)
    table = _frame(record["table"]).astype({"free": int})
    factors, ordinal = saved.labels.factors, bool(source.ordinal)
    specification = Specification(table, source.variables, factors, record["indicators"], ordinal)
    free, moments = np.array(record["free"], saved.dtype), record["observed"]
    if free.shape != (specification.free,):
        raise ValueError("its estimates do not match its model")
    means = None if moments["means"] is None else saved.array("means", "p", moments)
    observed = Implied(means, saved.array("covariances", "pp", moments))
    fit = Confirmatory(source, settings, saved.converged, specification, free, observed, None)
    known = {
        "_parameters": _frame(record["parameters"]),
        "omega": np.array(record["omega"], float).reshape(len(fit.factors)),
        "undetermined": list(map(str, record["undetermined"])),
        "log_likelihood": _number(record["log_likelihood"]),
        "notes": saved.notes,
    }
    vars(fit).update(known)  # in place of the cached properties that would need the rows
    if fit.has_tests:
        vars(fit).update(
            indices=Indices.restored(record["indices"]),
            modification_indices=_frame(record["modification_indices"], "mi", "epc"),
        )
    if fit.converged and not np.allclose(fit.parameters["estimate"][: len(table)], fit.estimates, rtol=1e-4):
        raise ValueError("its table of parameters does not agree with its estimates")
    return fit


def _frame(records: list[dict[str, Any]], *numbers: str) -> pd.DataFrame:
    """`numbers` names the columns beside a parameter's, in case there are no records."""
    frame = pd.DataFrame(records, columns=None if records else [*KEYS[:3], *numbers])
    return frame.astype({name: str if name in KEYS else float for name in frame})


def _number(value: Any) -> Any:
    return np.nan if value is None else value + 0
