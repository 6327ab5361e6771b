"""Reading data files."""

import os
from pathlib import Path

import pandas as pd

from jaxfa.errors import InputError


def read(path: str | os.PathLike) -> pd.DataFrame:
    """Read a CSV file with a header row."""
    try:
        with Path(path).open("rb") as file:
            return pd.read_csv(file)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {str(path)!r}: {error}") from None
