"""What each command prints."""

from argparse import Namespace
from collections.abc import Callable

import jaxfa
from jaxfa.cli import cfa, fit, score
from jaxfa.cli.arguments import given, only
from jaxfa.cli.data import data_options, read, split
from jaxfa.cli.output import shown


def _check(options: Namespace) -> str:
    data = read(options)
    return shown(jaxfa.adequacy(data, **data_options(options, data)), options)


def _retain(options: Namespace) -> str:
    data, rules = read(options), [rule for text in options.rules or () for rule in text.split(",")]
    chosen = given(options, "parallel", "draws", "permute", "quantile", "factors", "method", "seed")
    found = jaxfa.retention(
        data, rules="all" if rules == ["all"] else rules or None, **chosen, **data_options(options, data)
    )
    return shown(found, options)


def _reliability(options: Namespace) -> str:
    only(options, options.scales is None, "without --scales", "factors")
    data, shared = read(options), {"replicates": options.bootstrap, **given(options, "seed")}
    if options.scales is not None:
        model = jaxfa.efa(data, options.scales, **given(options, "seed"), **data_options(options, data))
        return shown(jaxfa.reliability(model, **shared), options)
    reverse = options.auto_reverse or split(options.reverse or [], data)
    found = jaxfa.reliability(
        data, reverse=reverse, **given(options, "factors"), **shared, **data_options(options, data)
    )
    return shown(found, options)


RUN: dict[str, Callable[[Namespace], str]] = {
    "check": _check,
    "retain": _retain,
    "fit": fit.run,
    "cfa": cfa.run,
    "score": score.run,
    "reliability": _reliability,
}
