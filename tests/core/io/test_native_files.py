import pickle
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from helpers import table
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ensprune_core import Selection, load

pytestmark = pytest.mark.usefixtures("few_synthetic_rows")

X, Y, X_NEW, Y_NEW = table()
Y, Y_NEW = np.unique_inverse(Y)[1], np.unique_inverse(Y_NEW)[1]
MODELS = {
    "lightgbm": lightgbm.LGBMClassifier(n_estimators=8, verbose=-1),
    "xgboost": xgboost.XGBClassifier(n_estimators=8),
    "catboost": catboost.CatBoostClassifier(8, verbose=0, allow_writing_files=False),
}


def pruning(model):
    Path("big.pkl").write_bytes(pickle.dumps(model.fit(X, Y)))
    pd.DataFrame(X_NEW).assign(target=Y_NEW).to_csv("data.csv", index=False)
    return "prune", "data.csv", "--model", "big.pkl", "--trust", "--method", "omp", "--size", 3


@pytest.mark.parametrize(
    ("library", "flags"),
    [
        ("lightgbm", ["small.txt"]),
        ("lightgbm", ["small.model", "--format", "native"]),
        ("xgboost", ["small.ubj"]),
        ("xgboost", ["small.json", "--format", "native"]),
        ("catboost", ["small.cbm"]),
    ],
)
def test_the_library_opens_its_own_file(cli, library, flags):
    arguments = pruning(MODELS[library])
    cli(*arguments, "--out", *flags), cli(*arguments, "--out", "small.ens")
    if library == "lightgbm":
        found = lightgbm.Booster(model_file=flags[0]).predict(X)
    else:
        (model := type(MODELS[library])()).load_model(flags[0])
        found = model.predict_proba(X)
    np.testing.assert_allclose(found, load("small.ens").predict_proba(X), atol=1e-6)


def test_json_is_a_selection_and_another_librarys_suffix_is_refused(cli):
    arguments = pruning(MODELS["xgboost"])
    cli(*arguments, "--out", "small.json")
    assert isinstance(load("small.json"), Selection)
    assert "has no .txt file" in cli(*arguments, "--out", "small.txt", status=2).err


@pytest.mark.parametrize(
    ("model", "flags", "message"),
    [
        (make_pipeline(StandardScaler(), MODELS["lightgbm"]), ["s.txt"], "hold the StandardScaler"),
        (xgboost.XGBClassifier(n_estimators=8, missing=0), ["s.ubj"], "stands for a missing value"),
        (RandomForestClassifier(8), ["s.json", "--format", "native"], "has no .json file"),
        (RandomForestClassifier(8), ["s.h", "--format", "cpp"], "No exporter is named 'cpp'"),
    ],
)
def test_a_file_that_cannot_hold_the_model_is_refused(cli, model, flags, message):
    assert message in cli(*pruning(model), "--out", *flags, status=2).err
    assert not Path(flags[0]).exists()
