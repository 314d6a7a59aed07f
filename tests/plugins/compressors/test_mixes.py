"""How far a regrown classifier leans on the real rows."""

import numpy as np
import pytest
from sklearn import ensemble as e

from ensprune_core import prune, resolve
from ensprune_plugins.compressors.mixes import Mix, adapted, mix_for
from ensprune_plugins.compressors.recalling import recalled, trust_in_classes


def problem(flipped, n_rows=2000, cut=0.5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, 3))
    return X, (X[:, 0] > cut) ^ (rng.random(n_rows) < flipped)


def trees_of(model):
    name = "sklearn-forest" if hasattr(model, "bootstrap") else "sklearn-histogram-boosting"
    return resolve(name, "adapter").to_trees(model)


@pytest.mark.parametrize(("n_wrong", "trust"), [(0, 1), (6, 1), (9, 0.5), (12, 0), (40, 0)])
def test_trust_falls_with_the_rows_that_only_the_trees_which_saw_them_get_right(n_wrong, trust):
    winning = np.where(np.arange(100) < n_wrong, 0.7, 0.9)
    assert trust_in_classes(np.column_stack([winning, 1 - winning])) == pytest.approx(trust)


def test_trust_follows_scikit_learns_out_of_bag_error():
    X, y = problem(flipped=0.09)
    forest = e.RandomForestClassifier(200, oob_score=True, random_state=0).fit(X, y)
    error = 0.12 - 0.06 * trust_in_classes(forest.predict_proba(X))
    assert 0.07 < 1 - forest.oob_score_ < 0.11
    assert error == pytest.approx(1 - forest.oob_score_, abs=0.01)


def test_a_forest_without_a_bootstrap_does_not_pass_noise_off_as_clean():
    X, y = problem(flipped=0.3, n_rows=300)
    forest = e.ExtraTreesClassifier(20, random_state=0).fit(X, y)
    assert trust_in_classes(forest.predict_proba(X)) == 0.5


@pytest.mark.parametrize(("flipped", "expected"), [(0.03, (0.5, 0.28)), (0.2, (0.2, 0.05))])
def test_noisy_rows_count_for_less(flipped, expected):
    X, y = problem(flipped)
    trees = trees_of(forest := e.RandomForestClassifier(64, random_state=0).fit(X, y))
    mix = adapted(mix_for(trees, summed=True, full_size=False), trees, forest.predict_proba(X))
    assert (mix.real_weight, mix.inherited) == pytest.approx(expected)


@pytest.mark.parametrize(("cut", "recalls"), [(0.8, True), (0.95, False)])
def test_the_small_probabilities_of_a_rare_class_are_left_alone(cut, recalls):
    X, y = problem(flipped=0, cut=cut)
    trees = trees_of(booster := e.HistGradientBoostingClassifier(max_iter=20).fit(X, y))
    scores = booster.decision_function(X)[:, None]
    mix = adapted(mix_for(trees, summed=True, full_size=False), trees, scores)
    assert mix == (Mix(0.15, 0.4, 0.1, recalls=True, sharpening=1.5) if recalls else Mix(0.15, 0.4))


def test_recalling_cubes_a_forests_odds_and_squares_a_boosters():
    X, y = problem(flipped=0, n_rows=50)
    forest = trees_of(e.RandomForestClassifier(2).fit(X, y))
    booster = trees_of(e.HistGradientBoostingClassifier(max_iter=2).fit(X, y))
    assert recalled(forest, [], np.array([[1 / 3, 2 / 3]]))[0] == pytest.approx([1 / 9, 8 / 9])
    assert np.exp(recalled(booster, [], np.log([[3.0]]))) == pytest.approx(9)


@pytest.mark.parametrize(
    "model",
    [
        e.RandomForestClassifier(64, min_samples_leaf=30, random_state=0),
        e.HistGradientBoostingClassifier(max_iter=60, learning_rate=0.05, min_samples_leaf=60),
    ],
    ids=["forest", "booster"],
)
def test_sharpened_labels_leave_the_model_no_surer_than_it_was(model):
    (X, y), (X_new, _) = problem(flipped=0.25), problem(flipped=0, seed=1)
    method = "regrow(rows=6000, form=additive)"
    small = prune(model.fit(X, y), X, method=method, max_nodes=150, random_state=0)
    sure, full = (m.predict_proba(X_new).max(axis=1).mean() for m in (small, model))
    assert sure == pytest.approx(full, abs=0.02)
