import pytest

from jaxfa.cli.main import main
from tests.support import NINE, holed


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    holed(NINE).where(NINE.index.to_series() < 20, NINE, axis=0).assign(who=[f"=p{row}" for row in NINE.index]).to_csv(
        "survey.csv", index=False
    )
    return lambda line: (main(line.split()), *capsys.readouterr())
