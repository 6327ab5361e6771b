"""Factor analysis on JAX, with a bootstrap and a jackknife at compiled speed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jaxfa.errors import ConvergenceWarning, FitWarning, InputError

__version__ = "0.1.0"

if TYPE_CHECKING:
    from jaxfa import core, criteria
    from jaxfa.analysis.bootstrap import Bootstrap, bootstrap
    from jaxfa.analysis.correlate import Correlated, correlate
    from jaxfa.analysis.efa import efa
    from jaxfa.analysis.fit import Fit
    from jaxfa.analysis.jackknife import Jackknife, jackknife
    from jaxfa.analysis.many import ManyMatrices, ManySolutions, correlate_many, efa_many, rotate_many
    from jaxfa.analysis.path import RotationPath, rotation_path
    from jaxfa.analysis.population import Population
    from jaxfa.analysis.reweight import Reweighted, reweight
    from jaxfa.analysis.rotate import rotate
    from jaxfa.analysis.solution import Rotated
    from jaxfa.analysis.standard_errors import StandardErrors, standard_errors
    from jaxfa.analysis.study import study
    from jaxfa.core.status import Status
    from jaxfa.data.examples import example
    from jaxfa.data.files import read
    from jaxfa.data.matrices import Correlations, Covariances

# Each name is imported when it is first used, so that `jaxfa --help` does not wait for JAX.
_HOMES = {
    "Bootstrap": "analysis.bootstrap",
    "Correlated": "analysis.correlate",
    "Correlations": "data.matrices",
    "Covariances": "data.matrices",
    "Fit": "analysis.fit",
    "Jackknife": "analysis.jackknife",
    "ManyMatrices": "analysis.many",
    "ManySolutions": "analysis.many",
    "Population": "analysis.population",
    "Reweighted": "analysis.reweight",
    "Rotated": "analysis.solution",
    "RotationPath": "analysis.path",
    "StandardErrors": "analysis.standard_errors",
    "Status": "core.status",
    "bootstrap": "analysis.bootstrap",
    "correlate": "analysis.correlate",
    "correlate_many": "analysis.many",
    "efa": "analysis.efa",
    "efa_many": "analysis.many",
    "example": "data.examples",
    "jackknife": "analysis.jackknife",
    "read": "data.files",
    "reweight": "analysis.reweight",
    "rotate": "analysis.rotate",
    "rotate_many": "analysis.many",
    "rotation_path": "analysis.path",
    "standard_errors": "analysis.standard_errors",
    "study": "analysis.study",
}

__all__ = ["ConvergenceWarning", "FitWarning", "InputError", "core", "criteria", *_HOMES]


def __getattr__(name: str) -> Any:
    if name in ("core", "criteria"):
        return import_module(f"jaxfa.{name}")
    if name in _HOMES:
        return getattr(import_module(f"jaxfa.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'jaxfa' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
