"""XGBoost."""

import copy
import json
import re
from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, Column, EnspruneError, PoolInfo, Tree, TreeEnsemble

from .._kernels.thresholds import widen
from .additive import (
    BoostingAdapter,
    Rounds,
    boosting_info,
    by_tree,
    loss_named,
    two_columns,
    unsupported,
)
from .common import classes_of, is_a
from .node_statistics import apparent_constraints, apparent_interactions, declared_constraints
from .xgb_files import check_file, vector_leaves
from .xgb_json import Document, category_lists, read_tree, written_tree

_LINKS = {
    **dict.fromkeys(("binary:logistic", "reg:logistic"), "logistic"),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), "softmax"),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), "exp"),
    **dict.fromkeys(("survival:cox", "survival:aft"), "exp"),
    "binary:hinge": "step",
}
_CLASSIFYING = ("binary:logistic", "binary:hinge", "multi:softprob", "multi:softmax")
_OTHER_SCALE = ("binary:logitraw", "rank:", "survival:")
#: In the format that XGBoost retired, the booster's name follows its length.
_OLD_BINARY = re.compile(rb"\x06\0{7}gbtree|\x08\0{7}gblinear|\x04\0{7}dart")


def _booster(model: Any) -> Any:
    return model.get_booster() if hasattr(model, "get_booster") else model


@attrs.frozen
class _Settings:
    """What a booster's configuration says of it. Reading it does not touch the trees."""

    model: Any
    learner: Document

    @classmethod
    def of(cls, model: Any) -> "_Settings":
        return cls(model, json.loads(_booster(model).save_config())["learner"])

    @property
    def objective(self) -> str:
        return str(self.learner["objective"]["name"])

    @property
    def loss(self) -> str | None:
        own = self.learner["objective"]
        power = own.get("tweedie_regression_param", {}).get("tweedie_variance_power")
        quantile = own.get("quantile_loss_param", {}).get("quantile_alpha", "")
        return loss_named(self.objective, power, quantile.strip("[](),"))

    @property
    def n_targets(self) -> int:
        return int(self.learner["learner_model_param"]["num_target"])

    @property
    def n_rounds(self) -> int:
        """What `predict` uses: a wrapper stops at the best iteration, a bare booster does not."""
        booster = _booster(self.model)
        best = None if booster is self.model else booster.attr("best_iteration")
        return int(booster.num_boosted_rounds() if best is None else int(best) + 1)

    @property
    def forest_size(self) -> int:
        """The number of trees per output if the model is one round of parallel trees, else 0."""
        parallel = int(self.learner["gradient_booster"]["gbtree_model_param"]["num_parallel_tree"])
        return parallel if parallel > 1 and self.n_rounds == 1 else 0

    @property
    def classifies(self) -> bool:
        """A scikit-learn wrapper's class tells, and a bare booster's objective."""
        if is_a(self.model, "xgboost", "XGBModel"):
            return is_a(self.model, "xgboost", "XGBClassifier")
        return self.objective in _CLASSIFYING

    @property
    def classes(self) -> Array | None:
        if not self.classifies or self.n_targets > 1:
            return None
        if hasattr(self.model, "get_booster"):
            return classes_of(self.model)
        return np.arange(max(2, int(self.learner["learner_model_param"]["num_class"])))

    @property
    def constraints(self) -> dict[int, int]:
        declared = self.learner["gradient_booster"]["tree_train_param"]["monotone_constraints"]
        return declared_constraints(list(map(int, re.findall(r"-?\d", declared))))

    @property
    def interactions(self) -> list[list[int]]:
        declared = self.learner["gradient_booster"]["tree_train_param"]["interaction_constraints"]
        return list(json.loads(declared or "[]"))

    @property
    def may_be_from_file(self) -> bool:
        """A model file omits the training parameters, which then have their defaults."""
        trained = self.learner["gradient_booster"]["tree_train_param"]
        has_defaults = (round(float(trained["eta"]), 6), trained["max_depth"]) == (0.3, "6")
        # Only `fit` gives a scikit-learn wrapper a metric. A booster also gets one from `eval`.
        was_fitted = hasattr(self.model, "get_booster") and self.learner["metrics"]
        return has_defaults and not (was_fitted or self.constraints or self.interactions)


def _predicted(model: Any, X: Any, **options: bool) -> Array:
    import xgboost

    booster, rounds = _booster(model), _Settings.of(model).n_rounds
    rows = xgboost.DMatrix(X, missing=getattr(model, "missing", np.nan), enable_categorical=True)
    if rows.num_col() != booster.num_features():  # XGBoost would take the absent ones as missing.
        raise EnspruneError(
            f"X has {rows.num_col()} features, but the booster expects {booster.num_features()}."
        )
    named = hasattr(X, "columns") and booster.feature_names is not None
    return np.asarray(
        booster.predict(rows, iteration_range=(0, rounds), validate_features=named, **options)
    )


def _member_order(settings: _Settings, n_trees: int) -> Array:
    """The position of each member's trees. A forest's are stored output by output."""
    if size := settings.forest_size:
        return np.arange(n_trees).reshape(-1, size).T
    return np.arange(n_trees).reshape(settings.n_rounds, -1)


def _missing_values(model: Any, n_features: int) -> dict[int, tuple[float, float]]:
    """The numbers that round to the wrapper's `missing` in 32 bits."""
    if np.isnan(marker := np.float32(getattr(model, "missing", np.nan))):
        return {}
    low, high = widen(np.array([np.nextafter(marker, np.float32(-np.inf)), marker]))
    return dict.fromkeys(range(n_features), (np.nextafter(low, np.inf), high))


def _trees(forest: Document, count: int | None = None) -> list[Tree]:
    return list(map(read_tree, forest["trees"][:count], forest["tree_info"]))


@attrs.define(kw_only=True)
class XGBoostAdapter(BoostingAdapter):
    """XGBoost's boosters, random forests and scikit-learn wrappers, as `predict` runs them."""

    revision = 3
    reads_libsvm = True
    suffixes = (".ubj", ".json")
    trusted_types = (
        "builtins.bytearray",
        "xgboost.core.Booster",
        *(
            f"xgboost.sklearn.XGB{name}"
            for name in ("Classifier", "Regressor", "Ranker", "RFClassifier", "RFRegressor")
        ),
    )

    def accepts(self, model: Any) -> bool:
        return is_a(model, "xgboost", "Booster", "XGBModel")

    def read(self, content: bytes) -> Any:
        old = _OLD_BINARY.search(content[:400])
        if not old and not (content.startswith(b"{") and b"learner" in content[:40]):
            return None
        if not old:
            check_file(content)
        if b"Config" in content[:20]:
            return None  # The state of a pickled booster, which is no model file.
        import xgboost

        try:
            return xgboost.Booster(model_file=bytearray(content))
        except (ValueError, UnicodeError) as error:
            if not old:
                raise
            raise EnspruneError(
                f"It is in XGBoost's old binary format, which XGBoost {xgboost.__version__} cannot "
                "read. Load it with XGBoost 3.0 or earlier, and save it as .ubj or .json."
            ) from error

    def describe(self, model: Any) -> PoolInfo:
        settings = _Settings.of(model)
        if (kind := settings.learner["gradient_booster"]["name"]) != "gbtree":
            raise unsupported(f"XGBoost's {kind} booster", "it is not a plain sum of trees")
        several, objective = settings.n_targets > 1, settings.objective
        other_scale = objective.startswith(_OTHER_SCALE) or (several and "quantile" in objective)
        info = boosting_info(
            settings.forest_size or settings.n_rounds,
            settings.classes,
            _booster(model).feature_names,
            bool(settings.constraints),
            n_targets=settings.n_targets,
            predicts_targets=settings.classifies or not other_scale,
            threshold=0.5 if several and settings.classifies else None,
            loss=None if several else settings.loss,
        )
        is_inferred = settings.may_be_from_file and bool(self.read_trees(model).monotone)
        return attrs.evolve(info, monotone=True) if is_inferred else info

    def columns(self, model: Any) -> dict[int, Column]:
        booster = _booster(model)
        # Without names it was trained on an array, which holds the codes themselves.
        kinds = booster.feature_types if booster.feature_names else None
        positions = [i for i, kind in enumerate(kinds or ()) if kind == "c"]
        lists = category_lists(json.loads(booster.save_raw("json"))["learner"]) if positions else []
        known = dict(zip(positions, lists, strict=False))
        return {i: Column("category", known.get(i) or None) for i in positions}

    def classes(self, model: Any) -> Array | None:
        return _Settings.of(model).classes

    def predict(self, model: Any, X: Any) -> Array:
        if hasattr(model, "get_booster"):
            return super().predict(model, X)
        settings = _Settings.of(model)
        if settings.objective == "multi:softmax":  # It predicts labels only.
            from scipy.special import softmax

            return np.asarray(
                softmax(_predicted(model, X, output_margin=True).astype(float), axis=1)
            )
        return two_columns(_predicted(model, X), settings.classifies)

    def is_forest(self, model: Any) -> bool:
        return bool(_Settings.of(model).forest_size)

    def read_trees(self, model: Any) -> TreeEnsemble:
        booster, settings = _booster(model), _Settings.of(model)
        learner = json.loads(booster.save_raw("json"))["learner"]
        forest = learner["gradient_booster"]["model"]
        link = _LINKS.get(settings.objective, "identity")
        if int(forest["trees"][0]["tree_param"]["size_leaf_vector"]) > 1:
            raise vector_leaves()
        trees = _trees(forest, forest["iteration_indptr"][settings.n_rounds])
        base = np.array(json.loads(learner["learner_model_param"]["base_score"]), float, ndmin=1)
        if link in ("logistic", "exp"):  # It is stored as a prediction, not as a score.
            base = np.log(base / (1 - base) if link == "logistic" else base)
        constraints, interactions = settings.constraints, settings.interactions
        if settings.may_be_from_file:
            constraints, interactions = apparent_constraints(trees), apparent_interactions(trees)
        return TreeEnsemble(
            members=[[trees[i] for i in member] for member in _member_order(settings, len(trees))],
            n_features=booster.num_features(),
            merge="sum",
            intercept=base + np.zeros(max(forest["tree_info"]) + 1),
            link=link,
            classes=settings.classes,
            feature_names=booster.feature_names and tuple(booster.feature_names),
            categories=[None if None in own else own for own in category_lists(learner)],
            missing_values=_missing_values(model, booster.num_features()),
            sparse_missing=True,
            float32=True,
            monotone=constraints,
            interactions=interactions,
        )

    def stored_trees(self, part: Any) -> TreeEnsemble | None:
        if not is_a(part, "xgboost", "Booster"):
            return None
        learner = json.loads(part.save_raw("json"))["learner"]
        booster, shape = learner["gradient_booster"], learner["learner_model_param"]
        forest = booster.get("gbtree", booster)["model"]  # dart nests its trees.
        return TreeEnsemble(
            members=[_trees(forest) if "trees" in forest else []],
            n_features=part.num_features(),
            merge="sum",
            intercept=np.zeros(max(int(shape["num_class"]), int(shape["num_target"]))),
        )

    def apply(self, model: Any, trees: TreeEnsemble, X: Any) -> list[Array]:
        leaves = by_tree(_predicted(model, X, pred_leaf=True))
        return [leaves[i] for i in _member_order(_Settings.of(model), len(leaves)).ravel()]

    def row_weights(self, link: str, scores: Array) -> Array:
        """XGBoost keeps no counts, but the sums of the loss's second derivatives."""
        from scipy.special import expit, softmax

        if link == "logistic":
            return np.asarray(expit(scores) * expit(-scores))
        if link == "softmax":
            probabilities = softmax(scores, axis=1)
            return np.asarray(2 * probabilities * (1 - probabilities))
        # Poisson's has the default max_delta_step added. Other losses' depend on the targets.
        return np.exp(scores + 0.7) if link == "exp" else super().row_weights(link, scores)

    def write_trees(self, model: Any, rounds: Rounds, indices: Array | None) -> Any:
        import xgboost

        old, is_forest = _booster(model), self.is_forest(model)
        document, config = json.loads(old.save_raw("json")), json.loads(old.save_config())
        stored = (
            [[t for trees in zip(*rounds, strict=True) for t in trees]] if is_forest else rounds
        )
        trees = [tree for member in stored for tree in member]
        forest = document["learner"]["gradient_booster"]["model"]
        forest["trees"] = [written_tree(t, i, old.num_features()) for i, t in enumerate(trees)]
        forest["tree_info"] = [tree.column for tree in trees]
        forest["iteration_indptr"] = np.cumsum([0, *map(len, stored)]).tolist()
        sizes = {
            "num_trees": len(trees),
            "num_parallel_tree": forest["tree_info"].count(0) // len(stored),
        }
        for part in (forest, config["learner"]["gradient_booster"]):
            part["gbtree_model_param"] |= {key: str(size) for key, size in sizes.items()}
        # XGBoost's parser does not read the \u escapes that json writes by default.
        content = json.dumps(document, ensure_ascii=False)
        booster = xgboost.Booster(model_file=bytearray(content, "utf-8"))
        booster.load_config(json.dumps(config, ensure_ascii=False))
        booster.set_attr(best_iteration=None, best_score=None)
        if old is model:
            return booster
        small = copy.copy(model)
        vars(small).pop("evals_result_", None)
        vars(small).update(_Booster=booster, early_stopping_rounds=None, callbacks=None)
        counts_rounds = not is_forest or is_a(model, "xgboost", "XGBRFClassifier", "XGBRFRegressor")
        setattr(small, "n_estimators" if counts_rounds else "num_parallel_tree", len(rounds))
        return small

    def write(self, model: Any, suffix: str) -> bytes:
        if _missing_values(model, 1):
            raise EnspruneError(
                f"XGBoost's file cannot say that {model.missing} stands for a missing value. End "
                "the name in .ens or .pkl instead."
            )
        from sklearn.utils import get_tags

        if (booster := _booster(model)) is not model:  # A wrapper's file records its type.
            booster, kind = booster.copy(), get_tags(model).estimator_type
            booster.set_attr(scikit_learn=json.dumps({"_estimator_type": kind}))
        return bytes(booster.save_raw(suffix[1:]))
