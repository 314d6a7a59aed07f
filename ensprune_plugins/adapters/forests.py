"""Random forests, extra trees and bagging."""

import abc
import copy
from collections.abc import Iterable, Iterator
from typing import Any

import attrs
import numpy as np

from ensprune_core import (
    Array,
    NoNativeFormError,
    PoolInfo,
    PoolOutputs,
    Selection,
    TreeEnsemble,
    TreePool,
)

from .committees import voting_of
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
from .node_statistics import declared_constraints
from .onnx import through_trees
from .sklearn_base import SklearnAdapter, checked_rows
from .sklearn_trees import (
    is_crisp,
    leaf_values,
    new_estimator,
    read_tree,
    take_all_columns,
    with_priority,
    write_tree,
)
from .training_rows import RUN, Leaves, any_trained_on, fills_leaves, spread_runs


class _Averaging(SklearnAdapter):
    """An ensemble that takes the plain mean of its members. Weights are folded into leaves."""

    @abc.abstractmethod
    def inputs(self, model: Any, X: Any) -> Iterable[Any]:
        """The rows as each member takes them: 32-bit, if they are trees."""

    def describe(self, model: Any) -> PoolInfo:
        members, classes = model.estimators_, classes_of(model)
        soft = classes is not None and all_give_probabilities(members[:1])
        trees = _plain_trees(model)
        return PoolInfo(
            size=len(members),
            classes=classes,
            fusion="average" if soft or classes is None else "majority",
            probabilities=soft,
            crisp=soft and trees and all(map(is_crisp, members)),
            # New leaves could break a monotonic constraint.
            trees=trees and members[0].monotonic_cst is None,
            monotone=trees and members[0].monotonic_cst is not None,
            bootstrapped=_knows_samples(model),
            n_targets=members[0].n_outputs_ if trees else 1,
            features=features_of(model),
        )

    def outputs(self, model: Any, X: Any, probabilities: bool) -> PoolOutputs:
        members, classes, inputs = model.estimators_, classes_of(model), self.inputs(model, X)
        if not _plain_trees(model):
            return predict_members(members, inputs, classes, probabilities, encoded=True)
        reached = zip(map(leaf_values, members), _reached(members, inputs), strict=True)
        if classes is None:
            values = np.array([values.take(at, axis=0) for values, at in reached])
            return PoolOutputs(values=values if values.shape[2] > 1 else values[:, :, 0])
        dtype, weights = np.min_scalar_type(len(classes) - 1), _folded_weights(model)
        labels, shares = [], []
        for (values, at), weight in zip(reached, weights, strict=True):
            if len(at) < len(values):  # Whichever is fewer, the rows or the nodes.
                values, at = values.take(at, axis=0), np.arange(len(at))
            labels.append(values.argmax(axis=1).astype(dtype).take(at))
            if probabilities:
                shares.append((values / (weight or 1)).take(at, axis=0))
        return PoolOutputs(
            classes=classes,
            labels=np.array(labels),
            probabilities=np.array(shares) if probabilities else None,
            member_weights=weights if np.ptp(weights) else None,
        )

    def subset(self, model: Any, selection: Selection) -> Any:
        small = _smaller(model, self.per_member(model, selection))
        classifies, trees = classes_of(model) is not None, _plain_trees(model)
        if selection.trees is not None:
            for member, (tree,) in zip(small.estimators_, selection.trees, strict=True):
                write_tree(member, tree)
        folded = _folded_weights(small) if classifies and trees else np.ones(len(selection))
        if is_even(selection) and (folded == 1).all():
            return small
        if not trees:
            raise NoNativeFormError(
                f"{type(model).__name__} cannot weigh members other than trees."
            )
        if classifies:
            require_weighted_mean(selection, model)
        for member, weight, old in zip(small.estimators_, selection.weights, folded, strict=True):
            leaf_values(member)[:] *= weight * len(selection) / (old or 1)
            leaf_values(member)[:] += 0 if selection.intercept is None else selection.intercept
        return small

    def export(self, model: Any) -> Any:
        """A classifier with unequal weights becomes a soft vote, whose trees give probabilities."""
        classes = classes_of(model)
        if classes is None or not _plain_trees(model):
            return model
        if ((weights := _folded_weights(model)) == 1).all():
            return model
        members = copy.deepcopy(model.estimators_)
        for member, weight, features in zip(members, weights, _features(model), strict=True):
            leaf_values(member)[:] /= weight or 1
            take_all_columns(member, model, features)
        return voting_of(members, classes, weights=weights / weights.sum())

    def per_member(self, model: Any, selection: Selection) -> dict[str, Any]:
        """The attributes with one entry per member, cut to the selection."""
        return {"estimators_": pick(model.estimators_, selection)}

    def trees(self, model: Any) -> TreePool:
        members, classifies = model.estimators_, classes_of(model) is not None
        weights = _folded_weights(model) if classifies else np.ones(len(members))

        def apply(X: Any) -> list[list[Array]]:
            return [[at.astype(np.int32)] for at in _reached(members, self.inputs(model, X))]

        trees = [
            [with_priority(read_tree(member, 1 / (weight or 1), features), member)]
            for member, weight, features in zip(members, weights, _features(model), strict=True)
        ]
        return TreePool(members=trees, apply=apply, classification=classifies, weights=weights)

    def to_trees(self, model: Any) -> TreeEnsemble | None:
        if not _plain_trees(model):
            return None
        pairs = zip(model.estimators_, _features(model), strict=True)
        members = [[read_tree(member, features=features)] for member, features in pairs]
        own, first = _features(model)[0], declared_constraints(model.estimators_[0].monotonic_cst)
        return TreeEnsemble(
            members=members,
            n_features=model.n_features_in_,
            merge="mean",
            intercept=np.zeros(members[0][0].values.shape[1]),
            classes=classes_of(model),
            feature_names=features_of(model),
            categorical_features=[],
            float32=True,
            monotone={j if own is None else int(own[j]): way for j, way in first.items()},
        )

    def from_trees(self, model: Any, trees: TreeEnsemble) -> Any:
        shifted = (attrs.evolve(tree, values=tree.values + trees.intercept) for tree in trees)
        members = [new_estimator(model.estimators_[0], tree, trees.n_features) for tree in shifted]
        changes: dict[str, Any] = {"estimators_": members}
        if hasattr(model, "estimators_features_"):
            changes["estimators_features_"] = [np.arange(trees.n_features)] * len(members)
        return _smaller(model, changes, keep_samples=False)

    def samples(self, model: Any) -> Array:
        counts = (
            np.bincount(drawn, minlength=model._n_samples) for drawn in model.estimators_samples_
        )
        return np.array([count.astype(np.min_scalar_type(count.max())) for count in counts])

    def trained_on(self, model: Any, X: Any, in_order: bool) -> bool | None:
        if in_order and np.shape(X)[0] != getattr(model, "_n_samples", np.shape(X)[0]):
            return False
        # Members that `warm_start` added, or that came from another model, may know other rows.
        some = copy.copy(model)
        vars(some).update(self.per_member(model, spread_runs(len(model.estimators_))))
        members = some.estimators_
        if not _plain_trees(model):
            return None if in_order else any_trained_on(members, self.inputs(some, X))
        inputs, drawn = list(self.inputs(some, X)), []
        if _knows_samples(model) and np.shape(X)[0] == model._n_samples:
            samples = zip(members, inputs, some.estimators_samples_, strict=True)
            drawn = [
                Leaves.of(tree, rows, np.bincount(own, minlength=model._n_samples) > 0)
                for tree, rows, own in samples
            ]
        if not in_order:
            runs = [slice(None), *(slice(i, i + RUN) for i in range(0, len(members), RUN))]
            tests = [drawn, *(map(Leaves.of, members[run], inputs[run]) for run in runs)]
            return any(fills_leaves(trees, model.bootstrap) for trees in tests) or None
        # Rows of weight zero are drawn but not counted, and then the leaves prove nothing.
        if not drawn or any(tree.given.sum() != tree.own.sum() for tree in drawn):
            return None
        return all((tree.given == tree.own).all() for tree in drawn)

    def to_onnx(self, model: Any, X: Any) -> Any:
        last = model[-1] if is_a(model, "sklearn", "Pipeline") else model
        return through_trees(self, model, X) if _plain_trees(last) else super().to_onnx(model, X)


def _reached(members: list[Any], inputs: Iterable[Any]) -> Iterator[Array]:
    """Each tree's leaves. Rows in the order of the first one's are a fifth faster to walk."""
    first = ordered = back = None
    for member, rows in zip(members, inputs, strict=False):
        if rows is first:
            yield member.tree_.apply(ordered).take(back)
            continue
        yield (at := member.tree_.apply(rows))
        if first is None:
            first, ordered, back = rows, rows[order := at.argsort()], order.argsort()


def _smaller(model: Any, per_member: dict[str, Any], keep_samples: bool = True) -> Any:
    """A copy with other members, and nothing that grows with the training rows."""
    size = len(per_member["estimators_"])
    weighted = getattr(model, "_sample_weight", None) is not None
    dropped = {"_sample_weight": None} if weighted else {}
    small = copy_with(model, n_estimators=size, oob_score=False, **per_member, **dropped)
    if weighted or not keep_samples:  # Without them, estimators_samples_ would be wrong.
        vars(small).pop("_n_samples", None)
    return small


def _knows_samples(model: Any) -> bool:
    """Whether the members' samples can be drawn again. `warm_start` loses a bagging's old seeds."""
    sampled = model.bootstrap or model.max_samples not in (None, 1.0)
    seeds = getattr(model, "_seeds", model.estimators_)
    return bool(sampled and hasattr(model, "_n_samples") and len(seeds) == len(model.estimators_))


def _features(model: Any) -> list[Array | None]:
    return list(getattr(model, "estimators_features_", [None] * len(model.estimators_)))


def _plain_trees(model: Any) -> bool:
    """Whether the members are decision trees that each know every class."""
    first, width = model.estimators_[0], np.max(getattr(model, "n_classes_", 1))
    is_tree = type(first).__module__ == "sklearn.tree._classes"
    return is_tree and all(member.tree_.max_n_classes == width for member in model.estimators_)


def _folded_weights(model: Any) -> Array:
    """A classifier tree's leaves sum to 1, unless an earlier pruning folded a weight in."""
    return np.array([leaf_values(member)[0].sum() for member in model.estimators_]).round(12)


@attrs.define(kw_only=True)
class ForestAdapter(_Averaging):
    """scikit-learn's random forests and extra trees."""

    def accepts(self, model: Any) -> bool:
        has_labels = isinstance(getattr(model, "classes_", None), list)
        return is_a(model, "sklearn", "ForestClassifier", "ForestRegressor") and not has_labels

    def inputs(self, model: Any, X: Any) -> Iterable[Any]:
        return [model._validate_X_predict(X)] * len(model.estimators_)


@attrs.define(kw_only=True)
class BaggingAdapter(_Averaging):
    """scikit-learn's bagging, of any learner and with any subsets of the features."""

    def accepts(self, model: Any) -> bool:
        return is_a(model, "sklearn", "BaggingClassifier", "BaggingRegressor")

    def inputs(self, model: Any, X: Any) -> Iterable[Any]:
        X = checked_rows(model, X, np.float32 if _plain_trees(model) else None)
        return (X[:, features] for features in model.estimators_features_)

    def per_member(self, model: Any, selection: Selection) -> dict[str, Any]:
        complete = len(model._seeds) == len(model.estimators_)
        return super().per_member(model, selection) | {
            "estimators_features_": pick(model.estimators_features_, selection),
            "_seeds": model._seeds[selection.indices if complete else []],
        }
