"""A study's folder never holds a stale score, and never costs the user a file."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import write_table
from scipy import stats

from ensprune_core import EnspruneError, compare, summarise
from ensprune_core.study.findings import verdict
from ensprune_core.study.folder import Folder

SET_UP = {"pools": "random-forest(size=8)", "folds": 2}


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ensprune_core.study.findings.write_page", lambda *_: None)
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
    monkeypatch.setattr("ensprune_core.study.runner.run_fold", interrupt)
    with pytest.raises(KeyboardInterrupt):
        compare("data.csv", "top-k", seed=5, out="study", **SET_UP)
    assert json.loads((tmp_path / "study" / "study.json").read_text())["seed"] == 0


PROGRAM = """
import sys
from ensprune_core import Pruner, Selection, compare
import ensprune_core.study.findings, ensprune_core.study.runner as runner, helper
ensprune_core.study.findings.write_page = lambda *_: None
source = '''
class Own(Pruner):
    def select(self, outputs, size, judge, rng):
        def more():
            return {}
        return Selection(range(helper.count() + more() + EXTRA))
'''
own, runs = runner.run_fold, []
runner.run_fold = lambda *given: runs.append(1) or own(*given)
for nested, EXTRA, helped in ((0, 0, 1), (0, 0, 1), (1, 0, 1), (1, 1, 1), (1, 1, 2)):
    open("helper.py", "w").write(text := f"def count(): return {helped}")
    exec(text, vars(helper)), exec(source.format(nested))
    results = compare("data.csv", Own(), pools="bagging(size=8)", folds=2, out="study")
    print(results["size"][0], len(runs))
"""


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


def results_with(n_sets, first_k, **gains):
    rows = [
        {"dataset": f"d{i}", "method": method, "score": 0.5 + gain + i / 100, "first_k": first_k[i]}
        for method, gain in ({"full": 0.3, "first-k": 0} | gains).items()
        for i in range(n_sets)
    ]
    return pd.DataFrame(rows).assign(pool="p", requested="own", repeat=0, fold=0, size=3, seconds=0)


def test_the_verdict_tests_what_it_quotes_and_counts_the_baselines():
    first_k = 0.6 + np.random.default_rng(0).normal(0, 0.1, 12)
    (summary,) = summarise(results_with(12, first_k, a=0.1, b=0.05))
    p = stats.wilcoxon(0.6 + np.arange(12) / 100 - first_k).pvalue
    assert f"(p = {p:.2g})" in verdict(summary) and "ranks best" not in verdict(summary)
    one, other = (summary.versus(a).set_index("method")["p_holm"][b] for a, b in ("ab", "ba"))
    assert one == other
    # Six pairs need 2 / 2**n * 6 below 0.05.
    (summary,) = summarise(results_with(7, first_k, a=0.1, b=0.05))
    assert "too few data sets to tell the methods apart; 8 would do" in verdict(summary)
