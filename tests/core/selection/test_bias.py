"""The default keeps a bias that a pool has on purpose, and no other."""

import numpy as np
import pytest
from sklearn import ensemble as e
from sklearn.datasets import make_classification
from sklearn.linear_model import LinearRegression
from sklearn.metrics import recall_score
from sklearn.tree import DecisionTreeClassifier

from ensprune_core import PoolOutputs, prune, route, select
from ensprune_core.selection.bias import is_biased, weights_keeping_bias


@pytest.mark.parametrize(("odds", "expected"), [(1, False), (1.1, False), (3, True), (0.2, False)])
def test_a_classifier_is_biased_if_it_clearly_overrates_the_rarer_class(odds, expected):
    rng = np.random.default_rng(0)
    chance = rng.beta(1, 5, 50_000)
    y = 1 * (rng.random(len(chance)) < chance)
    shares = np.c_[1 - chance, odds * chance] / (1 - chance + odds * chance)[:, None]
    assert is_biased(PoolOutputs.from_labels([y], y), shares) == expected


@pytest.mark.parametrize("rare", [0, 1])
def test_the_weights_are_those_that_the_classes_had_in_training(rare):
    rng = np.random.default_rng(0)
    chance = rng.beta(1, 7, 100_000)
    y = np.where(rng.random(len(chance)) < chance, rare, 1 - rare)
    weighted = 5 * chance / (1 + 4 * chance)
    full = np.c_[1 - weighted, weighted][:, :: 1 if rare else -1]
    weights = weights_keeping_bias(PoolOutputs.from_probabilities([full], y), full, False)
    assert weights[y == rare][0] / weights[y != rare][0] == pytest.approx(5, rel=0.03)


def test_class_weighted_members_keep_their_recall():
    X, y = make_classification(
        9000, 12, n_informative=6, weights=[0.95], class_sep=0.6, flip_y=0.03, random_state=1
    )
    trees = [
        (f"t{depth}", DecisionTreeClassifier(max_depth=depth, class_weight="balanced"))
        for depth in (2, 3, 5, 8, None)
    ]
    trees = [(name, tree.set_params(random_state=0)) for name, tree in trees]
    vote = e.VotingClassifier(trees, voting="soft").fit(X[:3000], y[:3000])
    kept, plain = (
        prune(vote, X[3000:6000], y[3000:6000], size=2, objective=objective, random_state=0)
        for objective in (None, "accuracy")
    )
    full, own, other = (recall_score(y[6000:], m.predict(X[6000:])) for m in (vote, kept, plain))
    assert own > full - 0.03 and other < full - 0.1
    assert "bias" in kept.selection_.details and "bias" not in plain.selection_.details


@pytest.mark.parametrize("limit", [{}, {"max_cost": 2.5}])
def test_a_cascade_of_class_weighted_members_keeps_their_recall(limit):
    X, y = make_classification(
        9000, 12, n_informative=6, weights=[0.85], class_sep=0.6, flip_y=0.03, random_state=2
    )
    members = [
        DecisionTreeClassifier(max_depth=depth, class_weight="balanced", random_state=0)
        for depth in (2, 4, 6)
    ]
    members = [member.fit(X[:3000], y[:3000]) for member in members]
    given = {"X": X[3000:6000], "y": y[3000:6000], "costs": [1, 2, 4], "random_state": 0}
    kept, plain = (route(members, objective=own, **given, **limit) for own in (None, "accuracy"))
    pool = np.mean([member.predict_proba(X[6000:]) for member in members], axis=0).argmax(axis=1)
    full, own, other = (
        recall_score(y[6000:], labels)
        for labels in (pool, kept.predict(X[6000:]), plain.predict(X[6000:]))
    )
    assert own > full - 0.05 and other < full - 0.1
    assert "bias" in kept.policy_.details and "bias" not in plain.policy_.details
    assert kept.cost(X[3000:6000]).mean() <= limit.get("max_cost", 7)


def quantiles(scales):
    """Members that predict these multiples of the ninth decile of a skewed target, with rows."""
    rng = np.random.default_rng(0)
    level = np.exp(0.3 * rng.normal(size=3000))
    y = level * np.exp(0.8 * rng.normal(size=3000))
    X = level[:, None] * np.exp(0.8 * 1.2816) * (1 + 0.02 * rng.normal(size=(3000, len(scales))))
    return [LinearRegression().fit(X, X @ own) for own in np.diag(scales)], X, y


@pytest.mark.parametrize("limit", [{"size": 1}, {"max_cost": 1, "costs": [1] * 5}])
def test_quantile_models_are_not_chosen_for_being_nearest_the_mean(limit):
    def kept(**options):
        given = quantiles([0.7, 0.85, 1, 1.15, 1.3])
        return prune(*given, **limit, **options).selection_.indices.tolist()

    assert kept() == [2]
    assert kept(objective="squared-error") == kept(method="smooth-greedy") == [0]


def test_saved_predictions_are_chosen_by_their_error():
    members, X, y = quantiles([0.7, 0.85, 1, 1.15, 1.3])
    outputs = PoolOutputs.from_values([member.predict(X) for member in members], y)
    assert select(outputs, size=1).indices.tolist() == [0]


def test_a_bias_that_comes_of_bad_members_goes_with_them():
    selection = prune(*quantiles([0.45, 0.5, 0.55, 3, 4]), size=1).selection_
    assert selection.indices.tolist() == [1] and "bias" not in selection.details


@pytest.mark.parametrize(("n_guessing", "is_kept"), [(2, False), (4, True)])
def test_a_few_members_that_guess_do_not_pass_for_class_weights(n_guessing, is_kept):
    rng = np.random.default_rng(0)
    chance = rng.beta(0.5, 3, 5000)
    y = 1 * (rng.random(5000) < chance)
    each = np.array([chance, chance**1.5, chance**2, *rng.uniform(0.3, 1, (n_guessing, 5000))])
    outputs = PoolOutputs.from_probabilities(each, y)
    weights = weights_keeping_bias(outputs, outputs.probabilities.mean(axis=0), boosted=False)
    assert (weights is not None) == is_kept
