"""The manual's table of folders is complete, and the imports keep to its order."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FOLDERS = re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs" / "architecture.md").read_text(), re.MULTILINE)


def test_every_folder_is_listed():
    assert set(FOLDERS) == {file.parent.name for file in (ROOT / "jaxfa").glob("*/__init__.py")}


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_imports_only_from_those_above_it(folder):
    source = "".join(file.read_text() for file in (ROOT / "jaxfa" / folder).rglob("*.py"))
    lines = re.findall(r"^\s*from jaxfa(?:\.(\w+)\S* import .*| import (.*))", source, re.MULTILINE)
    imported = {name for line in lines for part in line for name in re.findall(r"\w+", part)}
    assert not imported & set(FOLDERS[FOLDERS.index(folder) + 1 :])
