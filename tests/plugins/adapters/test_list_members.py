"""Members of a list that keep to scikit-learn's conventions only loosely."""

import pickle
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from helpers import same, table
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import LabelEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

from ensprune_core import EnspruneError, NoNativeFormError, prune


@pytest.mark.parametrize("kept", [[0], [0, 1], [1, 2]])
@pytest.mark.parametrize("form", [np.asarray, lambda X: pd.DataFrame(X).add_prefix("x")])
def test_regressors_fitted_on_a_column_export_as_their_mean(form, kept):
    X, y, X_new, _ = table(0)
    X, X_new = form(X.astype(np.float32)), form(X_new.astype(np.float32))
    near = make_pipeline(StandardScaler(), KNeighborsRegressor())
    pool = [own.fit(X, y[:, None]) for own in (LinearRegression(), near, DecisionTreeRegressor())]
    assert [own.predict(X_new).ndim for own in pool] == [2, 2, 1]
    wanted = np.mean([pool[i].predict(X_new).ravel() for i in kept], axis=0)
    small = prune(pool, X_new, selection=kept)
    stored = pickle.dumps(small.export())
    assert b"ensprune" not in stored
    same(pickle.loads(stored).predict(X_new), wanted, 1e-4)
    same(prune(small, X_new, selection=range(len(kept))).predict(X_new), wanted, 1e-4)
    session = onnxruntime.InferenceSession(small.to_onnx(X_new).SerializeToString())
    same(session.run(None, {"X": np.asarray(X_new)})[0].ravel(), wanted, 1e-4)


def votes_of(pool, X):
    each = np.array([np.ravel(member.predict(X)) for member in pool])
    return np.array([np.bincount(row.astype(int)).argmax() for row in each.T])


@pytest.mark.parametrize("classes", [2, 3])
def test_a_hard_vote_on_labels_that_are_floats(classes):
    X, y, X_new, _ = table(classes)
    y = np.unique(y, return_inverse=True)[1].astype(float)
    pool = [own.fit(X, y) for own in (SVC(), GaussianNB(), LogisticRegression())]
    small = prune(pool, X_new, selection=[0, 1, 2])
    for labels in (small.predict(X_new), small.export().predict(X_new)):
        assert labels.dtype == float and (labels == votes_of(pool, X_new)).all()


@pytest.mark.parametrize("is_list", [True, False])
def test_catboosts_column_of_labels_votes_but_is_not_exported(is_list):
    X, y, X_new, _ = table(3)
    y, booster = np.unique(y, return_inverse=True)[1], CatBoostClassifier(5, verbose=0)
    members = [("linear", LogisticRegression()), ("bayes", GaussianNB()), ("booster", booster)]
    vote = VotingClassifier(members, voting="soft").fit(X, y)
    pool = vote.estimators_ if is_list else vote
    small = prune(pool, X_new, selection=[0, 1, 2], fusion="majority")
    assert (small.predict(X_new) == votes_of(vote.estimators_, X_new)).all()
    with pytest.raises(NoNativeFormError, match=r"flat arrays? of the integers"):
        small.export()


class Wrapped:
    """As one writes around a network."""

    def __init__(self, model, change):
        self.model, self.change = model, change
        if hasattr(model, "classes_"):
            self.classes_ = model.classes_.tolist()

    def predict(self, X):
        return np.squeeze(self.model.predict(X))

    def predict_proba(self, X):
        return self.change(self.model.predict_proba(X))


@pytest.mark.parametrize("numbered", [False, True])
def test_classes_in_a_plain_list_and_squeezed_probabilities(numbered):
    X, y, X_new, y_new = table(3)
    y, y_new = (np.unique(own, return_inverse=True)[1] if numbered else own for own in (y, y_new))
    pool = [GaussianNB().fit(X, y), LogisticRegression().fit(X, y)]
    small = prune([Wrapped(own, np.squeeze) for own in pool], X_new, y_new, selection=[0, 1])
    for rows in (X_new, X_new[:1]):
        same(small.predict_proba(rows), np.mean([own.predict_proba(rows) for own in pool], axis=0))


@pytest.mark.parametrize("attributes", [{}, {"output_shape": (None, 1)}, {"n_features_in_": 6}])
def test_a_network_that_gives_a_column_exports_too(attributes):
    X, y, X_new, _ = table(0)
    model = LinearRegression().fit(X, y[:, None])
    small = prune([SimpleNamespace(predict=model.predict, **attributes)], X_new, selection=[0])
    same(small.export().predict(X_new), model.predict(X_new).ravel())


def test_a_squeezed_value():
    X, y, X_new, _ = table(0)
    small = prune([Wrapped(model := LinearRegression().fit(X, y), None)], X_new, selection=[0])
    same(small.predict(X_new[:1]), model.predict(X_new[:1]))


@pytest.mark.parametrize("column", [1, [1]])
def test_the_probability_of_one_class_is_not_taken_for_both(column):
    X, y, X_new, y_new = table(2)
    pool = [Wrapped(GaussianNB().fit(X, y), lambda both: both[:, column])] * 2
    with pytest.raises(EnspruneError, match="a column for each of its 2 classes_"):
        prune(pool, X_new, y_new, size=1)


@pytest.mark.parametrize("estimators", [None, [("a", "drop"), ("b", GaussianNB())]])
def test_a_vote_whose_members_were_set_by_hand(estimators):
    X, y, X_new, y_new = table(3)
    members = [own.fit(X, y) for own in (GaussianNB(), LogisticRegression())]
    vote = VotingClassifier(estimators, voting="soft")
    vote.estimators_, vote.le_, vote.classes_ = members, LabelEncoder().fit(y), np.unique(y)
    best = max(members, key=lambda own: own.score(X_new, y_new))
    small = prune(vote, X_new, y_new, "top-k", 1)
    same(small.export().predict_proba(X), best.predict_proba(X))
