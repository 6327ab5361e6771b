"""Each command against Python, and the files that they write."""

import io
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import jaxfa
from jaxfa.cli.main import main
from tests.support import NINE, assert_close, holed


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    holed(NINE).where(NINE.index.to_series() < 20, NINE, axis=0).assign(who=[f"=p{row}" for row in NINE.index]).to_csv(
        "survey.csv", index=False
    )
    return lambda line: (main([*line.split(), "--no-cache"]), *capsys.readouterr())


@pytest.mark.parametrize(
    ("line", "call"),
    [
        ("check --correlation spearman", lambda: jaxfa.adequacy(NINE, correlation="spearman")),
        (
            "retain --rules parallel,map fit -k 4 --draws 50",
            lambda: jaxfa.retention(NINE, rules=["parallel", "map", "fit"], factors=4, draws=50),
        ),
        ("reliability --columns x4:x6 --bootstrap 50", lambda: jaxfa.reliability(NINE, columns="x4:x6", replicates=50)),
        ("reliability --scales 3", lambda: jaxfa.reliability(jaxfa.efa(NINE, 3))),
    ],
)
def test_a_commands_json_is_pythons_result(run, line, call):
    command, _, options = line.partition(" ")
    code, out, _ = run(f"{command} example:holzinger9 {options} --json")
    assert (code, json.loads(out)) == (0, call().to_dict())


def test_fit_takes_the_recommended_number_of_factors_and_says_so(run):
    record = json.loads(run("fit example:holzinger9 --indices --errors sandwich --json")[1])
    fit = jaxfa.efa(NINE, 3)
    assert_close(record["loadings"], fit.loadings)
    assert_close(record["analytic"]["se"]["loadings"], jaxfa.standard_errors(fit).se.loadings)
    assert record["indices"] == fit.indices.to_dict()
    assert "3, is the recommended one" in run("fit example:holzinger9")[1]


def test_scores_are_the_same_from_a_new_fit_and_a_saved_one(run):
    expected = jaxfa.scores(jaxfa.efa(jaxfa.read("survey.csv"), 3, exclude="who"), method="bartlett").to_frame()
    assert run("fit survey.csv --exclude who -k 3 --save fit.json")[0] == 0
    for source in ("-k 3", "--fit fit.json"):
        table = pd.read_csv(io.StringIO(run(f"score survey.csv {source} --scores bartlett --keep who")[1]))
        assert_close(table[["F1", "F2", "F3"]].fillna(9), expected.fillna(9))
        assert table["who"][7] == "'=p7"
    assert_close(
        [row["F2"] for row in json.loads(run("score example:holzinger9 -k 3 --json")[1])["values"]],
        jaxfa.scores(jaxfa.efa(NINE, 3)).values[:, 1],
    )


def test_the_report_ends_with_its_command_and_names_no_folder(run, tmp_path):
    assert (
        run(
            f"fit {tmp_path}/survey.csv --exclude who -k 3 --bootstrap 50 --report={tmp_path}/page.html --export t.tex"
        )[0]
        == 0
    )
    page = Path("page.html").read_text(encoding="utf-8")
    assert "jaxfa fit survey.csv --exclude who -k 3 --bootstrap 50 --report=page.html" in page
    assert str(tmp_path) not in page
    assert r"95\% percentile" in Path("t.tex").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score survey.csv -k 3 --keep who --export ./survey.csv", "would write over"),
        ("fit example:holzinger9 --export table.xlsx", "ending for --export"),
        ("fit example:holzinger9 --report nowhere/page.html", "folder does not exist"),
        (f"fit example:holzinger9 --save {'x' * 300}.json", "name too long"),
        ("fit ~nobody-at-all.csv", "No such file"),
        ("score survey.csv --fit fit.json -k 3", "only without --fit"),
        ("score survey.csv --fit survey.csv", "not a whole saved fit"),
        ("reliability example:holzinger9 --reverse x1 --auto-reverse", "not allowed with"),
    ],
)
def test_mistakes_end_in_one_line(run, line, message):
    before = Path("survey.csv").read_bytes()
    code, out, err = run(line)
    assert (code, out, err.count("\n"), Path("survey.csv").read_bytes()) == (2, "", 1, before)
    assert message in err


def test_help_and_the_import_load_nothing_heavy():
    script = "import sys, jaxfa.cli.main as m\ntry: m.main(['score', '--help'])\nfinally: print('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.endswith("False\n")


def test_cfa_takes_its_model_as_text_or_from_a_file(run):
    model = "visual=~x1+x2+x3;textual=~x4+x5+x6"
    Path("model.txt").write_text(model, encoding="utf-8-sig")
    fit = jaxfa.cfa(model, NINE, method="mlr", std_lv=True)
    for given in (model, "model.txt"):
        assert (
            json.loads(run(f"cfa example:holzinger9 --model {given} --method mlr --std-lv --json")[1]) == fit.to_dict()
        )
    out = run("cfa survey.csv --model model.txt --bootstrap 50 --modification 2")[1]
    assert "95% percentile" in out
    assert "Modification indices" in out


def test_scores_keep_identifiers_and_places_and_refuse_a_missing_code(run):
    run("fit example:holzinger9 -k 3 --save fit.json")
    people = ["007", "12345678901234567", "NA"]
    rows = [f"{person},3,7,1,2,5,1,3,5,6" for person in people]
    Path("new.csv").write_text("\n".join([",".join(["id", *NINE]), rows[0], ",,,,,,,,,", *rows[1:]]))
    table = pd.read_csv(io.StringIO(run("score new.csv --fit fit.json --keep id")[1]), dtype=str, keep_default_na=False)
    assert (list(table["id"]), table["F1"][1]) == ([people[0], "", *people[1:]], "")
    Path("new.csv").write_text(Path("new.csv").read_text().replace("NA,3", "NA,-99"))
    assert "'x1' is far beyond" in run("score new.csv --fit fit.json")[2]


@pytest.mark.parametrize(
    ("option", "resample"), [("--jackknife", jaxfa.jackknife), ("--bootstrap 20", lambda fit: jaxfa.bootstrap(fit, 20))]
)
def test_cfa_resamples_though_it_has_fewer_options_than_fit(run, option, resample):
    model = "visual=~x1+x2+x3;textual=~x4+x5+x6"
    errors = resample(jaxfa.cfa(model, NINE))
    code, out, _ = run(f"cfa example:holzinger9 --model {model} {option} --json")
    assert (code, json.loads(out)[errors.NAME]) == (0, errors.to_dict())


def test_words_are_refused_with_the_option_to_paste_and_then_analysed(run, capsys):
    agree = ["Never", "Not often, but at times", "Often", "Always"]
    ratings = NINE.apply(lambda column: pd.qcut(column, 4, labels=False))
    Path("words.csv").write_text("Wave 1\n" + ratings.map(agree.__getitem__).assign(site="1,3").to_csv(index=False))
    code, _, err = run("fit words.csv -k 3 --columns x*")
    assert (code, err.splitlines()[0]) == (2, "jaxfa: skipped rows above the names (1)")
    assert "--levels Never Often Always 'Not often, but at times'," in err
    for levels in (agree, [f"x*={agree[0]}", *agree[1:]]):
        assert main(["fit", "words.csv", "-k3", "--exclude=site", "--json", "--no-cache", "--levels", *levels]) == 0
        assert_close(json.loads(capsys.readouterr().out)["loadings"], jaxfa.efa(ratings, 3).loadings)


def test_a_missing_code_does_not_blank_a_cluster_of_that_number(run):
    NINE.assign(school=NINE.index // 3).to_csv("schools.csv", index=False)
    assert json.loads(run("fit schools.csv -k 3 --clusters school --missing-codes 99 --json")[1])["n"] == 301


@pytest.mark.parametrize("ending", ["csv", "xlsx", "dta"])
def test_kept_numbers_are_copied_as_they_are(run, ending):
    data = NINE.assign(change=-3.0, weight=25.8, note="-3+1")
    write = {"csv": data.convert_dtypes().to_csv, "xlsx": data.to_excel, "dta": data.to_stata}[ending]
    write(f"data.{ending}", **{"write_index" if ending == "dta" else "index": False})
    first = run(f"score data.{ending} -k 3 --keep change weight note")[1].splitlines()[1]
    assert first.replace('"', "").startswith("-3,25.8,'-3+1,")


def test_scores_have_a_row_for_each_of_the_files(run):
    names, *rows = NINE.to_csv().splitlines()
    Path("gaps.csv").write_text("\n".join([names, ",,,,,,,,,", *rows[:9], "", names, *rows[9:], ",,,,,,,,,"]))
    scored = pd.read_csv(io.StringIO(run("score gaps.csv -k 3")[1]))["F1"]
    assert (len(scored), list(scored.index[scored.isna()])) == (305, [0, 10, 11, 304])


@pytest.mark.parametrize(
    ("line", "result"),
    [("fit --save a.json --export b.md", "Pattern loadings"), ("score --export a.csv", '"F1","F2","F3"')],
)
def test_a_full_disk_costs_only_the_file_that_met_it(run, monkeypatch, line, result):
    failures = [OSError(28, "No space left on device")]

    def fsync(_):
        if failures:
            raise failures.pop()

    monkeypatch.setattr("os.fsync", fsync)
    code, out, err = run(f"{line} example:holzinger9 -k 3")
    assert (code, err.count("\n"), result in out, "No space left" in err) == (2, 1, True, True)
    assert Path("b.md").exists() == ("b.md" in line)


def test_a_narrow_console_spells_out_what_it_lacks(run, monkeypatch):
    NINE.rename(columns={"x1": "άγχος"}).to_csv("greek.csv", index=False)
    monkeypatch.setattr("sys.stdout", console := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    code, _, err = run("fit greek.csv -k 3")
    assert (code, err.count("\n"), b"\\u03ac" in console.buffer.getvalue()) == (0, 1, True)
