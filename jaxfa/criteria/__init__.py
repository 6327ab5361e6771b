"""Rotation criteria: values to minimise, differentiated by JAX."""

from jaxfa.criteria._bifactor import bi_geomin, bi_quartimin
from jaxfa.criteria._component_loss import component_loss, lp
from jaxfa.criteria._crawford_ferguson import crawford_ferguson, promax, varimin
from jaxfa.criteria._custom import custom
from jaxfa.criteria._entropy import entropy, infomax, mccammon
from jaxfa.criteria._geomin import geomin
from jaxfa.criteria._oblimin import oblimin
from jaxfa.criteria._scale_free import bentler, binormamin, oblimax
from jaxfa.criteria._simplimax import simplimax
from jaxfa.criteria._tandem import tandem1, tandem2
from jaxfa.criteria._target import phi_target, target
from jaxfa.criteria.criterion import Criterion, Symmetry
from jaxfa.criteria.names import NAMED, resolve

__all__ = [
    "NAMED",
    "Criterion",
    "Symmetry",
    "bentler",
    "bi_geomin",
    "bi_quartimin",
    "binormamin",
    "component_loss",
    "crawford_ferguson",
    "custom",
    "entropy",
    "geomin",
    "infomax",
    "lp",
    "mccammon",
    "oblimax",
    "oblimin",
    "phi_target",
    "promax",
    "resolve",
    "simplimax",
    "tandem1",
    "tandem2",
    "target",
    "varimin",
]
