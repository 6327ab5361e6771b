"""What a command prints, and the files that it writes."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jaxfa.cli.arguments import given, only
from jaxfa.display.files import check_destination
from jaxfa.display.report import printable
from jaxfa.errors import InputError, choice

EXPORTS = {".csv": "to_csv", ".md": "to_markdown", ".tex": "to_latex", ".html": "to_html"}
INPUTS, OUTPUTS = ("file", "target", "fit", "model"), ("export", "report", "save")


def check(options: Namespace) -> None:
    """Before the work begins, and so that no file that the command reads is written over."""
    only(
        options,
        not options.json or options.export or given(options, "report"),
        "to tables, not with --json",
        "sort",
        "blank",
        "digits",
    )
    if options.export:
        choice("ending for --export", Path(options.export).suffix, EXPORTS)
    taken = [Path(name).expanduser().resolve() for name in given(options, *INPUTS).values() if "=~" not in name]
    for option, name in given(options, *OUTPUTS).items():
        target = check_destination(name)
        if any(target == other or (target.exists() and other.exists() and target.samefile(other)) for other in taken):
            raise InputError(f"--{option} would write over {name!r}, which this command also uses. Give another name.")
        taken.append(target)


def shown(result: Any, options: Namespace, **intervals: Any) -> str:
    export(result, options, **intervals)
    if options.json:
        return as_json(result.to_dict(**intervals), result.notes)
    return result.summary(**look(options), **intervals)


def export(result: Any, options: Namespace, **intervals: Any) -> None:
    if options.export:
        write = getattr(result, method := EXPORTS[Path(options.export).suffix.lower()])
        write(options.export, **intervals, **({} if method == "to_csv" else look(options)))


def look(options: Namespace) -> dict[str, Any]:
    return given(options, "sort", "blank", "digits")


def as_json(record: dict[str, Any], notes: Iterable[str]) -> str:
    warn(notes)
    return json.dumps(record, allow_nan=False)


def warn(notes: Iterable[str]) -> None:
    for note in notes:
        print("jaxfa: warning:", printable(note), file=sys.stderr)
