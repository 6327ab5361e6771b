"""`jaxfa cfa`."""

from argparse import Namespace

import jaxfa
from jaxfa.cli import efa, output
from jaxfa.cli.arguments import given, only
from jaxfa.cli.data import analysed, read, screened
from jaxfa.cli.fit import check_resampling, with_errors
from jaxfa.display.cells import Style
from jaxfa.display.report import Report
from jaxfa.errors import InputError, expanded, whole_number
from jaxfa.models.cfa.syntax import parse


def run(options: Namespace) -> str:
    check_resampling(options, has_own_intervals=True)
    only(options, options.bootstrap is not None or options.groups, "with --bootstrap or --groups", "seed")
    count = whole_number("--modification", options.modification or 0, 0)
    fit = fitted(options)
    text = with_errors(fit, options)
    if options.json or not count:
        return text
    largest = fit.modification_indices.head(count).rename(index=lambda row: row + 1)
    cells = Style(**output.look(options)).table(largest)
    return f"{text}\n\n{Report('', tables={'Modification indices': cells})}"


def fitted(options: Namespace) -> jaxfa.Confirmatory:
    terms = parse(model := _model(options.model))
    factors = {term.lhs for term in terms if term.op == "=~"}
    data, chosen = read(options, [name for term in terms for name in (term.lhs, term.rhs) if name not in factors])
    chosen = screened(data, chosen, options)
    chosen.pop("columns", None)
    return jaxfa.cfa(
        model, data, **given(options, "method", "std_lv", "meanstructure", "orthogonal", "level"), **chosen
    )


def fitted_or_exploratory(options: Namespace) -> jaxfa.Confirmatory | jaxfa.Fit:
    """For a command that takes either --model or the options of `jaxfa fit`."""
    if options.model is None:
        return efa.fitted(options, *analysed(options))
    exploratory = [name for name in efa.OPTIONS if name not in ("method", "seed")]
    only(options, False, "without --model", *exploratory, "columns", "exclude")
    return fitted(options)


def _model(text: str) -> str:
    if "=~" in text:
        return text
    try:
        return expanded(text).read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise InputError(f"--model is neither a model, which has =~ in it, nor a UTF-8 file of one: {error}") from None
