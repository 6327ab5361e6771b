"""A latent class factor model in a saved file."""

from typing import Any

import numpy as np

from jaxfa import batch
from jaxfa.inference.storage import Saved
from jaxfa.mixtures.fit import restored_parts
from jaxfa.models.lcfa.classes import Classes
from jaxfa.models.lcfa.fit import ClassFit, Classification, Settings
from jaxfa.models.lcfa.model import Parameters, Units, quantities


def record(fit: ClassFit) -> dict[str, Any]:
    return fit.record() | {"classification": fit.classification}


def restored(saved: Saved) -> ClassFit:
    record, columns, factors = saved.record, saved.columns, len(saved.labels.factors)
    classes = Classes.checked(factors, record["settings"]["levels"], record["settings"]["correlated"])
    slopes, responses = np.zeros((columns.responses.width, factors)), columns.responses
    parameters = saved.like("parameters", Parameters(slopes, responses.zeros(), np.zeros(len(classes.points))))
    units = Units.of(columns.families, *saved.source.scaling[1:])
    return ClassFit.of(
        parameters,
        columns,
        batch.take(quantities(batch.repeat(parameters, 1), units, responses, classes), 0),
        settings=Settings(
            **record["settings"] | {"levels": classes.levels, "penalty": float(record["settings"]["penalty"])}
        ),
        classification=Classification(*(float(record["classification"][name]) for name in Classification._fields)),
        **restored_parts(saved),
    )
