"""scikit-learn's histogram gradient boosting."""

import copy
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, Column, PoolInfo, Tree, TreeEnsemble

from .additive import BoostingAdapter, Rounds, bitset_of, boosting_info, codes_in, loss_named
from .common import classes_of, copy_with, features_of, is_a
from .node_statistics import declared_constraints, statistic
from .sklearn_base import SklearnAdapter, link_of

_BITSET_WORDS = 8


def _columns(model: Any) -> Array:
    """The input column behind each of the trees' features. The categorical ones come first."""
    if model.is_categorical_ is None:
        return np.arange(model.n_features_in_)
    return np.argsort(~model.is_categorical_, kind="stable")


def _categories(model: Any) -> list[list[Any]]:
    if model.is_categorical_ is None:
        return []
    import pandas as pd

    known = model._preprocessor.named_transformers_["encoder"].categories_
    # numpy would list times in nanoseconds as whole numbers.
    known = [pd.Index(values) if values.dtype.kind in "mM" else values for values in known]
    return [[value for value in values.tolist() if value == value] for values in known]


def _constraints(model: Any) -> dict[int, int]:
    declared = model.monotonic_cst
    if isinstance(declared, dict):
        declared = [declared.get(name, 0) for name in model.feature_names_in_]
    return declared_constraints(declared)


def _read(predictor: Any, column: int, columns: Array) -> Tree:
    nodes = predictor.nodes
    leaf, feature = nodes["is_leaf"] > 0, nodes["feature_idx"]
    children = np.column_stack([nodes["left"], nodes["right"]]).astype(np.intp)
    children[leaf] = -1
    return Tree(
        values=nodes["value"][:, None].copy(),
        nodes=len(nodes),
        column=column,
        children=children,
        feature=np.append(columns, -1)[feature.clip(-1, len(columns))],
        threshold=nodes["num_threshold"].copy(),
        missing_left=nodes["missing_go_to_left"] > 0,
        categories={
            int(node): codes_in(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]])
            for node in np.flatnonzero(nodes["is_categorical"] & ~leaf)
        },
        gain=nodes["gain"].copy(),
        weight=nodes["count"].astype(float),
        count=nodes["count"].copy(),
    )


def _written(model: Any, tree: Tree) -> Iterator[Any]:
    """A predictor has one output, so a tree with several is repeated for each."""
    tree, template = tree.compact(), model._predictors[0][0]
    assert tree.children is not None
    leaf, nodes = tree.is_leaf, np.zeros(tree.nodes, template.nodes.dtype)
    nodes["is_leaf"] = leaf
    nodes["left"], nodes["right"] = tree.children.clip(0).T
    nodes["feature_idx"] = np.argsort(_columns(model))[np.where(leaf, 0, tree.feature)]
    nodes["num_threshold"], nodes["missing_go_to_left"] = tree.threshold, tree.missing_left
    nodes["gain"] = np.where(leaf, -1, statistic(tree, "gain"))
    nodes["count"] = np.ceil(statistic(tree, "count"))
    for depth, level in enumerate(tree.levels()):
        nodes["depth"][level] = depth
    for feature in np.unique(nodes["feature_idx"][~leaf]):  # Only further training reads the bins.
        own = ~leaf & (nodes["feature_idx"] == feature)
        edges = model._bin_mapper.bin_thresholds_[feature]
        nodes["bin_threshold"][own] = ((edges[1:] + edges[:-1]) / 2).searchsorted(
            tree.threshold[own]
        )
    if len(tree.bin):
        nodes["bin_threshold"] = tree.bin
    splits = list(tree.categories)
    nodes["is_categorical"][splits], nodes["bitset_idx"][splits] = True, range(len(splits))
    bitsets = [bitset_of(codes, _BITSET_WORDS) for codes in tree.categories.values()]
    left = np.array(bitsets, dtype=np.uint32).reshape(-1, _BITSET_WORDS)
    for values in tree.values.T:
        nodes["value"] = values
        yield type(template)(nodes.copy(), left.copy(), left.copy())


@attrs.define(kw_only=True)
class HistogramBoostingAdapter(BoostingAdapter, SklearnAdapter):
    """scikit-learn's histogram gradient boosting."""

    revision = 2

    def accepts(self, model: Any) -> bool:
        return is_a(model, "sklearn", "BaseHistGradientBoosting")

    def describe(self, model: Any) -> PoolInfo:
        constrained = model.monotonic_cst is not None
        loss = loss_named(model.loss, quantile=getattr(model, "quantile", None))
        return boosting_info(
            model.n_iter_, classes_of(model), features_of(model), constrained, loss=loss
        )

    def columns(self, model: Any) -> dict[int, Column]:
        pairs = zip(_columns(model).tolist(), _categories(model), strict=False)
        return {position: Column("object", values) for position, values in pairs}

    def read_trees(self, model: Any) -> TreeEnsemble:
        columns, categories = _columns(model), _categories(model)
        return TreeEnsemble(
            members=[[_read(p, c, columns) for c, p in enumerate(s)] for s in model._predictors],
            n_features=model.n_features_in_,
            merge="sum",
            intercept=np.ravel(model._baseline_prediction),
            link=link_of(model, model.n_trees_per_iteration_),
            classes=classes_of(model),
            feature_names=features_of(model),
            categories=categories,
            categorical_features=columns[: len(categories)].tolist(),
            monotone=_constraints(model),
            # scikit-learn applies them to the trees' own order of the features.
            interactions=[
                columns[sorted(group)].tolist()
                for group in model._check_interaction_cst(len(columns)) or ()
            ],
        )

    def apply(self, model: Any, trees: TreeEnsemble, X: Any) -> list[Array]:
        X, reached = model._preprocess_X(X, reset=False), []
        categories = model._bin_mapper.make_known_categories_bitsets()
        for predictor in (predictor for stage in model._predictors for predictor in stage):
            # There is no call for leaf positions, so a copy of the tree predicts them.
            twin = copy.copy(predictor)
            twin.nodes = predictor.nodes.copy()
            twin.nodes["value"] = np.arange(len(twin.nodes))
            reached.append(twin.predict(X, *categories, 1).astype(np.int32))
        return reached

    def write_trees(self, model: Any, rounds: Rounds, indices: Array | None) -> Any:
        predictors = [[p for tree in trees for p in _written(model, tree)] for trees in rounds]
        stale = {"train_score_": np.empty(0), "validation_score_": np.empty(0), "_scorer": None}
        small = copy_with(model, _predictors=None, max_iter=len(rounds), **stale)
        small._predictors = predictors  # They are new, and too many to copy again.
        return small
