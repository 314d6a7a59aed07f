import re
import subprocess
import sys

import attrs
import numpy as np
import pytest

from ensprune_core import (
    Colouring,
    EnspruneError,
    EnspruneWarning,
    PluginError,
    components,
    register,
    resolve,
    to_string,
)
from ensprune_core.registry import catalogue, entries

PLUGIN = """
import numpy as np
from ensprune_core import Colouring, hookimpl

class Own(Colouring):
    def colour(self, adjacent, rng):
        return np.arange(len(adjacent))

@hookimpl
def {hook}(register):
    register("{name}", Own)
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a package with an entry point on the path, and forget what was discovered."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(catalogue, "_catalogue", catalogue.Catalogue())

    def add(package, source):
        module = f"{package}_{re.sub(r'[^a-z0-9]', '', tmp_path.name)}"
        (tmp_path / f"{module}.py").write_text(source)
        (info := tmp_path / f"{package}-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[ensprune]\nsame = {module}\n")

    return add


def test_a_failed_plugin_is_named_and_the_rest_still_load(install):
    install("broken", "import igraph_is_missing")
    install("misspelt", PLUGIN.format(hook="ensprune_registr", name="lost"))
    install("sound", PLUGIN.format(hook="ensprune_register", name="own"))
    with pytest.warns(EnspruneWarning) as caught:
        assert {"own", "dsatur"} <= components("colouring").keys()
    assert sorted(str(warning.message).split()[2] for warning in caught) == ["broken", "misspelt"]
    with pytest.raises(EnspruneError, match=r"broken failed to load .*igraph_is_missing"):
        resolve("lost", "colouring")


def test_a_clash_names_both_packages(install):
    install("rival", PLUGIN.format(hook="ensprune_register", name="dsatur"))
    for look_up in (lambda: resolve("dsatur"), lambda: components("colouring")):
        with pytest.raises(
            PluginError, match=r"'dsatur' is registered by both ensprune .* and rival"
        ):
            look_up()
    assert to_string(resolve("welsh-powell")) == "welsh-powell"


def test_run_time_registration_survives_running_a_cell_twice():
    for start in (0, 1):

        @attrs.define(kw_only=True)
        class Own(Colouring):
            first: int = start

            def colour(self, adjacent, rng):
                return np.arange(len(adjacent))

        register("My_Own", Own)
    assert resolve("divp(colouring=my-own)").colouring.first == 1
    with pytest.raises(PluginError, match="both"):
        register("dsatur", Own)
    with pytest.raises(PluginError, match="not an instance"):
        register("other", Own())
    with pytest.raises(PluginError, match="must define colour"):
        register("other", type("Empty", (Colouring,), {}))


@pytest.mark.parametrize(
    "text",
    [
        "divp",
        "divp(colouring=welsh-powell, search=optuna(sampler=cma-es), budget=500)",
        "divp(measures=[q-statistic, double-fault], combiner=mean, graph=nearest(k=5))",
        "divp(combiner=weighted-sum(weights=[1.0, 0.0, 1e-09, 2.5, 3.0]))",
        "reduce-error(keep=best-prefix, backfit=true)",
        'scorer(name="a (b), \\"c\\"")',
        'scorer(name="true")',
    ],
)
def test_a_component_prints_as_the_string_that_built_it(text):
    assert to_string(resolve(text)) == str(resolve(text)) == text


def test_case_underscores_and_spaces_are_ignored():
    loose = " DivP ( Colouring = Welsh_Powell , search = OPTUNA(Sampler=CMA_ES), ) "
    assert resolve(loose) == resolve("divp(colouring=welsh-powell, search=optuna(sampler=cma-es))")
    assert resolve("agob") == resolve("margin-distance")
    assert resolve("search:random").kind == "search"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("divp(colouring=dsatr)", r"Did you mean 'dsatur'\?\nAvailable: dsatur, independent-set"),
        ("divp(budgt=3)", r"Did you mean 'budget'\?\nAvailable: measures"),
        ("divp(budget=many)", "budget must be a whole number"),
        ("divp(budget=0)", "'budget' must be >= 1"),
        ("divp(budget=1, budget=2)", "twice"),
        ("divp(search=dsatur)", "It is a colouring"),
        ("divp(measures=[entropy])", "PairwiseMeasure"),
        ("divp(measures=[])", "at least one"),
        ("optuna(sampler=x)", "one of tpe, cma-es, nsga-ii"),
        ("random", "search:random or pruner:random"),
        ("divp(", "character 6"),
        ("divp) x", "expected the end"),
        ("", "expected a name"),
        ("__import__('os').getcwd()", "Cannot read"),
        ("divp(measures=" + "[" * 500, "nests at most"),
        ("a" * 20_000, "at most 10,000"),
    ],
    ids=lambda text: text[:25],
)
def test_a_bad_string_says_what_is_wrong(text, message):
    with pytest.raises(EnspruneError, match=message):
        resolve(text)


def test_values_set_in_python_are_checked_too():
    with pytest.raises(EnspruneError, match="one of tpe"):
        resolve(components("search")["optuna"](sampler="bayes"))


def test_every_built_in_has_a_one_line_summary():
    assert all(10 < len(entry.summary) <= 100 for entry in entries())


def test_help_and_look_ups_import_nothing_heavy():
    code = (
        "import sys, ensprune_core.cli; assert 'numpy' not in sys.modules;"
        "from ensprune_core import components, select; components('pruner');"
        "print({'sklearn', 'pandas', 'scipy', 'optuna', 'networkx', 'matplotlib'} & "
        "set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
