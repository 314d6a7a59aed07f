"""A list of boosters without scikit-learn's interface, as people keep the models of their folds."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from helpers import table
from sklearn.datasets import make_classification
from sklearn.ensemble import VotingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from ensprune_core import EnspruneError, NoNativeFormError, load, prune, save


def by_lightgbm(X, y, classes):
    objective = {0: "regression", 2: "binary", 3: "multiclass"}[classes]
    settings = {"objective": objective, "num_class": 3 if classes == 3 else 1, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(X, y), 6)
    return booster, booster.predict


def by_xgboost(X, y, classes):
    objective = {0: "reg:squarederror", 2: "binary:logistic", 3: "multi:softprob"}[classes]
    settings = {"objective": objective, "max_depth": 3} | ({"num_class": 3} if classes == 3 else {})
    booster = xgboost.train(settings, xgboost.DMatrix(X, y), 6)
    return booster, lambda X: booster.predict(xgboost.DMatrix(X))


def by_catboost(X, y, classes):
    loss = {0: "RMSE", 2: "Logloss", 3: "MultiClass"}[classes]
    settings = {"loss_function": loss, "iterations": 6, "depth": 3, "allow_writing_files": False}
    booster = catboost.CatBoost(settings).fit(X, y, verbose=0)
    return booster, lambda X: booster.predict(X, "Probability" if classes else "RawFormulaVal")


def folds(train, classes):
    X, y = make_classification(900, 6, n_informative=4, n_classes=classes or 3, random_state=0)
    trained = [train(X[start:600], y[start:600], classes) for start in (0, 100, 200)]
    return *map(list, zip(*trained, strict=True)), X, y


def widened(prediction):
    return np.c_[1 - prediction, prediction] if prediction.ndim == 1 else prediction


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("train", [by_lightgbm, by_xgboost, by_catboost])
def test_the_kept_boosters_predict_their_mean(train, classes, tmp_path):
    boosters, answers, X, y = folds(train, classes)
    save(prune(boosters, X[600:], y[600:], "top-k", 2), tmp_path / "two.ens")
    small = load(tmp_path / "two.ens")
    mean = np.mean([answers[i](X) for i in small.selection_.indices], axis=0)
    if classes:
        np.testing.assert_allclose(small.predict_proba(X), widened(mean), atol=1e-6)
        assert small.predict(X).tolist() == widened(mean).argmax(axis=1).tolist()
    else:
        np.testing.assert_allclose(small.predict(X), mean, atol=1e-6)
    if classes or train is by_xgboost:
        assert [type(own) for own in small.export()] == [type(boosters[0])] * 2
    else:
        assert isinstance(small.export(), VotingRegressor)
        np.testing.assert_allclose(small.export().predict(X), mean)


def test_they_mix_with_estimators_and_go_into_onnx():
    import onnxruntime

    (booster, *_), (answer, *_), X, y = folds(by_xgboost, 2)
    linear = LogisticRegression().fit(X[:600], y[:600])
    small = prune([booster, linear], X[600:], selection=[0, 1])
    mean = (widened(answer(X)) + linear.predict_proba(X)) / 2
    np.testing.assert_allclose(small.predict_proba(X), mean, atol=1e-6)
    session = onnxruntime.InferenceSession(small.to_onnx(X).SerializeToString())
    np.testing.assert_allclose(session.run(None, {"X": X.astype("f4")})[1], mean, atol=1e-5)


def test_a_list_is_no_native_form_of_a_vote():
    boosters, answers, X, y = folds(by_lightgbm, 2)
    small = prune(boosters, X[600:], y[600:], selection=[0, 1, 2], fusion="majority")
    assert small.predict(X).tolist() == (sum(own(X) > 0.5 for own in answers) > 1).tolist()
    with pytest.raises(NoNativeFormError):
        small.export()


def test_their_training_rows_are_recognised():
    boosters, _, X, y = folds(by_lightgbm, 2)
    with pytest.raises(EnspruneError, match="train"):
        prune(boosters, X[:600], y[:600], "reduce-error", 2)


@pytest.mark.filterwarnings("ignore:.*dart")
def test_a_booster_that_cannot_be_pruned_can_be_a_member():
    X, y = make_classification(300, random_state=0)
    linear = {"objective": "binary", "linear_tree": True, "verbose": -1}
    dart = {"objective": "binary:logistic", "booster": "dart"}
    rows = xgboost.DMatrix(X, y)
    boosters = [lightgbm.train(linear, lightgbm.Dataset(X, y), 4), xgboost.train(dart, rows, 4)]
    mean = (boosters[0].predict(X) + boosters[1].predict(rows)) / 2
    small = prune(boosters, X, selection=[0, 1])
    np.testing.assert_allclose(small.predict_proba(X)[:, 1], mean, atol=1e-6)


@pytest.mark.parametrize("is_bare", [False, True])
def test_a_member_that_takes_its_columns_in_another_order_is_refused(is_bare):
    X, y, X_new, y_new = table(2)
    y, y_new = 1 * (y == y[0]), 1 * (y_new == y[0])
    X, X_new = (pd.DataFrame(rows).add_prefix("x ") for rows in (X, X_new))
    one, other = (
        lightgbm.LGBMClassifier(n_estimators=3, verbose=-1).fit(rows, y)
        for rows in (X, X.iloc[:, ::-1])
    )
    with pytest.raises(EnspruneError, match="m1 was fitted on other columns"):
        prune([one, other.booster_ if is_bare else other], X_new, y_new, size=1)
    renamed = X.rename(columns={"x 0": "x [0]"})  # LightGBM takes no such name.
    small = prune([one, GaussianNB().fit(renamed, y)], renamed, selection=[0, 1])
    assert small.predict(renamed).shape == y.shape


@pytest.mark.parametrize("is_bare", [False, True])
def test_a_booster_on_encoded_labels_does_not_join_members_on_the_real_ones(is_bare):
    X, y = make_classification(200, 6, n_informative=4, n_classes=3, random_state=0)
    booster = xgboost.XGBClassifier(n_estimators=2, n_jobs=1).fit(X, y)
    booster = booster.get_booster() if is_bare else booster
    with pytest.raises(EnspruneError, match=r"m0 has the classes \[0, 1, 2\]"):
        prune([booster, GaussianNB().fit(X, y + 1)], X, selection=[0])
    knows_more = GaussianNB().fit(X, np.r_[y[:-5], [3] * 5])
    assert len(prune([booster, knows_more], X, selection=[0, 1]).classes_) == 4


@pytest.mark.parametrize("as_vote", [False, True])
def test_regressors_of_all_three_libraries_make_one_pool(as_vote, tmp_path):
    X, y, X_new, y_new = table(0)
    members = [
        ("cat", catboost.CatBoostRegressor(4, verbose=0, allow_writing_files=False)),
        ("light", lightgbm.LGBMRegressor(n_estimators=4, verbose=-1)),
        ("xgb", xgboost.XGBRegressor(n_estimators=4, n_jobs=1)),
    ]
    expected = np.mean([member.fit(X, y).predict(X_new) for _, member in members], axis=0)
    pool = VotingRegressor(members).fit(X, y) if as_vote else members
    save(prune(pool, X_new, y_new, "top-k", 3), tmp_path / "m")
    assert load(tmp_path / "m").export().predict(X_new) == pytest.approx(expected, abs=1e-5)
