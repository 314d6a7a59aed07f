import copy
import functools
import itertools
import os
import re
import timeit

import pytest

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of a grid, enough cases to try each value of each parameter stay, and the rest are long."""
    in_grids = (item for item in items if item.get_closest_marker("grid"))
    for _, cases in itertools.groupby(in_grids, lambda item: item.function):
        values = {case: _values_of(case) for case in cases}
        untried = set().union(*values.values())
        while untried:
            untried -= values.pop(max(values, key=lambda case: len(values[case] & untried)))
        for case in values:
            case.add_marker("long")


def _values_of(case):
    return {(name, id(value)) for name, value in case.callspec.params.items()}


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    """What a test registers is gone after it."""
    from ensprune_core.registry import catalogue as module

    monkeypatch.setattr(module, "_catalogue", _copied(module.catalogue()))


@pytest.fixture(autouse=True)
def no_catboost_trial(request, monkeypatch):
    """Trying a CatBoost file in another process takes seconds, and only damaged ones need it."""
    if not re.search("damaged|edited", request.node.nodeid):
        monkeypatch.setattr("ensprune_plugins.adapters.catb_trial.survives", lambda *_: True)


@pytest.fixture(autouse=True)
def timed_once(monkeypatch):
    """No test reads how long a prediction takes, so the best of several runs is not needed."""
    once = functools.partial(timeit.timeit, number=1)
    monkeypatch.setattr("ensprune_core.evaluation.footprint.fastest", once)


def _copied(catalogue):
    twin = copy.copy(catalogue)
    twin.entries, twin.failures = list(catalogue.entries), dict(catalogue.failures)
    return twin


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run the command in a scratch folder, check its status, and return what it printed."""
    import warnings

    from ensprune_core.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped, warnings.catch_warnings(action="default"):
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert (stopped.value.code or 0) == status, printed.err
        return printed

    return run


@pytest.fixture
def no_report(monkeypatch):
    """Drawing takes longer than most of the tests' studies do."""
    monkeypatch.setattr("ensprune_core.study.findings.as_page", lambda *_: "")
    monkeypatch.setattr("ensprune_core.study.findings.rendered", lambda *_: ("", b""))


@pytest.fixture
def few_synthetic_rows(monkeypatch):
    """For tests of everything around `distil` and `regrow` but their accuracy."""
    monkeypatch.setattr("ensprune_plugins.compressors.regrow._MOST_SCORES", 6000)
    monkeypatch.setattr("ensprune_plugins.refiners.distil._MOST_CELLS", 0)
    monkeypatch.setattr("ensprune_core.models.rows._SYNTHETIC_CELLS", 0)
