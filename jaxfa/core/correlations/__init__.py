"""The forms of the first stage. Each takes the data, and returns a function from row weights to `Moments`.

Missing values are NaN, and the weights may be of any real, whole or boolean type. The data may be traced too. Ordinal
items then need `categories`, since the work cannot be laid out by looking at their values.
"""

from jaxfa.core.correlations.full_information import fiml
from jaxfa.core.correlations.ordinal import polychoric
from jaxfa.core.correlations.polyserial import mixed
from jaxfa.core.correlations.product_moment import correlate, pairwise, pearson
from jaxfa.core.correlations.ranks import spearman

__all__ = ["correlate", "fiml", "mixed", "pairwise", "pearson", "polychoric", "spearman"]
