"""Plots of results. Each takes matplotlib axes as `ax`, or makes a figure of a fitting size, and returns the axes."""

from jaxfa.plot.chains import trace
from jaxfa.plot.comparisons import groups, latent_means
from jaxfa.plot.diagrams import diagram
from jaxfa.plot.grids import loadings, residuals
from jaxfa.plot.responses import information, profiles
from jaxfa.plot.searches import minima, path, scree
from jaxfa.plot.spread import factors, influence, intervals, stability

__all__ = [
    "diagram",
    "factors",
    "groups",
    "influence",
    "information",
    "intervals",
    "latent_means",
    "loadings",
    "minima",
    "path",
    "profiles",
    "residuals",
    "scree",
    "stability",
    "trace",
]
