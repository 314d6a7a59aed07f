"""ONNX, straight from the trees."""

import json
from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, EnspruneError, Exporter, TreeEnsemble

from .onnx_graph import Graph, label_type, onnx_extra
from .scores import Scores, missing_ranges

#: What a missing text becomes on its way into onnxruntime. A category of that name comes first.
_NO_TEXT = ("nan", "None", "")
#: What the check gives in place of a category that the graph does not name.
_UNKNOWN_TEXT, _UNKNOWN_NUMBER = "\0unknown", -(2.0**62)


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
        real = _real(trees)
        X = self._columns(graph, trees) if self.by_column else None
        X = X or graph.input("features" if self.catboost else "X", real, trees.n_features)
        total = _summed_trees(graph, _without_gaps(graph, X, trees), trees, scores)
        total = (
            graph.node("Div", total, np.float32(scores.divisor)) if scores.divisor > 1 else total
        )
        total = graph.node("Add", total, scores.intercept.astype(np.float32))
        prediction = _linked(graph, total, scores)
        if trees.classes is not None:
            self._classify(graph, total, prediction, scores, label_type(trees.classes))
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
            gap = next((text for text in _NO_TEXT if text not in values), "")
            others = [gap, _UNKNOWN_TEXT] if keys.dtype == object else [np.nan, _UNKNOWN_NUMBER]
            parts[j] = np.append(keys, np.array(others, keys.dtype))[codes]
        *labels, prediction = session.run(
            None, {i.name: p for i, p in zip(session.get_inputs(), parts, strict=True)}
        )
        if isinstance(prediction, list):  # One dictionary per row.
            assert trees.classes is not None
            names = _map_keys(label_type(trees.classes))
            prediction = np.array([[row[name] for name in names] for row in prediction])
        return next(iter(labels), None), prediction.reshape(len(X), -1)

    def _columns(self, graph: Graph, trees: TreeEnsemble) -> str:
        categories, real = _categories(trees), _real(trees)
        names = trees.feature_names or map(str, range(trees.n_features))
        columns = [
            _coded(graph, name, categories[j], real)
            if j in categories
            else graph.input(name, real, 1)
            for j, name in enumerate(names)
        ]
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


def _real(trees: TreeEnsemble) -> type[np.floating[Any]]:
    return np.float32 if trees.float32 else np.float64


def _keys(categories: list[Any]) -> Array:
    """Categories as the graph's input holds them: floats if they all are, and else text."""
    named = [value for value in categories if value is not None]
    if named and all(isinstance(value, int | float) for value in named):
        numbers = [_UNKNOWN_NUMBER if value is None else value for value in categories]
        return np.array(numbers, np.float32 if max(map(abs, named)) < 2**24 else np.float64)
    return np.array([_UNKNOWN_TEXT if v is None else str(v) for v in categories], dtype=object)


def _coded(graph: Graph, name: str, categories: list[Any], real: Any) -> str:
    """An input of categories, as their positions: -1 if unknown, and NaN if missing."""
    keys = _keys(categories)
    given = graph.input(name, keys.dtype, 1)
    codes = {keys[i]: float(i) for i, value in enumerate(categories) if value is not None}
    if keys.dtype == object:
        codes = dict.fromkeys(_NO_TEXT, np.nan) | codes
        looked_up, table = given, {"keys_strings": list(codes)}
    elif keys.dtype == np.float32:
        looked_up, table = given, {"keys_floats": list(map(float, codes))}
    else:  # There is no table of 64-bit floats, and categories this large are whole numbers.
        looked_up, table = graph.cast(given, "i8"), {"keys_int64s": list(map(int, codes))}
    values = list(codes.values())
    code = graph.node(
        "ml.LabelEncoder", looked_up, **table, values_floats=values, default_float=-1.0
    )
    if keys.dtype != object:
        code = graph.node("Where", graph.node("IsNaN", given), np.float32(np.nan), code)
    return code if real is np.float32 else graph.cast(code, real)


def _map_keys(classes: Array) -> list[Any]:
    """ZipMap takes only integers or text."""
    return list(classes.tolist() if classes.dtype.kind == "i" else map(str, classes.tolist()))


def _without_gaps(graph: Graph, X: str, trees: TreeEnsemble) -> str:
    """With NaN for the numbers that the model counts as missing."""
    if not trees.missing_values:
        return X
    low, high = missing_ranges(trees).T.astype(_real(trees))
    above, below = graph.node("GreaterOrEqual", X, low), graph.node("LessOrEqual", X, high)
    return graph.node("Where", graph.node("And", above, below), _real(trees)(np.nan), X)


def _with_memberships(
    graph: Graph, X: str, model: TreeEnsemble, scores: Scores
) -> tuple[str, dict[Any, int]]:
    """Add a column for each categorical test, which is 1 for the rows that go right."""
    tests: dict[int, dict[tuple[tuple[int, ...], bool], None]] = {}
    for tree in scores.trees:
        for node, codes in tree.categories.items():
            tests.setdefault(tree.feature[node], {})[_test(codes, tree.missing_left[node])] = None
    parts, real = [X], _real(model)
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
            columns[feature, left, missing_left] = model.n_features + len(columns)
        value = graph.node("Gather", X, np.array(feature, np.int64), axis=1)
        inside = graph.node(
            "And",
            graph.node("Greater", value, real(-1)),
            graph.node("Less", value, real(n_codes)),
        )
        row = graph.node("Where", inside, value, real(n_codes))
        row = graph.node("Where", graph.node("IsNaN", value), real(n_codes + 1), row)
        parts.append(graph.cast(graph.node("Gather", table, graph.cast(row, "i8")), real))
    return graph.node("Concat", *parts, axis=1) if tests else X, columns


def _test(codes: Array, missing_left: bool) -> tuple[tuple[int, ...], bool]:
    return tuple(sorted(map(int, codes))), bool(missing_left)


def _summed_trees(graph: Graph, X: str, model: TreeEnsemble, scores: Scores) -> str:
    X, columns = _with_memberships(graph, X, model, scores)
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
    if not model.float32:
        from onnx.numpy_helper import from_array

        fields["nodes_values_as_tensor"] = from_array(np.array(fields.pop("nodes_values")))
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
