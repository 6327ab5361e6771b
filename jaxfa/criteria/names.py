"""From a name, a function or a criterion to a criterion."""

from collections.abc import Callable
from dataclasses import replace

from jaxfa.criteria._crawford_ferguson import MEMBERS, promax
from jaxfa.criteria._custom import custom
from jaxfa.criteria._geomin import geomin
from jaxfa.criteria._oblimin import oblimin
from jaxfa.criteria.criterion import Criterion
from jaxfa.errors import InputError, choice

CriterionLike = str | Criterion | Callable

NAMED = {
    "oblimin": oblimin(),
    "quartimin": replace(oblimin(), name="quartimin"),
    "promax": promax(),
    "geomin": geomin(),
    **MEMBERS,
    "equimax": MEMBERS["equamax"],
}


def resolve(criterion: CriterionLike) -> Criterion:
    """The criterion that a `rotation=` argument stands for.

    >>> resolve("geomin")
    geomin(epsilon=0.01)
    """
    if isinstance(criterion, Criterion):
        return criterion
    if not callable(criterion):
        return NAMED[choice("rotation", criterion, NAMED)]
    if str(getattr(criterion, "__module__", "")).startswith("jaxfa.criteria"):
        name = criterion.__name__
        raise InputError(f"{name} makes a criterion when it is called: pass {name}(...), not {name}.")
    return custom(criterion)
