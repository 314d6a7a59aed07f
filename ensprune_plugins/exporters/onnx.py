"""ONNX, straight from the trees."""

import json
from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, EnspruneError, Exporter, TreeEnsemble

from .onnx_graph import Graph, onnx_extra
from .scores import Scores

#: What a missing text becomes on its way into onnxruntime.
_NO_TEXT = ("nan", "None", "")


@attrs.define(kw_only=True)
class Onnx(Exporter):
    """An ONNX graph with the input `X` and the outputs `label` and `probabilities`, or `variable`.

    With `by_column`, each feature is an input of its name, and text is given as text. With
    `catboost`, the names and types are those of CatBoost's own export.
    """

    by_column: bool = False
    catboost: bool = False

    def write(self, trees: TreeEnsemble, name: str) -> bytes:
        with onnx_extra():
            graph, scores = Graph(), Scores.of(trees)
        X = self._columns(graph, trees) if self.by_column else None
        X = X or graph.input("features" if self.catboost else "X", "f4", trees.n_features)
        total = _summed_trees(graph, _without_gaps(graph, X, trees), trees.n_features, scores)
        total = (
            graph.node("Div", total, np.float32(scores.divisor)) if scores.divisor > 1 else total
        )
        total = graph.node("Add", total, scores.intercept.astype(np.float32))
        prediction = _linked(graph, total, scores)
        if trees.classes is not None:
            self._classify(graph, total, prediction, scores, _label_type(trees.classes))
        elif self.catboost and scores.width == 1:
            graph.output("predictions", graph.node("Reshape", prediction, np.array([-1])), "f4")
        else:
            graph.output(
                "predictions" if self.catboost else "variable", prediction, "f4", scores.width
            )
        lists = {str(j): values for j, values in _categories(trees).items() if not self.by_column}
        return graph.finish(name, {"categories": json.dumps(lists, default=str)} if lists else {})

    def run(self, content: bytes, trees: TreeEnsemble, X: Array) -> tuple[Array | None, Array]:
        with onnx_extra():
            import onnxruntime
        session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        parts = list(X.T[:, :, None]) if self.by_column else [X]
        for j, values in _categories(trees).items() if self.by_column else ():
            keys, codes = _keys(values), np.nan_to_num(parts[j], nan=-2).astype(int)
            others = (
                ["nan", "\0unknown"] if keys.dtype == object else np.array([np.nan, 3e38], "f4")
            )
            parts[j] = np.append(keys, others)[codes]
        *labels, prediction = session.run(
            None, {i.name: p for i, p in zip(session.get_inputs(), parts, strict=True)}
        )
        if isinstance(prediction, list):  # One dictionary per row.
            assert trees.classes is not None
            names = _map_keys(_label_type(trees.classes))
            prediction = np.array([[row[name] for name in names] for row in prediction])
        return next(iter(labels), None), prediction.reshape(len(X), -1)

    def _columns(self, graph: Graph, trees: TreeEnsemble) -> str:
        columns, categories = [], _categories(trees)
        for j, name in enumerate(trees.feature_names or map(str, range(trees.n_features))):
            if j not in categories:
                columns.append(graph.input(name, "f4", 1))
                continue
            keys = _keys(categories[j])
            codes = dict(zip(keys.tolist(), map(float, range(len(keys))), strict=True))
            codes = dict.fromkeys(_NO_TEXT if keys.dtype == object else (), np.nan) | codes
            given, kind = (
                graph.input(name, keys.dtype, 1),
                "strings" if keys.dtype == object else "floats",
            )
            table = {f"keys_{kind}": list(codes), "values_floats": list(codes.values())}
            code = graph.node("ml.LabelEncoder", given, **table, default_float=-1.0)
            columns.append(
                code
                if kind == "strings"
                else graph.node("Where", graph.node("IsNaN", given), given, code)
            )
        return graph.node("Concat", *columns, axis=1)

    def _classify(
        self, graph: Graph, total: str, prediction: str, scores: Scores, classes: Array
    ) -> None:
        if scores.n_classes == 2:
            weights = np.array([1] if scores.is_binary else [-1, 1], "f4")
            above = graph.node(
                "Greater", graph.node("MatMul", total, weights), np.float32(scores.cut)
            )
            position = graph.cast(above, "i8")
        else:
            position = graph.node("ArgMax", total, axis=1, keepdims=0)
        graph.output("label", graph.node("Gather", classes, position), classes.dtype)
        if self.catboost:
            graph.output_as_maps("probabilities", prediction, _map_keys(classes))
        else:
            graph.output("probabilities", prediction, "f4", scores.n_classes)


def _categories(trees: TreeEnsemble) -> dict[int, list[Any]]:
    pairs = zip(trees.categorical_features or (), trees.categories, strict=False)
    return {j: list(values) for j, values in pairs if values}


def _keys(categories: list[Any]) -> Array:
    """Categories as the graph's input holds them: floats if they all are, and else text."""
    if all(isinstance(value, int | float) for value in categories):
        return np.array(categories, np.float32)
    return np.array(list(map(str, categories)), dtype=object)


def _label_type(classes: Array) -> Array:
    plain = np.array(classes.tolist())
    return plain if plain.dtype.kind in "bif" else plain.astype(str).astype(object)


def _map_keys(classes: Array) -> list[Any]:
    """ZipMap takes only integers or text."""
    return list(classes.tolist() if classes.dtype.kind == "i" else map(str, classes.tolist()))


def _without_gaps(graph: Graph, X: str, trees: TreeEnsemble) -> str:
    """With NaN for the numbers that the model counts as missing."""
    if not trees.missing_values:
        return X
    gaps = np.tile(np.array([np.inf, -np.inf], "f4"), (trees.n_features, 1))
    gaps[list(trees.missing_values)] = list(trees.missing_values.values())
    above, below = (
        graph.node("GreaterOrEqual", X, gaps[:, 0]),
        graph.node("LessOrEqual", X, gaps[:, 1]),
    )
    return graph.node("Where", graph.node("And", above, below), np.float32(np.nan), X)


def _with_memberships(
    graph: Graph, X: str, width: int, scores: Scores
) -> tuple[str, dict[Any, int]]:
    """Add a column for each categorical test, which is 1 for the rows that go right."""
    tests: dict[int, dict[tuple[tuple[int, ...], bool], None]] = {}
    for tree in scores.trees:
        for node, codes in tree.categories.items():
            tests.setdefault(tree.feature[node], {})[_test(codes, tree.missing_left[node])] = None
    parts = [X]
    columns: dict[Any, int] = {}
    for feature, own in tests.items():
        n_codes = 1 + max(max(codes, default=0) for codes, _ in own)
        if n_codes * len(own) > 1 << 28:
            raise EnspruneError(
                f"The category codes of feature {feature} reach {n_codes:,}. Number them from 0."
            )
        # A row for each code, then one for any other number, and one for a missing value.
        table = np.ones((n_codes + 2, len(own)), np.uint8)
        for column, (left, missing_left) in enumerate(own):
            table[[*left, *[-1] * missing_left], column] = 0
            columns[feature, left, missing_left] = width + len(columns)
        value = graph.node("Gather", X, np.array(feature, np.int64), axis=1)
        inside = graph.node(
            "And",
            graph.node("Greater", value, np.float32(-1)),
            graph.node("Less", value, np.float32(n_codes)),
        )
        row = graph.node("Where", inside, value, np.float32(n_codes))
        row = graph.node("Where", graph.node("IsNaN", value), np.float32(n_codes + 1), row)
        parts.append(graph.cast(graph.node("Gather", table, graph.cast(row, "i8")), "f4"))
    return graph.node("Concat", *parts, axis=1) if tests else X, columns


def _test(codes: Array, missing_left: bool) -> tuple[tuple[int, ...], bool]:
    return tuple(sorted(map(int, codes))), bool(missing_left)


def _summed_trees(graph: Graph, X: str, width: int, scores: Scores) -> str:
    X, columns = _with_memberships(graph, X, width, scores)
    parts = []
    for number, tree in enumerate(scores.trees):
        assert tree.children is not None
        leaf = tree.is_leaf
        feature, threshold = np.where(leaf, 0, tree.feature), np.where(leaf, 0.0, tree.threshold)
        for node, codes in tree.categories.items():
            feature[node] = columns[feature[node], *_test(codes, tree.missing_left[node])]
            threshold[node] = 0.5
        # Zeros are left out, but each leaf needs one weight.
        is_first = np.arange(tree.values.shape[1]) == 0
        kept = (tree.values != 0) | (is_first & ~tree.values.any(axis=1, keepdims=True))
        nodes, outputs = np.nonzero(kept & leaf[:, None])
        parts.append(
            {
                "nodes_treeids": np.full(tree.nodes, number),
                "nodes_nodeids": np.arange(tree.nodes),
                "nodes_modes": np.where(leaf, "LEAF", "BRANCH_LEQ"),
                "nodes_featureids": feature,
                "nodes_values": threshold,
                "nodes_truenodeids": tree.children[:, 0].clip(0),
                "nodes_falsenodeids": tree.children[:, 1].clip(0),
                "nodes_missing_value_tracks_true": (tree.missing_left & ~leaf).astype(int),
                "target_treeids": np.full(len(nodes), number),
                "target_nodeids": nodes,
                "target_ids": tree.column + outputs,
                "target_weights": tree.values[nodes, outputs].astype(float),
            }
        )
    fields = {key: np.concatenate([part[key] for part in parts]).tolist() for key in parts[0]}
    return graph.node("ml.TreeEnsembleRegressor", X, n_targets=scores.width, **fields)


def _linked(graph: Graph, total: str, scores: Scores) -> str:
    match scores.link:
        case "identity":
            value = total
        case "softmax":
            value = graph.node("Softmax", total, axis=1)
        case "signed-square":
            value = graph.node("Mul", total, graph.node("Abs", total))
        case "step":
            value = graph.cast(graph.node("Greater", total, np.float32(0)), "f4")
        case "mean-variance":
            variance = graph.node("Exp", graph.node("Mul", total, np.array([0, 2], "f4")))
            value = graph.node("Where", np.array([True, False]), total, variance)
        case link:
            value = graph.node(
                {"exp": "Exp", "logistic": "Sigmoid", "softplus": "Softplus"}[link], total
            )
    if scores.is_binary:
        return graph.node("Concat", graph.node("Sub", np.float32(1), value), value, axis=1)
    return value
