"""What each command prints."""

import pkgutil
from argparse import Namespace
from collections.abc import Callable

import jaxfa
from jaxfa.cli import cfa, efa, posterior, score
from jaxfa.cli.arguments import given, only
from jaxfa.cli.data import analysed, split
from jaxfa.cli.fit import check_resampling, with_errors
from jaxfa.cli.output import shown
from jaxfa.errors import InputError


def _check(options: Namespace) -> str:
    data, chosen = analysed(options)
    return shown(jaxfa.adequacy(data, **chosen), options)


def _retain(options: Namespace) -> str:
    data, chosen = analysed(options)
    rules = [rule for text in options.rules or () for rule in text.split(",")]
    chosen |= given(options, "parallel", "draws", "permute", "quantile", "factors", "method", "seed")
    found = jaxfa.retention(data, rules="all" if rules == ["all"] else rules or None, **chosen)
    return shown(found, options)


def _model(options: Namespace) -> str:
    """A family of the user's own."""
    check_resampling(options)
    try:
        family = pkgutil.resolve_name(options.family)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import {options.family!r}: {error}. Is its folder in PYTHONPATH?") from None
    data, chosen = analysed(options)
    family = family() if isinstance(family, type) and issubclass(family, jaxfa.Family) else family
    return with_errors(jaxfa.estimate(family, data, **given(options, "seed"), **chosen), options)


def _reliability(options: Namespace) -> str:
    only(options, options.scales is None, "without --scales", "factors")
    data, chosen = analysed(options)
    shared = {"replicates": options.bootstrap, **given(options, "seed")}
    if options.scales is not None:
        model = jaxfa.efa(data, options.scales, **given(options, "seed"), **chosen)
        return shown(jaxfa.reliability(model, **shared), options)
    reverse = options.auto_reverse or split(options.reverse or [], data.variables if options.matrix else list(data))
    found = jaxfa.reliability(data, reverse=reverse, **given(options, "factors"), **shared, **chosen)
    return shown(found, options)


RUN: dict[str, Callable[[Namespace], str]] = {
    "check": _check,
    "retain": _retain,
    "fit": efa.run,
    "model": _model,
    "cfa": cfa.run,
    "posterior": posterior.run,
    "score": score.run,
    "reliability": _reliability,
}
