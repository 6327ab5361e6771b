"""The data that comes with the package."""

from importlib.resources import files

import pandas as pd

from jaxfa.errors import choice

EXAMPLES = ("holzinger9", "holzinger24")


def example(name: str = "holzinger9") -> pd.DataFrame:
    """The scores of 301 pupils on 9 or 24 mental tests, from Holzinger and Swineford (1939).

    The scaling is that of the R packages lavaan (`"holzinger9"`) and psychTools (`"holzinger24"`).
    """
    with (files(__package__) / f"{choice('example', name, EXAMPLES)}.csv").open("rb") as file:
        return pd.read_csv(file)
