"""Saving a fit as JSON, and loading it again. The file holds no rows, and loading it runs no code."""

import json
import re
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from jaxfa.core import Moments, Status
from jaxfa.core.moments import standardised
from jaxfa.data.coding import Coding, Scaling
from jaxfa.display.files import Destination, write
from jaxfa.errors import InputError, expanded, random_seed, whole_number
from jaxfa.matrices.estimation import CORRELATIONS
from jaxfa.matrices.source import Source
from jaxfa.measurement.item_scores import ItemMoments
from jaxfa.models.efa.fit import METHODS, Fit, Settings
from jaxfa.models.efa.minima import Minima
from jaxfa.results.base import Labels, frozen, plain

FORMAT, VERSION = "jaxfa-fit", 2
SHAPES = {  # in variables and factors
    "loadings": "pk",
    "phi": "kk",
    "unrotated": "pk",
    "rotation_matrix": "kk",
    "uniquenesses": "p",
    "matrix": "pp",
}
ITEM_SHAPES = {"covariances": "pp", "with_factors": "pk", "common": "pp"}
EDITED = 0.02  # a discrepancy between correlations that neither float32 nor rounded digits explain
AVAILABLE_MEANS = (
    "This FIML fit was saved by jaxfa 0.1, with each item's mean and deviation among those who answered it. "
    "Unless values were missing completely at random its scores are off: fit and save it again."
)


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
        "labels": source.variable_labels,
        "effective_n": source.effective_n,
        "ordinal": source.ordinal,
        "rounded": source.rounded,
        "item_moments": None if source.is_of_scores or np.isnan(fit.item_moments.common).any() else fit.item_moments,
        "scaling_notes": source.scaling_notes,
    }
    write(path, json.dumps(plain(record), allow_nan=False) + "\n")


def load(path: Destination) -> Fit:
    """A fit from `save`. It has no rows, so it cannot be resampled."""
    try:
        record = json.loads(expanded(path).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from None
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError(f"{str(path)!r} is not a whole saved fit. Make one with jaxfa.save, or `jaxfa fit --save`.")
    if record.get("version") not in range(1, VERSION + 1):
        raise InputError(
            f"This fit is in format {record.get('version')!r}, and the latest known is {VERSION}. Upgrade jaxfa."
        )
    try:
        return _restored(_from_format_1(record) if record["version"] == 1 else record)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"The saved fit {str(path)!r} is damaged ({type(error).__name__}: {error}).") from None


def _from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    settings = record["settings"]
    by_fiml = settings["missing"] == "fiml" and not record["normal_theory"]
    return record | {
        "settings": settings | {"general_factor": 0 if re.search(r"\bbi-", settings["rotation"] or "") else None},
        "labels": {},
        "effective_n": record["n"],
        "ordinal": record["variables"] if settings["correlation"] in ("polychoric", "tetrachoric", "mixed") else [],
        "rounded": False,
        "item_moments": None,
        "scaling_notes": [AVAILABLE_MEANS] if by_fiml else [],
    }


@dataclass(frozen=True, eq=False, kw_only=True)
class _SavedSource(Source):
    """What a source would work out from its rows."""

    description: str = field()
    dropped: int = field()
    missing: str | None = field()
    is_normal_theory: bool = field()
    effective_n: int = field()
    variable_labels: dict[str, str] = field()
    scaling: Scaling = field()
    scaling_notes: tuple[str, ...] = field()


@dataclass(frozen=True, eq=False, repr=False)
class _SavedFit(Fit):
    search: str
    saved_moments: ItemMoments | None

    @property
    def rotation_fact(self) -> str:
        return self.search

    @cached_property
    def item_moments(self) -> ItemMoments:
        """NaN if the file is too old to have them."""
        model = self.measurement
        linear = ItemMoments.linear(model.matrix, model.loadings, model.phi)
        if self.source.is_of_scores:
            return linear
        return self.saved_moments or ItemMoments(*(np.full_like(part, np.nan) for part in linear))


def _restored(record: dict[str, Any]) -> Fit:
    labels = Labels(*(tuple(map(str, record[name])) for name in ("variables", "factors")))
    settings, sizes = (
        _checked_settings(record["settings"], labels),
        {"p": len(labels.variables), "k": len(labels.factors)},
    )

    def array(holder: dict[str, Any], name: str, shape: str, dtype: str = "float64") -> np.ndarray:
        values = np.array(holder[name], dtype)
        if values.shape != tuple(map(sizes.get, shape)) or not np.isfinite(values).all():
            raise ValueError(f"{name} has the wrong shape, or a gap")
        return frozen(values)

    arrays = {name: array(record, name, shape, settings.dtype) for name, shape in SHAPES.items()}
    means, deviations = (None if record[name] is None else array(record, name, "p") for name in ("means", "deviations"))
    _check_consistent(arrays, deviations)
    coding = Coding(
        {name: list(map(str, codes)) for name, codes in record["missing_codes"].items()},
        {name: {label: float(value) for label, value in known.items()} for name, known in record["categories"].items()},
    )
    n, matrix, items = whole_number("n", record["n"], 3, 2**53), arrays.pop("matrix"), record["item_moments"]
    source = _SavedSource(
        Moments(matrix, np.array(n, matrix.dtype), np.int32(Status.OK)),
        labels.variables,
        n,
        settings.correlation,
        ordinal=tuple(map(str, record["ordinal"])),
        rounded=bool(record["rounded"]),
        description=str(record["data"]),
        dropped=whole_number("dropped", record["dropped"], 0),
        missing=settings.missing,
        is_normal_theory=bool(record["normal_theory"]),
        effective_n=whole_number("effective_n", record["effective_n"], 1, n),
        variable_labels={name: str(label) for name, label in record["labels"].items()},
        scaling=Scaling(coding, means, deviations),
        scaling_notes=tuple(map(str, record["scaling_notes"])),
    )
    return _SavedFit(
        **arrays,
        criterion=float(record["criterion"]),
        minima=Minima(),
        converged=bool(record["converged"]),
        unique=bool(record["unique"]),
        labels=labels,
        settings=settings,
        notes=tuple(map(str, record["notes"])),
        heywood=list(map(str, record["heywood"])),
        source=source,
        extraction=None,
        refitter=None,  # type: ignore[arg-type]
        search=str(record["search"]),
        saved_moments=items and ItemMoments(*(array(items, name, shape) for name, shape in ITEM_SHAPES.items())),
    )


def _checked_settings(saved: dict[str, Any], labels: Labels) -> Settings:
    """Those that later work relies on."""
    settings = Settings(**saved)
    for name, valid in {"method": METHODS, "correlation": CORRELATIONS, "dtype": ("float64", "float32")}.items():
        if saved[name] not in valid:
            raise ValueError(f"its {name} is unknown")
    whole_number(
        "factors", settings.factors, max(len(labels.factors), 1), min(len(labels.factors), len(labels.variables))
    )
    whole_number("max_iterations", settings.max_iterations, 1)
    random_seed(settings.seed)
    if settings.general_factor is not None:
        whole_number("general_factor", settings.general_factor, 0, settings.factors - 1)
    if any(len(set(names)) < len(names) for names in (labels.variables, labels.factors)):
        raise ValueError("a name occurs twice")
    return settings


def _check_consistent(arrays: dict[str, np.ndarray], deviations: np.ndarray | None) -> None:
    """A file that was edited by hand may hold numbers that no fit could have."""
    matrix, loadings, phi, unrotated = (
        arrays[name].astype(float) for name in ("matrix", "loadings", "phi", "unrotated")
    )
    if (matrix.diagonal() <= 0).any() or (deviations is not None and (deviations <= 0).any()):
        raise ValueError("a variance is not positive")
    for name, square in {"matrix": matrix, "phi": phi}.items():
        correlations = standardised(square) if (square.diagonal() > 0).all() else -np.eye(len(square))
        if np.abs(correlations - correlations.T).max() > EDITED or np.linalg.eigvalsh(correlations)[0] < -EDITED:
            raise ValueError(f"{name} is no correlation or covariance matrix")
    units = np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
    if not (np.abs(loadings @ phi @ loadings.T - unrotated @ unrotated.T) < EDITED * units).all():
        raise ValueError("its loadings and phi do not agree with its unrotated loadings")
