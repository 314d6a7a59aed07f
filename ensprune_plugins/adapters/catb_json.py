"""CatBoost's JSON model, to trees and back. CatBoost reads and writes it only as a file."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ensprune_core import Array, NoNativeFormError, Tree

from .._kernels.thresholds import round_down, widen
from .node_statistics import statistic
from .training_rows import Leaves

Document = dict[str, Any]


def exported(model: Any, leaves: Array) -> Document:
    """The model with these leaf values, given in its own order, which is not the document's."""
    with tempfile.TemporaryDirectory() as folder:
        # A copy made in memory cannot be modified, and one read from a file can.
        model.save_model(path := str(Path(folder, "model")))
        twin = type(model)().load_model(path)
        twin.set_leaf_values(leaves.ravel().astype(float))
        twin.save_model(path, format="json")
        return dict(json.loads(Path(path).read_bytes()))


def imported(cls: type, content: bytes, form: str = "json") -> Any:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model")).write_bytes(content)
        return cls().load_model(str(path), format=form)


def has_target_statistics(model: Any) -> bool:
    return bool(exported(model, model.get_leaf_values())["features_info"].get("ctrs"))


def counted_leaves(model: Any, X: Any) -> Iterator[Leaves]:
    """Those of symmetric trees, merged across each split on a statistic of the targets.

    In training, a row's statistic came from the rows before it, so it reached another side.
    """
    document = exported(model, model.get_leaf_values())
    features = document["features_info"]
    # Splits are numbered: the borders of numbers, the one-hot values, the borders of statistics.
    kinds = [None for own in features.get("float_features", ()) for _ in own["borders"] or ()]
    kinds += [None for own in features["categorical_features"] for _ in own.get("values", ())]
    kinds += [own["ctr_type"] for own in features.get("ctrs", ()) for _ in own["borders"]]
    trees = document.get("oblivious_trees", ())
    for tree, reached in zip(trees, model.calc_leaf_indexes(X).T, strict=False):
        levels = enumerate(kinds[split["split_index"]] for split in tree["splits"] or ())
        kept = sum(1 << level for level, kind in levels if kind in (None, "Counter"))
        if weights := tree.get("leaf_weights"):
            own = np.bincount(np.arange(len(weights)) & kept, weights)
            yield Leaves(reached & kept, np.ones(len(reached), bool), own)


def trees_key(document: Document) -> str:
    return "oblivious_trees" if "oblivious_trees" in document else "trees"


def with_splits(model: Any, leaves: Sequence[Array]) -> list[Tree]:
    """The trees of a model with numeric features. In each, the leaves follow the splits."""
    numbers = np.concatenate([np.indices(values.shape)[0] for values in leaves])
    document = exported(model, numbers)
    features = document["features_info"]["float_features"]
    columns = np.array([feature["flat_feature_index"] for feature in features])
    missing_left = np.array([feature["nan_value_treatment"] != "AsTrue" for feature in features])
    read = _symmetric if trees_key(document) == "oblivious_trees" else _asymmetric
    trees = []
    for stored, values in zip(document[trees_key(document)], leaves, strict=True):
        children, feature, border, weights = read(stored, len(values))
        n_splits = len(values) - 1
        trees.append(
            Tree(
                values=np.concatenate([np.zeros_like(values[1:]), values]),
                nodes=2 * n_splits + 1,
                children=np.concatenate([children, np.full((len(values), 2), -1)]),
                feature=np.pad(columns[feature], (0, len(values))),
                threshold=np.pad(widen(border), (0, len(values))),
                missing_left=np.pad(missing_left[feature], (0, len(values))),
                weight=np.pad(weights, (n_splits, 0)),
            )
        )
    return trees


def _symmetric(tree: Document, n_leaves: int) -> tuple[Array, Array, Array, Array]:
    """The last split gives the highest bit of a leaf's number, so it becomes the root."""
    splits = (tree["splits"] or [])[::-1]
    per_level = 2 ** np.arange(len(splits))
    return (
        np.arange(1, 2 * n_leaves - 1).reshape(-1, 2),
        np.array([split["float_feature_index"] for split in splits], int).repeat(per_level),
        np.array([split["border"] for split in splits], float).repeat(per_level),
        np.array(tree.get("leaf_weights") or np.ones(n_leaves), float),
    )


def _asymmetric(tree: Document, n_leaves: int) -> tuple[Array, Array, Array, Array]:
    """Each leaf's value is its number, as `with_splits` exported it."""
    children, weights = np.zeros((n_leaves - 1, 2), int), np.ones(n_leaves)
    splits = [tree] if "split" in tree else []
    for number, node in enumerate(splits):
        for side, child in enumerate((node["left"], node["right"])):
            if "split" in child:
                children[number, side] = len(splits)
                splits.append(child)
            else:
                leaf = round(np.ravel(child["value"])[0])
                children[number, side], weights[leaf] = n_leaves - 1 + leaf, child.get("weight", 1)
    feature = np.array([node["split"]["float_feature_index"] for node in splits], int)
    return children, feature, np.array([node["split"]["border"] for node in splits], float), weights


def replace_trees(document: Document, trees: Sequence[Tree], scale: float) -> None:
    """Put any trees on numeric features in the document, as symmetric ones if they all are."""
    trees = [tree.compact() for tree in trees]
    features = {f["flat_feature_index"]: f for f in document["features_info"]["float_features"]}
    borders: dict[int, set[float]] = {column: set() for column in features}
    for tree in trees:
        for node in np.flatnonzero(~tree.is_leaf):
            treatment = features[tree.feature[node]]["nan_value_treatment"]
            if node in tree.categories or tree.missing_left[node] != (treatment != "AsTrue"):
                raise NoNativeFormError("CatBoost sends a feature's missing values one way only.")
            borders[tree.feature[node]].add(float(round_down(tree.threshold[node])))
    split_index: dict[tuple[int, float], int] = {}
    for column, feature in features.items():
        feature["borders"] = sorted(borders[column])
        split_index |= {(column, b): len(split_index) + i for i, b in enumerate(feature["borders"])}

    def split_at(tree: Tree, node: int) -> Document:
        column, border = tree.feature[node], float(round_down(tree.threshold[node]))
        return {
            "border": border,
            "float_feature_index": features[column]["feature_index"],
            "split_index": split_index[column, border],
            "split_type": "FloatFeature",
        }

    def asymmetric(tree: Tree, node: int = 0) -> Document:
        assert tree.children is not None
        if tree.children[node, 0] < 0:
            value = (tree.values[node] / scale).tolist()
            weight = statistic(tree, "weight")[node]
            return {"value": value if len(value) > 1 else value[0], "weight": weight}
        left, right = (asymmetric(tree, child) for child in tree.children[node])
        return {"split": split_at(tree, node), "left": left, "right": right}

    def symmetric(tree: Tree) -> Document:
        *levels, leaves = tree.levels()
        return {
            "leaf_values": (tree.values[leaves] / scale).ravel().tolist(),
            "leaf_weights": statistic(tree, "weight")[leaves].tolist(),
            "splits": [split_at(tree, level[0]) for level in reversed(levels)],
        }

    stays_symmetric = trees_key(document) == "oblivious_trees" and all(map(_is_symmetric, trees))
    del document[trees_key(document)]
    if stays_symmetric:
        document["oblivious_trees"] = list(map(symmetric, trees))
    else:
        document["trees"] = list(map(asymmetric, trees))


def _is_symmetric(tree: Tree) -> bool:
    return all(
        not tree.is_leaf[level].any()
        and len(set(zip(tree.feature[level], tree.threshold[level], strict=True))) == 1
        for level in tree.levels()[:-1]
    )
