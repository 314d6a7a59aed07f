"""LightGBM."""

import copy
from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, Column, PoolInfo, TreeEnsemble

from .additive import (
    BoostingAdapter,
    Rounds,
    after_splits,
    boosting_info,
    loss_named,
    two_columns,
    unsupported,
)
from .common import classes_of, is_a
from .lgbm_text import ZERO, Text
from .node_statistics import declared_constraints

_LINKS = {
    **dict.fromkeys(("binary", "multiclassova", "cross_entropy"), "logistic"),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "exp"),
    "multiclass": "softmax",
    "cross_entropy_lambda": "softplus",
}
_CLASSIFYING = ("binary", "multiclass", "multiclassova")
_OTHER_SCALE = ("lambdarank", "rank_xendcg", "cross_entropy_lambda", "custom")


def _booster(model: Any) -> Any:
    return getattr(model, "booster_", model)


def _predicted(model: Any, X: Any, **options: bool) -> Any:
    """A scikit-learn wrapper reads an array of objects in 64 bits, and its booster in 32."""
    if hasattr(model, "booster_") and getattr(X, "dtype", None) == np.dtype(object):
        X = X.astype(float)
    return _booster(model).predict(X, **options)


def _classes(model: Any, text: Text) -> Array | None:
    """A scikit-learn wrapper's class says whether it classifies, and a bare booster's objective."""
    if is_a(model, "lightgbm", "LGBMModel"):
        return classes_of(model)
    return np.arange(max(2, text.width)) if text.objective[0] in _CLASSIFYING else None


def _scale(text: Text, n_rounds: int) -> float:
    """From a stored leaf to its part of the score that the link takes."""
    slopes = [float(word[8:]) for word in text.objective if word.startswith("sigmoid:")]
    return next(iter(slopes), 1.0) / (n_rounds if "average_output" in text.header else 1)


def _constraints(text: Text) -> dict[int, int]:
    return declared_constraints(list(map(int, text.header.get("monotone_constraints", "").split())))


def _feature_names(text: Text) -> tuple[str, ...] | None:
    """The booster's own `feature_name` takes seconds for a million hashed features."""
    names = text.header["feature_names"].split(" ")
    return None if names[0] == "Column_0" else tuple(names)


@attrs.define(kw_only=True)
class LightGBMAdapter(BoostingAdapter):
    """LightGBM's boosters, random forests and scikit-learn wrappers, up to the best iteration."""

    revision = 2
    reads_libsvm = True
    suffixes = (".txt",)
    trusted_types = (
        "collections.defaultdict",
        "lightgbm.basic.Booster",
        *(
            f"lightgbm.sklearn.LGBM{name}"
            for name in ("Classifier", "Regressor", "Ranker", "Model")
        ),
    )

    def accepts(self, model: Any) -> bool:
        return is_a(model, "lightgbm", "Booster", "LGBMModel")

    def read(self, content: bytes) -> Any:
        if not content.startswith((b"tree\n", b"tree\r\n")):
            return None
        # Given a part of a file, LightGBM would crash, or load some of the trees.
        early = b"\nfeature importances:" in content and b"\nparameters:" not in content
        if not early and b"end of parameters" not in content:
            raise EOFError("the model's text ends early")
        text = Text.parse(content.decode().replace("\r\n", "\n"))
        text.check()
        import lightgbm

        return lightgbm.Booster(model_str=text.with_blocks(text.blocks))

    def describe(self, model: Any) -> PoolInfo:
        text = Text.of(_booster(model))
        classes = _classes(model, text)
        if any("is_linear=1" in block for block in text.blocks):
            raise unsupported(
                "A LightGBM model with linear trees", "it is not a plain sum of leaves"
            )
        if text.objective == ["custom"] and classes is not None:
            raise unsupported(
                "An LGBMClassifier with a custom objective",
                "it predicts raw scores, not classes (its booster_ can be pruned)",
            )
        return boosting_info(
            len(text.blocks) // text.width,
            classes,
            _feature_names(text),
            bool(_constraints(text)),
            n_targets=text.width if classes is None else 1,
            predicts_targets=classes is not None
            or (text.objective[0] not in _OTHER_SCALE and text.width == 1),
            loss=loss_named(
                text.objective[0], *map(text.setting, ("tweedie_variance_power", "alpha"))
            ),
        )

    def columns(self, model: Any) -> dict[int, Column]:
        booster = _booster(model)
        lists = booster.pandas_categorical or []
        positions = Text.of(booster, num_iteration=1).category_columns(list(map(len, lists)))
        return {i: Column("category", values) for i, values in zip(positions, lists, strict=True)}

    def classes(self, model: Any) -> Array | None:
        return _classes(model, Text.of(_booster(model), num_iteration=1))

    def predict(self, model: Any, X: Any) -> Array:
        return two_columns(_predicted(model, X), self.classes(model) is not None)

    def is_forest(self, model: Any) -> bool:
        return "average_output" in Text.of(_booster(model), num_iteration=1).header

    def stored_intercept(self, model: Any, trees: TreeEnsemble) -> Array:
        return np.zeros_like(trees.intercept)

    def read_trees(self, model: Any) -> TreeEnsemble:
        booster = _booster(model)
        text = Text.of(booster)
        width, n_rounds = text.width, len(text.blocks) // text.width
        trees = text.trees(_scale(text, n_rounds))
        # The intercept is hidden in round 0, or in every round of a forest. Taken out, those
        # rounds are like any other.
        carriers, intercept = n_rounds if "average_output" in text.header else 1, np.zeros(width)
        for c, first in enumerate(trees[:width]):
            counts = first.count[first.is_leaf]
            mean = np.average(
                first.values[first.is_leaf, 0], weights=counts if counts.any() else None
            )
            for tree in trees[c : carriers * width : width]:
                tree.values[:] -= mean
            intercept[c] = mean * carriers
        return TreeEnsemble(
            members=[trees[i : i + width] for i in range(0, len(trees), width)],
            n_features=booster.num_feature(),
            merge="sum",
            intercept=intercept,
            link=_LINKS.get(
                text.objective[0], "signed-square" if "sqrt" in text.objective else "identity"
            ),
            classes=_classes(model, text),
            feature_names=_feature_names(text),
            categories=booster.pandas_categorical or (),
            missing_values=dict.fromkeys(text.zero_is_missing, (-ZERO, ZERO)),
            float32_integers=True,
            monotone=_constraints(text),
            interactions=text.interactions,
        )

    def stored_trees(self, part: Any) -> TreeEnsemble | None:
        return self.read_trees(part) if is_a(part, "lightgbm", "Booster") else None

    def apply(self, model: Any, trees: TreeEnsemble, X: Any) -> list[Array]:
        leaves = _predicted(model, X, pred_leaf=True)
        return after_splits(leaves.toarray() if hasattr(leaves, "toarray") else leaves, trees)

    def write_trees(self, model: Any, rounds: Rounds, indices: Array | None) -> Any:
        import lightgbm

        text = Text.of(_booster(model))
        trees = [tree for member in rounds for tree in member]
        content = text.with_trees(trees, _scale(text, len(rounds)))
        booster = lightgbm.Booster(model_str=content)
        if not hasattr(model, "booster_"):
            return booster
        small = copy.copy(model)
        vars(small).update(
            _Booster=booster,
            n_estimators=len(rounds),
            _best_iteration=0,
            _best_score={},
            _evals_result={},
        )
        return copy.deepcopy(small)

    def write(self, model: Any, suffix: str) -> bytes:
        return str(_booster(model).model_to_string()).encode()
