"""From the command's arguments to the data and the options that go with it."""

from argparse import Namespace
from collections.abc import Collection
from typing import Any

import jaxfa
from jaxfa.cli.arguments import given
from jaxfa.data.frames import as_numbers
from jaxfa.data.sample import chosen_columns, looks_like_matrix
from jaxfa.data.screening import suspects
from jaxfa.errors import InputError, listed


def load(options: Namespace) -> tuple[Any, Any]:
    layout = given(options, "matrix", "n", "sheet", "header", "delimiter", "decimal", "encoding")
    prefix, _, name = options.file.partition(":")
    if prefix == "example" and layout:
        raise InputError(f"--{next(iter(layout))} applies only to a file.")
    data = jaxfa.example(name) if prefix == "example" else jaxfa.read(options.file, **layout)
    names = data.variables if options.matrix else list(data.columns)
    patterns = given(options, "columns", "exclude", "ordinal", "replicate_weights")
    chosen: Any = given(options, "missing", "frequencies", "weights", "clusters", "strata")
    chosen |= {option: _split(texts, names) for option, texts in patterns.items()}
    if options.missing_codes:
        chosen["missing_codes"] = _codes(options.missing_codes)
    if options.matrix:
        return data, chosen
    if not options.as_is:
        _refuse_suspects(as_numbers(chosen_columns(data, chosen)[0]))
    return data, chosen | {"as_is": True}


def _split(texts: list[str], names: Collection[str]) -> list[str]:
    """Commas separate patterns too, except within the name of a column."""
    return [part.strip() for text in texts for part in ([text] if text in names else text.split(",")) if part]


def _codes(texts: list[str]) -> dict[str, list[str]]:
    codes: dict[str, list[str]] = {}
    for text in texts:
        pattern, _, values = text.rpartition("=")
        codes.setdefault(pattern or "*", []).extend(values.split(","))
    return codes


def _refuse_suspects(frame: Any) -> None:
    """Python warns of these. The command stops, since a note under a table is easily missed."""
    if looks_like_matrix(frame.to_numpy()):
        raise InputError("The file holds a symmetric matrix. Declare it with --matrix correlations --n ROWS.")
    numbers, codes = suspects(frame)
    if numbers:
        raise InputError(
            f"{listed(numbers)} looks like a respondent number. Leave it out with --exclude, or keep it with --as-is."
        )
    if codes:
        values = " ".join(map(str, sorted(set().union(*codes.values()))))
        raise InputError(
            f"{values} in {listed(codes)} looks like a code for a missing answer. "
            f"Declare it with --missing-codes {values}, or keep it as a score with --as-is."
        )
