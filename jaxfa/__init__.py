"""Factor analysis on JAX, with a bootstrap and a jackknife at compiled speed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jaxfa.errors import ConvergenceWarning, FitWarning, InputError, Interrupted

__version__ = "0.1.0"

if TYPE_CHECKING:
    from jaxfa import core, criteria, plot
    from jaxfa.analysis.adequacy import Adequacy, adequacy
    from jaxfa.analysis.assignment import Assignment, assign
    from jaxfa.analysis.correlate import Correlated, correlate
    from jaxfa.analysis.efa import efa
    from jaxfa.analysis.fit import Fit
    from jaxfa.analysis.q_analysis import q_analysis
    from jaxfa.analysis.rotate import rotate
    from jaxfa.analysis.solution import Rotated
    from jaxfa.analysis.storage import load, save
    from jaxfa.confirmatory.cfa import cfa
    from jaxfa.confirmatory.difference import difference_test
    from jaxfa.confirmatory.fit import Confirmatory
    from jaxfa.core.status import Status
    from jaxfa.data.examples import example
    from jaxfa.data.files.reading import read
    from jaxfa.data.matrices import Correlations, Covariances
    from jaxfa.dimensions.retention import Retention, retention
    from jaxfa.laboratory.many import efa_many, rotate_many
    from jaxfa.laboratory.many_matrices import ManyMatrices, correlate_many
    from jaxfa.laboratory.many_solutions import ManySolutions
    from jaxfa.laboratory.path import RotationPath, rotation_path
    from jaxfa.laboratory.population import Population
    from jaxfa.laboratory.study import study
    from jaxfa.reporting.report import report
    from jaxfa.results.indices import Indices
    from jaxfa.scales.coefficients import Reliability, Scales
    from jaxfa.scales.higher_order import HigherOrder, higher_order
    from jaxfa.scales.refine import Refinement, refine
    from jaxfa.scales.reliability import reliability
    from jaxfa.scales.scores import Scores, scores
    from jaxfa.stability.bootstrap import Bootstrap, bootstrap
    from jaxfa.stability.comparison import Comparison, compare, compare_groups
    from jaxfa.stability.jackknife import Jackknife, jackknife
    from jaxfa.stability.reweight import Reweighted, reweight
    from jaxfa.stability.split_half import SplitHalf, split_half
    from jaxfa.stability.standard_errors import StandardErrors, standard_errors
    from jaxfa.stability.statistic import Statistic

# Each name is imported when it is first used, so that `jaxfa --help` does not wait for JAX.
_HOMES = {
    "Adequacy": "analysis.adequacy",
    "Assignment": "analysis.assignment",
    "Bootstrap": "stability.bootstrap",
    "Comparison": "stability.comparison",
    "Confirmatory": "confirmatory.fit",
    "Correlated": "analysis.correlate",
    "Correlations": "data.matrices",
    "Covariances": "data.matrices",
    "Fit": "analysis.fit",
    "HigherOrder": "scales.higher_order",
    "Indices": "results.indices",
    "Jackknife": "stability.jackknife",
    "ManyMatrices": "laboratory.many_matrices",
    "ManySolutions": "laboratory.many_solutions",
    "Population": "laboratory.population",
    "Refinement": "scales.refine",
    "Reliability": "scales.coefficients",
    "Retention": "dimensions.retention",
    "Reweighted": "stability.reweight",
    "Rotated": "analysis.solution",
    "RotationPath": "laboratory.path",
    "Scales": "scales.coefficients",
    "Scores": "scales.scores",
    "SplitHalf": "stability.split_half",
    "StandardErrors": "stability.standard_errors",
    "Statistic": "stability.statistic",
    "Status": "core.status",
    "adequacy": "analysis.adequacy",
    "assign": "analysis.assignment",
    "bootstrap": "stability.bootstrap",
    "cfa": "confirmatory.cfa",
    "compare": "stability.comparison",
    "compare_groups": "stability.comparison",
    "correlate": "analysis.correlate",
    "correlate_many": "laboratory.many_matrices",
    "difference_test": "confirmatory.difference",
    "efa": "analysis.efa",
    "efa_many": "laboratory.many",
    "example": "data.examples",
    "higher_order": "scales.higher_order",
    "jackknife": "stability.jackknife",
    "load": "analysis.storage",
    "q_analysis": "analysis.q_analysis",
    "read": "data.files.reading",
    "refine": "scales.refine",
    "reliability": "scales.reliability",
    "report": "reporting.report",
    "retention": "dimensions.retention",
    "reweight": "stability.reweight",
    "rotate": "analysis.rotate",
    "rotate_many": "laboratory.many",
    "rotation_path": "laboratory.path",
    "save": "analysis.storage",
    "scores": "scales.scores",
    "split_half": "stability.split_half",
    "standard_errors": "stability.standard_errors",
    "study": "laboratory.study",
}

__all__ = ["ConvergenceWarning", "FitWarning", "InputError", "Interrupted", "core", "criteria", "plot", *_HOMES]


def __getattr__(name: str) -> Any:
    if name in ("core", "criteria", "plot", "sklearn"):
        return import_module(f"jaxfa.{name}")
    if name in _HOMES:
        return getattr(import_module(f"jaxfa.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'jaxfa' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
