"""A fit of a user's own model in a saved file. It opens without the model's code."""

from typing import Any

from jaxfa.inference.storage import Saved
from jaxfa.models.custom.estimate import FamilyFit, FamilyLabels, Settings

LETTERS = {"variable": "p", "factor": "k"}


def record(fit: FamilyFit) -> dict[str, Any]:
    return {"quantities": fit.values, "axes": fit.labels.further}


def restored(saved: Saved) -> FamilyFit:
    record = saved.record
    further = {name: tuple(axes) for name, axes in record["axes"].items()}
    if taken := [name for name in further if hasattr(FamilyFit, name) or name in FamilyFit.__dataclass_fields__]:
        raise ValueError(f"a quantity cannot be named {taken[0]}")
    labels = FamilyLabels(saved.labels.variables, saved.labels.factors, further)
    shapes = {name: "".join(LETTERS[axis] for axis in labels.axis_names(name)) for name in labels.QUANTITIES}
    values = {name: saved.array(name, shape, record["quantities"]) for name, shape in shapes.items()}
    return FamilyFit(saved.source, None, values, labels, Settings(**record["settings"]), saved.converged, saved.notes)
