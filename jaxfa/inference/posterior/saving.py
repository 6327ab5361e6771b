"""A posterior in a saved file, beside its fit. Its arrays are too long for text, so they are little-endian base64."""

from base64 import b64decode, b64encode
from dataclasses import asdict
from typing import Any

import numpy as np

from jaxfa.errors import choice, whole_number
from jaxfa.inference.fit import ModelFit
from jaxfa.inference.posterior.chains import FEWEST_EACH
from jaxfa.inference.posterior.priors import Priors
from jaxfa.inference.posterior.result import Posterior, Sampling

REAL = "<f8"
TRANSITIONS = {"lp": REAL, "acceptance_rate": REAL, "diverging": "?", "status": "<i4"}


def record(posterior: Posterior) -> dict[str, Any]:
    return {
        "settings": asdict(posterior.settings),
        "transitions": {name: _packed(posterior.transitions[name], kind) for name, kind in TRANSITIONS.items()},
        "draws": {name: _packed(posterior.by_chain(name), REAL) for name in posterior.fit.labels.QUANTITIES},
    }


def restored(fit: ModelFit, record: dict[str, Any]) -> Posterior:
    given, quantities = record["settings"], fit.labels.QUANTITIES
    checked = {
        "priors": Priors.of(given["priors"]),
        "shown": {caption: choice("quantity", name, quantities) for caption, name in given["shown"].items()},
        "p_value": np.nan if given["p_value"] is None else float(given["p_value"]),
        "warmup": whole_number("warmup", given["warmup"], 0),
    }
    settings = Sampling(**given | checked)
    chains = whole_number("chains", settings.chains, 1)
    length = -(-whole_number("draws", settings.draws, FEWEST_EACH * chains) // chains)
    transitions = {
        name: _unpacked(record["transitions"][name], kind, (chains, length)) for name, kind in TRANSITIONS.items()
    }
    draws = {
        name: _unpacked(record["draws"][name], REAL, (chains * length, *map(len, fit.labels.axes(name))))
        for name in quantities
    }
    return Posterior(fit, settings, transitions, draws.__getitem__)


def _packed(values: np.ndarray, kind: str) -> str:
    return b64encode(values.astype(kind).tobytes()).decode()


def _unpacked(text: str, kind: str, shape: tuple[int, ...]) -> np.ndarray:
    return np.frombuffer(b64decode(text, validate=True), kind).reshape(shape)
