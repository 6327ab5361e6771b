"""From the command's arguments to the data and the options that go with it."""

from argparse import Namespace
from typing import Any

import jaxfa
from jaxfa.cli.arguments import given, only
from jaxfa.data.frames import as_numbers
from jaxfa.data.sample import chosen_columns, looks_like_matrix
from jaxfa.data.screening import suspects
from jaxfa.errors import InputError, listed


def read(options: Namespace, **more: Any) -> Any:
    only(options, options.matrix, "with --matrix", "n")
    only(options, not options.matrix, "to raw data", "as_is")
    only(options, options.n is not None, "with --n, the number of rows that the matrix came from", "matrix")
    layout = given(options, "matrix", "n", "sheet", "header", "delimiter", "decimal", "encoding")
    prefix, _, name = options.file.partition(":")
    if prefix == "example" and layout:
        raise InputError(f"--{next(iter(layout))} applies only to a file.")
    return jaxfa.example(name) if prefix == "example" else jaxfa.read(options.file, **layout, **more)


def data_options(options: Namespace, data: Any) -> Any:
    patterns = given(options, "columns", "exclude", "ordinal", "replicate_weights")
    chosen: Any = given(options, "missing", "frequencies", "weights", "clusters", "strata")
    chosen |= {option: split(texts, data) for option, texts in patterns.items()}
    if options.missing_codes:
        chosen["missing_codes"] = codes(options.missing_codes)
    if options.matrix:
        return chosen | given(options, "correlation")
    if not options.as_is:
        _refuse_suspects(as_numbers(chosen_columns(data, chosen)[0]))
    return chosen | given(options, "correlation") | {"as_is": True}


def split(texts: list[str], data: Any) -> list[str]:
    """Commas separate patterns too, except within the name of a column."""
    names = data.variables if isinstance(data, jaxfa.Covariances) else list(data.columns)
    return [part.strip() for text in texts for part in ([text] if text in names else text.split(",")) if part]


def codes(texts: list[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for text in texts:
        pattern, _, values = text.rpartition("=")
        found.setdefault(pattern or "*", []).extend(values.split(","))
    return found


def _refuse_suspects(frame: Any) -> None:
    """Python warns of these. The command stops, since a note under a table is easily missed."""
    if looks_like_matrix(frame.to_numpy()):
        raise InputError("The file holds a symmetric matrix. Declare it with --matrix correlations --n ROWS.")
    numbers, coded = suspects(frame)
    if numbers:
        raise InputError(
            f"{listed(numbers)} looks like a respondent number. Leave it out with --exclude, or keep it with --as-is."
        )
    if coded:
        values = " ".join(map(str, sorted(set().union(*coded.values()))))
        raise InputError(
            f"{values} in {listed(coded)} looks like a code for a missing answer. "
            f"Declare it with --missing-codes {values}, or keep it as a score with --as-is."
        )
