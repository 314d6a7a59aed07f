"""Every example runs, those of the last release too, and the generated pages are current."""

import doctest
import inspect
import re
import shlex
import sys
import types

import pytest
from generated import MODULES, PAGES, is_method, members
from helpers import ROOT, table, write_table
from sklearn.ensemble import RandomForestClassifier

from ensprune_core import prune

BLOCK = re.compile(r"^```(python|sh|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
RELEASED = ROOT / "tests" / "stored" / "0.2.0" / "manual"


def examples(page):
    return set(BLOCK.findall(page.read_text(encoding="utf-8")))


TODAYS = [page for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")] if examples(page)]
#: A page of the release is left out if one of today's still has all its examples.
WITH_EXAMPLES = TODAYS + [
    page
    for page in RELEASED.glob("*.md")
    if not any(examples(page) <= examples(other) for other in TODAYS)
]


@pytest.mark.parametrize(
    "page", sorted(WITH_EXAMPLES), ids=lambda page: str(page.relative_to(ROOT))
)
def test_the_examples_run(page, cli, tmp_path, monkeypatch, request):
    if page.name != "judging.md":  # That page asserts a score.
        request.getfixturevalue("few_synthetic_rows")
    if page.name == "studies.md":  # Its many reports are like the one that experiment.md draws.
        request.getfixturevalue("no_report")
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
                assert (printed := cli(*shlex.split(line))).out or "Wrote" in printed.err
                ran += 1
    assert ran


@pytest.mark.parametrize("page", PAGES)
def test_a_generated_page_is_current(page):
    assert (ROOT / page).read_text(encoding="utf-8") == PAGES[page](), "run tests/generated.py"


PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in MODULES.values()
    for name in module.__all__
}


def public_callables():
    """Each public function, class and method of ours, with its full name."""
    for name, thing in PUBLIC.items():
        if inspect.isfunction(thing) or inspect.isclass(thing):
            yield name, thing
        if inspect.isclass(thing):
            yield from ((f"{name}.{key}", v) for key, v in members(thing) if is_method(v))


@pytest.mark.parametrize("thing", [pytest.param(v, id=name) for name, v in public_callables()])
def test_a_docstring_gives_each_parameter_with_its_type_and_default(thing):
    text = inspect.cleandoc(thing.__doc__)
    plain = inspect.isclass(thing) and issubclass(thing, Exception)
    signature = inspect.Signature() if plain else inspect.signature(thing)
    for parameter in signature.parameters.values():
        if parameter.name != "self":
            line = re.search(rf"^\**{parameter.name} : (.+)\n    \S", text, re.MULTILINE)
            assert line, parameter.name
            optional = parameter.default is not parameter.empty
            assert bool(re.search("default=|optional", line[1])) == optional, parameter.name
    if not inspect.isclass(thing) and signature.return_annotation not in (None, "None"):
        assert re.search(r"^(Returns|Yields)\n-+$", text, re.MULTILINE)


EXAMPLES = [name for name, thing in PUBLIC.items() if ">>> from ensprune" in (thing.__doc__ or "")]


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_docstrings_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


def test_the_examples_of_the_released_api_pages_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testfile(str(RELEASED / "api.txt"), module_relative=False)
    assert attempted and not failed


def test_the_api_pages_list_every_public_name():
    text = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs" / "api").iterdir())
    assert sorted(re.findall(r"(?m)^::: (\S+)", text)) == sorted(PUBLIC)


def test_the_architecture_page_traces_a_call_of_prune_truly():
    X, y, _, _ = table()
    forest, visited = RandomForestClassifier(20).fit(X, y), []

    def trace(frame, event, _):
        if event == "call":
            visited.append(f"{frame.f_globals.get('__name__')}.{frame.f_code.co_qualname}")

    sys.setprofile(trace)
    try:
        prune(forest, X, size=16)
    finally:
        sys.setprofile(None)
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    steps = re.findall(r"(?m)^\| \d \| `(\S+)` \|", page)
    order = [visited.index(f"ensprune_core.{step}") for step in steps]
    assert len(order) == 7 and order == sorted(order)
