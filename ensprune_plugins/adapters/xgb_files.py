"""Checks on a model file before XGBoost parses it, as XGBoost trusts its counts and indices."""

import io
import json
from typing import Any

import numpy as np

from ensprune_core import EnspruneError

from .additive import unsupported
from .xgb_json import Document

#: The number types of UBJSON, the binary JSON of a .ubj file.
_TYPES = {b"i": "i1", b"U": "u1", b"I": ">i2", b"l": ">i4", b"L": ">i8", b"d": ">f4", b"D": ">f8"}
_WORDS = {b"T": True, b"F": False, b"Z": None}
_NODE_ARRAYS = (
    "left_children right_children parents split_indices split_conditions default_left "
    "base_weights loss_changes sum_hessian split_type"
)
#: XGBoost's categories are 32-bit floats, which hold whole numbers up to this.
_MOST_CATEGORIES = 2**24


def check_file(content: bytes) -> None:
    """Refuse a model, as JSON or UBJSON, whose parts do not fit together."""
    stream = io.BytesIO(content)
    is_binary = content[1:2] == b"L"
    document = _decoded(stream, stream.read(1)) if is_binary else json.loads(content)
    learner = document.get("Model", document)["learner"]  # A pickle's holds the settings too.
    shape, booster = learner["learner_model_param"], learner["gradient_booster"]
    n_features, n_classes = int(shape["num_feature"]), int(shape["num_class"])
    n_outputs = max(n_classes, int(shape.get("num_target", 1)))
    _require(n_features > 0 and n_classes >= 0 and 0 < n_outputs < len(content), "shape")
    for key in ("feature_names", "feature_types"):
        _require(len(learner.get(key, ())) in (0, n_features), key)
    forest = booster.get("gbtree", booster)["model"]  # dart nests its trees.
    if "trees" not in forest:
        return
    trees, columns = forest["trees"], np.array(forest["tree_info"])
    ends = np.array(forest.get("iteration_indptr", [0, len(trees)]))
    _require(int(forest["gbtree_model_param"]["num_trees"]) == len(trees), "num_trees")
    _require(len(columns) == len(trees) and _within(columns, n_outputs), "tree_info")
    _require(ends[0] == 0 and ends[-1] == len(trees) and _rises(ends), "iteration_indptr")
    _require([tree["id"] for tree in trees] == list(range(len(trees))), "trees' ids")
    for tree in trees:
        _check_tree(tree, n_features, n_outputs)
    if len(encodings := forest.get("cats", {}).get("enc", ())):
        _check_categories(forest["cats"], encodings, n_features)


def _check_tree(tree: Document, n_features: int, n_outputs: int) -> None:
    n_nodes, width = (int(tree["tree_param"][key]) for key in ("num_nodes", "size_leaf_vector"))
    if width == n_outputs > 1:
        raise vector_leaves()
    _require(n_nodes > 0 and width in (0, 1), "tree_param")
    for key in _NODE_ARRAYS.split():
        _require(key not in tree or len(tree[key]) == n_nodes, key)
    left, right, parents, features = (np.array(tree[key]) for key in _NODE_ARRAYS.split()[:4])
    splits = np.flatnonzero(left != -1)
    _require(_within(left[splits], n_nodes) and _within(right[splits], n_nodes), "children")
    _require(_within(parents[1:], n_nodes) and _within(features[splits], n_features), "parents")
    _require(
        (parents[np.r_[left[splits], right[splits]]] == np.r_[splits, splits]).all(), "parents"
    )
    nodes, sizes = (np.array(tree.get(f"categories_{key}", ())) for key in ("nodes", "sizes"))
    starts, codes = tree.get("categories_segments", ()), np.array(tree.get("categories", ()))
    _require(np.array_equal(nodes, np.flatnonzero(tree.get("split_type", ()))), "split_type")
    fits = len(sizes) == len(nodes) and np.array_equal(
        [*starts, len(codes)], np.r_[0, sizes].cumsum()
    )
    _require(fits and (sizes > 0).all() and _within(codes, _MOST_CATEGORIES), "categories")


def _check_categories(cats: Document, encodings: list[Document], n_features: int) -> None:
    sizes = [len(own["offsets"][1:] if "offsets" in own else own["values"]) for own in encodings]
    ends, order = np.cumsum([0, *sizes]), np.array(cats["sorted_idx"])
    _require(len(sizes) == n_features and np.array_equal(cats["feature_segments"], ends), "cats")
    for own, start, size in zip(encodings, ends, sizes, strict=False):
        offsets = np.array(own.get("offsets", ()))
        _require(_rises(offsets) and _within(offsets, len(own["values"]) + 1), "cats")
        _require(np.array_equal(np.sort(order[start : start + size]), np.arange(size)), "cats")


def _within(indices: Any, count: int) -> bool:
    return bool(((indices >= 0) & (indices < count)).all())


def _rises(numbers: Any) -> bool:
    return bool((np.diff(numbers) >= 0).all())


def _require(holds: Any, part: str) -> None:
    if not holds:
        raise EnspruneError(f"Its {part} and the rest of it do not fit together, so it is damaged.")


def _decoded(stream: io.BytesIO, marker: bytes) -> Any:
    """The UBJSON value that starts with this marker. XGBoost's arrays all state their length."""

    def following() -> Any:
        return _decoded(stream, stream.read(1))

    if marker in _TYPES:
        return np.frombuffer(stream.read(np.dtype(_TYPES[marker]).itemsize), _TYPES[marker]).item()
    if marker == b"S":
        return stream.read(following()).decode(errors="replace")
    if marker == b"{":
        fields = {}
        while (marker := stream.read(1)) != b"}":
            key = stream.read(_decoded(stream, marker)).decode(errors="replace")
            fields[key] = following()
        return fields
    if marker != b"[":
        return _WORDS[marker]
    if stream.read(1) == b"#":
        return [following() for _ in range(following())]
    dtype, count = np.dtype(_TYPES[stream.read(2)[:1]]), following()
    return np.frombuffer(stream.read(count * dtype.itemsize), dtype).reshape(abs(count))


def vector_leaves() -> Exception:
    return unsupported(
        "An XGBoost model with multi_strategy='multi_output_tree'",
        "its leaves are vectors, which XGBoost stores in an experimental format",
    )
