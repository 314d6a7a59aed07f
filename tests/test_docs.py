"""Every example runs, and the generated pages are current."""

import re
import shlex
import sys
import types

import pytest
from generated import PAGES
from helpers import ROOT, table, write_table
from sklearn.ensemble import RandomForestClassifier

BLOCK = re.compile(r"^```(python|sh|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
WITH_EXAMPLES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if BLOCK.search(page.read_text(encoding="utf-8"))
]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_run(page, cli, tmp_path, monkeypatch):
    if "lightgbm import" in (text := page.read_text(encoding="utf-8")):
        pytest.importorskip("lightgbm"), pytest.importorskip("onnxruntime")
    write_table("data.csv", rows=120)
    write_table("other.csv", rows=120, seed=1)
    module = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)
    module.X, y, _, _ = table()  # What the README's example takes as given.
    module.forest = RandomForestClassifier(20).fit(module.X, y)
    ran = 0
    for language, code in BLOCK.findall(text):
        if language == "python":
            exec(code, vars(module))
            ran += 1
        elif language == "toml":
            (tmp_path / code.split()[1]).write_text(code, encoding="utf-8")
        else:  # The README's other commands install the project and run these tests.
            for line in re.findall(r"(?m)^ensprune (.*)", code.replace("\\\n", "")):
                assert cli(*shlex.split(line)).out
                ran += 1
    assert ran


@pytest.mark.parametrize("page", PAGES)
def test_a_generated_page_is_current(page):
    assert (ROOT / page).read_text(encoding="utf-8") == PAGES[page](), "run tests/generated.py"
