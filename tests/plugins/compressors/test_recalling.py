"""Labels that move towards the targets which a regression forest remembers."""

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor, RandomForestRegressor

from ensprune_core import predict_trees, prune, resolve
from ensprune_plugins.compressors.recalling import towards_remembered


def steps_of(model, X, adapter="sklearn-forest"):
    trees = resolve(adapter, "adapter").to_trees(model)
    return towards_remembered(
        trees, predict_trees(trees, X, leaves=True).T, predict_trees(trees, X, raw=True)
    )


def problem(noise, n_rows=400):
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, 3))
    return X, np.sin(5 * X[:, 0]) + X[:, 1] + noise * rng.normal(size=n_rows)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-12, 0), (1, 1e4)])
def test_training_rows_go_halfway_to_their_targets_in_any_unit(scale, offset):
    X, y = problem(noise=0.1)
    forest = RandomForestRegressor(200, random_state=0).fit(X, y)
    expected = scale * (y - forest.predict(X)) / 2
    for tree in forest:
        tree.tree_.value[:] = scale * tree.tree_.value + offset
    assert steps_of(forest, X)[:, 0] == pytest.approx(expected, rel=0.05, abs=1e-9 * scale)


def test_each_target_is_trusted_as_far_as_the_forest_explains_it():
    X, y = problem(noise=0.1)
    Y = np.column_stack([y, 0.3 * np.random.default_rng(1).normal(size=len(y))])
    forest = RandomForestRegressor(200, random_state=0).fit(X, Y)
    steps = steps_of(forest, X)
    assert steps[:, 0] == pytest.approx((Y - forest.predict(X))[:, 0] / 2, rel=0.1)
    assert not steps[:, 1].any()


@pytest.mark.parametrize(
    "forest",
    [RandomForestRegressor(50, min_samples_leaf=5), ExtraTreesRegressor(50)],
    ids=["remembers nothing", "predicts its targets already"],
)
def test_labels_stay_where_there_is_nothing_to_gain(forest):
    X, y = problem(noise=0.1)
    assert steps_of(forest.set_params(random_state=0).fit(X, y), X) == pytest.approx(0)


def test_a_boosters_labels_stay():
    X, y = problem(noise=0.1)
    booster = GradientBoostingRegressor(n_estimators=1, learning_rate=1).fit(X, y)
    assert not steps_of(booster, X, "sklearn-gradient-boosting").any()


def test_unseen_rows_are_not_pulled_towards_a_common_target():
    """Most trees say 0 for many new rows, although the mean there is above 0."""
    X, y = problem(noise=0.2, n_rows=800)
    forest = RandomForestRegressor(50, random_state=0).fit(X[:400], (y[:400] - 1).clip(0))
    is_zero = np.array([tree.predict(X[400:]) == 0 for tree in forest]).mean(axis=0) > 0.5
    halfway_to_zero = forest.predict(X[400:])[is_zero].sum() / 2
    assert np.abs(steps_of(forest, X[400:])).sum() < halfway_to_zero / 4


def test_regrown_trees_fit_repeated_rows_better_than_the_forest():
    X, y = problem(noise=0.1, n_rows=150)
    forest = RandomForestRegressor(64, random_state=0).fit(X, y)
    small = prune(forest, X, method="regrow(rows=5000)", size=8, random_state=0)
    assert small.score(X, y) > forest.score(X, y)
