"""One Python module that needs only numpy."""

from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, Exporter, Tree, TreeEnsemble

from .scores import Scores
from .templates import template

_UNKNOWN = "\0unknown"


@attrs.define(kw_only=True)
class PythonModule(Exporter):
    """A module with `predict` and, for a classifier, `predict_proba`. It imports only numpy.

    It takes arrays, lists of rows or data frames, with categories as they are.
    """

    def write(self, trees: TreeEnsemble, name: str) -> bytes:
        scores = Scores.of(trees)
        with_sets = {int(tree.feature[node]) for tree in scores.trees for node in tree.categories}
        used = sorted({int(j) for tree in scores.trees for j in tree.feature[~tree.is_leaf]})
        codes = {
            j: {value: code for code, value in enumerate(own or ()) if value is not None}
            for j, own in zip(trees.categorical_features or (), trees.categories, strict=False)
        }
        text: str = template("module.py.jinja", literal=_literal, nodes=_nodes).render(
            trees=trees,
            scores=scores,
            used=used,
            missing={j: trees.missing_values[j] for j in used if j in trees.missing_values},
            codes=codes,
            unknown={j: -1 if j in with_sets else np.nan for j in codes},
        )
        return text.encode("ascii")

    def run(self, content: bytes, trees: TreeEnsemble, X: Array) -> tuple[Array | None, Array]:
        module: dict[str, Any] = {}
        exec(content, module)  # It is what `write` has just made.
        rows = X.astype(object)
        for j, own in zip(trees.categorical_features or (), trees.categories, strict=False):
            values = [_UNKNOWN if value is None else value for value in own or ()]
            codes = np.nan_to_num(X[:, j], nan=-2).astype(int).clip(max=len(values))
            rows[:, j] = np.array([*values, None, _UNKNOWN], dtype=object)[codes]
        if trees.classes is None:
            return None, module.get("predict_proba", module["predict"])(rows).reshape(len(X), -1)
        return module["predict"](rows), module["predict_proba"](rows)


def _nodes(tree: Tree) -> list[Any]:
    assert tree.children is not None
    return [
        tree.values[node].tolist()
        if left < 0
        else (
            tree.feature[node],
            sorted(tree.categories[node]) if node in tree.categories else tree.threshold[node],
            bool(tree.missing_left[node]),
            left,
            right,
        )
        for node, (left, right) in enumerate(tree.children.tolist())
    ]


def _literal(value: Any) -> str:
    """Source for a plain value. Anything else, such as a date, is written as its text."""
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(k)}: {_literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        items = ", ".join(map(_literal, value))
        return f"({items})" if isinstance(value, tuple) and len(value) > 1 else f"[{items}]"
    is_plain = value is None or type(value) in (bool, int, float)
    return repr(value) if is_plain else ascii(str(value))
