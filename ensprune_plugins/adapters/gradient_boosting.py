"""scikit-learn's gradient boosting."""

from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, PoolInfo, TreeEnsemble

from .additive import BoostingAdapter, Rounds, boosting_info, loss_named, unsupported
from .common import classes_of, copy_with, features_of, is_a
from .histogram_boosting import HistogramBoostingAdapter  # noqa: F401 (old pickles name it here)
from .sklearn_base import SklearnAdapter, checked_rows, link_of
from .sklearn_trees import new_estimator, read_tree, write_tree


def _doubling(model: Any) -> int:
    """The exponential loss works with half the log-odds."""
    return 2 if model.loss == "exponential" else 1


def _has_constant_init(model: Any) -> bool:
    return model.init_ == "zero" or is_a(
        model.init_, "sklearn", "DummyClassifier", "DummyRegressor"
    )


@attrs.define(kw_only=True)
class GradientBoostingAdapter(BoostingAdapter, SklearnAdapter):
    """scikit-learn's gradient boosting."""

    def accepts(self, model: Any) -> bool:
        return is_a(model, "sklearn", "GradientBoostingClassifier", "GradientBoostingRegressor")

    def describe(self, model: Any) -> PoolInfo:
        if not _has_constant_init(model):
            raise unsupported(
                "Gradient boosting with its own init estimator", "it is not a plain sum of trees"
            )
        loss = loss_named(model.loss, quantile=getattr(model, "alpha", None))
        return boosting_info(
            len(model.estimators_), classes_of(model), features_of(model), loss=loss
        )

    def read_trees(self, model: Any) -> TreeEnsemble:
        scale, width = _doubling(model) * model.learning_rate, model.estimators_.shape[1]
        intercept = np.zeros(width)
        if _has_constant_init(model):  # Any other is refused, and must not run in `load`.
            intercept += model._raw_predict_init(np.zeros((1, model.n_features_in_)))[0]
        return TreeEnsemble(
            members=[
                [attrs.evolve(read_tree(tree, scale), column=c) for c, tree in enumerate(stage)]
                for stage in model.estimators_
            ],
            n_features=model.n_features_in_,
            merge="sum",
            intercept=_doubling(model) * intercept,
            link=link_of(model, width),
            classes=classes_of(model),
            feature_names=features_of(model),
            categorical_features=[],
            float32=True,
        )

    def apply(self, model: Any, trees: TreeEnsemble, X: Any) -> list[Array]:
        X = checked_rows(model, X, np.float32)
        return [tree.tree_.apply(X) for tree in model.estimators_.flat]

    def write_trees(self, model: Any, rounds: Rounds, indices: Array | None) -> Any:
        small = copy_with(
            model,
            estimators_=model.estimators_[[0] * len(rounds) if indices is None else indices],
            n_estimators=len(rounds),
            n_estimators_=len(rounds),
            train_score_=np.full(len(rounds), np.nan),  # The old scores were of other sums.
        )
        scale = _doubling(model) * model.learning_rate
        for stage, trees in zip(small.estimators_, rounds, strict=True):
            for c, tree in enumerate(attrs.evolve(t, values=t.values / scale) for t in trees):
                if indices is None:
                    stage[c] = new_estimator(stage[c], tree, model.n_features_in_)
                else:
                    write_tree(stage[c], tree)
        return small
