"""Training rows are recognised although their categories were encoded otherwise in training."""

import copy

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn import ensemble as e
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder

from ensprune_core import EnspruneError, evaluate, prune

pytestmark = pytest.mark.usefixtures("few_synthetic_rows")

QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}


def shops(n_shops, n_rows=2400):
    rng = np.random.default_rng(0)
    shop, X = rng.integers(n_shops, size=n_rows), pd.DataFrame(rng.normal(size=(n_rows, 2)))
    X = X.add_prefix("x").assign(shop=[f"shop {number}" for number in shop])
    return X, X["x0"].to_numpy() + rng.normal(size=n_shops)[shop] + rng.normal(size=n_rows)


def encoded(*steps, **settings):
    columns = TargetEncoder(), ["shop"]
    encoder = make_column_transformer(columns, remainder="passthrough", **settings)
    return make_pipeline(encoder, *steps)


def forest():
    return e.RandomForestClassifier(8, min_samples_leaf=5, random_state=0)


def shouting(X):
    return X.assign(shop=X["shop"].str.upper())


def as_labels(values, n_classes=2):
    return np.array(["low", "middle", "high"])[pd.qcut(values, n_classes, labels=False)]


def is_refused(model, X, y):
    small = prune(model, X, selection=[0])
    try:
        evaluate(small, model, X, y)
    except EnspruneError as error:
        assert "trained on these rows" in str(error)
        return True
    return False


CLASSIFIERS = {
    "forest": encoded(forest()),
    "scaled, in parallel": encoded(StandardScaler(), forest(), n_jobs=2),
    "behind an own step": make_pipeline(FunctionTransformer(shouting), encoded(forest())),
    "vote": e.VotingClassifier([("a", encoded(LogisticRegression())), ("b", encoded(forest()))]),
    "calibrated": CalibratedClassifierCV(encoded(forest()), ensemble=False, cv=2),
    "catboost": CatBoostClassifier(20, cat_features=["shop"], **QUIET),
}
REGRESSORS = {
    "lightgbm": encoded(LGBMRegressor(n_estimators=20, verbose=-1)),
    "other scale": TransformedTargetRegressor(
        encoded(e.RandomForestRegressor(8, min_samples_leaf=5)), transformer=StandardScaler()
    ),
    "catboost": CatBoostRegressor(20, cat_features=["shop"], **QUIET),
}


@pytest.mark.grid
@pytest.mark.parametrize(("n_shops", "n_classes"), [(5, 2), (400, 3)])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_classifiers_own_rows_get_no_score_in_any_order(name, n_shops, n_classes):
    X, values = shops(n_shops)
    y = as_labels(values, n_classes)
    model = copy.deepcopy(CLASSIFIERS[name]).fit(X[:1200], y[:1200])
    assert is_refused(model, X[:1200][::-1], y[:1200][::-1])
    assert not is_refused(model, X[1200:], y[1200:])


@pytest.mark.parametrize("name", REGRESSORS)
def test_nor_does_a_file_of_which_a_regressor_learned_most(name):
    X, y = shops(500)
    model = REGRESSORS[name].fit(X[:1600], y[:1600])
    assert is_refused(model, X[:1600], y[:1600]) and is_refused(model, X[:1800], y[:1800])
    assert not is_refused(model, X[1600:], y[1600:])


def test_catboost_on_categories_alone():
    X, y = shops(300)
    X = X.assign(x0=X["x0"].round(1).astype(str), x1=X["x1"] > 0).astype(str)
    model = CatBoostRegressor(40, cat_features=list(X), **QUIET).fit(X[:1200], y[:1200])
    assert is_refused(model, X[:1200], y[:1200]) and not is_refused(model, X[1200:], y[1200:])


def test_members_are_not_chosen_on_them_and_the_model_stays_as_it_was():
    X, values = shops(400)
    model = encoded(forest()).fit(X, as_labels(values))
    with pytest.raises(EnspruneError, match="trained on these rows"):
        prune(model, X, as_labels(values), "reduce-error", 3)
    assert "transform" not in vars(model[0].transformers_[0][1])


@pytest.mark.parametrize("design", ["stratified", "one winner each", "settled by the category"])
def test_unseen_rows_are_taken_although_their_means_agree_by_design(design):
    X, values = shops(50, 6000)
    y = as_labels(values)
    parts = train_test_split(np.arange(6000), stratify=X["shop"] + y, random_state=0)
    if design == "one winner each":
        X["shop"], y = (np.arange(6000) // 5 % 300).astype(str), np.arange(6000) % 5 == 0
        parts = np.arange(3000), np.arange(3000, 6000)
    elif design == "settled by the category":
        y = X["shop"].to_numpy() < "shop 3"
        parts = [np.flatnonzero(y)[half::2][:900] for half in (0, 1)]
        parts = [np.r_[own, np.flatnonzero(~y)[i::2][:900]] for i, own in enumerate(parts)]
    model = encoded(forest()).fit(X.iloc[parts[0]], y[parts[0]])
    assert not is_refused(model, X.iloc[parts[1]], y[parts[1]])
