"""From a name, a function or a criterion to a criterion."""

from collections.abc import Callable
from dataclasses import replace

from jaxfa.criteria._bifactor import bi_geomin, bi_quartimin
from jaxfa.criteria._component_loss import component_loss, lp
from jaxfa.criteria._crawford_ferguson import MEMBERS, crawford_ferguson, promax, varimin
from jaxfa.criteria._custom import custom
from jaxfa.criteria._entropy import entropy, infomax, mccammon
from jaxfa.criteria._geomin import geomin
from jaxfa.criteria._oblimin import oblimin
from jaxfa.criteria._scale_free import bentler, binormamin, oblimax
from jaxfa.criteria._simplimax import simplimax
from jaxfa.criteria._tandem import tandem1, tandem2
from jaxfa.criteria.criterion import Criterion
from jaxfa.errors import InputError, choice

CriterionLike = str | Criterion | Callable

# What makes each criterion that has a function of its own, by name.
FAMILIES: dict[str, Callable[..., Criterion]] = {
    make().name: make
    for make in (
        *(oblimin, promax, geomin, crawford_ferguson, bentler, infomax, entropy, mccammon, tandem1, tandem2),
        *(oblimax, simplimax, binormamin, varimin, bi_quartimin, bi_geomin, component_loss, lp),
    )
}

NAMED = {
    **{name: make() for name, make in FAMILIES.items()},
    "quartimin": replace(oblimin(), name="quartimin"),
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
