"""Rotation criteria: values to minimise, differentiated by JAX."""

from jaxfa.criteria._crawford_ferguson import crawford_ferguson, promax
from jaxfa.criteria._custom import custom
from jaxfa.criteria._geomin import geomin
from jaxfa.criteria._oblimin import oblimin
from jaxfa.criteria._target import target
from jaxfa.criteria.criterion import Criterion, Symmetry
from jaxfa.criteria.names import NAMED, resolve

__all__ = [
    "NAMED",
    "Criterion",
    "Symmetry",
    "crawford_ferguson",
    "custom",
    "geomin",
    "oblimin",
    "promax",
    "resolve",
    "target",
]
