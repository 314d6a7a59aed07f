import pickle
import warnings

import numpy as np
import pytest
from helpers import random_labels, random_outputs, table
from sklearn import ensemble as e
from sklearn.naive_bayes import GaussianNB

from ensprune_core import (
    EnspruneError,
    EnspruneWarning,
    PoolOutputs,
    PrunedClassifier,
    curve,
    prune,
    select,
)
from ensprune_core.selection.paired import paired_bound

X, Y, X_NEW, Y_NEW = table(3, 600)
FOREST = e.RandomForestClassifier(32, random_state=0).fit(X, Y)
METHODS = ["distil(rows=2000)", "leaf-refinement(epochs=2)", "reduce-error", "divp(budget=20)"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("limit", [130, 700])
def test_a_node_budget_is_never_exceeded(method, limit):
    small = prune(FOREST, X_NEW, Y_NEW, method, max_nodes=limit, random_state=0)
    assert sum(tree.tree_.node_count for tree in small.export()) <= limit


@pytest.mark.parametrize("method", METHODS[:3])
@pytest.mark.parametrize(
    "pool",
    [FOREST, e.HistGradientBoostingClassifier(max_iter=20).fit(X, Y)],
    ids=["forest", "boosting"],
)
def test_a_byte_budget_is_nearly_filled_and_never_exceeded(pool, method):
    limit = len(pickle.dumps(pool)) // 3
    small = prune(pool, X_NEW, Y_NEW, method, max_bytes=limit, random_state=0)
    assert limit / 2 < len(pickle.dumps(small.export())) <= limit


def test_a_node_budget_buys_more_trees_cut_shallower():
    small = prune(FOREST, X, max_nodes=4 * FOREST[0].tree_.node_count, random_state=0)
    assert (
        len(small.selection_) >= 8 and small.score(X_NEW, Y_NEW) > FOREST.score(X_NEW, Y_NEW) - 0.04
    )


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("method", ["auto", "reduce-error", "gasen(budget=100)", "omp"])
def test_a_cost_budget_is_never_exceeded(method, seed):
    costs = np.random.default_rng(seed).lognormal(size=9)
    found = select(
        random_outputs(seed).adding(costs=costs), method, max_cost=costs.sum() / 4, random_state=0
    )
    assert costs[found.indices].sum() <= costs.sum() / 4


@pytest.mark.parametrize(("errors", "expected"), [(98, [1]), (20, [0])])
@pytest.mark.parametrize("method", ["auto", "reduce-error"])
def test_a_member_that_costs_a_hundred_times_more_must_be_much_better(method, errors, expected):
    y = np.arange(1000) % 2
    outputs = PoolOutputs.from_labels(
        [y ^ (np.arange(1000) < errors), y ^ (np.arange(1000) < 100)], y, costs=[100, 1]
    )
    assert select(outputs, method, 1, max_cost=150).indices.tolist() == expected


@pytest.mark.parametrize("method", ["distil(rows=2000)", "reduce-error"])
def test_costs_in_tenths_fit_as_they_do_in_whole_numbers(method):
    whole, tenths = (
        prune(FOREST, X_NEW, Y_NEW, method, costs=[each] * 32, max_cost=limit, random_state=0)
        for each, limit in [(1, 3), (0.1, 0.3)]
    )
    assert len(tenths.selection_) == 3
    assert tenths.selection_.indices.tolist() == whole.selection_.indices.tolist()


def test_costs_for_a_fitted_pool_are_given_or_timed(monkeypatch):
    costs = np.where(np.arange(32) % 2, 100.0, 1.0)
    assert (
        costs[
            prune(FOREST, X, max_cost=105, costs=costs, size=5, random_state=0).selection_.indices
        ].tolist()
        == [1] * 5
    )

    class Clock:
        now = 0
        perf_counter = classmethod(lambda cls: cls.now)

    class Slow(GaussianNB):
        def predict_proba(self, X):
            Clock.now += 9
            return super().predict_proba(X)

    monkeypatch.setattr("ensprune_core.selection.costs.time", Clock)
    members = [Slow().fit(X, Y), GaussianNB(var_smoothing=5).fit(X, Y)]
    assert prune(
        members, X_NEW, Y_NEW, max_cost=1, costs="latency"
    ).selection_.indices.tolist() == [1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_nodes": 5, "method": "top-k"}, "Raise the budget"),
        ({"max_bytes": 100}, "Raise max_bytes"),
        ({"max_cost": 1}, "needs costs"),
        ({"max_nodes": -1}, "above 0"),
        ({"costs": [1]}, r"costs must have shape \(32,\)"),
        ({"reference": "best"}, "Pass one as well"),
    ],
)
def test_an_impossible_budget_is_explained(options, message):
    with pytest.raises(EnspruneError, match=message):
        prune(FOREST, X_NEW, Y_NEW, **options)


@pytest.mark.parametrize(
    ("rows", "worse", "better"),
    [(700, 0.005, 0), (2000, 0.015, 0.01), (5000, 0.045, 0.04), (300, 0.1, 0.05)],
)
def test_the_paired_bound_covers_the_true_gap(rows, worse, better):
    draws = np.random.default_rng(0).multinomial(rows, [worse, better, 1 - worse - better], 1500)
    bounds = np.array([paired_bound(w, b, rows, 0.95) for w, b, _ in draws.tolist()])
    assert np.mean(bounds < worse - better) <= 0.055
    assert np.median(bounds) - (worse - better) < 3 * np.sqrt((worse + better) / rows)


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.long
def test_the_stated_confidence_holds_for_the_whole_rule(task):
    """Against a population whose true losses are known."""
    rng = np.random.default_rng(0)
    if task == "classification":
        population, tolerance = PoolOutputs.from_labels(*random_labels(0, 24, 40_000)), 0.03
    else:
        y = rng.normal(size=40_000)
        population, tolerance = (
            PoolOutputs.from_values(
                y + rng.standard_t(5, 40_000) / 3 + rng.normal(size=(24, 40_000)) / 2, y
            ),
            0.03,
        )

    def loss(members):
        if task == "regression":
            return np.mean((population.values[members].mean(axis=0) - y) ** 2) / y.var()
        return np.mean(
            np.eye(3, dtype=np.uint8)[population.labels[members]].sum(axis=0).argmax(axis=1)
            != population.y
        )

    full = loss(np.arange(24))
    with warnings.catch_warnings(action="ignore"):
        found = [
            select(
                population.rows(rng.integers(40_000, size=2400)),
                "top-k",
                tolerance=tolerance,
                confidence=0.8,
                random_state=0,
            )
            for _ in range(40)
        ]
    assert np.mean([loss(s.indices) - full > tolerance for s in found]) <= 0.2
    assert np.mean([len(s) for s in found]) < 18


def test_too_few_rows_are_said_to_be_too_few():
    with pytest.warns(EnspruneWarning, match="too few to tell"):
        small = prune(
            FOREST, X_NEW[:24], Y_NEW[:24], "early-stopping", tolerance=0.1, random_state=0
        )
    assert len(small.selection_) == 32 and not small.selection_.details["tolerance"]["met"]
    with pytest.raises(EnspruneError, match="no member has seen"):
        prune(FOREST, X, Y, validation="oob", tolerance=0.1)


def test_a_tolerance_holds_rows_out_of_training():
    X, y, _, _ = table(2, 4000)
    model = PrunedClassifier(
        "random-forest(size=16)", "distil(rows=4000)", tolerance=0.08, random_state=0
    ).fit(X, y)
    details = model.selection_.details
    assert (
        details["validation"] == "hold-out of 25%"
        and details["tolerance"]["met"]
        and len(model.selection_) <= 8
    )


def test_auto_uses_a_tolerance_where_rows_allow():
    y = np.arange(9000) % 2
    outputs = PoolOutputs.from_labels(y ^ (np.random.default_rng(0).random((20, 9000)) < 0.05), y)
    assert select(outputs, random_state=0).details["tolerance"]["tolerance"] == 0.005
    assert "tolerance" not in select(outputs.rows(slice(900)), random_state=0).details


def test_the_curve_scores_each_size_beside_the_baselines():
    frame = curve(
        FOREST, X_NEW[:150], Y_NEW[:150], "reduce-error", [2, 8], test=(X_NEW[150:], Y_NEW[150:])
    )

    def score(method, size):
        return prune(FOREST, X_NEW[:150], Y_NEW[:150], method, size).score(X_NEW[150:], Y_NEW[150:])

    expected = [
        [
            k,
            score("reduce-error", k),
            score("early-stopping", k),
            FOREST.score(X_NEW[150:], Y_NEW[150:]),
        ]
        for k in (2, 8)
    ]
    assert frame[["size", "pruned", "first_k", "full"]].to_numpy() == pytest.approx(
        np.array(expected)
    )
    assert curve(random_outputs(0, members=8))["size"].tolist() == [1, 2, 4]


@pytest.mark.long
def test_on_random_labels_nothing_is_gained():
    rng, gains = np.random.default_rng(0), []
    for seed in range(25):
        outputs = PoolOutputs.from_labels(
            rng.integers(2, size=(60, 400)), rng.integers(2, size=400)
        )
        row = curve(outputs, sizes=[9], random_state=seed).iloc[0]
        gains.append(row["pruned"] - row["first_k"])
    assert abs(np.mean(gains)) < 0.035


def test_members_that_add_up_fit_a_budget_that_the_best_one_exceeds():
    parts = np.random.default_rng(0).normal(size=(3, 200)) * [[5], [2], [1]]
    outputs = PoolOutputs.from_scores(parts, parts.sum(axis=0), costs=[9, 3, 3])
    assert select(outputs, max_cost=4).indices.tolist() == [1]
