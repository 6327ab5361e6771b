"""`jaxfa model`: a family of the user's own."""

import pkgutil
from argparse import Namespace

import jaxfa
from jaxfa.cli import fit
from jaxfa.cli.arguments import given
from jaxfa.cli.data import analysed
from jaxfa.errors import InputError


def run(options: Namespace) -> str:
    fit.check_resampling(options)
    try:
        family = pkgutil.resolve_name(options.family)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import {options.family!r}: {error}. Is its folder in PYTHONPATH?") from None
    data, chosen = analysed(options)
    family = family() if isinstance(family, type) and issubclass(family, jaxfa.Family) else family
    return fit.with_errors(jaxfa.estimate(family, data, **given(options, "seed"), **chosen), options)
