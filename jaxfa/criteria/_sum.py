"""Weighted sums of criteria."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from jax import Array

from jaxfa.criteria.criterion import Criterion, Symmetry, parameter
from jaxfa.errors import InputError


def weighted_sum(terms: Sequence[Criterion], weights: Sequence[Any]) -> Criterion:
    """What `+` and `*` make. The first term gives the default geometry and normalisation."""
    flat = [
        (parameter("A criterion's weight", weight) * inner, part)
        for term, weight in zip(terms, weights, strict=True)
        for inner, part in term.terms
    ]
    weights, terms = zip(*flat, strict=True)
    if any(term.promax_power is not None for term in terms):
        raise InputError("Promax minimises no single value, so it cannot be weighted or added to a criterion.")
    return Criterion(
        " + ".join(term.name for term in terms),
        _value,
        {"weights": weights, "terms": terms},
        reduce(_common, (term.symmetry for term in terms)),
        oblique=terms[0].oblique or any(term.target_of == "phi" for term in terms),
        normalize=terms[0].normalize,
        starts=max(term.starts for term in terms),
        factors=next((term.factors for term in terms if term.factors), None),
        is_sum=True,
        allows_padding=all(term.allows_padding for term in terms),
    )


def _value(loadings: Array, phi: Array, weights: tuple[Array, ...], terms: tuple[Criterion, ...]) -> Any:
    return sum(weight * term(loadings, phi) for weight, term in zip(weights, terms, strict=True))


def _common(first: Symmetry, second: Symmetry) -> Symmetry:
    sizes = {len(groups) for groups in (first.groups, second.groups) if getattr(groups, "ndim", 0)}
    if len(sizes) > 1:
        raise InputError(f"These criteria are for different numbers of factors: {min(sizes)} and {max(sizes)}.")
    return Symmetry(
        first.groups * max(sizes, default=1) + second.groups,
        first.flippable * second.flippable,
        first.general + second.general - first.general * second.general,
        first.complete * second.complete,
    )
