"""Where new splits lie, where they send missing values, and what shape their trees have."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble as e

from ensprune_core import prune

RNG = np.random.default_rng(0)
X = RNG.normal(size=(2000, 4)).round(1)
Y = np.abs(X[:, 0]) + 0.3 * X[:, 1] + 0.2 * RNG.normal(size=len(X))
MODELS = {
    "forest": e.RandomForestRegressor(24, min_samples_leaf=5, random_state=0),
    "histogram": e.HistGradientBoostingRegressor(max_iter=40),
    "xgboost": xgboost.XGBRegressor(n_estimators=40, max_depth=4, enable_categorical=True),
    "lightgbm": lightgbm.LGBMRegressor(n_estimators=40, verbose=-1),
    "catboost": catboost.CatBoostRegressor(40, verbose=0, allow_writing_files=False),
}


def regrown(model, rows, **limit):
    return prune(model, rows, method="regrow(rows=6000)", random_state=0, **limit)


@pytest.mark.parametrize("limit", [{"size": 6}, {"max_nodes": 300}])
@pytest.mark.parametrize("name", MODELS)
def test_splits_avoid_the_values_and_a_new_gap_goes_where_the_model_sends_it(name, limit):
    model = MODELS[name].fit(X, Y)
    small = regrown(model, X, **limit)
    for tree in small.trees_:
        assert np.abs(X[:, tree.feature] - tree.threshold)[:, ~tree.is_leaf].min() > 0.01
    gaps = X.copy()
    gaps[:, 0] = np.nan
    # Sending them all to one end, for a forest, is wrong by about 2.
    assert np.abs(small.predict(gaps) - model.predict(gaps)).mean() < 0.4


@pytest.mark.parametrize("name", ["lightgbm", "histogram"])
@pytest.mark.parametrize("sign", [1, -1])
def test_an_unseen_or_missing_category_goes_where_the_model_sends_it(name, sign):
    codes = np.random.default_rng(1).choice(6, len(X), p=[0.5, 0.1, 0.1, 0.1, 0.1, 0.1])
    rows = pd.DataFrame({"town": pd.Categorical.from_codes(codes, list("abcdef")), "x": X[:, 0]})
    model = MODELS[name].fit(rows, sign * np.array([2, 0, 1, 3, 4, 5])[codes] + X[:, 0])
    small = regrown(model, rows, max_nodes=300)
    new = rows.assign(town=pd.Categorical(["z", None] * (len(X) // 2)))
    assert np.abs(small.predict(new) - model.predict(new)).mean() < 0.6
    assert small.score(rows, model.predict(rows)) > 0.98


@pytest.mark.grid
@pytest.mark.parametrize("nan_mode", ["Min", "Max"])
@pytest.mark.parametrize("limit", [{"size": 4}, {"max_nodes": 500}])
@pytest.mark.parametrize("classes", [0, 3])
def test_symmetric_trees_stay_so_and_catboost_exports_them(classes, limit, nan_mode, tmp_path):
    rows = np.where(np.random.default_rng(1).random(X.shape) < 0.1, np.nan, X)
    cls = catboost.CatBoostClassifier if classes else catboost.CatBoostRegressor
    y = np.digitize(Y, [0.5, 1]) if classes else Y
    model = cls(40, verbose=0, allow_writing_files=False, nan_mode=nan_mode).fit(rows, y)
    small = regrown(model, rows, **limit)
    first = prune(model, rows, method="early-stopping", size=4)
    assert small.score(rows, y) > first.score(rows, y)
    assert small.trees_.n_nodes <= limit.get("max_nodes", first.trees_.n_nodes)
    for form in ("onnx", "coreml", "cpp", "python"):
        small.export().save_model(tmp_path / f"model.{form}", format=form)
        assert (tmp_path / f"model.{form}").stat().st_size


def test_the_first_symmetric_split_is_the_one_that_a_plain_search_finds():
    model = catboost.CatBoostRegressor(20, depth=1, verbose=0, allow_writing_files=False)
    model.fit(X, 3 * (X[:, 2] > 0.45) + X[:, 0] / 10)
    (tree,) = regrown(model, X, max_nodes=3).trees_
    assert tree.feature[0] == 2 and 0.4 < tree.threshold[0] < 0.5
