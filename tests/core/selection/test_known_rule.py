"""A selection knows its task, classes and fusion rule, and never guesses them from the numbers."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import same, table
from sklearn import ensemble as e
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeRegressor

from ensprune_core import EnspruneError, Selection, load, prune, save

X, Y, X_NEW, Y_NEW = table(2, 600)
Y, Y_NEW = (np.where(y == "ant", 2, 1) for y in (Y, Y_NEW))
POOL = [LogisticRegression().fit(X[i : i + 40], Y[i : i + 40]) for i in range(0, 280, 40)]
SHARES = np.array([member.predict_proba(X) for member in POOL])


def in_every_form(small, folder):
    save(small, folder / "model.ens")
    save(small.selection_, folder / "selection.json")
    models = (small, pickle.loads(pickle.dumps(small)), load(folder / "model.ens"))
    return [*(model.selection_ for model in models), load(folder / "selection.json")]


@pytest.mark.parametrize("fusion", [None, "majority", "product", "stacking", "weighted-average"])
def test_a_pruned_classifiers_selection_predicts_what_it_does(fusion, tmp_path):
    small = prune(POOL, X_NEW, Y_NEW, "top-k", 4, fusion=fusion)
    for selection in in_every_form(small, tmp_path):
        same(selection.predict(SHARES), small.predict(X))
        same(selection.predict_proba(SHARES), small.predict_proba(X))


def test_whole_values_are_averaged_and_adaboost_takes_its_median(tmp_path):
    X, y, X_new, y_new = table(0)
    trees = [DecisionTreeRegressor().fit(X[i::3], y[i::3].round()) for i in range(3)]
    boosted = e.AdaBoostRegressor(n_estimators=7, random_state=0).fit(X, y)
    for pool, members in ((trees, trees), (boosted, boosted.estimators_)):
        small = prune(pool, X_new, y_new, "top-k", 3)
        for selection in in_every_form(small, tmp_path):
            same(selection.predict([m.predict(X_new) for m in members]), small.predict(X_new))


def test_a_boosters_selection_applies_its_link():
    booster = e.GradientBoostingClassifier(n_estimators=6).fit(X, Y)
    small = prune(booster, X, selection=[0, 3])
    scores = [booster.learning_rate * tree.predict(X) for (tree,) in booster.estimators_]
    same(small.selection_.predict_proba(scores), small.predict_proba(X))


def test_named_members_are_matched_by_name():
    small = prune(list(zip("abcdefg", POOL, strict=True)), X_NEW, Y_NEW, "top-k", 3)
    backwards = dict(zip("gfedcba", SHARES[::-1], strict=True))
    same(small.selection_.predict(backwards), small.predict(X))


def test_a_model_that_does_more_than_merge_is_sent_for():
    named = [(f"c{c}", LogisticRegression(C=c)) for c in (1, 2, 3)]
    forest = e.RandomForestClassifier(3, random_state=0)
    for model in (e.StackingClassifier(named), CalibratedClassifierCV(forest, ensemble=False)):
        small = prune(model.fit(X, Y), X_NEW, Y_NEW, "top-k", 2)
        with pytest.raises(EnspruneError, match="does more than merge"):
            small.selection_.predict(SHARES[:3])


def test_a_bare_selection_asks_where_the_readings_differ():
    bare, whole, shares = Selection([0, 1, 2]), [[1, 2], [1, 5], [4, 5]], [[0.2], [0.4], [0.9]]
    for given in (whole, shares):
        with pytest.raises(EnspruneError, match="does not record its task"):
            bare.predict(given)
    assert bare.predict(whole, task="classification").tolist() == [1, 5]
    assert bare.predict(whole, task="regression") == pytest.approx([2, 4])
    assert bare.predict(whole, task="regression", fusion="median").tolist() == [1, 5]
    assert bare.predict([[0.2], [0.6], [0.9]], classes=["no", "yes"]).tolist() == ["yes"]
    with pytest.raises(EnspruneError, match="does not record its classes"):
        bare.predict(SHARES[:3])
    same(bare.predict_proba(SHARES[:3]), SHARES[:3].mean(axis=0))
    same(bare.predict(SHARES[:3], classes=[1, 2]), 1 + SHARES[:3].mean(axis=0).argmax(axis=1))


def test_a_bare_selection_answers_where_there_is_one_reading():
    bare = Selection([0, 1, 2])
    assert bare.predict([["a"], ["b"], ["b"]]).tolist() == ["b"]
    assert bare.predict([[1.5], [2.5], [5.0]]) == pytest.approx([3])
    assert bare.predict([[7, 3]] * 3).tolist() == [7, 3]


def test_the_command_asks_too(cli):
    save(Selection([0, 1, 2]), "bare.json")
    pd.DataFrame({"a": [1, 2], "b": [1, 5], "c": [4, 5]}).to_csv("rows.csv", index=False)
    assert "--task" in cli("predict", "bare.json", "rows.csv", status=2).err
    printed = cli("predict", "bare.json", "rows.csv", "--classes", "1,2,4,5").out
    assert printed.split() == ["prediction", "1", "5"]
