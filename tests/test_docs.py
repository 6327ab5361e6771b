import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_the_examples_run_and_the_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, scope = page.read_text(encoding="utf-8"), {}
    if page.name != "tutorial.md":  # which has a test of its own
        for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
            exec(example, scope)
    for target in re.findall(r"\]\(([\w/.]+\.md)", text):
        assert (page.parent / target).exists()
