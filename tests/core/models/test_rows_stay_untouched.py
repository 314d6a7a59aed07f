"""A step that writes into its input gives the results of one that does not, and harms no row."""

import numpy as np
import pandas as pd
import pytest
from helpers import answer, same, table
from sklearn import config_context
from sklearn import ensemble as e
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from ensprune_core import PrunedClassifier, compare, evaluate, prune, resolve, route

pytestmark = [pytest.mark.usefixtures("few_synthetic_rows"), pytest.mark.filterwarnings("error")]


def shifted_in_place(X):
    X += 3
    return X


def shifted(X):
    return X + 3


def forest(step):
    return make_pipeline(FunctionTransformer(step), e.RandomForestClassifier(8, random_state=0))


def members(step):
    linear = make_pipeline(FunctionTransformer(step), LogisticRegression())
    return [("forest", forest(step)), ("bayes", GaussianNB()), ("linear", linear)]


def nested(step):
    calibrated = CalibratedClassifierCV(forest(step), cv=2, ensemble=False)
    return make_pipeline(FunctionTransformer(step), calibrated)


def last_of(kind, **params):
    """Its members share their input, so only the last can write into it without harm."""
    return lambda step: kind(members(step)[1:], **params)


POOLS = {
    "pipeline": forest,
    "list": members,
    "calibrated": nested,
    "threshold": lambda step: TunedThresholdClassifierCV(forest(step), cv=2),
    "bagging": lambda step: e.BaggingClassifier(members(step)[2][1], 4, random_state=0),
    "vote": last_of(e.VotingClassifier, voting="soft"),
    "stack": last_of(e.StackingClassifier),
}


def answers(make, step, form, use):
    """The pools are alike, since all are fitted with the harmless step."""
    X, y, X_new, y_new = table(2)
    pool = make(lambda rows: steps[-1](rows))
    steps = [shifted]
    for model in [own for _, own in pool] if isinstance(pool, list) else [pool]:
        model.fit(form(X), y)
    steps.append(step)
    found = use(pool, rows := form(X_new.copy()), y_new)
    found = found.predict_proba(rows), found.predict(rows)
    same(np.asarray(rows), X_new, 0)
    return found


USES = {
    "one member": lambda pool, X, y: prune(pool, X, y, size=1, random_state=0),
    "new trees": lambda pool, X, y: prune(pool, X, method="regrow", max_nodes=60, random_state=0),
    "route": lambda pool, X, y: route(pool, X, random_state=0),
}


@pytest.mark.grid
@pytest.mark.parametrize("form", [np.array, pd.DataFrame])
@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("pool", POOLS)
def test_a_fitted_pool(pool, use, form):
    plain, found = (answers(POOLS[pool], s, form, USES[use]) for s in (shifted, shifted_in_place))
    same(found[0], plain[0])
    assert (found[1] == plain[1]).all()


def test_exports_and_scores():
    X, y, X_new, y_new = table(2)
    scores = []
    for copy in (True, False):
        trees = e.RandomForestClassifier(8, random_state=0)
        model = make_pipeline(StandardScaler(copy=copy), trees).fit(X.copy(), y)
        small = prune(model, rows := X_new.copy(), size=3, random_state=0)
        scores.append(evaluate(small, model, rows, y_new).loc["log_loss", ["pruned", "full"]])
        assert small.to_c(rows) and small.to_python(rows) and small.to_onnx(rows)
        same(rows, X_new, 0)
    assert scores[0].equals(scores[1])


def test_pools_rivals_and_searches_that_are_fitted_here():
    X, y, X_new, y_new = table(2)
    found = []
    for step in (shifted, shifted_in_place):
        rows, new_rows = X.copy(), X_new.copy()
        model = PrunedClassifier(members(step), size=1, random_state=0).fit(rows, y)
        search = make_pipeline(FunctionTransformer(step), NearestNeighbors())
        router = resolve("router:ola").set_params(neighbours=search)
        local = route(forest(shifted).fit(X, y), new_rows, y_new, router, random_state=0)
        rivals = {"a": members(step)[2][1], "b": GaussianNB()}
        study = compare({"data": (rows, y)}, rivals, pools=forest(step), sizes=2, folds=3)
        found.append(
            np.r_[model.predict_proba(rows)[:, 0], local.predict_proba(rows)[:, 0], study["score"]]
        )
        same(rows, X, 0)
        same(new_rows, X_new, 0)
    same(*found)


@pytest.mark.parametrize("classes", [0, 2])
def test_the_members_of_an_exported_list_do_not_change_one_anothers_rows(classes):
    X, y, X_new, _ = table(classes)
    learner = LogisticRegression if classes else Ridge
    scaled = make_pipeline(StandardScaler(copy=False), learner()).fit(X.copy(), y)
    small = prune([scaled, learner().fit(X, y)], X_new, selection=[0, 1])
    same(answer(small.export(), X_new.copy()), answer(small, X_new))
    assert not scaled[0].copy


def with_product(rows):
    rows["product"] = rows["a"] * rows["b"]
    return rows


class Shifter(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.n_features_in_ = X.shape[1]
        return self

    def transform(self, X):
        return shifted_in_place(X)


@pytest.mark.parametrize("searched", [False, True])
@pytest.mark.parametrize("step", [FunctionTransformer(with_product), Shifter()])
@pytest.mark.parametrize("labels", [None, [0, 1], ["no", "yes"]])
def test_nor_does_a_step_of_the_users_own(labels, step, searched):
    X, y, X_new, _ = table(2 if labels else 0)
    X, X_new = (pd.DataFrame(rows[:, :3], columns=list("abc")) for rows in (X, X_new))
    y = np.take(labels, np.unique(y, return_inverse=True)[1]) if labels else y
    learner = LogisticRegression if labels else Ridge
    first = make_pipeline(step, learner())
    pool = [GridSearchCV(first, {}, cv=2) if searched else first, learner()]
    pool = [member.fit(X.copy(), y) for member in pool]
    native = prune(pool, X_new, selection=[0, 1]).export()
    same(answer(native, X_new.copy()), np.mean([answer(m, X_new.copy()) for m in pool], axis=0))
    with config_context(transform_output="polars"):
        assert type(native.estimators_[0][0].transform(X_new)) is pd.DataFrame
    assert native.n_features_in_ == 3
    assert native.estimators_[1].get_params() == pool[1].get_params()
