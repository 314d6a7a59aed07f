"""scikit-learn's isolation forest, as a classifier of outliers (-1) and inliers (1).

With an anomaly score s and its threshold t, the probability of an inlier is t / (t + s). Its
log-odds are a sum over the trees, so scores and labels need nothing of their own.
"""

from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, PoolAdapter, PoolInfo, TreeEnsemble

from .additive import BoostingAdapter, Rounds, boosting_info
from .common import copy_with, features_of, is_a
from .sklearn_base import SklearnAdapter, checked_rows
from .sklearn_trees import leaf_values, read_tree, write_tree

_CLASSES = np.array([-1, 1])
#: Added to the log-odds, as a row on the threshold is an inlier. With discrete features, many are.
_TIE_BREAK = 1e-10


def _unit(model: Any, n_trees: int) -> float:
    """What one step of a path in one tree adds to the log-odds."""
    from sklearn.ensemble._iforest import _average_path_length

    return float(np.log(2) / n_trees / (_average_path_length([model._max_samples])[0] or 1))


def _features(model: Any) -> list[Array]:
    """Trees that were given all the features get them in their own order."""
    if model._max_features == model.n_features_in_:
        return [np.arange(model.n_features_in_)] * len(model.estimators_)
    return list(model.estimators_features_)


@attrs.define(kw_only=True)
class IsolationForestAdapter(BoostingAdapter, SklearnAdapter):
    """scikit-learn's `IsolationForest`. Its classes are -1 for outliers and 1 for inliers."""

    # New splits would be fitted near the given rows, and miss outliers of other kinds.
    from_trees = PoolAdapter.from_trees

    def accepts(self, model: Any) -> bool:
        return is_a(model, "sklearn", "IsolationForest")

    def describe(self, model: Any) -> PoolInfo:
        return boosting_info(len(model.estimators_), _CLASSES, features_of(model), outliers=True)

    def is_forest(self, model: Any) -> bool:
        return True

    def predict(self, model: Any, X: Any) -> Array:
        offset = model.offset_ * (1 + _TIE_BREAK)
        inlier = offset / (offset + model.score_samples(X))
        return np.column_stack([1 - inlier, inlier])

    def read_trees(self, model: Any) -> TreeEnsemble:
        """The mean path length goes into the intercept, so that any trees can stand for all."""
        unit, members, intercept = _unit(model, len(model.estimators_)), [], np.log(-model.offset_)
        for place, features in enumerate(_features(model)):
            tree = read_tree(model.estimators_[place], features=features)
            lengths = model._decision_path_lengths[place] - 1
            lengths = unit * (lengths + model._average_path_length_per_tree[place])
            mean = np.average(lengths[tree.is_leaf], weights=tree.count[tree.is_leaf])
            members.append([attrs.evolve(tree, values=(lengths - mean)[:, None])])
            intercept += mean
        return TreeEnsemble(
            members=members,
            n_features=model.n_features_in_,
            merge="sum",
            intercept=np.array([intercept + _TIE_BREAK]),
            link="logistic",
            classes=_CLASSES,
            feature_names=features_of(model),
            categorical_features=[],
            float32=True,
        )

    def apply(self, model: Any, trees: TreeEnsemble, X: Any) -> list[Array]:
        X, pairs = checked_rows(model, X, np.float32), zip(model, _features(model), strict=True)
        return [member.tree_.apply(X[:, features]).astype(np.int32) for member, features in pairs]

    def stored_intercept(self, model: Any, trees: TreeEnsemble) -> Array:
        return np.log([-model.offset_])

    def write_trees(self, model: Any, rounds: Rounds, indices: Array | None) -> Any:
        assert indices is not None
        names = ("estimators_", "estimators_features_")
        kept = {name: [getattr(model, name)[i] for i in indices] for name in names}
        small = copy_with(model, n_estimators=len(indices), _seeds=model._seeds[:0], **kept)
        for member, (tree,) in zip(small, rounds, strict=True):
            write_tree(member, attrs.evolve(tree, values=tree.values / _unit(model, len(indices))))
        small._decision_path_lengths = tuple(1 + leaf_values(member)[:, 0] for member in small)
        small._average_path_length_per_tree = tuple(0 * own for own in small._decision_path_lengths)
        return small

    def trained_on(self, model: Any, X: Any, in_order: bool) -> bool | None:
        """It saw no targets, so it cannot have memorised any."""
        return None
