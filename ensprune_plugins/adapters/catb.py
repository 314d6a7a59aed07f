"""CatBoost, through its JSON model, which it reads and writes only as a file."""

import json
import tempfile
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, EnspruneError, PoolInfo, Tree, TreePool

from .additive import BoostingAdapter, Rounds, boosting_info, by_round, unsupported
from .common import is_a

_LINKS = {
    **dict.fromkeys(("Logloss", "CrossEntropy"), "logistic"),
    "MultiClass": "softmax",
    **dict.fromkeys(("Poisson", "Tweedie"), "exp"),
    **dict.fromkeys(
        ("RMSE", "MAE", "Quantile", "MAPE", "Huber", "Lq", "Expectile", "LogCosh"), "identity"
    ),
}


def _link(model: Any) -> str:
    loss = model.get_all_params()["loss_function"].partition(":")[0]
    if loss not in _LINKS:
        raise unsupported("CatBoost", f"the loss {loss}")
    return _LINKS[loss]


@attrs.define(kw_only=True)
class CatBoostAdapter(BoostingAdapter):
    """CatBoost's models and scikit-learn wrappers, as early stopping left them."""

    trusted_types = tuple(
        f"catboost.core.CatBoost{name}" for name in ("", "Classifier", "Regressor")
    )

    def accepts(self, model: Any) -> bool:
        return is_a(model, "catboost", "CatBoost")

    def read(self, content: bytes) -> Any:
        if not content.startswith(b"CBM1"):
            return None
        import catboost

        return catboost.CatBoost().load_model(blob=content)

    def describe(self, model: Any) -> PoolInfo:
        classes = None
        if _link(model) in ("logistic", "softmax"):
            classes = np.asarray(model.classes_ if len(model.classes_) else [0, 1])
        names = model.feature_names_
        unnamed = names == list(map(str, range(len(names))))
        constrained = bool(model.get_all_params().get("monotone_constraints"))
        return boosting_info(model.tree_count_, classes, None if unnamed else names, constrained)

    def predict(self, model: Any, X: Any) -> Array:
        kind = {"identity": "RawFormulaVal", "exp": "Exponent"}.get(_link(model), "Probability")
        return np.asarray(model.predict(X, prediction_type=kind))

    def trees(self, model: Any) -> TreePool:
        counts, (scale, bias) = model.get_tree_leaf_counts().astype(int), model.get_scale_and_bias()
        values = model.get_leaf_values().reshape(counts.sum(), -1) * scale
        members = [
            [Tree(values=v, nodes=2 * len(v) - 1)] for v in np.split(values, counts.cumsum()[:-1])
        ]
        return TreePool(
            members=members,
            apply=lambda X: by_round(model.calc_leaf_indexes(X), members),
            classification=_link(model) in ("logistic", "softmax"),
            intercept=np.zeros(values.shape[1]) + bias,
            link=_link(model),
        )

    def rebuild(self, model: Any, indices: Array, rounds: Rounds) -> Any:
        if model.get_text_feature_indices() or model.get_embedding_feature_indices():
            raise unsupported("CatBoost", "text or embedding features")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.json")
            model.save_model(str(path), format="json")
            document = json.loads(path.read_bytes())
            key = "oblivious_trees" if "oblivious_trees" in document else "trees"
            document[key] = [document[key][i] for i in indices]
            document["model_info"].pop("training", None)
            document["model_info"]["params"]["boosting_options"]["iterations"] = len(indices)
            document["model_info"]["params"].get("flat_params", {})["iterations"] = len(indices)
            path.write_text(json.dumps(document), encoding="utf-8")
            small = type(model)().load_model(str(path), format="json")
        leaves = np.concatenate([tree.values.ravel() for (tree,) in rounds])
        small.set_leaf_values(leaves / model.get_scale_and_bias()[0])
        return small

    def to_onnx(self, model: Any, X: Any) -> Any:
        import onnx

        if not self.accepts(model) or model.get_cat_feature_indices():
            raise EnspruneError(
                "CatBoost writes ONNX only for a bare model with numeric features. Use export()."
            )
        with tempfile.TemporaryDirectory() as folder:
            model.save_model(path := str(Path(folder, "model.onnx")), format="onnx")
            return onnx.load(path)
