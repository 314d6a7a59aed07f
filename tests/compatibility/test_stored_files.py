"""The files that a release wrote keep opening."""

import pickle
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import ROOT, answer, is_before, same
from sklearn.base import clone

from ensprune_core import compare, components, load, prune, save

STORED = ROOT / "tests" / "stored" / "v1"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", ["forest", "list", "ecoc"])
def test_a_stored_model_opens_and_predicts_as_it_did(name):
    model = load(STORED / f"{name}.ens")
    X = pd.read_csv(STORED / "data.csv").drop(columns="target").to_numpy()
    same(model.predict_proba(X), np.load(STORED / "probabilities.npz")[name])
    assert len(model.selection_) == 2 and model.classes_.tolist() == ["ant", "bee", "cat"]
    assert (model.size, model.method) == (2, model.selection_.details["method"])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", ["distilled", "stacked", "list", "regressor", "histogram"])
def test_a_pickled_model_predicts_as_it_did_and_can_be_stored_again(name, tmp_path):
    if name in ("stacked", "list") and is_before(sklearn, "1.8"):
        pytest.skip("a LogisticRegression of scikit-learn 1.9 cannot predict in this older one")
    model = pickle.loads((STORED / f"{name}.pkl").read_bytes())
    X = pd.read_csv(STORED / "data.csv").drop(columns="target")
    save(model, tmp_path / "model.ens")
    for twin in (model, pickle.loads(pickle.dumps(model)), load(tmp_path / "model.ens")):
        same(answer(twin, X), np.load(STORED / "answers.npz")[name])
    assert clone(model).get_params()["size"] == 2 and "size=2" in repr(model)


def test_a_pickle_loads_in_a_process_that_has_imported_nothing():
    code = f"import pickle; print(pickle.load(open({str(STORED / 'distilled.pkl')!r}, 'rb')).size)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "2"


def test_a_stored_selection_opens_with_its_ordering():
    selection = load(STORED / "selection.json")
    assert selection.details["names"] == ["c", "a"] and selection.at(3).indices.tolist() == [
        2,
        0,
        1,
    ]


@pytest.mark.parametrize("kind", ["pruner", "refiner", "compressor", "fusion", "search", "pool"])
def test_a_pickled_component_gets_the_defaults_of_parameters_added_since(kind):
    for cls in components(kind).values():
        older = cls.__new__(cls)  # What unpickling gives, from before it had any parameter.
        assert older.get_params() == cls().get_params()
        assert not hasattr(older, "no_parameter")


def resumed_study(tmp_path):
    """The results of resuming the first release's study, and how many of its cells ran again."""
    folder = shutil.copytree(STORED / "study", tmp_path / "study")
    results = compare(
        STORED / "data.csv", "divp(budget=5)", pools="bagging(size=4)", folds=2, out=folder
    )
    rerun = ["revisions" in path.read_text() for path in (folder / "cells").iterdir()]
    assert len(rerun) == 10
    return results, sum(rerun)


@pytest.mark.filterwarnings("ignore:.*other package versions")
def test_a_stored_study_resumes_without_running_anything(tmp_path, monkeypatch):
    for changed in (components("search")["genetic"], components("pruner")["divp"]):
        monkeypatch.setattr(changed, "revision", 1)  # As it was then.
    results, n_rerun = resumed_study(tmp_path)
    stored = pd.read_csv(STORED / "study" / "results.csv")
    same(results["score"].to_numpy(), stored["score"].to_numpy())
    assert n_rerun == 0


@pytest.mark.filterwarnings("ignore:.*other package versions")
def test_a_stored_study_is_not_resumed_with_stale_scores(tmp_path):
    # The genetic search has changed, and with it DivP and the two baselines that take its size.
    assert resumed_study(tmp_path)[1] == 6


@pytest.mark.parametrize("library", ["lightgbm", "catboost"])
def test_a_stored_selection_with_new_leaves_still_applies_to_its_booster(library):
    pytest.importorskip(library)
    X = pd.read_csv(STORED / "data.csv").drop(columns="target")
    small = prune(load(STORED / f"{library}.model"), X, selection=load(STORED / f"{library}.json"))
    same(small.predict(X), np.load(STORED / "answers.npz")[library], 1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_files_of_format_2_open():
    folder, X = STORED.with_name("v2"), pd.read_csv(STORED / "data.csv").drop(columns="target")
    model, selections = load(folder / "calibrated.ens"), load(folder / "selections.json")
    same(model.predict_proba(X), np.load(folder / "probabilities.npy"))
    assert (
        [len(selection.trees) for selection in selections]
        == list(map(len, model.selection_))
        == [2, 2]
    )


def test_a_stored_sum_of_trees_opens():
    folder, X = STORED.with_name("v2"), pd.read_csv(STORED / "data.csv").drop(columns="target")
    same(load(folder / "additive.ens").predict_proba(X), np.load(folder / "additive.npy"))


@pytest.mark.filterwarnings("ignore:.*other package versions")
def test_a_study_of_format_2_gives_a_new_metric_without_running(tmp_path, monkeypatch, no_report):
    monkeypatch.setattr("ensprune_core.study.workers.run_fold", None)
    folder = shutil.copytree(STORED.with_name("v2") / "study", tmp_path / "study")
    set_up = {"pools": "bagging(size=4)", "sizes": 2, "folds": 2, "metric": {"error_rate": "error"}}
    results = compare(STORED / "data.csv", "top-k", out=folder, **set_up)
    stored = pd.read_csv(STORED.with_name("v2") / "study" / "results.csv")
    same(results["error_rate"].to_numpy(), 1 - stored["score"].to_numpy())
