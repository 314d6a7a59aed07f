"""Limits in several units, references and curves, which all search or show one front."""

import attrs
import numpy as np
import pytest
from helpers import table
from sklearn import ensemble as e
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from ensprune_core import (
    Budget,
    Compressor,
    EnspruneError,
    PoolOutputs,
    RunContext,
    curve,
    load,
    predict_trees,
    prune,
    resolve,
    save,
    select,
)
from ensprune_core.evaluation.hypervolume import hypervolume
from ensprune_core.report import plot_curve

X, Y, X_NEW, Y_NEW = table(2, 4200)
FOREST = e.RandomForestClassifier(64, max_leaf_nodes=16, random_state=0).fit(X, Y)
NAMES = ["large", "a", "b", "c", "d", "e", "f", "g"]


def answers(accuracy_of_large=0.9, n_rows=6000):
    """One costly member, and seven cheap ones whose errors are independent."""
    rng = np.random.default_rng(0)
    y, accuracies = rng.integers(2, size=n_rows), np.array([accuracy_of_large, *[0.85] * 7])
    labels = np.where(rng.random((8, n_rows)) < accuracies[:, None], y, 1 - y)
    return PoolOutputs.from_labels(labels, y, names=NAMES, costs=[20, *[1] * 7])


@pytest.mark.parametrize(
    ("tight", "loose"),
    [
        ({"max_nodes": 60}, {"size": 60}),
        ({"max_nodes": 60}, {"max_bytes": 10**9}),
        ({"max_nodes": 60}, {"max_cost": 64, "costs": np.ones(64)}),
        ({"size": 4}, {"max_nodes": 10**6}),
        ({"max_bytes": 900, "format": "c"}, {"max_nodes": 10**6}),
    ],
)
def test_a_limit_that_does_not_bind_changes_nothing(tight, loose):
    alone, both = (prune(FOREST, X, random_state=0, **own) for own in (tight, tight | loose))
    assert both.selection_.details["method"] == alone.selection_.details["method"]
    assert both.selection_.has_new_splits
    assert np.array_equal(both.predict_proba(X_NEW), alone.predict_proba(X_NEW))


@pytest.mark.parametrize("method", ["auto", "distil(rows=3000)", "reduce-error"])
@pytest.mark.parametrize(("size", "nodes"), [(2, 40), (3, 62), (1, 200)])
def test_two_limits_that_bind_are_both_kept(method, size, nodes):
    small = prune(FOREST, X_NEW, Y_NEW, method, size, max_nodes=nodes, random_state=0).export()
    assert len(small) <= size and sum(tree.tree_.node_count for tree in small) <= nodes


def test_cheap_members_that_match_the_best_one_replace_it():
    found = select(answers(), tolerance=0.005, reference="best", random_state=0)
    # Three members of 0.85 vote rightly on 0.939 of the rows, and two on 0.85.
    assert found.tolerance_met and found.details["cost"] in (3, 4)
    assert found.details["tolerance"]["reference"] == "large" not in found.details["names"]
    named = select(answers(), tolerance=0.005, reference="large", random_state=0)
    assert named.indices.tolist() == found.indices.tolist()


def test_a_member_that_nothing_cheaper_matches_is_kept_alone():
    found = select(answers(0.9999), tolerance=0.001, reference="best", random_state=0)
    assert found.details["names"] == ["large"] and found.tolerance_met


def test_a_reference_is_a_member_of_a_model_too():
    members = [("bayes", GaussianNB().fit(X, Y)), ("forest", FOREST)]
    small = prune(
        members, X_NEW, Y_NEW, tolerance=0.2, reference="forest", costs=[1, 50], random_state=0
    )
    assert small.selection_.details["names"] == ["bayes"]


@pytest.mark.parametrize(
    ("pool", "reference", "message"),
    [
        (FOREST, "oak", "'full', 'best' or a member's name such as '0'"),
        (e.GradientBoostingClassifier(n_estimators=3).fit(X, Y), "best", "predict nothing alone"),
        (CalibratedClassifierCV(e.RandomForestClassifier(3), cv=2).fit(X, Y), "best", "inside it"),
    ],
)
def test_a_reference_that_cannot_be_is_explained(pool, reference, message):
    with pytest.raises(EnspruneError, match=message):
        prune(pool, X_NEW, Y_NEW, tolerance=0.01, reference=reference)


def test_a_curve_by_cost_names_what_each_budget_buys():
    frame = curve(answers(), by="cost", sizes=[1, 3.5, 7], random_state=0)
    assert frame["cost"].tolist() == frame["size"].tolist() == list(map(len, frame["members"]))
    assert frame["cost"].tolist()[:2] == [1, 3] and "large" not in frame["members"].sum()
    assert frame["pruned"][:2].tolist() == pytest.approx([0.85, 0.939], abs=0.025)
    assert frame["first_k"].tolist() == pytest.approx([0.9] * 3, abs=0.02)
    assert plot_curve(frame).get_xlabel() == "cost"
    assert curve(answers(), by="cost", random_state=0)["cost"].between(1, 27 / 2).all()


def test_a_curve_by_nodes_stays_within_each_limit():
    frame = curve(FOREST, X_NEW, Y_NEW, "reduce-error", [40, 100], by="nodes", random_state=0)
    assert frame[["nodes", "size"]].to_numpy().tolist() == [[31, 1], [93, 3]]
    with pytest.raises(EnspruneError, match="by must be one of"):
        curve(answers(), by="price")


def test_the_command_names_the_kept_members_and_their_cost(cli):
    outputs = answers(n_rows=600)
    np.savez("all.npz", labels=outputs.labels, y=outputs.y, names=NAMES, costs=[2000, *[111] * 7])
    printed = cli("prune", "--predictions", "all.npz", "--max-cost", 340, "--out", "kept.json").out
    kept = ", ".join(NAMES[i] for i in load("kept.json").indices)
    assert f"Kept: {kept}. Together they cost 333, and the full pool 2777." in printed


def test_the_members_of_a_stack_are_timed():
    members = [("bayes", GaussianNB()), ("linear", LogisticRegression())]
    stack = e.StackingClassifier(members).fit(X, Y)
    details = prune(stack, X_NEW, Y_NEW, size=1, costs="latency").selection_.details
    assert 0 < details["cost"] < details["pool_cost"]


@pytest.mark.parametrize("method", ["distil(rows=3000)", "regrow(form=additive, rows=3000)"])
def test_details_steer_nothing(method, tmp_path):
    small = prune(FOREST, X, method=method, size=3, random_state=0)
    save(attrs.evolve(small.selection_, details={}), tmp_path / "bare.json")
    again = prune(FOREST, X, selection=load(tmp_path / "bare.json"))
    assert np.allclose(again.predict_proba(X_NEW), small.predict_proba(X_NEW))
    other = e.RandomForestClassifier(64, max_leaf_nodes=16, random_state=1).fit(X, Y)
    with pytest.raises(EnspruneError, match="not made for this pool"):
        prune(other, X, selection=load(tmp_path / "bare.json"))


def test_a_refiner_is_a_compressor():
    refiner, trees = (
        resolve("distil(rows=3000)", "refiner"),
        prune(FOREST, X, selection=range(64)).trees_,
    )
    context = RunContext(rng=np.random.default_rng(0), objective=None)
    small = refiner.compress(trees, X, None, np.ones(len(X)), Budget(size=4), context)
    assert isinstance(refiner, Compressor) and len(small.members) == 4
    pruned = prune(FOREST, X, method=refiner, size=4, random_state=0).predict_proba(X_NEW)
    gaps = [
        np.abs(p - FOREST.predict_proba(X_NEW)).mean()
        for p in (predict_trees(small, X_NEW), pruned)
    ]
    assert gaps[0] == pytest.approx(gaps[1], rel=0.2)


@pytest.mark.parametrize("by", ["size", "cost"])
@pytest.mark.parametrize("method", ["pareto(budget=300)", "quality-diversity(budget=300)"])
def test_a_curve_shows_the_front_of_one_search(method, by, monkeypatch):
    runs, search = [], type(resolve(method)).select
    monkeypatch.setattr(
        type(resolve(method)), "select", lambda *given: runs.append(search(*given)) or runs[-1]
    )
    scores = curve(answers(), method=method, by=by, random_state=0)
    (run,) = runs
    found = [[NAMES[i] for i in own.indices] for own in run.front]
    assert len(scores) > 2 and all(members in found for members in scores["members"])
    assert scores["members"].iloc[-1] == found[0] and scores[by].is_monotonic_increasing
    assert len(plot_curve(scores).lines[0].get_xdata()) == len(scores)


def test_a_front_is_saved_with_its_selection(tmp_path):
    chosen = select(answers(), "pareto(budget=300)", random_state=0)
    save(chosen, tmp_path / "selection.json")
    before, after = (
        [own.indices.tolist() for own in one.front]
        for one in (chosen, load(tmp_path / "selection.json"))
    )
    assert before == after and before[0] == chosen.indices.tolist() and len(before[-1]) == 1


def test_quality_diversity_sees_the_costs_of_a_fitted_pool():
    costs = np.arange(64.0, 0, -1)
    small = prune(FOREST, X_NEW, Y_NEW, "quality-diversity(budget=200)", costs=costs)
    front = small.selection_.front
    listed = sorted(cost for *_, cost in small.selection_.details["front"])
    assert listed == sorted(costs[own.indices].sum() for own in front)


def test_a_hypervolume_is_the_area_under_the_steps():
    # From 1 to 16 there are four doublings: one without a model, then 0.2, 0.1 and 0.5.
    costs, gains = np.array([8, 2, 4, 32.0]), np.array([0.5, 0.2, 0.1, 0.9])
    assert hypervolume(costs, gains, 1, 16) == pytest.approx((0 + 0.2 + 0.1 + 0.5) / 4)
    assert hypervolume(costs, -gains, 1, 16) == 0


@pytest.mark.parametrize(("metric", "sign"), [("accuracy", 1), ("error", -1)])
def test_a_curve_has_the_hypervolume_of_its_test_scores(metric, sign):
    test = X_NEW[:1000], Y_NEW[:1000]
    scores = curve(FOREST, X_NEW[1000:], Y_NEW[1000:], "top-k", [1, 8], test=test, metric=metric)
    commonest = np.unique(test[1], return_counts=True)[1].max() / 1000
    for name, area in scores.attrs["hypervolume"].items():
        one, eight = sign * (scores[name] - (commonest if sign > 0 else 1 - commonest))
        assert area == pytest.approx((one + eight) / 2)


def test_rows_that_are_set_aside_need_some_weight():
    weights = np.eye(1, 40)[0]
    with pytest.raises(EnspruneError, match="Too few rows have a weight"):
        prune(FOREST, X_NEW[:40], Y_NEW[:40], "top-k", tolerance=0.1, sample_weight=weights)
