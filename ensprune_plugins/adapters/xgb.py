"""XGBoost, through its JSON model."""

import copy
import json
from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, PoolInfo, Tree, TreePool

from .additive import BoostingAdapter, Rounds, boosting_info, by_round, two_columns, unsupported
from .common import classes_of, is_a
from .onnx import through_onnxmltools

_LINKS = {
    "binary:logistic": "logistic",
    **dict.fromkeys(("multi:softprob", "multi:softmax"), "softmax"),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), "exp"),
    **dict.fromkeys(
        (
            "reg:squarederror",
            "reg:squaredlogerror",
            "reg:pseudohubererror",
            "reg:absoluteerror",
            "reg:quantileerror",
        ),
        "identity",
    ),
}


def _booster(model: Any) -> Any:
    return model.get_booster() if hasattr(model, "get_booster") else model


def _rounds(booster: Any) -> int:
    best = booster.attr("best_iteration")
    return int(booster.num_boosted_rounds() if best is None else int(best) + 1)


def _predicted(model: Any, X: Any, **options: bool) -> Array:
    import xgboost

    booster = _booster(model)
    rows = xgboost.DMatrix(X, missing=getattr(model, "missing", np.nan), enable_categorical=True)
    named = hasattr(X, "columns") and booster.feature_names is not None
    return np.asarray(
        booster.predict(
            rows, iteration_range=(0, _rounds(booster)), validate_features=named, **options
        )
    )


@attrs.define(kw_only=True)
class XGBoostAdapter(BoostingAdapter):
    """XGBoost's boosters and scikit-learn wrappers, up to the best iteration."""

    trusted_types = (
        "builtins.bytearray",
        "xgboost.core.Booster",
        *(
            f"xgboost.sklearn.XGB{name}"
            for name in ("Classifier", "Regressor", "RFClassifier", "RFRegressor")
        ),
    )

    def accepts(self, model: Any) -> bool:
        return is_a(model, "xgboost", "Booster", "XGBModel")

    def read(self, content: bytes) -> Any:
        if not content.startswith(b"{") or b"learner" not in content[:40]:
            return None
        import xgboost

        return xgboost.Booster(model_file=bytearray(content))

    def describe(self, model: Any) -> PoolInfo:
        booster = _booster(model)
        learner = json.loads(booster.save_config())["learner"]
        objective, shape = learner["objective"]["name"], learner["learner_model_param"]
        if (kind := learner["gradient_booster"]["name"]) != "gbtree":
            raise unsupported("XGBoost", f"the {kind} booster")
        if objective not in _LINKS or int(shape["num_target"]) > 1:
            raise unsupported(
                "XGBoost",
                "several targets" if objective in _LINKS else f"the objective {objective}",
            )
        classes = classes_of(model)
        if classes is None and _LINKS[objective] in ("logistic", "softmax"):
            classes = np.arange(max(2, int(shape["num_class"])))
        constraints = learner["gradient_booster"]["tree_train_param"]["monotone_constraints"]
        return boosting_info(_rounds(booster), classes, booster.feature_names, "1" in constraints)

    def predict(self, model: Any, X: Any) -> Array:
        if hasattr(model, "get_booster"):
            return super().predict(model, X)
        objective = json.loads(model.save_config())["learner"]["objective"]["name"]
        if objective == "multi:softmax":  # It predicts labels only.
            from scipy.special import softmax

            return np.asarray(
                softmax(_predicted(model, X, output_margin=True).astype(float), axis=1)
            )
        return two_columns(_predicted(model, X), objective == "binary:logistic")

    def trees(self, model: Any) -> TreePool:
        booster = _booster(model)
        learner = json.loads(booster.save_raw("json"))["learner"]
        forest, link = learner["gradient_booster"]["model"], _LINKS[learner["objective"]["name"]]
        if int(forest["trees"][0]["tree_param"]["size_leaf_vector"]) > 1:
            raise unsupported("XGBoost", "multi_strategy='multi_output_tree'")
        trees = [
            Tree(
                values=np.where(np.equal(tree["left_children"], -1), tree["split_conditions"], 0)[
                    :, None
                ],
                nodes=len(tree["left_children"]),
                column=column,
            )
            for tree, column in zip(forest["trees"], forest["tree_info"], strict=True)
        ]
        starts = forest["iteration_indptr"]
        members = [trees[starts[i] : starts[i + 1]] for i in range(_rounds(booster))]
        base = np.array(json.loads(learner["learner_model_param"]["base_score"]), float, ndmin=1)
        base = (
            np.log(base / (1 - base))
            if link == "logistic"
            else np.log(base)
            if link == "exp"
            else base
        )
        return TreePool(
            members=members,
            apply=lambda X: by_round(_predicted(model, X, pred_leaf=True), members),
            classification=link in ("logistic", "softmax"),
            intercept=base + np.zeros(max(forest["tree_info"]) + 1),
            link=link,
        )

    def rebuild(self, model: Any, indices: Array, rounds: Rounds) -> Any:
        import xgboost

        document = json.loads(_booster(model).save_raw("json"))
        forest = document["learner"]["gradient_booster"]["model"]
        starts = forest["iteration_indptr"]
        kept: list[dict[str, Any]] = []
        for index, trees in zip(indices, rounds, strict=True):
            for old, new in zip(
                forest["trees"][starts[index] : starts[index + 1]], trees, strict=True
            ):
                is_leaf = np.equal(old["left_children"], -1)
                for key in ("split_conditions", "base_weights"):
                    old[key] = np.where(is_leaf, new.values[:, 0], old[key]).tolist()
                kept.append(old | {"id": len(kept)})
        forest["trees"], forest["tree_info"] = (
            kept,
            [tree.column for trees in rounds for tree in trees],
        )
        forest["iteration_indptr"] = np.cumsum([0, *map(len, rounds)]).tolist()
        forest["gbtree_model_param"]["num_trees"] = str(len(kept))
        booster = xgboost.Booster(model_file=bytearray(json.dumps(document), "utf-8"))
        booster.set_attr(best_iteration=None, best_score=None)
        if not hasattr(model, "get_booster"):
            return booster
        small = copy.copy(model)
        vars(small).pop("evals_result_", None)
        vars(small).update(_Booster=booster, early_stopping_rounds=None, callbacks=None)
        if not is_a(model, "xgboost", "XGBRFClassifier", "XGBRFRegressor"):
            small.n_estimators = len(indices)
        return small

    def to_onnx(self, model: Any, X: Any) -> Any:
        return through_onnxmltools(model, X, "xgboost")
