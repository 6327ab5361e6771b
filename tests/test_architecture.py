"""The manual's table of folders is complete, the imports keep to its order, and families stay in their folders."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FOLDERS = re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs" / "architecture.md").read_text(), re.MULTILINE)
MODULES = {".".join(file.relative_to(ROOT).with_suffix("").parts): file for file in (ROOT / "jaxfa").rglob("*.py")}


def imported_by(module):
    nodes = [node for node in ast.walk(ast.parse(MODULES[module].read_text())) if isinstance(node, ast.ImportFrom)]
    names = {name for node in nodes for name in (node.module, *(f"{node.module}.{one.name}" for one in node.names))}
    return {name if name in MODULES else f"{name}.__init__" for name in names - {"jaxfa"}} & set(MODULES)


def test_every_folder_is_listed():
    assert set(FOLDERS) == {file.parent.name for file in (ROOT / "jaxfa").glob("*/__init__.py")}


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_imports_only_from_those_above_it(folder):
    imported = {name for module in MODULES if module.split(".")[1] == folder for name in imported_by(module)}
    assert not {name.split(".")[1] for name in imported} & set(FOLDERS[FOLDERS.index(folder) + 1 :])


def test_no_modules_import_each_other_in_a_circle():
    graph = {module: {name for name in imported_by(module) if not name.endswith("__init__")} for module in MODULES}
    # `criterion + "oblimin"` has to look up a name, so that one operator imports the catalogue when it is called.
    graph["jaxfa.criteria.criterion"] -= {"jaxfa.criteria.names", "jaxfa.criteria._sum"}
    assert set(TopologicalSorter(graph).static_order()) == set(MODULES)


def test_nothing_outside_a_familys_folder_asks_which_family_a_fit_has():
    asking = re.compile(r"isinstance\([^)]*\b(Fit|Confirmatory|FamilyFit)\b|FAMILY (==|!=|in )")
    assert [
        module for module, file in MODULES.items() if ".models." not in module and asking.search(file.read_text())
    ] == []
