import importlib
import os
import subprocess
import sys

import attrs
import numpy as np
import pytest
from helpers import ROOT, write_table

from ensprune_core import (
    Colouring,
    Combiner,
    FusionRule,
    GraphBuilder,
    Objective,
    PairwiseMeasure,
    Pruner,
    SearchStrategy,
    Selection,
    register,
    resolve,
)
from ensprune_core.interfaces import KINDS
from ensprune_core.registry import entries
from ensprune_core.testing import ContractError, check_component, violations

pytestmark = pytest.mark.usefixtures("few_synthetic_rows")

#: Smaller settings, where the defaults would only repeat the same steps for longer.
QUICK = {
    "budget": 60,
    "generations": 1,
    "offspring": 5,
    "passes": 1,
    "steps": 10,
    "rows": 300,
    "epochs": 2,
    "trials": 5,
}


@pytest.mark.parametrize("entry", entries(), ids=lambda entry: f"{entry.kind}:{entry.name}")
def test_every_built_in_keeps_its_contract(entry):
    component = entry.cls()
    assert (
        violations(
            component.set_params(**{k: v for k, v in QUICK.items() if k in component.get_params()})
        )
        == []
    )


def disagreement(outputs):
    return (outputs.correct[:, None] != outputs.correct).mean(axis=2)


def broken(base, **members):
    """A registered class that pickle can find in this module."""
    cls = type(f"Broken{len(globals())}", (base,), {"__module__": __name__, **members})
    globals()[cls.__name__] = cls
    return register(cls.__name__, cls)


@attrs.define(kw_only=True)
class Lossy(Colouring):
    shift: int = attrs.field(default=0, converter=lambda shift: shift + 1)

    def colour(self, adjacent, rng):
        return np.arange(len(adjacent))


def remember(self, adjacent, rng):
    self.last = len(adjacent)
    return np.arange(len(adjacent))


def unpicklable():
    class Local(Lossy):
        pass

    return Local


def masked_disagreement(self, outputs):
    """It honours the mask, and ignores the rows' weights."""
    seen = np.ones(outputs.shape, bool) if outputs.unseen is None else outputs.unseen
    return ((outputs.correct[:, None] != outputs.correct) & seen[:, None] & seen).mean(axis=2)


CASES = [
    (
        "mask",
        lambda: broken(PairwiseMeasure, supports_mask=True, matrix=lambda _, o: disagreement(o)),
    ),
    ("mask", lambda: broken(PairwiseMeasure, supports_mask=True, matrix=masked_disagreement)),
    (
        "mask",
        lambda: broken(
            Pruner,
            supports_mask=True,
            tasks=("classification",),
            select=lambda self, o, *_: Selection([o.correct.sum(axis=1).argmax()]),
        ),
    ),
    ("shape", lambda: broken(PairwiseMeasure, matrix=lambda self, o: disagreement(o)[1:])),
    ("symmetry", lambda: broken(PairwiseMeasure, matrix=lambda self, o: np.triu(disagreement(o)))),
    ("direction", lambda: broken(PairwiseMeasure, matrix=lambda self, o: -disagreement(o))),
    (
        "finite",
        lambda: broken(
            PairwiseMeasure, matrix=lambda self, o: disagreement(o) / disagreement(o).max()
        ),
    ),
    ("inputs untouched", lambda: broken(PairwiseMeasure, matrix=lambda self, o: o.labels.sort())),
    (
        "inputs untouched",
        lambda: broken(Combiner, combine=lambda self, m, p: np.sqrt(m[0], out=m[0])),
    ),
    ("symmetry", lambda: broken(Combiner, combine=lambda self, m, p: np.triu(m[0]))),
    ("direction", lambda: broken(GraphBuilder, build=lambda self, d, p: [d > 0.5])),
    (
        "proper colouring",
        lambda: broken(Colouring, colour=lambda self, a, rng: np.arange(len(a)) // 2),
    ),
    (
        "same seed, same result",
        lambda: broken(
            Colouring, colour=lambda self, a, rng: np.random.default_rng().permutation(len(a))
        ),
    ),
    ("no state", lambda: broken(Colouring, colour=remember)),
    (
        "budget",
        lambda: broken(
            SearchStrategy, minimise=lambda self, f, space, n, rng: f(space.sample(n + 1, rng))
        ),
    ),
    (
        "space",
        lambda: broken(
            SearchStrategy,
            minimise=lambda self, f, space, n, rng: f(space.decode(np.full((1, len(space)), -0.2))),
        ),
    ),
    (
        "direction",
        lambda: broken(
            Objective, tasks=("regression",), loss=lambda self, o, p: -np.abs(p - o.y).mean()
        ),
    ),
    ("size", lambda: broken(Pruner, select=lambda self, o, size, judge, rng: o.whole)),
    (
        "degenerate pools",
        lambda: broken(
            Pruner, select=lambda self, o, size, judge, rng: Selection([judge.ranking[1]])
        ),
    ),
    ("shares", lambda: broken(FusionRule, fuse=lambda self, o, state=None: o.soft.sum(axis=0))),
    ("name string", lambda: register("lossy", Lossy)),
    ("pickling", unpicklable),
]


@pytest.mark.parametrize(("rule", "make"), CASES, ids=[rule for rule, _ in CASES])
def test_a_broken_component_fails_the_rule_that_it_breaks(rule, make):
    with pytest.raises(ContractError, match=f"\n{rule}: "):
        check_component(make())


def test_the_command_exits_with_1_on_a_broken_rule(cli):
    register("lossy", Lossy)
    assert "name string" in cli("plugins", "check", "lossy", status=1).out
    assert cli("plugins", "check", "dsatur").out == "ok   colouring:dsatur\n"


def test_the_help_of_a_new_package_names_every_kind(cli):
    words = cli("plugins", "new", "--help").out.replace(",", " ").replace(".", " ").split()
    assert set(KINDS) <= set(words)


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_package_of_every_kind_passes_its_own_tests(kind, cli, tmp_path, monkeypatch):
    cli("plugins", "new", f"my-{kind}", "--kind", kind)
    assert "exists" in cli("plugins", "new", f"my-{kind}", "--kind", kind, status=2).err
    for folder in ("src", "tests"):
        monkeypatch.syspath_prepend(tmp_path / f"my-{kind}" / folder)
    importlib.import_module(f"my_{kind}").ensprune_register(register)
    tests = importlib.import_module(f"test_my_{kind}")
    tests.test_it_is_registered()
    tests.test_it_keeps_the_contract()
    assert resolve(f"my-{kind}").kind == kind


@pytest.mark.long
def test_outside_packages_install_and_show_up_in_an_ablation(cli, tmp_path):
    """The fresh environment borrows this one's libraries, so only the two packages are built."""
    pytest.importorskip("hatchling")
    cli("plugins", "new", "in-turn", "--kind", "colouring")
    subprocess.run([sys.executable, "-m", "venv", "fresh"], check=True)
    python = tmp_path / "fresh" / ("Scripts" if os.name == "nt" else "bin") / "python"

    def run(*arguments):
        return subprocess.run(
            [python, *map(str, arguments)], check=True, capture_output=True, text=True
        ).stdout

    site = run("-c", "import site; print(site.getsitepackages()[-1])").strip()
    borrowed = [path for path in sys.path if path.endswith("site-packages")]
    (tmp_path / site / "borrowed.pth").write_text(
        f"import site; list(map(site.addsitedir, {borrowed}))\n"
    )
    example = ROOT / "docs" / "examples" / "ensprune-extras"
    run(
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
        example,
        "./in-turn",
    )
    assert run("-m", "ensprune_core.cli", "plugins", "check", "ensprune-extras").count("ok ") == 2
    write_table("data.csv", rows=60)
    method = "divp(measures=[error-overlap], budget=3)"
    printed = run(
        "-m",
        "ensprune_core.cli",
        "ablate",
        "data.csv",
        "--method",
        method,
        "--vary",
        "search",
        "--vary",
        "colouring",
        "--pool",
        "bagging(size=5)",
        "--folds",
        2,
        "--out",
        "study",
    )
    assert "search=annealing" in printed and "colouring=in-turn" in printed
