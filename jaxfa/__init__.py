"""Factor analysis on JAX, with a bootstrap and a jackknife at compiled speed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jaxfa.errors import ConvergenceWarning, FitWarning, InputError

__version__ = "0.1.0"

if TYPE_CHECKING:
    from jaxfa import core, criteria, plot
    from jaxfa.analysis.adequacy import Adequacy, adequacy
    from jaxfa.analysis.assignment import Assignment, assign
    from jaxfa.analysis.bootstrap import Bootstrap, bootstrap
    from jaxfa.analysis.comparison import Comparison, compare, compare_groups
    from jaxfa.analysis.correlate import Correlated, correlate
    from jaxfa.analysis.efa import efa
    from jaxfa.analysis.fit import Fit
    from jaxfa.analysis.higher_order import HigherOrder, higher_order
    from jaxfa.analysis.indices import Indices
    from jaxfa.analysis.jackknife import Jackknife, jackknife
    from jaxfa.analysis.many import ManyMatrices, ManySolutions, correlate_many, efa_many, rotate_many
    from jaxfa.analysis.path import RotationPath, rotation_path
    from jaxfa.analysis.population import Population
    from jaxfa.analysis.q_analysis import q_analysis
    from jaxfa.analysis.refine import Refinement, refine
    from jaxfa.analysis.reliability import Reliability, Scales, reliability
    from jaxfa.analysis.retention import Retention, retention
    from jaxfa.analysis.reweight import Reweighted, reweight
    from jaxfa.analysis.rotate import rotate
    from jaxfa.analysis.scores import Scores, scores
    from jaxfa.analysis.solution import Rotated
    from jaxfa.analysis.split_half import SplitHalf, split_half
    from jaxfa.analysis.standard_errors import StandardErrors, standard_errors
    from jaxfa.analysis.statistic import Statistic
    from jaxfa.analysis.storage import load, save
    from jaxfa.analysis.study import study
    from jaxfa.confirmatory.cfa import cfa
    from jaxfa.confirmatory.difference import difference_test
    from jaxfa.confirmatory.fit import Confirmatory
    from jaxfa.core.status import Status
    from jaxfa.data.examples import example
    from jaxfa.data.files import read
    from jaxfa.data.matrices import Correlations, Covariances
    from jaxfa.reporting.report import report

# Each name is imported when it is first used, so that `jaxfa --help` does not wait for JAX.
_HOMES = {
    "Adequacy": "analysis.adequacy",
    "Assignment": "analysis.assignment",
    "Bootstrap": "analysis.bootstrap",
    "Comparison": "analysis.comparison",
    "Confirmatory": "confirmatory.fit",
    "Correlated": "analysis.correlate",
    "Correlations": "data.matrices",
    "Covariances": "data.matrices",
    "Fit": "analysis.fit",
    "HigherOrder": "analysis.higher_order",
    "Indices": "analysis.indices",
    "Jackknife": "analysis.jackknife",
    "ManyMatrices": "analysis.many",
    "ManySolutions": "analysis.many",
    "Population": "analysis.population",
    "Refinement": "analysis.refine",
    "Reliability": "analysis.reliability",
    "Retention": "analysis.retention",
    "Reweighted": "analysis.reweight",
    "Rotated": "analysis.solution",
    "RotationPath": "analysis.path",
    "Scales": "analysis.reliability",
    "Scores": "analysis.scores",
    "SplitHalf": "analysis.split_half",
    "StandardErrors": "analysis.standard_errors",
    "Statistic": "analysis.statistic",
    "Status": "core.status",
    "adequacy": "analysis.adequacy",
    "assign": "analysis.assignment",
    "bootstrap": "analysis.bootstrap",
    "cfa": "confirmatory.cfa",
    "compare": "analysis.comparison",
    "compare_groups": "analysis.comparison",
    "correlate": "analysis.correlate",
    "correlate_many": "analysis.many",
    "difference_test": "confirmatory.difference",
    "efa": "analysis.efa",
    "efa_many": "analysis.many",
    "example": "data.examples",
    "higher_order": "analysis.higher_order",
    "jackknife": "analysis.jackknife",
    "load": "analysis.storage",
    "q_analysis": "analysis.q_analysis",
    "read": "data.files",
    "refine": "analysis.refine",
    "reliability": "analysis.reliability",
    "report": "reporting.report",
    "retention": "analysis.retention",
    "reweight": "analysis.reweight",
    "rotate": "analysis.rotate",
    "rotate_many": "analysis.many",
    "rotation_path": "analysis.path",
    "save": "analysis.storage",
    "scores": "analysis.scores",
    "split_half": "analysis.split_half",
    "standard_errors": "analysis.standard_errors",
    "study": "analysis.study",
}

__all__ = ["ConvergenceWarning", "FitWarning", "InputError", "core", "criteria", "plot", *_HOMES]


def __getattr__(name: str) -> Any:
    if name in ("core", "criteria", "plot", "sklearn"):
        return import_module(f"jaxfa.{name}")
    if name in _HOMES:
        return getattr(import_module(f"jaxfa.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'jaxfa' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
