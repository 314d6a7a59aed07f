"""`export()` is an ordinary model, which its library trains further, refits and converts."""

import pickle

import catboost
import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
import xgboost
from helpers import same
from imblearn import ensemble as balanced
from sklearn import ensemble as e
from sklearn.base import clone
from sklearn.metrics import log_loss

from ensprune_core import Selection, prune

RNG = np.random.default_rng(0)
ROWS = np.column_stack([RNG.normal(size=(3000, 3)), RNG.integers(9, size=3000)])
LABELS = (2 * ROWS[:, 0] - ROWS[:, 1] + ROWS[:, 3] / 2 + RNG.logistic(size=3000) > 2.5).astype(int)
X, Y, X_NEW, Y_NEW = ROWS[:1500], LABELS[:1500], ROWS[1500:], LABELS[1500:]
MODELS = {
    "forest": lambda n: e.RandomForestClassifier(n, min_samples_leaf=20, random_state=0),
    "bagging": lambda n: e.BaggingClassifier(n_estimators=n, max_samples=0.1, random_state=0),
    "boosting": lambda n: e.GradientBoostingClassifier(n_estimators=n, subsample=0.7),
    "histogram": lambda n: e.HistGradientBoostingClassifier(max_iter=n, max_leaf_nodes=6),
    "xgboost": lambda n: xgboost.XGBClassifier(n_estimators=n, max_depth=3, learning_rate=0.1),
    "lightgbm": lambda n: lightgbm.LGBMClassifier(n_estimators=n, num_leaves=6, verbose=-1),
    "catboost": lambda n: catboost.CatBoostClassifier(
        n, depth=3, learning_rate=0.1, verbose=0, allow_writing_files=False
    ),
}


def trained_further(native):
    if isinstance(native, e.HistGradientBoostingClassifier):
        return native.set_params(warm_start=True, max_iter=native.n_iter_ + 5).fit(X, Y)
    if isinstance(native, e.BaseEnsemble):
        return native.set_params(warm_start=True, n_estimators=native.n_estimators + 5).fit(X, Y)
    if isinstance(native, xgboost.XGBClassifier):
        return MODELS["xgboost"](5).fit(X, Y, xgb_model=native)
    name = "lightgbm" if isinstance(native, lightgbm.LGBMClassifier) else "catboost"
    return MODELS[name](5).fit(X, Y, init_model=native)


@pytest.mark.parametrize("method", ["distil(rows=3000)", "regrow(rows=3000, form=additive)"])
@pytest.mark.parametrize("name", MODELS)
def test_training_goes_on_from_what_the_export_predicts(name, method):
    native = prune(MODELS[name](40).fit(X, Y), X, method=method, size=8, random_state=0).export()
    before = native.predict_proba(X_NEW)
    after = trained_further(native).predict_proba(X_NEW)
    assert 0 < np.abs(after - before).mean() < 0.06
    assert log_loss(Y_NEW, after) < log_loss(Y_NEW, before) + 0.02


def test_lightgbm_refits_the_first_rounds_as_it_does_its_own():
    booster = MODELS["lightgbm"](30).fit(X, Y).booster_
    exported = prune(booster, X, method="early-stopping", size=20).export()
    own = lightgbm.Booster(model_str=booster.model_to_string(num_iteration=20))
    found, expected = (m.refit(X_NEW, Y_NEW, decay_rate=0.5).predict(X) for m in (exported, own))
    same(found, expected, 1e-6)


@pytest.mark.parametrize("is_frame", [False, True])
@pytest.mark.parametrize(
    "model", [MODELS["forest"](6), MODELS["bagging"](6).set_params(max_features=0.8)]
)
def test_a_forest_with_unequal_weights_survives_a_converter(model, is_frame):
    rows = pd.DataFrame(X, columns=list("abcd")) if is_frame else X
    model.fit(rows, np.array(["no", "yes"])[Y])
    small = prune(model, rows, selection=Selection([4, 0, 2], [0.6, 0.3, 0.1]))
    native, expected = small.export(), small.predict_proba(rows)
    assert all(np.allclose(tree.predict_proba(rows).sum(axis=1), 1) for tree in native.estimators_)
    same(native.predict_proba(rows), expected)
    graph = skl2onnx.to_onnx(native, X[:1].astype("f4"), options={"zipmap": False})
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    same(session.run(None, {"X": X.astype("f4")})[1], expected, 1e-5)


@pytest.mark.parametrize(
    "make",
    [
        *MODELS.values(),
        lambda n: e.AdaBoostClassifier(n_estimators=n),
        lambda n: balanced.BalancedRandomForestClassifier(n, random_state=0),
        lambda n: balanced.BalancedBaggingClassifier(n_estimators=n, random_state=0),
        lambda n: balanced.RUSBoostClassifier(n_estimators=n, learning_rate=0.1, random_state=0),
    ],
)
def test_nothing_in_an_export_grows_with_the_old_size(make):
    exports = (prune(clone(make(n)).fit(X, Y), X, selection=[0, 1, 2]).export() for n in (3, 60))
    few, many = (len(pickle.dumps(native)) for native in exports)
    assert many < 1.15 * few
