"""What release 0.2.0 stored opens, and predicts what it did."""

import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import ROOT, answer, is_before, same

from ensprune_core import compare, load, prune, save

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
    pytest.mark.skipif(is_before(sklearn, "1.8"), reason="the files are from scikit-learn 1.9"),
]
STORED = ROOT / "tests" / "stored" / "0.2.0"
PREDICTIONS = np.load(STORED / "predictions.npz")
DATA = pd.read_csv(STORED / "data.csv")
NUMBERS = DATA[["a", "b", "c"]]
MODELS = sorted(path.stem for path in STORED.glob("*.ens"))


def rows_for(name):
    if name in ("lightgbm", "xgboost"):
        return NUMBERS.assign(town=DATA["town"].astype("category"))
    return DATA.drop(columns=["value", "label"]) if name == "pipeline" else NUMBERS


@pytest.mark.parametrize("suffix", [".ens", ".pkl"])
@pytest.mark.parametrize("name", MODELS)
def test_a_model_predicts_as_it_did_and_can_be_stored_again(name, suffix, tmp_path):
    model = load(STORED / f"{name}{suffix}", trust=suffix == ".pkl")
    save(model, tmp_path / "model.ens")
    expected = PREDICTIONS[name]
    for twin in (model, pickle.loads(pickle.dumps(model)), load(tmp_path / "model.ens")):
        same(answer(twin, rows_for(name)).reshape(expected.shape), expected, 1e-6)
    if name != "stacked":  # No library has its fusion rule.
        same(answer(model.export(), rows_for(name)).reshape(expected.shape), expected, 1e-5)


@pytest.mark.parametrize("name", ["distilled", "regrown", "additive", "weighted", "ordered"])
def test_a_selection_applies_to_its_forest(name):
    small = prune(load(STORED / "forest.skops"), NUMBERS, selection=load(STORED / f"{name}.json"))
    same(small.predict_proba(NUMBERS), PREDICTIONS[name])


@pytest.mark.parametrize("suffix", [".json", ".pkl"])
@pytest.mark.parametrize("name", ["vote", "blend"])
def test_a_selection_merges_saved_predictions_as_it_did(name, suffix):
    given = PREDICTIONS["members"]
    given = np.array(["ant", "bee", "cat"])[given.argmax(axis=2)] if name == "vote" else given
    selection = load(STORED / f"{name}{suffix}", trust=suffix == ".pkl")
    same(selection.predict_proba(given), PREDICTIONS[name])


@pytest.mark.filterwarnings("ignore:.*other package versions")
def test_a_study_resumes_without_running(tmp_path, monkeypatch, no_report):
    monkeypatch.setattr("ensprune_core.study.workers.run_fold", None)
    folder = shutil.copytree(STORED / "study", tmp_path / "study")
    columns = {"target": "label", "drop": ["email", "account", "value"]}
    set_up = {"pools": "bagging(size=4)", "sizes": 2, "folds": 2}
    results = compare(STORED / "data.csv", "top-k", out=folder, **columns, **set_up)
    stored = pd.read_csv(STORED / "study" / "results.csv")
    same(results["score"].to_numpy(), stored["score"].to_numpy())
