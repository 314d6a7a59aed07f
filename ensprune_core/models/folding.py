"""Folding imputers, scalers and one-hot encoders into the splits of the trees behind them."""

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from ..values import Array, EnspruneError, Tree, TreeEnsemble


class NotFoldableError(EnspruneError):
    """Its message is the name of the step."""


@attrs.frozen(eq=False)
class _Feature:
    """One column between two steps, as a function of the input column `source`.

    `rising` gives its value for an input that is not missing, and `gap` is its value for one that
    is. An indicator has `ones` instead: the positions in `categories` for which it is 1.
    """

    source: int
    rising: tuple[Callable[[Any], Any], ...] = ()
    gap: Any = np.nan
    categories: list[Any] | None = None
    ones: Array | None = None

    def of(self, values: Any) -> Any:
        for function in self.rising:
            values = function(values)
        return values

    def then(self, function: Callable[[Any], Any]) -> "_Feature":
        return attrs.evolve(self, rising=(*self.rising, function), gap=function(self.gap))


def folded(trees: TreeEnsemble, steps: Sequence[Any], n_inputs: int) -> TreeEnsemble:
    """Trees that take the input of `steps`, and predict what these did. Nodes keep their places."""
    features = _through(steps, [_Feature(j) for j in range(n_inputs)])
    lists: dict[int, Any] = {}
    for feature in features:  # A column that is used twice must mean the same both times.
        if lists.setdefault(feature.source, feature.categories) != feature.categories:
            raise NotFoldableError("ColumnTransformer")
    is_sparse = any(getattr(s, "sparse_output_", getattr(s, "sparse_output", False)) for s in steps)
    has_categories = trees.categories or any(tree.categories for tree in trees)
    if trees.missing_values or has_categories or (is_sparse and trees.sparse_missing):
        raise NotFoldableError(type(steps[-1]).__name__)
    listed = {j: values for j, values in sorted(lists.items()) if values is not None}
    return attrs.evolve(
        trees,
        members=[[_folded(tree, features) for tree in member] for member in trees.members],
        n_features=n_inputs,
        categories=list(listed.values()),
        categorical_features=list(listed),
        sparse_missing=False,
        monotone={},
    )


def _through(steps: Sequence[Any], features: list[_Feature]) -> list[_Feature]:
    for step in steps:
        name = type(step).__name__ if type(step).__module__.startswith("sklearn.") else None
        if step == "drop":
            features = []
        elif name == "Pipeline":
            features = _through([inner for _, inner in step.steps], features)
        elif name == "ColumnTransformer" and not step.transformer_weights:
            features = [
                feature
                for key, inner, _ in step.transformers_
                if (own := [features[j] for j in step._transformer_to_input_indices[key]])
                for feature in _through([inner], own)
            ]
        elif name == "SimpleImputer" and not step.add_indicator and _fills_gaps(step):
            features = [
                attrs.evolve(feature, gap=fill) if _is_missing(feature.gap) else feature
                for feature, fill in zip(features, step.statistics_, strict=True)
                if step.keep_empty_features or not _is_missing(fill)
            ]
        elif name in ("MinMaxScaler", "MaxAbsScaler", "RobustScaler", "StandardScaler"):
            features = [feature.then(_scaling(step, j)) for j, feature in enumerate(features)]
        elif name == "OneHotEncoder" and step.handle_unknown in ("ignore", "error"):
            features = _one_hot(step, features)
        elif step not in ("passthrough", None) and not _changes_no_number(name, step):
            raise NotFoldableError(type(step).__name__)
    return features


def _changes_no_number(name: str | None, step: Any) -> bool:
    """A time reaches the trees as its seconds, and an export takes it as those."""
    if name != "FunctionTransformer":
        return False
    dtype = (step.kw_args or {}).get("dtype")
    return step.func is None or (step.func is np.asarray and dtype in ("datetime64[s]", "f8"))


def _fills_gaps(imputer: Any) -> bool:
    """Whether it fills what is missing, or what a missing time becomes, and no ordinary number."""
    return _is_missing(imputer.missing_values) or imputer.missing_values == np.iinfo("i8").min


def _is_missing(value: Any) -> bool:
    return value is None or str(value) in ("nan", "<NA>")


def _scaling(step: Any, j: int) -> Callable[[Any], Any]:
    """With the scaler's own order of operations, so that it rounds alike."""
    if hasattr(step, "min_"):
        limits = step.feature_range if step.clip else (-np.inf, np.inf)
        return lambda x: np.clip(x * step.scale_[j] + step.min_[j], *limits)
    centres = step.mean_ if getattr(step, "with_mean", False) else getattr(step, "center_", None)
    centre = 0.0 if centres is None else centres[j]
    scale = 1.0 if step.scale_ is None else step.scale_[j]
    limit = 1.0 if getattr(step, "clip", False) else np.inf
    return lambda x: np.clip((x - centre) / scale, -limit, limit)


def _one_hot(encoder: Any, features: list[_Feature]) -> list[_Feature]:
    import pandas as pd

    if any(feature.rising or feature.ones is not None for feature in features):
        raise NotFoldableError("OneHotEncoder")
    # One row for each category shows what becomes of it, whichever are dropped or infrequent.
    count = max(map(len, encoder.categories_))
    rows = pd.DataFrame(
        {
            j: pd.Series(np.resize(own, count), dtype=own.dtype)
            for j, own in enumerate(encoder.categories_)
        }
    )
    rows.columns = getattr(encoder, "feature_names_in_", rows.columns)
    encoded = encoder.transform(rows)
    encoded = np.asarray(encoded.toarray() if hasattr(encoded, "toarray") else encoded)
    blocks = np.split(encoded, np.cumsum(encoder._n_features_outs)[:-1], axis=1)
    indicators = []
    for feature, values, block in zip(features, encoder.categories_, blocks, strict=True):
        listed = values.tolist()
        known = [value for value in listed if not _is_missing(value)]  # Missing values sort last.
        gaps = [
            i
            for i, v in enumerate(listed)
            if v == feature.gap or (_is_missing(v) and _is_missing(feature.gap))
        ]
        for column in block.T:
            gap, ones = column[gaps[-1]] if gaps else 0.0, np.flatnonzero(column[: len(known)])
            indicators.append(_Feature(feature.source, (), gap, known, ones))
    return indicators


def _folded(tree: Tree, features: list[_Feature]) -> Tree:
    assert tree.children is not None
    source, threshold, children = tree.feature.copy(), tree.threshold.copy(), tree.children.copy()
    missing_left, categories, splits = tree.missing_left.copy(), {}, np.flatnonzero(~tree.is_leaf)
    for j in np.unique(tree.feature[splits]):
        feature, nodes = features[j], splits[tree.feature[splits] == j]
        limits, source[nodes] = tree.threshold[nodes], feature.source
        if not _is_missing(feature.gap):
            missing_left[nodes] = feature.gap <= limits
        if feature.ones is None:
            threshold[nodes] = last_float_within(feature.of, limits)
            continue
        for node, limit in zip(nodes.tolist(), limits, strict=True):
            zero_left, one_left = feature.of(0.0) <= limit, feature.of(1.0) <= limit
            categories[node] = feature.ones if zero_left != one_left else np.empty(0, int)
            if zero_left:  # Categories that are not listed go right.
                children[node], missing_left[node] = children[node, ::-1], not missing_left[node]
    return attrs.evolve(
        tree,
        feature=source,
        threshold=threshold,
        children=children,
        missing_left=missing_left,
        categories=categories,
    )


def last_float_within(rising: Callable[[Array], Array], limits: Array) -> Array:
    """For each limit, the largest float at which a rising function is within it."""

    def as_float(rank: Array) -> Array:
        return np.asarray(np.sign(rank) * np.abs(rank).view(float))

    # Floats are in the order of their bits, so the largest is found one bit at a time.
    infinity = np.float64(np.inf).view(np.int64)
    with np.errstate(over="ignore", invalid="ignore"):
        rank = np.where(rising(np.zeros(len(limits))) <= limits, 0, -infinity)
        for bit in reversed(range(63)):
            tried = rank + np.minimum(1 << bit, np.where(rank < 0, -rank, infinity - rank))
            rank = np.where(rising(as_float(tried)) <= limits, tried, rank)
    return as_float(rank)
