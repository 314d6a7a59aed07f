"""Targets of unlike scale count alike, as they do in scikit-learn's `score`."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.ensemble import RandomForestRegressor

from ensprune_core import evaluate, prune
from ensprune_core.values.targets import variances

rng = np.random.default_rng(0)
X = rng.normal(size=(2400, 4))
Y = np.c_[np.sin(2 * X[:, 0]) + X[:, 1], 1000 * (X[:, 2] + X[:, 0]) + 1e5]
Y += 0.2 * Y.std(axis=0) * rng.normal(size=Y.shape)
TRAIN, NEW, TEST = slice(800), slice(800, 1600), slice(1600, None)


@pytest.fixture(scope="module")
def forest():
    return RandomForestRegressor(40, max_features=2, random_state=0).fit(X[TRAIN], Y[TRAIN])


def test_each_metric_is_that_of_scikit_learn(forest):
    small, weights = prune(forest, X[NEW], selection=[3, 5]), 1 + np.arange(800) % 3
    wanted = {
        "r2": metrics.r2_score,
        "explained_variance": metrics.explained_variance_score,
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
    }
    usual = evaluate(small, forest, X[TEST], Y[TEST], sample_weight=weights)
    named = evaluate(small, forest, X[TEST], Y[TEST], list(wanted), sample_weight=weights)
    assert usual.loc["r2", "pruned"] == pytest.approx(small.score(X[TEST], Y[TEST], weights))
    for name, function in wanted.items():
        expected = function(Y[TEST], small.predict(X[TEST]), sample_weight=weights)
        assert named.loc[name, "pruned"] == pytest.approx(expected)


def test_a_tolerance_holds_though_only_the_small_target_loses():
    y = np.c_[Y[:, 0], 1000 * (X[:, 2] > 0)]
    forest = RandomForestRegressor(40, random_state=0).fit(X[TRAIN], y[TRAIN])
    small = prune(forest, X[NEW], y[NEW], "early-stopping", tolerance=0.03, random_state=0)
    one = prune(forest, X[NEW], selection=[0])
    own, least, full = (model.score(X[TEST], y[TEST]) for model in (small, one, forest))
    assert len(small.selection_) < 40 and full - own < 0.03 < full - least


def test_members_are_chosen_for_all_targets(forest):
    scores = [tree.score(X[NEW], Y[NEW]) for tree in forest]
    errors = [metrics.mean_squared_error(Y[NEW], tree.predict(X[NEW])) for tree in forest]
    assert np.argmax(scores) != np.argmin(errors)
    assert prune(forest, X[NEW], Y[NEW], "top-k", 1).selection_.indices == [np.argmax(scores)]


def test_new_trees_serve_the_small_target_too(forest):
    small = prune(forest, X[TRAIN], method="regrow(rows=5000)", max_nodes=400, random_state=0)
    own, full = (
        metrics.r2_score(Y[TEST], model.predict(X[TEST]), multioutput="raw_values")
        for model in (small, forest)
    )
    assert (own > full - 0.05).all()


def test_labels_and_constant_targets_share_a_scale():
    labels = np.array([[1, 1], [0, 1], [0, 0], [0, 0]])
    assert variances(labels) == pytest.approx([7 / 32, 7 / 32])
    assert variances(np.array([[0, 0.1 + 0.2], [4, 0.3]])) == pytest.approx([4, 2])
