"""A study's folder never holds a stale score, and never costs the user a file."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import write_table

from ensprune_core import EnspruneError, compare
from ensprune_core.study.folder import Folder

pytestmark = pytest.mark.usefixtures("few_synthetic_rows")

SET_UP = {"pools": "random-forest(size=8)", "folds": 2}


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch, no_report):
    monkeypatch.chdir(tmp_path)
    write_table("data.csv", rows=90)


def test_no_file_of_the_users_is_replaced(tmp_path):
    (tmp_path / "own").mkdir()
    content = write_table("own/summary.csv").to_csv(index=False)
    with pytest.raises(EnspruneError, match=r"summary\.csv is not a study's"):
        compare("data.csv", "top-k", out="own", **SET_UP)
    compare("data.csv", "top-k", out="study", **SET_UP)
    (tmp_path / "study" / "pairs.csv").write_text(content)
    with pytest.raises(EnspruneError, match=r"pairs\.csv is not a study's"):
        compare("study/pairs.csv", "top-k", out="study", **SET_UP)
    assert (tmp_path / "own" / "summary.csv").read_text() == content


def test_a_folder_takes_one_study_at_a_time():
    with Folder.open("study", []), pytest.raises(EnspruneError, match="Another study is running"):
        compare("data.csv", "top-k", out="study", **SET_UP)


def test_a_damaged_cell_runs_again_and_a_new_method_joins_the_tables(tmp_path):
    first = compare("data.csv", "top-k", sizes=2, out="study", **SET_UP)
    for cell, content in zip(
        (tmp_path / "study" / "cells").iterdir(), ("[]", "{}", "3"), strict=False
    ):
        cell.write_text(content)
    assert "top-k" not in set(compare("data.csv", "uwa", sizes=2, out="study", **SET_UP)["method"])
    stored = pd.read_csv("study/results.csv").set_index(["method", "fold"])["score"]
    assert stored[pd.MultiIndex.from_frame(first[["method", "fold"]])].tolist() == pytest.approx(
        first["score"].tolist()
    )
    assert {"top-k", "uwa"} < set(pd.read_csv("study/summary.csv")["method"])


def test_an_interrupted_rerun_leaves_the_old_record_with_the_old_tables(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    compare("data.csv", "top-k", out="study", **SET_UP)
    monkeypatch.setattr("ensprune_core.study.workers.run_fold", interrupt)
    with pytest.raises(KeyboardInterrupt):
        compare("data.csv", "top-k", seed=5, out="study", **SET_UP)
    assert json.loads((tmp_path / "study" / "study.json").read_text())["seed"] == 0


PROGRAM = """
import sys
from ensprune_core import Pruner, Selection, compare
from ensprune_core.study import findings, workers
import helper
findings.Findings.files = lambda _: {}
source = '''
class Own(Pruner):
    def select(self, outputs, size, judge, rng):
        def more():
            return {}
        return Selection(range(helper.count() + more() + EXTRA))
'''
own, runs = workers.run_fold, []
workers.run_fold = lambda *given: runs.append(1) or own(*given)
for nested, EXTRA, helped in ((0, 0, 1), (0, 0, 1), (1, 0, 1), (1, 1, 1), (1, 1, 2)):
    open("helper.py", "w").write(text := f"def count(): return {helped}")
    exec(text, vars(helper)), exec(source.format(nested))
    results = compare("data.csv", Own(), pools="bagging(size=8)", folds=2, out="study")
    print(results["size"][0], len(runs))
"""


@pytest.mark.long
def test_an_edit_to_anything_that_a_notebooks_plugin_uses_reruns_it(tmp_path):
    (tmp_path / "helper.py").write_text("")
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=False
    )
    assert done.stdout.splitlines() == ["1 2", "1 2", "2 4", "3 6", "4 8"], done.stderr


def test_log_loss_is_scored_where_a_fold_lacks_a_class():
    X = np.random.default_rng(0).normal(size=(60, 2))
    y = np.where(np.arange(60) == 0, "rare", np.where(X[:, 0] > 0, "a", "b"))
    results = compare({"set": (X, y)}, "top-k", metric="neg_log_loss", **SET_UP)
    assert (results["score"] < 0).all()


def test_a_users_table_in_an_old_folder_is_kept_and_stale_figures_go(tmp_path):
    compare("data.csv", "top-k", metric=["accuracy", "ece"], out="study", **SET_UP)
    (mine := tmp_path / "study" / "table-brier.tex").write_text("mine")
    with pytest.raises(EnspruneError, match=r"table-brier\.tex is not a study's"):
        compare("data.csv", "top-k", metric=["accuracy", "brier"], out="study", **SET_UP)
    assert (tmp_path / "study" / "table-ece.tex").exists()
    compare("data.csv", "top-k", out="study", **SET_UP)
    assert mine.read_text() == "mine" and not list((tmp_path / "study").rglob("*-ece.*"))


@pytest.mark.skipif(os.name != "posix", reason="it needs kill -9")
@pytest.mark.long
def test_the_workers_end_when_the_study_is_killed():
    program = """
import os, time
from ensprune_core import Pruner, compare
class Killer(Pruner):
    def select(self, *_):
        if os.getppid() == STUDY:
            os.kill(STUDY, 9)
        time.sleep(600)
STUDY = os.getpid()
compare("data.csv", Killer(), pools="bagging(size=4)", folds=2, jobs=3)
"""
    # The run ends when the last process that shares its output does, the idle worker included.
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert done.returncode == -9
