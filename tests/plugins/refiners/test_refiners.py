import numpy as np
import pandas as pd
import pytest
from helpers import answer, same, table
from scipy.optimize import minimize
from sklearn import ensemble as e
from sklearn.linear_model import Perceptron

from ensprune_core import EnspruneError, Tree, TreePool, load, mixed_rows, prune, save
from ensprune_core.trees.synthetic import fresh_rows
from ensprune_plugins.refiners.leaves import onto_simplex
from ensprune_plugins.refiners.student import Student

POOLS = {
    "forest": (3, lambda: e.RandomForestClassifier(64, random_state=0)),
    "bagging": (2, lambda: e.BaggingClassifier(n_estimators=40, max_features=0.7, random_state=0)),
    "regression forest": (0, lambda: e.RandomForestRegressor(40, max_features=2, random_state=0)),
    "boosting": (3, lambda: e.GradientBoostingClassifier(n_estimators=40, random_state=0)),
    "boosted regression": (0, lambda: e.HistGradientBoostingRegressor(max_iter=40)),
}


def fitted(name):
    X, y, X_new, y_new = table(POOLS[name][0], 600)
    return POOLS[name][1]().fit(X, y), X, y, X_new, y_new


@pytest.mark.parametrize("name", POOLS)
def test_distil_needs_no_targets_and_comes_closer_than_the_first_k(name):
    model, X, _, X_new, _ = fitted(name)
    small, first = (
        prune(model, X, method=method, size=6, random_state=0)
        for method in ("distil", "early-stopping")
    )
    gap, first_gap = (
        np.mean((answer(m.export(), X_new) - answer(model, X_new)) ** 2) for m in (small, first)
    )
    assert gap < 0.75 * first_gap
    assert small.selection_.details["leaves_changed"]


@pytest.mark.parametrize("name", POOLS)
def test_leaf_refinement_lowers_the_training_loss(name):
    model, X, y, _, _ = fitted(name)
    small = prune(model, X, y, "leaf-refinement", 6, random_state=0)
    truth = y if y.dtype.kind == "f" else y[:, None] == small.classes_
    unrefined = prune(model, X, selection=small.selection_.indices)
    assert len(small.selection_) == 6
    assert np.mean((answer(small, X) - truth) ** 2) < 0.95 * np.mean(
        (answer(unrefined, X) - truth) ** 2
    )


def test_a_higher_penalty_keeps_fewer_trees():
    model, X, y, _, _ = fitted("forest")
    sizes = [
        len(prune(model, X, y, f"leaf-refinement(penalty={p})").selection_) for p in (0, 0.03, 1)
    ]
    assert 64 == sizes[0] > sizes[1] > sizes[2]


@pytest.mark.parametrize("method", ["distil", "leaf-refinement"])
def test_probabilities_stay_valid_far_from_the_data(method):
    model, X, y, _, _ = fitted("forest")
    P = (
        prune(model, X, y, method, 5)
        .export()
        .predict_proba(np.random.default_rng(0).normal(0, 9, (2000, 6)))
    )
    assert P.min() >= 0
    same(P.sum(axis=1), np.ones(2000))


def test_selection_only_leaves_the_trees_as_they_were():
    model, _, _, X, y = fitted("forest")
    small = prune(model, X, y, "auto(refit=false)", 4)
    assert (
        small.selection_.details["method"] == "smooth-greedy"
        and "leaves_changed" not in small.selection_.details
    )
    same(
        small.predict_proba(X),
        np.mean([model[i].predict_proba(X) for i in small.selection_.indices], axis=0),
    )


def test_auto_chooses_by_the_kind_of_pool():
    X, y, X_new, y_new = table(2)

    def choice(model, **options):
        details = prune(model.fit(X, y), X_new, y_new, size=2, **options).selection_.details
        return next(iter(details["candidates"])) if "judged_by" in details else details["method"]

    assert choice(e.BaggingClassifier(Perceptron(), 5)) == "smooth-greedy"
    assert choice(e.RandomForestClassifier(5), objective="f1") == "distil"
    assert choice(e.BaggingClassifier(Perceptron(), 5), objective="f1") in (
        "smooth-greedy",
        "reduce-error",
    )
    assert choice(e.RandomForestClassifier(5, monotonic_cst=[1, 0, 0, 0, 0, 0])) == "smooth-greedy"


def test_new_leaves_travel_with_a_saved_selection_but_not_twice_in_a_saved_model(tmp_path):
    model, X, _, X_new, _ = fitted("forest")
    small = prune(model, X, max_nodes=300, random_state=0)
    save(small.selection_, tmp_path / "selection.json")
    same(
        prune(model, X, selection=load(tmp_path / "selection.json")).predict_proba(X_new),
        small.predict_proba(X_new),
    )
    save(small, tmp_path / "model")
    with pytest.raises(EnspruneError, match="new leaves"):
        prune(model, X, selection=load(tmp_path / "model").selection_)


def test_the_student_reaches_the_ridge_solution():
    rng = np.random.default_rng(0)
    trees, reached = (
        [[Tree(values=rng.normal(size=(4, 1)), nodes=7)] for _ in range(3)],
        rng.integers(4, size=(3, 1, 50)),
    )
    target, weights = rng.normal(size=(50, 1)), rng.random(50)
    student = Student(
        TreePool(members=trees, apply=None, classification=False, intercept=np.zeros(1)),
        reached,
        target,
        weights,
        2.0,
    )
    for index in range(3):
        student.add(index, student.candidate(index, None))
    for _ in range(300):
        student.sweep()
    design, old = np.hstack(np.eye(4)[reached[:, 0]]), np.vstack([tree.values for (tree,) in trees])
    weighted = design.T * weights / weights.mean()
    expected = np.linalg.solve(weighted @ design + 2 * np.eye(12), weighted @ target + 2 * old)
    same(np.vstack([tree.values for (tree,) in student.selection().trees]), expected, 1e-6)


@pytest.mark.parametrize("width", [2, 5])
def test_the_nearest_probabilities(width):
    for row in np.random.default_rng(0).normal(size=(5, width)):
        found = minimize(
            lambda p, row=row: ((p - row) ** 2).sum(),
            np.zeros(width),
            bounds=[(0, 1)] * width,
            constraints={"type": "eq", "fun": lambda p: p.sum() - 1},
            tol=1e-12,
        )
        same(onto_simplex(row[None])[0], found.x, 1e-5)


def test_a_cut_tree_routes_rows_to_the_ancestor_of_their_leaf():
    model, X, _, _, _ = fitted("regression forest")
    small = prune(model, X, method="distil", size=3, max_nodes=63, random_state=0)
    for index, tree, (new,) in zip(
        small.selection_.indices, small.export(), small.selection_.trees, strict=True
    ):
        assert tree.tree_.node_count == 21 and tree.get_depth() < model[index].get_depth()
        paths = model[index].decision_path(X).toarray() * (new.children[:, 0] < 0)
        same(tree.predict(X), new.values[paths.argmax(axis=1), 0])


def test_synthetic_rows_keep_types_categories_gaps_and_zeros():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "kind": pd.Categorical(rng.choice(list("abc"), 200)),
            "code": rng.integers(4, size=200) * 10,
            "count": rng.integers(90, size=200),
            "gappy": np.where(rng.random(200) < 0.2, np.nan, rng.normal(size=200)),
            "mostly zero": rng.random(200) * (rng.random(200) < 0.3),
        }
    )
    made = mixed_rows(frame, *rng.integers(200, size=(2, 4000)), rng)
    assert (made.dtypes == frame.dtypes).all() and set(made["code"]) == {0, 10, 20, 30}
    assert made["gappy"].isna().mean() == pytest.approx(frame["gappy"].isna().mean(), abs=0.03)
    assert (made["mostly zero"] == 0).mean() == pytest.approx(
        (frame["mostly zero"] == 0).mean(), abs=0.05
    )
    assert made["gappy"].nunique() > 1000


def test_mixed_rows_keep_none_among_text():
    rng, frame = np.random.default_rng(0), pd.DataFrame({"kind": ["a", None]}, dtype=object)
    assert set(mixed_rows(frame, *rng.integers(2, size=(2, 50)), rng)["kind"]) == {"a", None}


def test_fresh_rows_are_new_but_keep_each_feature_and_their_relations():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 500))
    frame = pd.DataFrame(
        {
            "a": a,
            "b": b,
            "sum": a + b,
            "flag": rng.random(500) < 0.5,
            "rare": (rng.random(500) < 0.02).astype("int8"),
            "kind": pd.Categorical(rng.choice(list("abc"), 500)),
            "gappy": pd.Series(rng.integers(90, size=500), dtype="Int64").mask(b > 1),
        }
    )
    anchors = rng.integers(500, size=4000)
    made = fresh_rows(frame, list(rng.integers(20, size=(5, 500))), anchors, rng)
    for name, column in frame.iloc[anchors].items():
        pd.testing.assert_series_equal(
            *(own.sort_values(ignore_index=True) for own in (made[name], column))
        )
    assert len(made.merge(frame, on=["a", "b"])) < 40
    assert np.corrcoef(made["a"] + made["b"], made["sum"])[0, 1] > 0.99


@pytest.mark.parametrize("dtype", [bool, object, "float16", ">f8", str])
def test_fresh_rows_of_independent_flags_are_new_and_independent(dtype):
    rng = np.random.default_rng(0)
    X = (rng.random((300, 40)) < 0.3).astype(int).astype(dtype)
    made = fresh_rows(X, list(rng.integers(9, size=(5, 300))), rng.integers(300, size=3000), rng)
    assert made.dtype.kind == X.dtype.kind
    assert len(set(map(tuple, made)) - set(map(tuple, X))) > 2500
    assert made.astype(float).sum(axis=1).var() == pytest.approx(40 * 0.3 * 0.7, rel=0.3)


def test_rows_with_infinite_values_are_mixed_without_a_warning():
    X, rng = np.r_[np.arange(30.0), [np.inf] * 10][:, None], np.random.default_rng(0)
    with np.errstate(all="raise"):
        assert not np.isnan(mixed_rows(X, *rng.integers(40, size=(2, 500)), rng)).any()


def test_leaves_are_refined_alike_whatever_the_targets_of_rows_without_weight():
    X, y, X_new, y_new = table(0)
    forest = e.RandomForestRegressor(6, max_depth=4, random_state=0).fit(X, y)
    options = {"sample_weight": (counts := np.arange(len(y_new)) % 2), "random_state": 0}
    one, other = (
        prune(forest, X_new, own, "leaf-refinement(epochs=3)", 3, **options).predict(X)
        for own in (y_new, np.where(counts, y_new, -999))
    )
    same(one, other)
