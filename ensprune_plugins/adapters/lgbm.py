"""LightGBM, through its text model."""

import copy
import re
from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, PoolInfo, Tree, TreePool

from .additive import BoostingAdapter, Rounds, boosting_info, by_round, two_columns, unsupported
from .common import classes_of, is_a
from .onnx import through_onnxmltools

_LINKS = {
    "binary": "logistic",
    "multiclass": "softmax",
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "exp"),
    **dict.fromkeys(
        ("regression", "regression_l1", "huber", "fair", "quantile", "mape"), "identity"
    ),
}


def _booster(model: Any) -> Any:
    return getattr(model, "booster_", model)


def _field(text: str, key: str, default: str = "") -> str:
    found = re.search(rf"^{key}=(.*)$", text, re.MULTILINE)
    return found[1] if found else default


def _numbers(text: str, key: str) -> Array:
    return np.array(_field(text, key).split(), dtype=float)


@attrs.frozen
class _Text:
    """A model's text, up to its best iteration."""

    head: str
    trees: list[str]
    tail: str

    @classmethod
    def of(cls, model: Any) -> "_Text":
        body, end, tail = _booster(model).model_to_string().partition("end of trees\n")
        head, *trees = re.split(r"^Tree=\d+\n", body, flags=re.MULTILINE)
        return cls(head, trees, end + tail)

    @property
    def width(self) -> int:
        return int(_field(self.head, "num_tree_per_iteration"))

    @property
    def link(self) -> str:
        objective = _field(self.head, "objective", "custom")
        if objective.split()[0] not in _LINKS or "sqrt" in objective:
            raise unsupported("LightGBM", f"the objective '{objective}'")
        return _LINKS[objective.split()[0]]

    @property
    def slope(self) -> float:
        """The factor between a raw score and the log-odds."""
        return float(_field(self.head, "objective").partition("sigmoid:")[2] or 1)


@attrs.define(kw_only=True)
class LightGBMAdapter(BoostingAdapter):
    """LightGBM's boosters and scikit-learn wrappers, up to the best iteration."""

    trusted_types = (
        "collections.defaultdict",
        "lightgbm.basic.Booster",
        "lightgbm.sklearn.LGBMClassifier",
        "lightgbm.sklearn.LGBMRegressor",
    )

    def accepts(self, model: Any) -> bool:
        return is_a(model, "lightgbm", "Booster", "LGBMModel")

    def read(self, content: bytes) -> Any:
        if not content.startswith((b"tree\n", b"tree\r\n")):
            return None
        if b"end of parameters" not in content:  # LightGBM would crash, or load some of the trees.
            raise EOFError("the model's text ends early")
        import lightgbm

        return lightgbm.Booster(model_str=content.decode().replace("\r\n", "\n"))

    def describe(self, model: Any) -> PoolInfo:
        text = _Text.of(model)
        if "\naverage_output" in text.head:
            raise unsupported("LightGBM", "boosting='rf'")
        if any("is_linear=1" in tree for tree in text.trees):
            raise unsupported("LightGBM", "linear trees")
        classes = classes_of(model)
        if text.link in ("logistic", "softmax") and classes is None:
            classes = np.arange(max(2, text.width))
        names = _booster(model).feature_name()
        constrained = "1" in _field(text.head, "monotone_constraints")
        return boosting_info(
            len(text.trees) // text.width,
            classes,
            None if names[0] == "Column_0" else names,
            constrained,
        )

    def predict(self, model: Any, X: Any) -> Array:
        return two_columns(_booster(model).predict(X), self._is_binary(model))

    @staticmethod
    def _is_binary(model: Any) -> bool:
        booster = _booster(model)
        objective = booster.params.get("objective")
        if objective not in _LINKS:  # It may be one of many aliases.
            objective = _field(booster.model_to_string(num_iteration=1), "objective").split()[0]
        return bool(objective == "binary")

    def stored_intercept(self, pool: TreePool) -> float:
        return 0.0

    def trees(self, model: Any) -> TreePool:
        text = _Text.of(model)
        width, slope = text.width, text.slope
        values = [_numbers(tree, "leaf_value") * slope for tree in text.trees]
        # LightGBM hides the intercept in round 0. Taken out, that round is like any other.
        intercept = np.zeros(width)
        for c in range(width):
            counts = _numbers(text.trees[c], "leaf_count")
            intercept[c] = np.average(values[c], weights=counts if counts.any() else None)
            values[c] -= intercept[c]
        trees = [
            Tree(values=v[:, None], nodes=2 * len(v) - 1, column=i % width)
            for i, v in enumerate(values)
        ]
        members = [trees[i : i + width] for i in range(0, len(trees), width)]

        def apply(X: Any) -> list[list[Array]]:
            leaves = _booster(model).predict(X, pred_leaf=True)
            return by_round(leaves.toarray() if hasattr(leaves, "toarray") else leaves, members)

        classifies = text.link in ("logistic", "softmax")
        return TreePool(
            members=members,
            apply=apply,
            classification=classifies,
            intercept=intercept,
            link=text.link,
        )

    def rebuild(self, model: Any, indices: Array, rounds: Rounds) -> Any:
        import lightgbm

        text = _Text.of(model)
        blocks: list[str] = []
        for index, trees in zip(indices, rounds, strict=True):
            for tree in trees:
                leaves = " ".join(map(repr, (tree.values[:, 0] / text.slope).tolist()))
                block = re.sub(
                    r"(?m)^leaf_value=.*$",
                    f"leaf_value={leaves}",
                    text.trees[index * text.width + tree.column],
                )
                blocks.append(f"Tree={len(blocks)}\n{block}")
        head = re.sub(r"(?m)^tree_sizes=.*\n", "", text.head)
        tail = re.sub(r"\[num_iterations: \d+\]", f"[num_iterations: {len(indices)}]", text.tail)
        booster = lightgbm.Booster(model_str=head + "".join(blocks) + tail)
        if not hasattr(model, "booster_"):
            return booster
        small = copy.copy(model)
        vars(small).update(
            _Booster=booster,
            n_estimators=len(indices),
            _best_iteration=0,
            _best_score={},
            _evals_result={},
        )
        return copy.deepcopy(small)

    def to_onnx(self, model: Any, X: Any) -> Any:
        return through_onnxmltools(model, X, "lightgbm")
