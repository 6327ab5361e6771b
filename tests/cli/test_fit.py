import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import jaxfa
from jaxfa.cli.main import main
from tests.support import NINE, PATTERN, assert_close

COMMAND = [sys.executable, "-m", "jaxfa", "fit", "example:holzinger9", "--factors", "3"]
# A test run in the background inherits an order to ignore Ctrl-C.
INTERRUPTIBLE = """
import runpy, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
runpy.run_module("jaxfa", run_name="__main__")
"""


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    NINE.assign(name="someone").to_csv("survey.csv", index=False)
    NINE.corr().to_csv("matrix.csv")
    NINE.corr().to_csv("bare.csv", index=False)
    pd.DataFrame(np.where(PATTERN, np.nan, 0), list(NINE), ["visual", "verbal", "speed"]).to_csv("target.csv")
    return lambda line: (main(["fit", *line.split()]), *capsys.readouterr())


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("survey.csv --exclude name", {}),
        ("survey.csv --columns x1:x4,x5 x[6-9]", {}),
        ("matrix.csv --matrix correlations --n 301", {}),
        ("bare.csv --matrix correlations --n 301", {}),
        (
            "example:holzinger9 --method ml --gamma 0.2 --normalize",
            {"method": "ml", "rotation": jaxfa.criteria.oblimin(0.2), "normalize": True},
        ),
        (
            "example:holzinger9 --rotation none --method pca --correlation covariance",
            {"rotation": None, "method": "pca", "correlation": "covariance"},
        ),
        ("example:holzinger9 --rotation geomin --orthogonal", {"rotation": "geomin", "oblique": False}),
        ("example:holzinger9 --target target.csv", {"rotation": jaxfa.criteria.target(np.where(PATTERN, np.nan, 0))}),
    ],
)
def test_json_agrees_with_python(run, line, options):
    code, out, err = run(f"{line} --factors 3 --json")
    result, fit = json.loads(out), jaxfa.efa(NINE, 3, **options)
    assert (code, err, result["n"], result["variables"]) == (0, "", 301, list(NINE))
    assert_close(result["loadings"], fit.loadings)
    assert_close(result["phi"], fit.phi)


def test_resampling_agrees_with_python(run):
    fit = jaxfa.efa(NINE, 3, seed=4)
    boot = json.loads(run("example:holzinger9 -k 3 --bootstrap 100 --seed 4 --interval bca --level 0.8 --json")[1])
    expected = jaxfa.bootstrap(fit, 100, seed=4).interval(0.8, method="bca")
    assert_close(boot["bootstrap"]["interval"]["lower"]["loadings"], expected.lower.loadings)
    jack = json.loads(run("example:holzinger9 -k 3 --jackknife --groups 20 --seed 4 --json")[1])
    assert_close(jack["jackknife"]["se"]["phi"], jaxfa.jackknife(fit, groups=20, seed=4).se.phi)
    text = run("example:holzinger9 -k 3 --seed 4 --jackknife --sort --blank 0.3")[1]
    assert text == jaxfa.jackknife(fit).summary(sort=True, blank=0.3) + "\n"


def test_warnings_stay_out_of_the_json(run):
    _, out, err = run("example:holzinger9 -k 5 --json")
    assert json.loads(out)["heywood"]
    assert "Heywood" in err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.csv -k 3", "absent.csv"),
        ("survey.csv -k 3", "'name'"),
        ("survey.csv -k 3 --columns x11", "Did you mean 'x1'"),
        ("bare.csv -k 3", "--matrix"),
        ("bare.csv -k 3 --matrix correlations", "--n"),
        ("example:holzinger9 -k 7", "at most 5"),
        ("example:holzinger9 -k three", "--factors"),
        ("example:holzinger9 -k 3 --bootstrap 0", "replicates"),
        ("example:holzinger9 -k 3 --level 0.9", "--level applies only"),
        ("example:holzinger9 -k 3 --kappa 0.2", "--rotation crawford-ferguson"),
    ],
)
def test_bad_input_gets_one_line_and_a_nonzero_exit(run, line, message):
    code, out, err = run(line)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.slow
def test_compiled_code_is_kept_only_in_a_private_folder(tmp_path):
    def fit(cache):
        return subprocess.run(
            COMMAND, env=os.environ | {"JAXFA_CACHE_DIR": str(cache)}, capture_output=True, check=True
        )

    private, shared = tmp_path / "private", tmp_path / "shared"
    first = fit(private)
    kept = sorted(private.iterdir())
    assert kept
    assert private.stat().st_mode & 0o777 == 0o700
    second = fit(private)
    assert (second.stdout, second.stderr, sorted(private.iterdir())) == (first.stdout, b"", kept)
    shared.mkdir()
    shared.chmod(0o777)
    assert b"not private" in fit(shared).stderr
    assert not list(shared.iterdir())


def test_ctrl_c_ends_the_command_without_a_traceback():
    endless = [*COMMAND, "--bootstrap", "1000000", "--start", "cold", "--no-cache"]
    endless[1:3] = ["-c", INTERRUPTIBLE]
    with subprocess.Popen(endless, stderr=subprocess.PIPE) as process:
        time.sleep(6)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1] == b"jaxfa: interrupted\n"
    assert process.returncode == 130
