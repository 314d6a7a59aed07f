"""XGBoost's JSON model, to trees and back."""

import itertools
from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, Tree

from .._kernels.thresholds import round_down, widen
from .node_statistics import statistic

Document = dict[str, Any]
_NO_PARENT = 2**31 - 1


def read_tree(tree: Document, column: int) -> Tree:
    children = np.array([tree["left_children"], tree["right_children"]], dtype=np.intp).T
    is_leaf, conditions = children[:, 0] == -1, np.array(tree["split_conditions"], dtype=float)
    children[is_leaf] = -1
    spans = zip(tree["categories_segments"], tree["categories_sizes"], strict=True)
    sets = [np.array(tree["categories"][start : start + size], dtype=int) for start, size in spans]
    # A row goes left if it is below the condition, so if it is at most the float before that.
    below = np.nextafter(conditions.astype(np.float32), np.float32(-np.inf))
    return _mirrored(
        Tree(
            values=np.where(is_leaf, conditions, 0)[:, None],
            nodes=2 * int(np.count_nonzero(~is_leaf)) + 1,
            column=column,
            children=children,
            feature=np.array(tree["split_indices"]),
            threshold=widen(below),
            missing_left=np.array(tree["default_left"], dtype=bool),
            categories=dict(zip(tree["categories_nodes"], sets, strict=True)),
            gain=np.array(tree["loss_changes"], dtype=float),
            weight=np.array(tree["sum_hessian"], dtype=float),
        )
    )


def _mirrored(tree: Tree) -> Tree:
    """Swap the sides of the categorical splits: XGBoost sends the listed categories right."""
    if not tree.categories or tree.children is None:
        return tree
    nodes = list(tree.categories)
    children = tree.children.copy()
    missing_left = tree.missing_left.copy()
    children[nodes], missing_left[nodes] = children[nodes, ::-1], ~missing_left[nodes]
    return attrs.evolve(tree, children=children, missing_left=missing_left)


def written_tree(tree: Tree, number: int, n_features: int) -> Document:
    tree = _mirrored(tree).compact()  # The predictor expects each right child after its left one.
    assert tree.children is not None
    leaf, nodes = tree.is_leaf, sorted(tree.categories)
    sets = [np.sort(tree.categories[node]).tolist() for node in nodes]
    limit = np.finfo(np.float32).max
    above = np.nextafter(round_down(tree.threshold), limit).clip(-limit, limit)
    arrays: dict[str, Array] = {
        "base_weights": tree.values[:, 0],
        "categories_segments": np.cumsum([0, *map(len, sets)])[:-1],
        "default_left": (tree.missing_left & ~leaf).astype(int),
        "left_children": tree.children[:, 0],
        "loss_changes": np.where(leaf, 0.0, statistic(tree, "gain")),
        "parents": np.where(tree.parents < 0, _NO_PARENT, tree.parents),
        "right_children": tree.children[:, 1],
        "split_conditions": np.where(leaf, tree.values[:, 0], above),
        "split_indices": np.where(leaf, 0, tree.feature),
        "split_type": np.isin(np.arange(tree.nodes), nodes).astype(int),
        "sum_hessian": statistic(tree, "weight"),
    }
    shape = {
        "num_deleted": 0,
        "num_feature": n_features,
        "num_nodes": tree.nodes,
        "size_leaf_vector": 1,
    }
    return {key: array.tolist() for key, array in arrays.items()} | {
        "id": number,
        "categories": [code for codes in sets for code in codes],
        "categories_nodes": nodes,
        "categories_sizes": list(map(len, sets)),
        "tree_param": {key: str(value) for key, value in shape.items()},
    }


def category_lists(learner: Document) -> list[list[Any]]:
    """The values of each categorical feature, which XGBoost stores from version 3.1.

    It counts characters where it stores bytes, so text that is not ASCII loses its last names.
    Those are None.
    """
    encodings = learner["gradient_booster"]["model"].get("cats", {}).get("enc", [])
    lists = []
    for kind, encoding in zip(learner.get("feature_types", []), encodings, strict=False):
        values, ends = encoding["values"], encoding.get("offsets")
        if ends is not None:
            text = bytes(value % 256 for value in values).decode(errors="ignore")
            values = [text[a:b] if b <= len(text) else None for a, b in itertools.pairwise(ends)]
        if kind == "c":
            lists.append(values)
    return lists
