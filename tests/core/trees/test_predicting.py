import os
import subprocess
import sys

import attrs
import numpy as np
import pandas as pd
import pytest
from helpers import same, table
from scipy import sparse
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

from ensprune_core import EnspruneError, Tree, TreeEnsemble, predict_trees, prune, resolve
from ensprune_core.trees.probes import probe_rows
from ensprune_plugins._kernels.thresholds import round_down, widen

# x0 <= 1.5 or missing: 10. Otherwise 20 if x1 is category 0 or 2, else 30.
TREE = Tree(
    values=np.array([[0.0], [10], [0], [20], [30]]),
    nodes=5,
    children=np.array([[1, 2], [-1, -1], [3, 4], [-1, -1], [-1, -1]]),
    feature=np.array([0, 0, 1, 0, 0]),
    threshold=np.array([1.5, 0, 0, 0, 0]),
    missing_left=np.array([True, False, False, False, False]),
    categories={2: np.array([0, 2])},
)
TREES = TreeEnsemble(members=[[TREE]], n_features=2, merge="sum", intercept=np.array([1.0]))


def test_each_kind_of_split_by_hand():
    above = np.nextafter(1.5, 2)
    X = [[1.5, 1], [np.nan, 1], [above, 0], [2, 2], [2, 1], [2, 99], [2, np.nan], [2, -1]]
    assert predict_trees(TREES, X).tolist() == [11, 11, 21, 21, 31, 31, 31, 31]


@pytest.mark.parametrize("categorical", [False, True])
def test_the_order_in_which_nodes_are_stored_does_not_matter(categorical):
    rng = np.random.default_rng(0)
    X = rng.integers(6, size=(64, 3)).astype(float)
    model = RandomForestRegressor(1, random_state=0).fit(X, rng.random(64))
    trees = resolve("sklearn-forest").to_trees(model)
    (tree,) = trees
    # The same splits as sets of codes. Those on leaves mean nothing.
    sets = [np.flatnonzero(np.arange(6) <= threshold) for threshold in tree.threshold]
    for _ in range(20):
        old = np.append(0, 1 + rng.permutation(tree.nodes - 1))
        shuffled = Tree(
            values=tree.values[old],
            nodes=tree.nodes,
            children=np.append(old.argsort(), -1)[tree.children[old]],
            feature=tree.feature[old],
            threshold=tree.threshold[old],
            missing_left=tree.missing_left[old],
            categories={new: sets[node] for new, node in enumerate(old) if categorical},
        )
        for rows in (X, np.repeat(X, 8, axis=0)):  # Eight rows at a time go down a tree.
            same(
                predict_trees(attrs.evolve(trees, members=[[shuffled]]), rows), model.predict(rows)
            )


def test_categories_missing_markers_and_sparse_rows_by_hand():
    named = attrs.evolve(TREES, categories=[["b", "c", "a"]], feature_names=("x", "kind"))
    frame = pd.DataFrame({"kind": pd.Categorical(["a", "c", "new", None]), "x": 2})
    assert predict_trees(named, frame).tolist() == [21, 31, 31, 31]
    marked = attrs.evolve(TREES, missing_values={0: (9, 9)})
    assert predict_trees(marked, [[9, 0], [8, 0]]).tolist() == [11, 21]
    rows = sparse.csr_matrix([[2, 0]])
    assert predict_trees(TREES, rows) == 21
    assert predict_trees(attrs.evolve(TREES, sparse_missing=True), rows) == 31


def test_any_number_of_threads_and_rows_gives_the_forests_own_probabilities():
    X, y, _, _ = table()
    forest = RandomForestClassifier(5, random_state=0).fit(X, y)
    trees, rows = (
        resolve("sklearn-forest").to_trees(forest),
        np.random.default_rng(0).normal(size=(30_001, 6)),
    )
    for n_jobs in (None, 2):
        same(predict_trees(trees, rows, n_jobs=n_jobs), forest.predict_proba(rows))
    assert predict_trees(trees, rows[:0]).shape == (0, 3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"children": np.where(TREE.children == 4, 10**9, TREE.children)}, "not one of its nodes"),
        ({"children": np.where(TREE.children == 4, 2, TREE.children)}, "or of itself"),
        ({"children": np.where(TREE.children == 4, 0, TREE.children)}, "its root"),
        ({"feature": TREE.feature + 1}, "feature"),
        ({"feature": TREE.feature - 1}, "feature"),
        ({"values": TREE.values * np.nan}, "not finite"),
        ({"values": TREE.values[:1]}, "1 rows of values"),
        ({"column": 1}, "output"),
    ],
)
def test_a_malformed_tree_is_never_walked(changes, message):
    with pytest.raises(EnspruneError, match=message):
        predict_trees(attrs.evolve(TREES, members=[[attrs.evolve(TREE, **changes)]]), [[0, 0]])


def test_rows_of_another_width_are_refused():
    with pytest.raises(EnspruneError, match="2 features"):
        predict_trees(TREES, [[1, 2, 3]])


def test_a_widened_threshold_decides_as_32_bits_do():
    rng = np.random.default_rng(0)
    threshold = np.append(rng.normal(size=500) * 10.0 ** rng.integers(-20, 20, 500), [0, 1, -2])
    wide = widen(threshold)
    for x in (wide, np.nextafter(wide, np.inf), threshold):
        same(x <= wide, x.astype(np.float32) <= threshold)
    same(round_down(wide), round_down(threshold), 0)


def test_probe_rows_reach_every_leaf_threshold_and_category():
    trees = attrs.evolve(TREES, categories=[["b", "c", "a"]])
    X = pd.DataFrame({"x": [0.0, 0.1], "kind": pd.Categorical(["a", "a"], ["a", "b", "c"])})
    probes = pd.concat(probe_rows(X, trees, True))
    assert set(predict_trees(trees, probes)) == {11, 21, 31} and probes.isna().any().all()
    assert {1.5, np.nextafter(1.5, 2)} <= set(probes["x"]) and {"a", "b", "c"} <= set(
        probes["kind"]
    )


@pytest.mark.long
def test_a_damaged_cache_of_compiled_code_stops_no_prediction(tmp_path):
    (tmp_path / "twice.py").write_text(
        "from ensprune_core.trees.kernel import compiled\n"
        "@compiled\ndef twice(x):\n    return 2 * x\n"
        "assert twice(2) == 4\n"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    for _ in range(2):
        subprocess.run([sys.executable, tmp_path / "twice.py"], env=environment, check=True)
        assert [path.write_bytes(b"") for path in tmp_path.rglob("*.nbc")] == [0]


@pytest.mark.long
def test_cached_code_for_other_types_is_not_run(tmp_path):
    (tmp_path / "twice.py").write_text(
        "from ensprune_core.trees.kernel import compiled\n"
        "@compiled\ndef twice(x):\n    return 2 * x\n"
        "print(twice(0.75), twice(2), len(twice.stats.cache_hits))\n"
    )
    command, environment = (
        [sys.executable, tmp_path / "twice.py"],
        {"NUMBA_CACHE_DIR": str(tmp_path)},
    )
    subprocess.run(command, env=os.environ | environment, check=True)
    for_floats, for_integers = sorted(tmp_path.rglob("*.nbc"))
    for_floats.write_bytes(for_integers.read_bytes())
    assert subprocess.check_output(command, env=os.environ | environment).split() == [
        b"1.5",
        b"4",
        b"1",
    ]


@pytest.mark.parametrize("n_rows", [1, 7, 8, 31, 45, 600])
@pytest.mark.parametrize("leaves", [2, 64, 65])
def test_each_way_through_the_trees_gives_the_same_bits(leaves, n_rows):
    """Few rows take a tree in each lane, and many rows a bit mask for a tree of up to 64 leaves."""
    rng = np.random.default_rng(leaves)
    X = rng.normal(size=(2600, 3)).round(1)
    y, X[rng.random(X.shape) < 0.1] = X.sum(axis=1), np.nan
    settings = {"max_leaf_nodes": leaves, "min_samples_leaf": 1, "max_iter": 11}
    model = HistGradientBoostingRegressor(**settings).fit(X[:2000], y[:2000])
    trees = prune(model, X, selection=range(11)).trees_
    for rows in (X[2000:], np.nan_to_num(X[2000:])):
        found = predict_trees(trees, rows[:n_rows])
        np.testing.assert_allclose(found, model.predict(rows[:n_rows]), atol=1e-12)
        assert np.array_equal(found, predict_trees(trees, rows)[:n_rows])
