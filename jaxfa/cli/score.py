"""`jaxfa score`."""

from argparse import Namespace
from pathlib import Path

import pandas as pd

import jaxfa
from jaxfa.cli import model, output
from jaxfa.cli.arguments import given, only
from jaxfa.cli.data import codes, read, split
from jaxfa.data.columns import select
from jaxfa.data.design import PARTS
from jaxfa.data.screening import codes_by_column, without_codes
from jaxfa.display import files, markup
from jaxfa.errors import InputError
from jaxfa.results.base import plain

FIXED_BY_THE_FIT = (*model.OPTIONS, *PARTS, "columns", "exclude", "correlation", "ordinal", "missing")


def run(options: Namespace) -> str:
    only(options, False, "to commands that need no rows", "matrix")
    only(options, options.fit is None, "without --fit", *FIXED_BY_THE_FIT)
    if options.export and Path(options.export).suffix.lower() != ".csv":
        raise InputError("Scores are exported only as .csv.")
    data = read(options, blank_rows=True)
    if kept := select(list(data.columns), split(options.keep, data)) if options.keep else []:
        data = read(options, blank_rows=True, text=kept)
    scoring = {"method": options.scores or "regression", **given(options, "impute")}
    if options.fit:
        fit, declared = jaxfa.load(options.fit), codes_by_column(codes(options.missing_codes or []), list(data.columns))
        found, notes = jaxfa.scores(fit, without_codes(data, declared), **scoring), tuple[str, ...]()
        if found.strays and not options.as_is:
            raise InputError(f"{found.notes[-1]} Use --missing-codes, or keep it as a score with --as-is.")
    else:
        options.exclude = [*(options.exclude or []), *kept] or None
        fit = model.fitted(options, data)
        found, notes = jaxfa.scores(fit, **scoring), fit.notes
    notes += found.notes
    table = pd.concat([data[kept], found.to_frame()], axis="columns")
    if options.export:
        files.write(options.export, markup.as_csv(table), "utf-8-sig")
    if options.json:
        return output.as_json(found.to_dict() | {"values": plain(table)}, notes)
    output.warn(notes)
    if options.export:
        return found.summary(**output.look(options))
    if options.digits is not None:
        table = table.round(dict.fromkeys(fit.factors, options.digits))
    return markup.as_csv(table).removesuffix("\n")
