"""What each command prints."""

from argparse import Namespace
from collections.abc import Callable

import jaxfa
from jaxfa.cli import cfa, custom, efa, score
from jaxfa.cli.arguments import given, only
from jaxfa.cli.data import analysed, split
from jaxfa.cli.output import shown


def _check(options: Namespace) -> str:
    data, chosen = analysed(options)
    return shown(jaxfa.adequacy(data, **chosen), options)


def _retain(options: Namespace) -> str:
    data, chosen = analysed(options)
    rules = [rule for text in options.rules or () for rule in text.split(",")]
    chosen |= given(options, "parallel", "draws", "permute", "quantile", "factors", "method", "seed")
    found = jaxfa.retention(data, rules="all" if rules == ["all"] else rules or None, **chosen)
    return shown(found, options)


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
    "model": custom.run,
    "cfa": cfa.run,
    "score": score.run,
    "reliability": _reliability,
}
