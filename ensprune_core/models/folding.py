"""Folding imputers, scalers, encoders and feature selectors into the trees behind them."""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from ..trees.encoding import thresholds_by_feature
from ..trees.structure import with_trees
from ..values import Array, EnspruneError, Tree, TreeEnsemble
from ..values.arrays import as_dense


class NotFoldableError(EnspruneError):
    """Its message is the name of the step."""


@attrs.frozen(eq=False)
class _Feature:
    """One column between two steps, as a function of the input column `source`.

    A number's value is `rising` of the input, and `gap` where that is missing. An input equal to
    `marker` counts as missing. For an encoded category, `rising` starts from a `table`, with the
    value for each of `categories`, an unknown and a missing one. That is made only for the columns
    that a tree reads, as all of a one-hot encoder's grow with the square of the categories.
    """

    source: int
    rising: tuple[Callable[[Any], Any], ...] = ()
    gap: Any = np.nan
    marker: Any = None
    categories: list[Any] | None = None
    table: Callable[[], Array] | None = None

    def of(self, values: Any) -> Any:
        for function in self.rising:
            values = function(values)
        return values

    def then(self, function: Callable[[Any], Any]) -> "_Feature":
        return attrs.evolve(self, rising=(*self.rising, function), gap=function(self.gap))

    def imputed(self, marker: Any, fill: Any) -> "_Feature":
        is_gap = _is_missing(marker) or marker == np.iinfo("i8").min  # That is a missing time.
        if self.table is not None:
            return self.then(functools.partial(_filled, np.nan if is_gap else marker, fill))
        if is_gap:
            return attrs.evolve(self, gap=fill) if _is_missing(self.gap) else self
        if self.rising or not _is_missing(self.gap):
            raise NotFoldableError("SimpleImputer")
        return attrs.evolve(self, gap=fill, marker=marker)

    def indicator(self, marker: Any) -> "_Feature":
        """1 where an imputer fills it, and 0 for any other number."""
        if self.table is not None:
            raise NotFoldableError("MissingIndicator")
        return attrs.evolve(self.imputed(marker, 1.0), rising=(np.zeros_like,))


def folded(
    trees: TreeEnsemble, steps: Sequence[Any], n_inputs: int, lists_dropped: bool = False
) -> TreeEnsemble:
    """Trees that take the input of `steps`, and predict what these did. Nodes keep their places.

    With `lists_dropped`, a column that the steps drop has an empty list of categories.
    """
    features = _through(steps, [_Feature(j) for j in range(n_inputs)])
    meanings: dict[int, Any] = {}
    for feature in features:  # A column that is used twice must mean the same both times.
        meaning = feature.categories, feature.marker
        if meanings.setdefault(feature.source, meaning) != meaning:
            raise NotFoldableError("ColumnTransformer")
    is_sparse = any(getattr(s, "sparse_output_", getattr(s, "sparse_output", False)) for s in steps)
    has_categories = trees.categories or any(tree.categories for tree in trees)
    if trees.missing_values or has_categories or (is_sparse and trees.sparse_missing):
        raise NotFoldableError(type(steps[-1]).__name__)
    meanings = dict.fromkeys(range(n_inputs * lists_dropped), ([], None)) | meanings
    listed = {j: values for j, (values, _) in sorted(meanings.items()) if values is not None}
    inverses = _inverses(trees, features)
    return attrs.evolve(
        with_trees(trees, (_folded(tree, features, inverses) for tree in trees)),
        n_features=n_inputs,
        feature_names=None,
        categories=list(listed.values()),
        categorical_features=list(listed),
        missing_values={j: (own, own) for j, (_, own) in meanings.items() if own is not None},
        sparse_missing=False,
        float32_integers=False,
        monotone={},
    )


def _through(steps: Sequence[Any], features: list[_Feature]) -> list[_Feature]:
    for step in steps:
        name = _name_of(step)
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
        elif name == "SimpleImputer":
            flagged = step.indicator_.features_ if step.add_indicator else ()
            features = [
                feature.imputed(step.missing_values, fill)
                for feature, fill in zip(features, step.statistics_, strict=True)
                if step.keep_empty_features or fill is None or not _is_missing(fill)
            ] + [features[j].indicator(step.missing_values) for j in flagged]
        elif name and hasattr(step, "get_support"):
            features = [features[j] for j in step.get_support(indices=True)]
        elif name in ("MinMaxScaler", "MaxAbsScaler", "RobustScaler", "StandardScaler"):
            features = [own.then(_in_64_bits) if own.table else own for own in features]
            features = [feature.then(_scaling(step, j)) for j, feature in enumerate(features)]
        elif name in ("OneHotEncoder", "OrdinalEncoder", "TargetEncoder"):
            features = _encoded(step, features)
        elif not passes_on(step):
            raise NotFoldableError(type(step).__name__)
    return features


def _name_of(step: Any) -> str | None:
    """Only scikit-learn's own classes are known, as a subclass may transform in another way."""
    return type(step).__name__ if type(step).__module__.startswith("sklearn.") else None


def passes_on(step: Any) -> bool:
    """Whether a step changes no number. An export takes a time as its seconds, as the trees do."""
    if _name_of(step) != "FunctionTransformer":
        return step in ("passthrough", None)
    dtype = (step.kw_args or {}).get("dtype")
    return step.func is None or (step.func is np.asarray and dtype in ("datetime64[s]", "f8"))


def _is_missing(value: Any) -> bool:
    """The text "nan", which `astype(str)` makes of a gap, is a category like any other."""
    return not isinstance(value, str) and (value is None or str(value) in ("nan", "<NA>"))


def _filled(marker: Any, fill: Any, table: Any) -> Any:
    is_hole = np.isnan(table) if _is_missing(marker) else table == marker
    return np.where(is_hole, np.asarray(table).dtype.type(fill), table)


def _in_64_bits(table: Any) -> Any:
    if np.asarray(table).dtype != float:  # A scaler would round in a way of its own.
        raise NotFoldableError("after an encoder to 32-bit floats")
    return table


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


def _encoded(encoder: Any, features: list[_Feature]) -> list[_Feature]:
    import pandas as pd

    if any(feature.rising or feature.table is not None for feature in features):
        raise NotFoldableError(type(encoder).__name__)
    # One row for each category shows what becomes of it, whichever are dropped or infrequent.
    count = max(map(len, encoder.categories_))
    rows = pd.DataFrame(
        {
            j: pd.Series(np.resize(own, count), dtype=own.dtype)
            for j, own in enumerate(encoder.categories_)
        }
    )
    rows.columns = getattr(encoder, "feature_names_in_", rows.columns)
    encoder = copy.deepcopy(encoder).set_output(transform="default")
    encoder.sparse_output = True
    encoded = encoder.transform(rows)
    encoded = encoded.tocsc() if hasattr(encoded, "tocsc") else encoded
    dtype = encoded.dtype if encoded.dtype.kind == "f" else float

    def table(column: int, places: Array, unknown: float) -> Array:
        return np.append(as_dense(encoded[:, [column]]), unknown)[places].astype(dtype)

    found: list[_Feature] = []
    alike = [encoded.shape[1] // len(features)] * len(features)
    widths = getattr(encoder, "_n_features_outs", alike)
    for feature, values, width in zip(features, encoder.categories_, widths, strict=True):
        listed = values.tolist()
        known = [value for value in listed if not _is_missing(value)]  # Missing values sort last.
        # An imputer leaves None alone, so a gap that reached the encoder is how they are spelled.
        gaps = [i for i, v in enumerate(listed) if _is_missing(v) or v == feature.gap]
        gap, markers = gaps[-1] if gaps else -1, {feature.marker} - {None}
        places = np.array([*range(len(known)), *[gap] * len(markers), -1, gap])
        known += markers
        for unknown in _for_unknown(encoder, width):
            own = functools.partial(table, len(found), places, unknown)
            found.append(_Feature(feature.source, categories=known, table=own))
    return found


def _for_unknown(encoder: Any, width: int) -> Array:
    """What a category becomes that the encoder has not seen, if that is no error."""
    if getattr(encoder, "handle_unknown", None) in ("infrequent_if_exist", "warn"):
        raise NotFoldableError("OneHotEncoder")
    value = getattr(encoder, "target_mean_", getattr(encoder, "unknown_value", None))
    return np.full(width, 0.0 if value is None else value, dtype=float)


def _inverses(trees: TreeEnsemble, features: list[_Feature]) -> dict[int, tuple[Array, Array]]:
    """For each scaled feature: the trees' thresholds in order, and the input's for each."""
    limits = thresholds_by_feature(trees)
    scaled = (j for j in limits if features[j].rising and not features[j].table)
    return {j: (limits[j], last_float_within(features[j].of, limits[j])) for j in scaled}


def _folded(tree: Tree, features: list[_Feature], inverses: dict[int, tuple[Array, Array]]) -> Tree:
    assert tree.children is not None
    source, threshold, children = tree.feature.copy(), tree.threshold.copy(), tree.children.copy()
    missing_left, categories, splits = tree.missing_left.copy(), {}, np.flatnonzero(~tree.is_leaf)
    for j in np.unique(tree.feature[splits]):
        feature, nodes = features[j], splits[tree.feature[splits] == j]
        limits, source[nodes] = tree.threshold[nodes], feature.source
        if feature.table is None:
            if j in inverses:
                threshold[nodes] = inverses[j][1][inverses[j][0].searchsorted(limits)]
            if not _is_missing(feature.gap):
                missing_left[nodes] = feature.gap <= limits
            continue
        table = feature.of(feature.table())
        for node, limit in zip(nodes.tolist(), limits, strict=True):
            left = np.where(np.isnan(table), missing_left[node], table <= limit)
            if left[-2]:  # Categories that are not listed go right, so an unknown one must.
                children[node], left = children[node, ::-1], ~left
            categories[node], missing_left[node] = np.flatnonzero(left[:-2]), left[-1]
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
