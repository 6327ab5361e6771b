"""Saving a fit as JSON, and loading it again. The file holds no rows, and loading it runs no code."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from jaxfa.analysis.estimation import CORRELATIONS
from jaxfa.analysis.fit import METHODS, Fit, Settings
from jaxfa.analysis.minima import Minima
from jaxfa.analysis.source import Source
from jaxfa.core import Moments, Status
from jaxfa.data.coding import Coding, Scaling
from jaxfa.display.files import Destination, write
from jaxfa.errors import InputError, whole_number
from jaxfa.results.base import Labels, frozen, plain

FORMAT, VERSION = "jaxfa-fit", 1
SHAPES = {  # in variables and factors
    "loadings": "pk",
    "phi": "kk",
    "unrotated": "pk",
    "rotation_matrix": "kk",
    "uniquenesses": "p",
    "matrix": "pp",
}


def save(fit: Fit, path: Destination) -> None:
    """Keep a fit, so that `load` can print it, plot it and score new rows with it."""
    if not isinstance(fit, Fit):
        raise InputError(
            f"Only the result of efa can be saved, not a {type(fit).__name__}. Save its `fit`, or export it."
        )
    source, (coding, means, deviations) = fit.source, fit.source.scaling
    record = {
        "format": FORMAT,
        "version": VERSION,
        **{name: getattr(fit, name) for name in ("variables", "factors", "n", "dropped", *SHAPES)},
        **{name: getattr(fit, name) for name in ("criterion", "converged", "unique", "heywood", "notes")},
        "settings": asdict(fit.settings),
        "data": source.description,
        "search": fit.rotation_fact,
        "normal_theory": source.is_normal_theory,
        "means": means,
        "deviations": deviations,
        **asdict(coding),
    }
    write(path, json.dumps(plain(record), allow_nan=False) + "\n")


def load(path: Destination) -> Fit:
    """A fit from `save`. It has no rows, so it cannot be resampled."""
    try:
        record = json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from None
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError(f"{str(path)!r} is not a whole saved fit. Make one with jaxfa.save, or `jaxfa fit --save`.")
    if record.get("version") != VERSION:
        raise InputError(
            f"This fit is in format {record.get('version')!r}, and only {VERSION} is known. Upgrade jaxfa."
        )
    try:
        return _restored(record)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"The saved fit {str(path)!r} is damaged ({type(error).__name__}: {error}).") from None


@dataclass(frozen=True, eq=False)
class _SavedSource(Source):
    record: dict[str, Any] = field(kw_only=True)
    saved_scaling: Scaling = field(kw_only=True)

    description = property(lambda self: str(self.record["data"]))
    dropped = property(lambda self: int(self.record["dropped"]))
    missing = property(lambda self: self.record["settings"]["missing"])
    is_normal_theory = property(lambda self: bool(self.record["normal_theory"]))
    scaling = property(lambda self: self.saved_scaling)


@dataclass(frozen=True, eq=False, repr=False)
class _SavedFit(Fit):
    rotation_fact = property(lambda self: str(self.source.record["search"]))


def _restored(record: dict[str, Any]) -> Fit:
    labels = Labels(*(tuple(map(str, record[name])) for name in ("variables", "factors")))
    settings, sizes = Settings(**record["settings"]), {"p": len(labels.variables), "k": len(labels.factors)}
    if settings.method not in METHODS or settings.correlation not in CORRELATIONS:
        raise ValueError("its settings are unknown")

    def array(name: str, shape: str) -> np.ndarray:
        dtype = {"float64": np.float64, "float32": np.float32}[settings.dtype] if name in SHAPES else float
        values = np.array(record[name], dtype)
        if values.shape != tuple(map(sizes.get, shape)) or not np.isfinite(values).all():
            raise ValueError(f"{name} has the wrong shape, or a gap")
        return frozen(values)

    arrays = {name: array(name, shape) for name, shape in SHAPES.items()}
    means, deviations = (None if record[name] is None else array(name, "p") for name in ("means", "deviations"))
    coding = Coding(
        {name: list(map(str, codes)) for name, codes in record["missing_codes"].items()},
        {name: {label: float(value) for label, value in known.items()} for name, known in record["categories"].items()},
    )
    n, matrix = whole_number("n", record["n"], 3), arrays.pop("matrix")
    moments = Moments(matrix, np.array(n, matrix.dtype), np.int32(Status.OK))
    scaling = Scaling(coding, means, deviations)
    fit = _SavedFit(
        **arrays,
        criterion=float(record["criterion"]),
        minima=Minima(),
        converged=bool(record["converged"]),
        unique=bool(record["unique"]),
        labels=labels,
        settings=settings,
        notes=tuple(map(str, record["notes"])),
        heywood=list(map(str, record["heywood"])),
        source=_SavedSource(moments, labels.variables, n, settings.correlation, record=record, saved_scaling=scaling),
        extraction=None,
        refitter=None,  # type: ignore[arg-type]
    )
    _ = fit.source.description, fit.dropped, fit.source.is_normal_theory, fit.rotation_fact  # none may be absent
    return fit
