"""A pruned model follows the original on every form of input that the original takes."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars
import pytest
import sklearn
import xgboost
from helpers import is_before, same
from scipy import sparse
from sklearn import ensemble as e
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ensprune_core import EnspruneError, load, predict_trees, prune, save

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 3))
COUNTS = RNG.poisson(np.exp(2 + 0.4 * X[:, 0]))
QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}


def whole(model, rows):
    return prune(model, rows, method="early-stopping", size=1.0)


@pytest.mark.parametrize("loss", ["Poisson", "Tweedie:variance_power=1.5", "RMSEWithUncertainty"])
@pytest.mark.parametrize("cls", [catboost.CatBoost, catboost.CatBoostRegressor])
def test_catboost_predicts_on_the_scale_of_its_own_predict(cls, loss, tmp_path):
    params = {"loss_function": loss, "iterations": 12, "depth": 2, "learning_rate": 0.02} | QUIET
    model = (cls(params) if cls is catboost.CatBoost else cls(**params)).fit(X, COUNTS)
    save(whole(model, X), tmp_path / "model")
    for twin in (whole(model, X), whole(model, X).export(), load(tmp_path / "model")):
        same(twin.predict(X), model.predict(X), 1e-5)
    model.save_model(tmp_path / "model.cbm")
    opened = load(tmp_path / "model.cbm")
    same(whole(opened, X).predict(X), opened.predict(X), 1e-5)
    kind = "RMSEWithUncertainty" if loss.startswith("RMSE") else "Exponent"
    same(opened.predict(X), model.predict(X, prediction_type=kind), 1e-5)


@pytest.mark.parametrize(
    "model",
    [
        e.RandomForestRegressor(16, random_state=0),
        e.BaggingRegressor(n_estimators=16, random_state=0),
        e.GradientBoostingRegressor(n_estimators=60),
    ],
)
def test_a_category_column_of_numbers_is_read_by_value(model):
    months = np.random.default_rng(1).choice([12, 24, 36, 48, 60], size=len(X))
    rows = pd.DataFrame({"months": pd.Categorical(months), "x": X[:, 0]})
    model.fit(rows, months / 12 + X[:, 0])
    small = prune(model, rows, method="regrow(rows=4000)", max_nodes=400, random_state=0)
    fewer = rows[months > 24].assign(months=pd.Categorical(months[months > 24]))
    for twin in (small, small.export()):
        assert twin.score(fewer, model.predict(fewer)) > 0.95
    same(predict_trees(small.trees_, fewer), small.export().predict(fewer))


@pytest.mark.parametrize("dtype", ["i8", "u4", "f4", "f8", object])
@pytest.mark.parametrize("is_bare", [False, True])
def test_lightgbm_rounds_large_integers_as_it_does_itself(dtype, is_bare):
    days = np.random.default_rng(1).integers(1, 29, len(X))
    rows = np.column_stack([20_240_100 + days, days % 3]).astype(dtype)
    model = lightgbm.LGBMRegressor(n_estimators=9, verbose=-1).fit(rows.astype(float), days % 2)
    model = model.booster_ if is_bare else model
    same(whole(model, rows).predict(rows), model.predict(rows))


@pytest.mark.grid
@pytest.mark.parametrize("n_rows", [1, 32, 33, 600])
@pytest.mark.parametrize("change", ["unseen", "text", "reordered", "number as category"])
@pytest.mark.parametrize(
    "model",
    [
        xgboost.XGBRegressor(n_estimators=5, enable_categorical=True),
        lightgbm.LGBMRegressor(n_estimators=5, verbose=-1),
        e.HistGradientBoostingRegressor(max_iter=5),
    ],
    ids=["xgboost", "lightgbm", "histogram"],
)
def test_a_batch_of_any_size_gets_the_librarys_answer_or_its_refusal(model, change, n_rows):
    codes = np.arange(len(X)) % 4
    rows = pd.DataFrame({"town": pd.Categorical.from_codes(codes, list("abcd")), "x": X[:, 0]})
    small = whole(model.fit(rows, codes % 3 + X[:, 0]), rows)
    new = rows.assign(
        **{
            "unseen": {"town": pd.Categorical(["z", *rows["town"][1:]])},
            "text": {"town": rows["town"].astype(object)},
            "reordered": {"town": rows["town"].cat.reorder_categories(list("dcba"))},
            "number as category": {"x": pd.Categorical(codes * 7 - 9)},
        }[change]
    )[:n_rows]
    try:
        expected = model.predict(new)
    except ValueError:
        with pytest.raises(EnspruneError):
            small.predict(new)
    else:
        same(small.predict(new), expected, 1e-5)


@pytest.mark.filterwarnings("ignore:A column-vector y")
@pytest.mark.parametrize("wrap", [MultiOutputRegressor, TransformedTargetRegressor])
def test_a_column_of_targets_stays_a_column(wrap, tmp_path):
    model = wrap(e.RandomForestRegressor(4, random_state=0))
    if wrap is TransformedTargetRegressor:
        model.set_params(transformer=StandardScaler())
    small = prune(model.fit(X, X[:, :1]), X + 0.01, X[:, :1], "top-k", 2)
    save(small, tmp_path / "model")
    for twin in (small, small.export(), load(tmp_path / "model")):
        assert twin.predict(X).shape == model.predict(X).shape == (len(X), 1)


@pytest.mark.skipif(is_before(sklearn, "1.8"), reason="it has no temperature scaling")
@pytest.mark.parametrize("labels", [["yes", "no"], [0, 1]])
def test_temperature_scaling_takes_the_labels_that_it_was_trained_on(labels):
    y = np.array(labels)[(X[:, 0] + np.sin(99 * X[:, 1]) / 4 > 0).astype(int)]
    forest = e.RandomForestClassifier(8, random_state=0)
    model = CalibratedClassifierCV(forest, method="temperature", cv=2).fit(X[:300], y[:300])
    assert prune(model, X[300:], y[300:], "top-k", 3).score(X[300:], y[300:]) > 0.85


@pytest.mark.parametrize("form", [polars.DataFrame, sparse.coo_array])
def test_other_containers_are_exported_and_imitated(form):
    rows = form(X.round(1))
    forest = e.RandomForestRegressor(4, max_depth=3, random_state=0)
    plain = rows.tocsr().astype("f4") if sparse.issparse(rows) else rows
    exec(whole(forest.fit(plain, COUNTS), rows).to_python(rows), module := {})
    same(module["predict"](X.round(1)), forest.predict(plain), 1e-5)
    blend = [forest, LinearRegression().fit(plain, COUNTS)]
    small = prune(blend, rows, method="regrow(rows=3000)", max_nodes=200, random_state=0)
    assert small.score(rows, np.mean([own.predict(plain) for own in blend], axis=0)) > 0.95


def test_nullable_columns_that_pass_through_a_pipeline_are_exported():
    rows = pd.DataFrame({"a": X[:, 0], "b": (9 * X[:, 1]).round(), "c": X[:, 2]}).convert_dtypes()
    steps = make_column_transformer((StandardScaler(), ["a"]), remainder="passthrough")
    forest = e.RandomForestRegressor(3, max_depth=5, random_state=0)
    model = make_pipeline(steps, forest).fit(rows, COUNTS)
    exec(whole(model, rows).to_python(rows), module := {})
    same(module["predict"](rows.to_numpy(float)), model.predict(rows), 1e-5)
