import copy
import os
import re

import pytest

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ.setdefault("MPLBACKEND", "Agg")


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
