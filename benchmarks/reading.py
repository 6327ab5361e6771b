"""Reading a large text file, beside `pandas.read_csv`."""

from functools import partial

import numpy as np
import pandas as pd

import jaxfa
from benchmarks.bench import Bench, duration, header, row, seconds

ROWS, COLUMNS = 1_000_000, 25
DISTINCT_ROWS = 50_000  # writing them all would take longer than the rest of the suite
MOST_TIMES_PANDAS = 2
AGREE = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


def tables() -> dict[str, tuple[pd.DataFrame, dict, dict]]:
    """Each with how it is written, and what jaxfa is told."""
    random = np.random.default_rng(0)
    ratings = pd.DataFrame(random.integers(1, 6, (DISTINCT_ROWS, COLUMNS))).add_prefix("q")
    scores = pd.DataFrame(random.normal(size=ratings.shape)).add_prefix("q")
    survey = ratings.astype("Int64").mask(random.random(ratings.shape) < 0.05)
    survey.insert(0, "who", [f"R_{number:x}" for number in random.integers(2**48, size=DISTINCT_ROWS)])
    survey["comment"] = random.choice(["", "Too long,\nbut fine"], DISTINCT_ROWS, p=[0.9, 0.1])
    return {
        "Ratings": (ratings, {}, {}),
        "Ratings with missing values, identifiers and comments": (survey, {}, {}),
        "Scores to three decimals": (scores.round(3), {}, {}),
        "Scores to every digit": (scores, {}, {}),
        "Scores with decimal commas": (scores.round(3), {"sep": ";", "decimal": ","}, {}),
        "Answers in words": (ratings.map(lambda value: AGREE[value - 1]), {}, {"levels": AGREE}),
    }


def reading(bench: Bench) -> None:
    header(f"Reading {ROWS:,} x {COLUMNS} from text", "File", "jaxfa", "pandas", "Ratio")
    file = bench.scratch / "large.csv"
    for name, (table, dialect, options) in tables().items():
        names, body = table.to_csv(index=False, **dialect).split("\n", 1)
        file.write_text(names + "\n" + body * (ROWS // DISTINCT_ROWS))
        ours, theirs = (
            seconds(partial(jaxfa.read, file, **options), 1),
            seconds(partial(pd.read_csv, file, **dialect), 1),
        )
        row(name, duration(ours), duration(theirs), f"{ours / theirs:.2f}")
        if ours > MOST_TIMES_PANDAS * theirs:
            bench.missed.append(f"reading {name.lower()}")
