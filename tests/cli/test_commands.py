"""Each command against Python."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import jaxfa
from jaxfa.cli.main import main
from tests.support import NINE, assert_close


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
    assert r"95\% debiased" in Path("t.tex").read_text()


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
    assert "95% debiased" in out
    assert "Modification indices" in out


@pytest.mark.parametrize(
    ("option", "resample"), [("--jackknife", jaxfa.jackknife), ("--bootstrap 20", lambda fit: jaxfa.bootstrap(fit, 20))]
)
def test_cfa_resamples_though_it_has_fewer_options_than_fit(run, option, resample):
    model = "visual=~x1+x2+x3;textual=~x4+x5+x6"
    errors = resample(jaxfa.cfa(model, NINE))
    code, out, _ = run(f"cfa example:holzinger9 --model {model} {option} --json")
    assert (code, json.loads(out)[errors.NAME]) == (0, errors.to_dict())


def test_the_report_repeats_a_model_that_has_a_slash_in_it(tmp_path):
    model, page = "visual =~ x1 + x2 + x3 + x9  # cubes/lozenges", tmp_path / "page.html"
    arguments = ["cfa", "example:holzinger9", "--model", model, "--errors", "sandwich", "--report", str(page)]
    assert main(arguments) == 0
    assert model in page.read_text(encoding="utf-8")
