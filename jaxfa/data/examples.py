"""The data that comes with the package."""

from importlib.resources import files

import pandas as pd

from jaxfa.errors import choice

EXAMPLES = ("holzinger9", "holzinger24", "holzinger9_schools")
SCHOOLS = ["Pasteur"] * 156 + ["Grant-White"] * 145


def example(name: str = "holzinger9") -> pd.DataFrame:
    """The scores of 301 pupils on 9 or 24 mental tests, from Holzinger and Swineford (1939).

    The scaling is that of the R packages lavaan (`"holzinger9"`) and psychTools (`"holzinger24"`).
    `"holzinger9_schools"` has each pupil's school beside the nine scores.
    """
    name = choice("example", name, EXAMPLES)
    with (files(__package__) / f"{name.removesuffix('_schools')}.csv").open("rb") as file:
        scores = pd.read_csv(file)
    return scores.assign(school=SCHOOLS) if name.endswith("_schools") else scores
