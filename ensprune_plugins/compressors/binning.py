"""Features as bins between the model's own thresholds, and trees over those bins.

A finished tree's thresholds are moved clear of the data's values, so that rounding a row to 32 bits
does not send it the other way.
"""

from typing import Any, NamedTuple

import attrs
import numpy as np

from ensprune_core import Array, Tree, TreeEnsemble, predict_trees

from .._kernels.thresholds import widen
from ..adapters.node_statistics import statistic

MISSING = 255
#: A feature's room in a histogram. With 256, all features would compete for the same cache lines.
#: Times `MOST_FEATURES`, it must fit the 16 bits of a position in `Cells`.
STRIDE = 273
#: Where a feature's missing values go. If all splits agree, that may be the library's rule.
RIGHT, LEFT, LEARNED = 0, 1, 2
#: New splits use only the features that the model relies on most.
MOST_FEATURES = 200
#: A threshold keeps this part of the gap between two values from each. With sevenths, it does not
#: land on a value of the same number of decimals that the rows happen to lack.
_MARGIN = 1 / 7
_TRIED_CELLS = 1 << 20


@attrs.define(eq=False)
class BinnedTree:
    """A tree as the kernels take it, with its values and the leaf that each row reaches."""

    left: Array
    feature: Array
    mask: Array
    values: Array
    leaves: Array

    @classmethod
    def empty(cls, n_nodes: int, n_rows: int, width: int) -> "BinnedTree":
        left, feature = np.zeros((2, n_nodes), np.uint32)
        values = np.zeros((n_nodes, width), np.float32)
        return cls(
            left, feature, np.zeros((n_nodes, 32), np.uint8), values, np.zeros(n_rows, np.uint32)
        )

    def first(self, n_nodes: int) -> "BinnedTree":
        """The same tree, without the room for more nodes."""
        left, feature, mask, values = (
            array[:n_nodes] for array in (self.left, self.feature, self.mask, self.values)
        )
        return BinnedTree(left, feature, mask, values, self.leaves)

    def restarted(self, max_nodes: int, width: int) -> "BinnedTree":
        """A copy of the earliest splits, with no values and no rows routed."""
        tree = BinnedTree.empty(count := min(max_nodes, len(self.left)), len(self.leaves), width)
        tree.left[:] = np.where(self.left[:count] < count - 1, self.left[:count], 0)
        tree.feature[:], tree.mask[:] = self.feature[:count], self.mask[:count]
        return tree

    @property
    def used_features(self) -> Array:
        """The feature of each split, in the order in which they were made."""
        return np.asarray(self.feature[np.argsort(self.left)[np.count_nonzero(self.left == 0) :]])

    @property
    def children(self) -> Array:
        return np.where(self.left[:, None] > 0, self.left[:, None] + np.arange(2), -1)


class Cells(NamedTuple):
    """Where each row falls in a histogram, as `STRIDE` times the feature plus the bin.

    A bin that holds most rows, such as a word count of 0, is not `listed`: it gets what the other
    bins leave of the total. A row of `unlisted` is its feature, that bin, and the number of bins.
    """

    starts: Array
    listed: Array
    unlisted: Array


@attrs.frozen(eq=False)
class Bins:
    """The features that new splits may use.

    Attributes
    ----------
    columns : ndarray of shape (n_features,)
        Their positions in the model's input.
    edges : list of ndarray
        For each, the upper end of each bin but the last or, if it is categorical, each code's bin.
        The last bin takes the rest.
    written : list of ndarray
        For each, the thresholds that stand for its edges or, if it is categorical, all its codes.
    features : ndarray of shape (n_features, 5)
        For each: its number of bins, whether it is categorical, the rule for its missing values,
        the bin that those follow at a split that meets none, and whether it may be split on.
    groups : ndarray of bool of shape (n_groups, n_features)
        Under interaction constraints, the sets of features to one of which each tree must keep.
    """

    columns: Array
    edges: list[Array]
    written: list[Array]
    features: Array
    groups: Array

    @classmethod
    def of(cls, trees: TreeEnsemble, rows: Any) -> "Bins":
        feature, threshold, missing_left = (
            np.concatenate([getattr(tree, name)[~tree.is_leaf] for tree in trees])
            for name in ("feature", "threshold", "missing_left")
        )
        weight = np.concatenate([statistic(tree, "weight")[~tree.is_leaf] for tree in trees])
        tested: dict[int, list[Array]] = {}
        for tree in trees:
            for node, codes in tree.categories.items():
                tested.setdefault(int(tree.feature[node]), []).append(codes)
        counts = np.bincount(feature, minlength=1)
        ranked = np.argsort(-counts, kind="stable")[
            : np.clip(np.count_nonzero(counts), 1, MOST_FEATURES)
        ]
        order = np.argsort(feature.astype(np.min_scalar_type(len(counts))), kind="stable")
        ends, columns, edges, written, features = counts.cumsum(), np.sort(ranked), [], [], []
        for column, values in zip(columns, dense_columns(trees, rows, columns), strict=True):
            own = order[ends[column] - counts[column] : ends[column]]
            values = values[~np.isnan(values)]
            if column in tested:
                codes = np.unique(np.concatenate([values[values >= 0], *tested[column]])).astype(
                    int
                )
                bins, stand_in = _category_bins(trees, rows, column, codes)
                edges.append(bins)
                written.append(codes)
                rule = LEARNED
            else:
                edges.append(_edges(threshold[own], values))
                written.append(_clear_of(values, edges[-1], trees.float32))
                rule = {0: RIGHT, 1: LEFT}.get(missing_left[own].mean() if len(own) else 0, LEARNED)
                pull = np.where(missing_left[own], weight[own], -weight[own])
                stand_in = _bin_like_missing(edges[-1], threshold[own], pull)
            n_bins = 1 + (min(len(edges[-1]), MISSING - 1) if column in tested else len(edges[-1]))
            features.append((n_bins, column in tested, rule, stand_in, True))
        groups = [np.isin(columns, group) for group in trees.interactions]
        groups += list(np.eye(len(columns), dtype=bool)) * bool(groups)
        return cls(columns, edges, written, np.array(features, dtype=np.int64), np.array(groups))

    def kept_to(self, used: Array) -> tuple[Array, bool]:
        """`features` for the group with most of the first features `used`, and if it has all."""
        groups, has_all = self.groups, True
        for feature in used:
            has_all &= bool(groups[:, feature].any())
            groups = groups[groups[:, feature]] if groups[:, feature].any() else groups
        return np.column_stack([self.features[:, :-1], groups[0]]), has_all

    def binned(self, trees: TreeEnsemble, rows: Any) -> Array:
        bins = np.empty((rows.shape[0], len(self.columns)), np.uint8)
        for j, values in enumerate(dense_columns(trees, rows, self.columns)):
            if self.features[j, 1]:
                codes, last = self.written[j], self.features[j, 0] - 1
                at = codes.searchsorted(values)
                found = np.where(
                    np.append(codes, -1)[at] == values, np.append(self.edges[j], last)[at], last
                )
            else:
                found = self.edges[j].searchsorted(values)
            bins[:, j] = np.where(np.isnan(values), MISSING, found)
        return bins

    def cells(self, rows: Array) -> Cells:
        counts = np.array([np.bincount(column, minlength=256) for column in rows.T])
        common, dominates = counts.argmax(axis=1), 2 * counts.max(axis=1) > len(rows)
        columns, is_listed = np.arange(len(counts)), (rows != common) | ~dominates
        return Cells(
            np.append(0, is_listed.sum(axis=1).cumsum()),
            (rows + STRIDE * columns.astype(np.uint16))[is_listed],
            np.column_stack([columns, common, self.features[:, 0]])[dominates],
        )

    def from_tree(self, tree: Tree, n_rows: int, width: int) -> BinnedTree:
        """The nearest splits that these bins allow. The values are left at zero."""
        tree = tree.compact()
        assert tree.children is not None
        binned = BinnedTree.empty(tree.nodes, n_rows, width)
        goes_left = np.zeros((tree.nodes, 256), bool)
        binned.left[:] = tree.children[:, 0].clip(0)
        binned.feature[:] = self.columns.searchsorted(tree.feature).clip(max=len(self.columns) - 1)
        for j, edges in enumerate(self.edges):
            nodes = np.flatnonzero((binned.feature == j) & ~tree.is_leaf)
            if self.features[j, 1]:
                for node in nodes.tolist():
                    is_left = np.isin(self.written[j], tree.categories.get(node, ()))
                    goes_left[node] = np.bincount(edges, is_left - 0.5, 256) > 0
            else:
                last = edges.searchsorted(tree.threshold[nodes]).clip(max=len(edges) - 1)
                goes_left[nodes] = np.arange(256) <= last[:, None]
            rule = self.features[j, 2]
            goes_left[nodes, MISSING] = (
                tree.missing_left[nodes] if rule == LEARNED else rule == LEFT
            )
        binned.mask[:] = np.packbits(goes_left, axis=1, bitorder="little")
        return binned

    def to_tree(self, binned: BinnedTree, values: Array, column: int = 0) -> Tree:
        goes_left = np.unpackbits(binned.mask, axis=1, bitorder="little").astype(bool)
        threshold, children = np.zeros(len(values)), binned.children
        categories: dict[int, Array] = {}
        for j in np.unique(binned.feature[binned.left > 0]):
            nodes, edges = np.flatnonzero((binned.feature == j) & (binned.left > 0)), self.edges[j]
            if not self.features[j, 1]:
                threshold[nodes] = self.written[j][goes_left[nodes, : len(edges)].sum(axis=1) - 1]
                continue
            for node in nodes.tolist():
                categories[node] = self.written[j][goes_left[node, edges]]
                if goes_left[node, MISSING]:  # Unseen categories go right, and count as missing.
                    categories[node] = np.setdiff1d(self.written[j], categories[node])
                    children[node], goes_left[node, MISSING] = children[node, ::-1], False
        return Tree(
            values=values.astype(float),
            nodes=len(values),
            column=column,
            children=children,
            feature=self.columns[binned.feature],
            threshold=threshold,
            missing_left=goes_left[:, MISSING],
            categories=categories,
        )


def _bin_like_missing(edges: Array, thresholds: Array, pull: Array) -> int:
    """The bin that the splits most often send the way of a missing value.

    `pull` is the weight of each split's rows, and negative if it sends a missing value right.
    """
    pull_by_last_left_bin = np.bincount(edges.searchsorted(thresholds), pull, len(edges) + 1)
    return int(pull_by_last_left_bin[::-1].cumsum()[::-1].argmax())


def _category_bins(trees: TreeEnsemble, rows: Any, column: int, codes: Array) -> tuple[Array, int]:
    """Each category's bin, and that of the one which the model treats most like a missing value.

    Where there are more categories than bins, those with nearly the same effect share one.
    """
    count = int(np.clip(_TRIED_CELLS // (rows.shape[1] * (len(codes) + 1)), 1, 32))
    some = rows[np.linspace(0, rows.shape[0] - 1, count).astype(int)]
    tried = np.tile(some.toarray() if hasattr(some, "toarray") else some, (len(codes) + 1, 1))
    (tried := tried.astype(float))[:, column] = np.append(codes, np.nan).repeat(count)
    scores = predict_trees(trees, tried, raw=True).reshape(len(codes) + 1, -1)
    effects, bins = scores[:-1] - scores[-1], np.arange(len(codes))
    if len(codes) >= MISSING:
        along = np.linalg.svd(effects - effects.mean(axis=0), full_matrices=False)[0][:, 0]
        bins[np.argsort(along, kind="stable")] = np.arange(len(codes)) * (MISSING - 1) // len(codes)
    return bins, int(bins[(effects**2).sum(axis=1).argmin()]) if len(codes) else 0


def _clear_of(values: Array, edges: Array, float32: bool) -> Array:
    """Thresholds that divide the values as `edges` do, and lie on or next to none of them."""
    if len(values := np.unique(values[np.isfinite(values)])) < 2:
        return edges
    above, padded = values.searchsorted(edges, "right"), np.r_[-np.inf, values, np.inf]
    low, high = padded[above], padded[above + 1]
    margin = _MARGIN * np.minimum(high - low, np.median(np.diff(values)))
    moved = edges.clip(low + margin, high - margin)
    moved = widen(moved) if float32 else moved
    return np.where(np.isfinite(edges) & (low <= moved) & (moved < high), moved, edges)


def _edges(thresholds: Array, values: Array) -> Array:
    """The thresholds, or where there are too many, quantiles of them and of the values."""
    distinct = np.unique(thresholds)
    if len(distinct) < MISSING:
        return distinct if len(distinct) else np.array([np.inf])
    ranks = np.linspace(0, 1, MISSING // 2)
    wanted = [np.quantile(a, ranks, method="nearest") for a in (thresholds, values) if len(a)]
    return np.asarray(
        np.unique(distinct[distinct.searchsorted(np.ravel(wanted)).clip(max=len(distinct) - 1)])
    )


def dense_columns(trees: TreeEnsemble, rows: Any, columns: Array) -> Any:
    """Each of some columns as floats, with NaN wherever the model takes a value as missing."""
    stored = rows[:, columns].tocsc() if hasattr(rows, "tocsc") else None
    for j, column in enumerate(columns):
        if stored is None:
            values = rows[:, column].astype(float)
        else:
            cells = slice(*stored.indptr[j : j + 2])
            values = np.full(rows.shape[0], np.nan if trees.sparse_missing else 0.0)
            values[stored.indices[cells]] = stored.data[cells]
        low, high = trees.missing_values.get(column, (np.nan, np.nan))
        yield np.where((values >= low) & (values <= high), np.nan, values)
