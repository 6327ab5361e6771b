"""The stages of a factor analysis as pure JAX functions of one problem.

    weights -> correlate -> extract -> rotate -> arrange or align

They compose with `jit`, `vmap`, `jvp` and `grad`, compute in the precision of their input, and report failure
through a `Status`, never an exception. `extract` and `rotate` keep the best of `extract_from` and `rotate_from` over
some starts. `jaxfa.efa` runs those same two, with the starts as one more axis of its batch. `score_weights`,
`fit_indices`, `parallel_analysis` and `confirm` are the pure forms of what comes before and after a fit.
"""

from jaxfa.core import correlations
from jaxfa.core.alignment import align, arrange
from jaxfa.core.confirmation import Confirmation, confirm
from jaxfa.core.correlations import correlate
from jaxfa.core.descent import Limits, Outcome
from jaxfa.core.extraction import Extraction, extract, extract_from
from jaxfa.core.indices import FitIndices, fit_indices
from jaxfa.core.moments import Moments, repair
from jaxfa.core.parallel import ParallelAnalysis, parallel_analysis
from jaxfa.core.resampling import bootstrap_counts
from jaxfa.core.rotation import Rotation, Solution, random_starts, rotate, rotate_from, start_near
from jaxfa.core.scores import score_weights
from jaxfa.core.status import Status

__all__ = [
    "Confirmation",
    "Extraction",
    "FitIndices",
    "Limits",
    "Moments",
    "Outcome",
    "ParallelAnalysis",
    "Rotation",
    "Solution",
    "Status",
    "align",
    "arrange",
    "bootstrap_counts",
    "confirm",
    "correlate",
    "correlations",
    "extract",
    "extract_from",
    "fit_indices",
    "parallel_analysis",
    "random_starts",
    "repair",
    "rotate",
    "rotate_from",
    "score_weights",
    "start_near",
]
