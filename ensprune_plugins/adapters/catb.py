"""CatBoost."""

import json
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, Column, EnspruneError, PoolInfo, Tree, TreeEnsemble

from . import catb_json, catb_trial
from .additive import BoostingAdapter, Rounds, after_splits, boosting_info, loss_named, unsupported
from .common import features_of, is_a
from .training_rows import Leaves

_MULTI_LABEL = ("MultiLogloss", "MultiCrossEntropy")
_LINKS = {
    **dict.fromkeys(("Logloss", "CrossEntropy", "Focal", "MultiClassOneVsAll"), "logistic"),
    **dict.fromkeys(_MULTI_LABEL, "logistic"),
    **dict.fromkeys(("Poisson", "Tweedie"), "exp"),
    "MultiClass": "softmax",
    "RMSEWithUncertainty": "mean-variance",
}
_PREDICTION_TYPES = {
    "identity": "RawFormulaVal",
    "exp": "Exponent",
    "mean-variance": "RMSEWithUncertainty",
}
_RANKING = ("Pair", "Query", "Yeti", "Stochastic", "Lambda", "Group")
_OTHER_SCALE = (*_RANKING, "Cox", "Survival", "MultiQuantile", "RMSEWithUncertainty")


def _params(model: Any) -> dict[str, Any]:
    """The training parameters. Of those, a result of `sum_models` keeps only its loss."""
    metadata = model.get_metadata()
    if "params" in metadata and "output_options" in metadata:
        return dict(model.get_all_params())
    loss = json.loads(metadata.get("params") or "{}").get("loss_function")
    loss = loss or json.loads(metadata.get("loss_function", "{}"))
    return {"loss_function": loss.get("type", "RMSE")}


def _loss(model: Any) -> str:
    return str(_params(model)["loss_function"].partition(":")[0])


def _link(model: Any) -> str:
    has_own_loss = _loss(model) not in _LINKS
    if has_own_loss and is_a(model, "catboost", "CatBoostClassifier"):
        return "softmax" if len(model.classes_) > 2 else "logistic"
    return "identity" if _predicts_raw_scores(model) else _LINKS.get(_loss(model), "identity")


def _predicts_raw_scores(model: Any) -> bool:
    """Whether `predict` leaves out a regression loss's link, as that of a bare `CatBoost` does."""
    has_link = _LINKS.get(_loss(model)) in ("exp", "mean-variance")
    default_type = getattr(model, "_get_default_prediction_type", lambda: "RawFormulaVal")
    return has_link and default_type() == "RawFormulaVal"


def _classes(model: Any) -> Array | None:
    if _link(model) not in ("logistic", "softmax") or _loss(model) in _MULTI_LABEL:
        return None
    return np.asarray(model.classes_ if len(model.classes_) else [0, 1])


def _constraints(model: Any) -> dict[int, int]:
    declared = _params(model).get("monotone_constraints") or {}
    return {int(feature): direction for feature, direction in declared.items() if direction}


def _leaves(model: Any) -> list[Array]:
    counts = model.get_tree_leaf_counts().astype(int)
    values = model.get_leaf_values().reshape(counts.sum(), -1) * model.get_scale_and_bias()[0]
    return np.split(values, counts.cumsum()[:-1])


def _only_numbers(model: Any) -> bool:
    """Whether a `Tree` can hold the splits. CatBoost knows categories by hashes and statistics."""
    return not (
        model.get_cat_feature_indices()
        or model.get_text_feature_indices()
        or model.get_embedding_feature_indices()
    )


@attrs.define(kw_only=True)
class CatBoostAdapter(BoostingAdapter):
    """CatBoost's models and scikit-learn wrappers, as early stopping left them."""

    revision = 3
    suffixes = (".cbm",)
    onnx_exporter = "onnx(catboost=true)"
    trusted_types = tuple(
        f"catboost.core.CatBoost{name}" for name in ("", "Classifier", "Regressor", "Ranker")
    )

    def accepts(self, model: Any) -> bool:
        return is_a(model, "catboost", "CatBoost")

    def read(self, content: bytes) -> Any:
        is_json = content.startswith(b"{") and b'"features_info"' in content
        if not content.startswith(b"CBM1") and not (is_json and b'"model_info"' in content):
            return None
        import catboost

        if not catb_trial.survives(content, form := "json" if is_json else "cbm"):
            raise EnspruneError("CatBoost fails on it, so it is truncated or damaged.")
        model = catb_json.imported(catboost.CatBoost, content, form)
        # A file does not name its class. Only a regressor predicts on the scale of the targets.
        return catboost.to_regressor(model) if _predicts_raw_scores(model) else model

    def describe(self, model: Any) -> PoolInfo:
        if model.get_text_feature_indices() or model.get_embedding_feature_indices():
            raise unsupported(
                "A CatBoost model with text or embedding features",
                "CatBoost cannot export such a model for editing",
            )
        loss, classes, width = _loss(model), _classes(model), _leaves(model)[0].shape[1]
        if classes is not None and len(classes) > max(2, width):
            raise unsupported(
                "A CatBoost model whose classes_count includes classes without rows",
                "its trees have no scores for those",
            )
        several = loss.startswith(("MultiRMSE", "SurvivalAft", *_MULTI_LABEL))
        if several and not _only_numbers(model) and catb_json.has_target_statistics(model):
            raise unsupported(
                "A CatBoost model with several targets and target statistics of categories",
                "CatBoost's own export mixes up those statistics",
            )
        threshold = model.get_metadata().get("binclass_probability_threshold")
        setting = dict(re.findall(r"(\w+)=([^;]+)", _params(model)["loss_function"])).get
        return boosting_info(
            model.tree_count_,
            classes,
            features_of(model),
            bool(_constraints(model)),
            n_targets=width if classes is None else 1,
            predicts_targets=not loss.startswith(_OTHER_SCALE) and not _predicts_raw_scores(model),
            threshold=0.5 if loss in _MULTI_LABEL else threshold and float(threshold),
            loss=loss_named(loss, setting("variance_power"), setting("alpha")),
        )

    def columns(self, model: Any) -> dict[int, Column]:
        return dict.fromkeys(model.get_cat_feature_indices(), Column("hashed"))

    def classes(self, model: Any) -> Array | None:
        return _classes(model)

    def predict(self, model: Any, X: Any) -> Array:
        kind = _PREDICTION_TYPES.get(_link(model), "Probability")
        if is_a(model, "catboost", "CatBoostRanker"):  # It takes no prediction type.
            return np.asarray(model.predict(X))
        return np.asarray(model.predict(X, prediction_type=kind))

    def nodes(self, model: Any) -> Array:
        return np.asarray(2 * model.get_tree_leaf_counts().astype(int) - 1)

    def read_trees(self, model: Any) -> TreeEnsemble:
        leaves = _leaves(model)
        if _only_numbers(model):
            trees = catb_json.with_splits(model, leaves)
        else:
            trees = [Tree(values=values, nodes=2 * len(values) - 1) for values in leaves]
        return TreeEnsemble(
            members=[[tree] for tree in trees],
            n_features=len(model.feature_names_),
            merge="sum",
            intercept=np.zeros(leaves[0].shape[1]) + model.get_scale_and_bias()[1],
            link=_link(model),
            classes=_classes(model),
            feature_names=features_of(model),
            float32=True,
            monotone=_constraints(model),
            symmetric=model._object._is_oblivious(),
        )

    def stored_trees(self, part: Any) -> TreeEnsemble | None:
        return self.to_trees(part) if self.accepts(part) and part.is_fitted() else None

    def apply(self, model: Any, trees: TreeEnsemble, X: Any) -> list[Array]:
        return after_splits(model.calc_leaf_indexes(X), trees)

    def _leaves(self, model: Any, X: Any) -> Iterator[Leaves]:
        return (super()._leaves if _only_numbers(model) else catb_json.counted_leaves)(model, X)

    def write_trees(self, model: Any, rounds: Rounds, indices: Array | None) -> Any:
        trees, leaves = [tree for (tree,) in rounds], _leaves(model)
        scale, nodes = model.get_scale_and_bias()[0], self.nodes(model)
        if indices is not None and [tree.nodes for tree in trees] == nodes[indices].tolist():
            for index, tree in zip(indices, trees, strict=True):
                leaves[index] = tree.values[tree.is_leaf]
            document = catb_json.exported(model, np.concatenate(leaves) / scale)
            key = catb_json.trees_key(document)
            document[key] = [document[key][i] for i in indices]
        else:
            document = catb_json.exported(model, np.concatenate(leaves))
            catb_json.replace_trees(document, trees, scale)
        info = document["model_info"]
        document["model_info"] = {
            k: v for k, v in info.items() if not re.match(r"training|model\d+:", k)
        }
        if "params" in info:
            info["params"]["boosting_options"]["iterations"] = len(trees)
            info["params"].get("flat_params", {})["iterations"] = len(trees)
        small = catb_json.imported(type(model), json.dumps(document, ensure_ascii=False).encode())
        if getattr(model, "_prediction_values_change", None) is not None:
            small._prediction_values_change = small.get_feature_importance(
                type="PredictionValuesChange"
            )
        return small

    def write(self, model: Any, suffix: str) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            model.save_model(str(path := Path(folder, "model.cbm")))
            return path.read_bytes()
