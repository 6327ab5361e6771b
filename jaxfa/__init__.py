"""Factor analysis on JAX, with a bootstrap and a jackknife at compiled speed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jaxfa import forks  # it has to hear of every fork from now on
from jaxfa.errors import ConvergenceWarning, FitWarning, InputError, Interrupted

__version__ = "0.1.0"

if TYPE_CHECKING:
    from jaxfa import core, criteria, plot
    from jaxfa.core.status import Status
    from jaxfa.data.examples import example
    from jaxfa.data.files.reading import read
    from jaxfa.data.matrices import Correlations, Covariances
    from jaxfa.diagnostics.adequacy import Adequacy, adequacy
    from jaxfa.diagnostics.competing_fits import CompetingFits, compare_fits
    from jaxfa.diagnostics.description import Description, describe
    from jaxfa.diagnostics.retention import Retention, retention
    from jaxfa.inference.bootstrap import Bootstrap, bootstrap
    from jaxfa.inference.jackknife import Jackknife, jackknife
    from jaxfa.inference.mapping import map_resamples, map_stack
    from jaxfa.inference.posterior.posterior import posterior
    from jaxfa.inference.posterior.priors import Priors
    from jaxfa.inference.posterior.result import Posterior
    from jaxfa.inference.reweight import Reweighted, reweight
    from jaxfa.inference.split_half import SplitHalf, split_half
    from jaxfa.inference.stacks import ManyErrors
    from jaxfa.inference.standard_errors import StandardErrors, standard_errors
    from jaxfa.inference.statistic import Statistic
    from jaxfa.inference.storage import load, save
    from jaxfa.matrices.correlate import Correlated, correlate
    from jaxfa.models.cfa.cfa import cfa
    from jaxfa.models.cfa.difference import difference_test
    from jaxfa.models.cfa.fit import Confirmatory
    from jaxfa.models.cfa.invariance import invariance
    from jaxfa.models.cfa.ladder import Invariance
    from jaxfa.models.cfa.multigroup import MultiGroup
    from jaxfa.models.custom.estimate import estimate
    from jaxfa.models.custom.family import Family
    from jaxfa.models.efa.assignment import Assignment, assign
    from jaxfa.models.efa.comparison import Comparison, compare, compare_groups
    from jaxfa.models.efa.efa import efa
    from jaxfa.models.efa.fit import Fit
    from jaxfa.models.efa.higher_order import HigherOrder, higher_order
    from jaxfa.models.efa.q_analysis import q_analysis
    from jaxfa.models.efa.refine import Refinement, refine
    from jaxfa.models.efa.rotate import rotate
    from jaxfa.models.efa.solution import Rotated
    from jaxfa.models.epca.epca import epca
    from jaxfa.models.epca.fit import ComponentFit
    from jaxfa.models.ifa.fit import ItemFit
    from jaxfa.models.ifa.ifa import ifa
    from jaxfa.models.lcfa.fit import ClassFit
    from jaxfa.models.lcfa.lcfa import lcfa
    from jaxfa.reporting.report import report
    from jaxfa.results.indices import Indices
    from jaxfa.scales.coefficients import Reliability, Scales
    from jaxfa.scales.many_scores import ManyScores
    from jaxfa.scales.reliability import reliability
    from jaxfa.scales.row_scores import RowScores
    from jaxfa.scales.scores import Scores, scores
    from jaxfa.scales.validity import Validity, validity
    from jaxfa.simulation.many import efa_many, rotate_many
    from jaxfa.simulation.many_fits import ManyFits
    from jaxfa.simulation.many_matrices import ManyMatrices, correlate_many
    from jaxfa.simulation.many_solutions import ManySolutions
    from jaxfa.simulation.path import RotationPath, rotation_path
    from jaxfa.simulation.population import Population
    from jaxfa.simulation.study import study

# Each name is imported when it is first used, so that `jaxfa --help` does not wait for JAX.
_HOMES = {
    "Adequacy": "diagnostics.adequacy",
    "Assignment": "models.efa.assignment",
    "Bootstrap": "inference.bootstrap",
    "ClassFit": "models.lcfa.fit",
    "Comparison": "models.efa.comparison",
    "CompetingFits": "diagnostics.competing_fits",
    "ComponentFit": "models.epca.fit",
    "Confirmatory": "models.cfa.fit",
    "Correlated": "matrices.correlate",
    "Correlations": "data.matrices",
    "Covariances": "data.matrices",
    "Description": "diagnostics.description",
    "Family": "models.custom.family",
    "Fit": "models.efa.fit",
    "HigherOrder": "models.efa.higher_order",
    "Indices": "results.indices",
    "Invariance": "models.cfa.ladder",
    "ItemFit": "models.ifa.fit",
    "Jackknife": "inference.jackknife",
    "ManyErrors": "inference.stacks",
    "ManyFits": "simulation.many_fits",
    "ManyMatrices": "simulation.many_matrices",
    "ManyScores": "scales.many_scores",
    "ManySolutions": "simulation.many_solutions",
    "MultiGroup": "models.cfa.multigroup",
    "Population": "simulation.population",
    "Posterior": "inference.posterior.result",
    "Priors": "inference.posterior.priors",
    "Refinement": "models.efa.refine",
    "Reliability": "scales.coefficients",
    "Retention": "diagnostics.retention",
    "Reweighted": "inference.reweight",
    "Rotated": "models.efa.solution",
    "RotationPath": "simulation.path",
    "RowScores": "scales.row_scores",
    "Scales": "scales.coefficients",
    "Scores": "scales.scores",
    "SplitHalf": "inference.split_half",
    "StandardErrors": "inference.standard_errors",
    "Statistic": "inference.statistic",
    "Status": "core.status",
    "Validity": "scales.validity",
    "adequacy": "diagnostics.adequacy",
    "assign": "models.efa.assignment",
    "bootstrap": "inference.bootstrap",
    "cfa": "models.cfa.cfa",
    "compare": "models.efa.comparison",
    "compare_fits": "diagnostics.competing_fits",
    "compare_groups": "models.efa.comparison",
    "correlate": "matrices.correlate",
    "correlate_many": "simulation.many_matrices",
    "describe": "diagnostics.description",
    "difference_test": "models.cfa.difference",
    "efa": "models.efa.efa",
    "efa_many": "simulation.many",
    "epca": "models.epca.epca",
    "estimate": "models.custom.estimate",
    "example": "data.examples",
    "higher_order": "models.efa.higher_order",
    "ifa": "models.ifa.ifa",
    "invariance": "models.cfa.invariance",
    "jackknife": "inference.jackknife",
    "lcfa": "models.lcfa.lcfa",
    "load": "inference.storage",
    "map_resamples": "inference.mapping",
    "map_stack": "inference.mapping",
    "posterior": "inference.posterior.posterior",
    "q_analysis": "models.efa.q_analysis",
    "read": "data.files.reading",
    "refine": "models.efa.refine",
    "reliability": "scales.reliability",
    "report": "reporting.report",
    "retention": "diagnostics.retention",
    "reweight": "inference.reweight",
    "rotate": "models.efa.rotate",
    "rotate_many": "simulation.many",
    "rotation_path": "simulation.path",
    "save": "inference.storage",
    "scores": "scales.scores",
    "split_half": "inference.split_half",
    "standard_errors": "inference.standard_errors",
    "study": "simulation.study",
    "validity": "scales.validity",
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
