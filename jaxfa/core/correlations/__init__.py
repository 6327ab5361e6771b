"""The forms of the first stage. Each takes the data, and returns a function from row weights to `Moments`.

Missing values are NaN. All but `pearson` look at the values to lay out their work, so they need concrete data;
the functions that they return can be traced.
"""

from jaxfa.core.correlations.full_information import fiml
from jaxfa.core.correlations.ordinal import polychoric
from jaxfa.core.correlations.polyserial import mixed
from jaxfa.core.correlations.product_moment import correlate, pairwise, pearson
from jaxfa.core.correlations.ranks import spearman

__all__ = ["correlate", "fiml", "mixed", "pairwise", "pearson", "polychoric", "spearman"]
