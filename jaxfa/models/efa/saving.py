"""An exploratory fit in a saved file."""

from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np

from jaxfa.errors import choice, random_seed, whole_number
from jaxfa.inference.storage import EDITED, Saved
from jaxfa.models.efa.fit import METHODS, Fit, Settings
from jaxfa.models.efa.minima import Minima
from jaxfa.models.efa.wide_fit import WideFit
from jaxfa.results.indices import Indices

SHAPES = {"loadings": "pk", "unrotated": "pk", "rotation_matrix": "kk", "uniquenesses": "p"}


def record(fit: Fit) -> dict[str, Any]:
    names = (*SHAPES, "phi", "criterion", "unique", "heywood")
    if isinstance(fit, WideFit):
        return {name: getattr(fit, name) for name in (*names, "matching_phi")} | {"search": fit.rotation_fact}
    indices = (
        None if fit.source.is_normal_theory else {one.name: getattr(fit.indices, one.name) for one in fields(Indices)}
    )
    return {name: getattr(fit, name) for name in names} | {"search": fit.rotation_fact, "indices": indices}


def restored(saved: Saved) -> Fit:
    record, settings, factors = saved.record, Settings(**saved.record["settings"]), len(saved.labels.factors)
    choice("method", settings.method, METHODS)
    whole_number("factors", settings.factors, factors, min(factors, len(saved.labels.variables)))
    whole_number("max_iterations", settings.max_iterations, 1)
    whole_number("general_factor", settings.general_factor or 0, 0, factors - 1)
    random_seed(settings.seed)
    is_wide = record["matrix"] is None
    fit = (partial(WideFit, saved_phi=saved.array("matching_phi", "kk", dtype="float64")) if is_wide else Fit)(
        **{name: saved.array(name, shape) for name, shape in SHAPES.items()},
        phi=saved.symmetric("phi", "kk"),
        criterion=float(record["criterion"]),
        minima=Minima(),
        converged=saved.converged,
        unique=bool(record["unique"]),
        labels=saved.labels,
        settings=settings,
        notes=saved.notes,
        heywood=list(map(str, record["heywood"])),
        source=saved.source,
        model=None,
        extraction=None,
        search=str(record["search"]),
        saved_indices=Indices.restored(record["indices"]) if record.get("indices") else None,
    )
    structure, units = fit.unrotated @ fit.rotation_matrix, np.sqrt(fit.source.variances)[:, None]
    phi = fit.rotation_matrix.T @ fit.rotation_matrix
    if not (np.abs(fit.structure - structure) < EDITED * units).all() or np.abs(fit.phi - phi).max() > EDITED:
        raise ValueError("its loadings and phi do not agree with its unrotated loadings")
    return fit
