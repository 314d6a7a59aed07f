"""A pruned model's own predict, which runs in compiled code."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import xgboost
from helpers import is_before, same, table
from lightgbm import LGBMClassifier
from sklearn import ensemble
from xgboost import XGBClassifier

from ensprune_core import EnspruneError, prune

X, Y, X_NEW, _ = table(2, 3000)


def with_categories(X):
    town = np.array(["Oslo", "Bern", "Zug", None])[np.digitize(X[:, 0], [-1, 0, 2])]
    shop = np.where(X[:, 1] > 0, 30, 10)
    return pd.DataFrame(
        {
            "town": pd.Categorical(town),
            "x": X[:, 2],
            "shop": pd.Categorical(shop),
            "ok": X[:, 3] > 0,
        }
    )


@pytest.mark.parametrize("rows", [1, 20, 1500])
@pytest.mark.parametrize(
    "model",
    [
        LGBMClassifier(n_estimators=9, verbose=-1),
        XGBClassifier(n_estimators=9, enable_categorical=True),
        ensemble.HistGradientBoostingClassifier(max_iter=9),
    ],
    ids=["lightgbm", "xgboost", "histogram"],
)
def test_a_frame_with_categories_never_reaches_the_library(model, rows, monkeypatch):
    if isinstance(model, XGBClassifier) and is_before(xgboost, "3.1"):
        pytest.skip("this XGBoost goes by a frame's own codes")
    small = prune(model.fit(with_categories(X), Y == "ant"), with_categories(X), selection=range(7))
    frame = with_categories(X_NEW[-rows:])  # A few rows have fewer categories, with other codes.
    expected = small.export().predict_proba(frame)
    small.predict(frame)
    monkeypatch.setattr(type(small._ensemble), "predict", None)
    for given in (frame, frame.iloc[:, ::-1]):
        same(small.predict_proba(given), expected, atol=1e-6)


def test_rows_that_the_library_refuses_are_still_refused():
    small = prune(ensemble.GradientBoostingClassifier(n_estimators=3).fit(X, Y), X, selection=[0])
    for rows in (X[:3, :5], X[0], X[:0], np.where(X > 2, np.nan, X), np.where(X > 2, np.inf, X)):
        with pytest.raises(EnspruneError, match="rejected the data"):
            small.predict(rows)


def test_threads_share_a_model_and_its_pickle_does_not_grow():
    forest = ensemble.RandomForestClassifier(6, random_state=0).fit(X, Y)
    small = prune(forest, X, selection=range(6))
    before, parts = len(pickle.dumps(small)), np.array_split(X_NEW, 300)
    with ThreadPoolExecutor(8) as threads:
        found = np.concatenate(list(threads.map(small.predict, parts)))
    assert found.tolist() == forest.predict(X_NEW).tolist() and len(pickle.dumps(small)) == before
