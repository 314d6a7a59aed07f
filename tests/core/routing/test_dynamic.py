"""Dynamic selection."""

import pickle

import numpy as np
import pytest
from helpers import same, table, write_table
from sklearn.ensemble import BaggingClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Perceptron
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ensprune_core import (
    EnspruneError,
    PoolOutputs,
    evaluate,
    fit_policy,
    load,
    resolve,
    route,
    save,
)

X, Y, X_NEW, Y_NEW = table(3, 1200)
X_NEW, X_TEST, Y_NEW, Y_TEST = X_NEW[:300], X_NEW[300:], Y_NEW[:300], Y_NEW[300:]
POOL = BaggingClassifier(Perceptron(), 12, random_state=0).fit(X, Y)


def knora_e(right):
    return right.all(axis=0) if right.all(axis=0).any() else knora_e(right[:-1])


PLAIN = {
    "ola": lambda right: np.eye(right.shape[1])[right.mean(axis=0).argmax()],
    "knora-u": lambda right: right.sum(axis=0),
    "knora-e": knora_e,
    "des-p": lambda right: right.mean(axis=0) > 1 / 3,
}


@pytest.mark.parametrize("name", PLAIN)
def test_a_router_equals_its_definition_and_asks_only_whom_it_chose(name, monkeypatch):
    local = route(POOL, X_NEW, Y_NEW, f"{name}(k=6)")
    right = np.array([POOL.classes_[member.predict(X_NEW)] == Y_NEW for member in POOL]).T
    said, expected, used = np.array([member.predict(X_TEST) for member in POOL]).T, [], []
    for row, labels in zip(X_TEST, said, strict=True):
        weights = PLAIN[name](right[np.argsort(((X_NEW - row) ** 2).sum(axis=1))[:6]]) * 1.0
        weights = weights if weights.any() else np.ones(12)
        expected.append(np.bincount(labels, weights, 3) / weights.sum())
        used.append(weights > 0)
    asked, own = [], Perceptron.predict
    monkeypatch.setattr(Perceptron, "predict", lambda m, X: asked.append(len(X)) or own(m, X))
    same(local.predict_proba(X_TEST), np.array(expected))
    assert sum(asked) == np.sum(used) == local.cost(X_TEST).sum()
    same(local.members_used(X_TEST), np.array(used))


@pytest.mark.parametrize("router", ["meta-des", "knora-u(pruner=reduce-error, size=5)"])
def test_it_beats_a_pool_of_linear_members_and_is_saved_whole(router, tmp_path):
    local = route(POOL, X_NEW, Y_NEW, router, random_state=0)
    scores = evaluate(local, POOL, X_TEST, Y_TEST, "accuracy")
    accuracy, near = scores.loc["accuracy"], KNeighborsClassifier(7).fit(X_NEW, Y_NEW)
    assert accuracy["pruned"] == local.score(X_TEST, Y_TEST) > accuracy["full"]
    assert accuracy["neighbours"] == near.score(X_TEST, Y_TEST)
    assert scores.loc["cost", "pruned"] == pytest.approx(local.cost(X_TEST).mean())
    assert local.cost(X_TEST).max() == len(local.estimators_) == (5 if "size" in router else 12)
    save(local, tmp_path / "local")
    for twin in (load(tmp_path / "local"), pickle.loads(pickle.dumps(local))):
        same(twin.predict_proba(X_TEST), local.predict_proba(X_TEST))


def test_the_search_can_be_replaced():
    stretch = np.geomspace(1, 1000, 6)
    forest = RandomForestClassifier(8, max_depth=3, random_state=0)
    search = make_pipeline(StandardScaler(), NearestNeighbors(metric="manhattan"))
    router = resolve("router:ola").set_params(neighbours=search)
    found = [
        route(forest.fit(X * own, Y), X_NEW * own, Y_NEW, router).members_used(X_TEST * own)
        for own in (1, stretch)
    ]
    assert np.mean(found[0] == found[1]) > 0.99 and not hasattr(search[0], "scale_")


def test_what_cannot_work_is_refused(tmp_path):
    booster, forest = GradientBoostingClassifier(n_estimators=2), RandomForestClassifier(20)
    outputs, local = PoolOutputs.from_labels([Y, Y], Y), route(POOL, X_NEW, Y_NEW, "ola")
    for why, call in {
        "needs y": lambda: route(POOL, X_NEW, router="ola"),
        "boosting rounds": lambda: route(booster.fit(X, Y), X_NEW, Y_NEW, "ola"),
        "trained on these rows": lambda: route(forest.fit(X, Y), X, Y, "ola"),
        "no max_changed": lambda: route(POOL, X_NEW, Y_NEW, "ola", max_cost=2),
        "rows' features": lambda: fit_policy(outputs, router="ola"),
        "whole model": lambda: save(local.policy_, tmp_path / "policy.json"),
        "no rival": lambda: evaluate(local, POOL, X_TEST, Y_TEST, train=(X_TEST, Y_TEST)),
        "row by row": lambda: local.to_onnx(X),
    }.items():
        with pytest.raises(EnspruneError, match=why):
            call()


def test_the_command_shows_the_neighbours_alone(cli):
    write_table("data.csv", rows=400)
    flags = ["--pool", "bagging(size=6)", "--router", "knora-e", "--out", "local.ens"]
    assert "neighbours alone" in cli("route", "data.csv", *flags).out
    assert len(cli("predict", "local.ens", "data.csv").out.splitlines()) == 401


def test_missing_values_need_a_search_that_fills_them():
    X, y, X_new, y_new = table()
    forest = RandomForestClassifier(5, random_state=0).fit(X, y)
    X_new = np.where(np.eye(*X_new.shape), np.nan, X_new)
    with pytest.raises(EnspruneError, match="`neighbours` to a pipeline"):
        route(forest, X_new, y_new, "ola")
    search = make_pipeline(SimpleImputer(), NearestNeighbors())
    local = route(forest, X_new, y_new, resolve("router:ola").set_params(neighbours=search))
    assert local.cost(X_new).tolist() == [1] * len(X_new)
