"""scikit-learn's two kinds of gradient boosting."""

import copy
from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, PoolInfo, Tree, TreePool

from .additive import BoostingAdapter, Rounds, boosting_info, unsupported
from .common import classes_of, copy_with, features_of, is_a
from .sklearn_base import SklearnAdapter, checked_rows
from .sklearn_trees import leaf_surplus, leaf_values


def _link(model: Any, width: int) -> str:
    if classes_of(model) is not None:
        return "softmax" if width > 1 else "logistic"
    return "exp" if model.loss in ("poisson", "gamma") else "identity"


@attrs.define(kw_only=True)
class GradientBoostingAdapter(BoostingAdapter, SklearnAdapter):
    """scikit-learn's gradient boosting."""

    def accepts(self, model: Any) -> bool:
        return is_a(model, "sklearn", "GradientBoostingClassifier", "GradientBoostingRegressor")

    def describe(self, model: Any) -> PoolInfo:
        if model.init_ != "zero" and not is_a(
            model.init_, "sklearn", "DummyClassifier", "DummyRegressor"
        ):
            raise unsupported("gradient boosting", "its own init estimator")
        return boosting_info(len(model.estimators_), classes_of(model), features_of(model), False)

    def trees(self, model: Any) -> TreePool:
        scale = _doubling(model) * model.learning_rate

        def apply(X: Any) -> list[list[Array]]:
            X = checked_rows(model, X, np.float32)
            return [[tree.tree_.apply(X) for tree in stage] for stage in model.estimators_]

        return TreePool(
            members=[
                [
                    Tree(values=leaf_values(t) * scale, nodes=t.tree_.node_count, column=c)
                    for c, t in enumerate(stage)
                ]
                for stage in model.estimators_
            ],
            apply=apply,
            classification=classes_of(model) is not None,
            intercept=_doubling(model)
            * model._raw_predict_init(np.zeros((1, model.n_features_in_)))[0],
            link=_link(model, model.estimators_.shape[1]),
        )

    def rebuild(self, model: Any, indices: Array, rounds: Rounds) -> Any:
        small = copy_with(
            model,
            estimators_=model.estimators_[indices],
            n_estimators=len(indices),
            n_estimators_=len(indices),
            train_score_=np.full(len(indices), np.nan),  # The old scores were of other sums.
        )
        for stage, trees in zip(small.estimators_, rounds, strict=True):
            for estimator, tree in zip(stage, trees, strict=True):
                leaf_values(estimator)[:] = tree.values / (_doubling(model) * model.learning_rate)
        return small

    def trained_on(self, model: Any, X: Any, in_order: bool) -> bool | None:
        X = checked_rows(model, X, np.float32)
        matches = not any(leaf_surplus(tree, X).any() for tree in model.estimators_.flat[:8])
        return True if matches and not in_order else None


def _doubling(model: Any) -> int:
    """The exponential loss works with half the log-odds."""
    return 2 if model.loss == "exponential" else 1


@attrs.define(kw_only=True)
class HistogramBoostingAdapter(BoostingAdapter, SklearnAdapter):
    """scikit-learn's histogram gradient boosting."""

    def accepts(self, model: Any) -> bool:
        return is_a(model, "sklearn", "BaseHistGradientBoosting")

    def describe(self, model: Any) -> PoolInfo:
        constrained = model.monotonic_cst is not None
        return boosting_info(model.n_iter_, classes_of(model), features_of(model), constrained)

    def trees(self, model: Any) -> TreePool:
        def apply(X: Any) -> list[list[Array]]:
            # There is no call for leaf positions, so a copy of each tree predicts them.
            X = model._preprocess_X(X, reset=False)
            categories = model._bin_mapper.make_known_categories_bitsets()
            return [
                [
                    _with_values(p, np.arange(len(p.nodes)))
                    .predict(X, *categories, 1)
                    .astype(np.int32)
                    for p in stage
                ]
                for stage in model._predictors
            ]

        return TreePool(
            members=[
                [
                    Tree(values=p.nodes["value"][:, None].copy(), nodes=len(p.nodes), column=c)
                    for c, p in enumerate(stage)
                ]
                for stage in model._predictors
            ],
            apply=apply,
            classification=classes_of(model) is not None,
            intercept=np.ravel(model._baseline_prediction),
            link=_link(model, model.n_trees_per_iteration_),
        )

    def rebuild(self, model: Any, indices: Array, rounds: Rounds) -> Any:
        predictors = [
            [
                _with_values(p, tree.values[:, 0])
                for p, tree in zip(model._predictors[i], trees, strict=True)
            ]
            for i, trees in zip(indices, rounds, strict=True)
        ]
        stale = {"train_score_": np.empty(0), "validation_score_": np.empty(0), "_scorer": None}
        return copy_with(model, _predictors=predictors, max_iter=len(indices), **stale)


def _with_values(predictor: Any, values: Array) -> Any:
    twin = copy.copy(predictor)
    twin.nodes = predictor.nodes.copy()
    twin.nodes["value"] = values
    return twin
