"""How the commands read their data."""

import json
from pathlib import Path

import pandas as pd

import jaxfa
from jaxfa.cli.main import main
from tests.support import NINE, assert_close


def test_words_are_refused_with_the_option_to_paste_and_then_analysed(run, capsys):
    agree = ["Never", "Not often, but at times", "Often", "Always"]
    ratings = NINE.apply(lambda column: pd.qcut(column, 4, labels=False))
    Path("words.csv").write_text("Wave 1\n" + ratings.map(agree.__getitem__).assign(site="1,3").to_csv(index=False))
    code, _, err = run("fit words.csv -k 3 --columns x*")
    assert (code, err.splitlines()[0]) == (2, "jaxfa: skipped rows above the names (1)")
    assert "--levels Never Often Always 'Not often, but at times'," in err
    for levels in (agree, [f"x*={agree[0]}", *agree[1:]]):
        assert main(["fit", "words.csv", "-k3", "--exclude=site", "--json", "--levels", *levels]) == 0
        assert_close(json.loads(capsys.readouterr().out)["loadings"], jaxfa.efa(ratings, 3).loadings)


def test_a_missing_code_does_not_blank_a_cluster_of_that_number(run):
    NINE.assign(school=NINE.index // 3).to_csv("schools.csv", index=False)
    assert json.loads(run("fit schools.csv -k 3 --clusters school --missing-codes 99 --json")[1])["n"] == 301
