"""AdaBoost."""

import itertools
from typing import Any

import attrs
import numpy as np

from ensprune_core import PoolInfo, PoolOutputs, Selection

from .common import (
    all_give_probabilities,
    classes_of,
    copy_with,
    features_of,
    is_a,
    is_even,
    pick,
    predict_members,
    require_weighted_mean,
)
from .sklearn_base import SklearnAdapter
from .training_rows import TELLING_MEMBERS, Leaves, fills_leaves


@attrs.define(kw_only=True)
class AdaBoostAdapter(SklearnAdapter):
    """scikit-learn's AdaBoost. Kept members keep their weights."""

    def accepts(self, model: Any) -> bool:
        return is_a(model, "sklearn", "AdaBoostClassifier", "AdaBoostRegressor")

    def describe(self, model: Any) -> PoolInfo:
        classes = classes_of(model)
        return PoolInfo(
            size=len(model.estimators_),
            classes=classes,
            fusion="weighted-median" if classes is None else "majority",
            probabilities=classes is not None and all_give_probabilities(model.estimators_),
            features=features_of(model),
            takes_weights=classes is not None,
            boosted=classes is not None,
        )

    def outputs(self, model: Any, X: Any, probabilities: bool) -> PoolOutputs:
        members = model.estimators_
        # After an early stop there are more weights than members.
        weights = model.estimator_weights_[: len(members)]
        inputs = itertools.repeat(model._check_X(X))
        return predict_members(
            members,
            inputs,
            classes_of(model),
            probabilities,
            False,
            votes=True,
            member_weights=weights,
        )

    def trained_on(self, model: Any, X: Any, in_order: bool) -> bool | None:
        members, X = model.estimators_[:TELLING_MEMBERS], model._check_X(X)
        if in_order or not hasattr(members[0], "tree_"):
            return super().trained_on(members, X, in_order)
        return fills_leaves(Leaves.of(member, X) for member in members) or None

    def subset(self, model: Any, selection: Selection) -> Any:
        require_weighted_mean(selection, model)
        scale = model.estimator_weights_[selection.indices].sum() or 1
        # Sums of ones are exact, so rounding does not decide the median of an even number.
        as_ones = len(selection) > 1 and is_even(selection)
        return copy_with(
            model,
            n_estimators=len(selection),
            estimators_=pick(model.estimators_, selection),
            estimator_weights_=np.ones(len(selection)) if as_ones else selection.weights * scale,
            estimator_errors_=model.estimator_errors_[selection.indices],
        )
