"""Features as bins between the model's own thresholds, and trees over those bins.

Any such threshold is one that the model's library can hold exactly.
"""

from typing import Any, NamedTuple

import attrs
import numpy as np

from ensprune_core import Array, Tree, TreeEnsemble

MISSING = 255
#: A feature's room in a histogram. With 256, all features would compete for the same cache lines.
#: Times `MOST_FEATURES`, it must fit the 16 bits of a position in `Cells`.
STRIDE = 273
#: Where a feature's missing values go. If all splits agree, that may be the library's rule.
RIGHT, LEFT, LEARNED = 0, 1, 2
#: New splits use only the features that the model relies on most.
MOST_FEATURES = 200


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
        For each, the upper end of each bin but the last or, if it is categorical, each bin's code.
        The last bin takes the rest.
    features : ndarray of shape (n_features, 4)
        For each: its number of bins, whether it is categorical, the rule for its missing values,
        and whether most of the model's splits send them left.
    """

    columns: Array
    edges: list[Array]
    features: Array

    @classmethod
    def of(cls, trees: TreeEnsemble, rows: Any) -> "Bins":
        feature, threshold, missing_left = (
            np.concatenate([getattr(tree, name)[~tree.is_leaf] for tree in trees])
            for name in ("feature", "threshold", "missing_left")
        )
        categorical = {int(tree.feature[node]) for tree in trees for node in tree.categories}
        counts = np.bincount(feature, minlength=1)
        ranked = np.argsort(-counts, kind="stable")[
            : np.clip(np.count_nonzero(counts), 1, MOST_FEATURES)
        ]
        order = np.argsort(feature.astype(np.min_scalar_type(len(counts))), kind="stable")
        ends, columns, edges, features = counts.cumsum(), np.sort(ranked), [], []
        for column, values in zip(columns, dense_columns(trees, rows, columns), strict=True):
            own = order[ends[column] - counts[column] : ends[column]]
            values = values[~np.isnan(values)]
            if column in categorical:
                codes, seen = np.unique(values[values >= 0].astype(int), return_counts=True)
                edges.append(np.sort(codes[np.argsort(-seen, kind="stable")[: MISSING - 1]]))
            else:
                edges.append(_edges(threshold[own], values))
            left = missing_left[own].mean() if len(own) else 0
            rule = {0: RIGHT, 1: LEFT}.get(left, LEARNED)
            features.append((len(edges[-1]) + 1, column in categorical, rule, left > 0.5))
        return cls(columns, edges, np.array(features, dtype=np.int64))

    def binned(self, trees: TreeEnsemble, rows: Any) -> Array:
        bins = np.empty((rows.shape[0], len(self.columns)), np.uint8)
        for j, values in enumerate(dense_columns(trees, rows, self.columns)):
            edges = self.edges[j]
            found = edges.searchsorted(values)
            if self.features[j, 1]:
                found[np.append(edges, -1)[found] != values] = len(edges)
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
        binned, goes_left = (
            BinnedTree.empty(tree.nodes, n_rows, width),
            np.zeros((tree.nodes, 256), bool),
        )
        binned.left[:] = tree.children[:, 0].clip(0)
        binned.feature[:] = self.columns.searchsorted(tree.feature).clip(max=len(self.columns) - 1)
        for j, edges in enumerate(self.edges):
            nodes = np.flatnonzero((binned.feature == j) & ~tree.is_leaf)
            if self.features[j, 1]:
                for node in nodes.tolist():
                    goes_left[node, : len(edges)] = np.isin(edges, tree.categories.get(node, ()))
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
        threshold = np.zeros(len(values))
        categories: dict[int, Array] = {}
        for j in np.unique(binned.feature[binned.left > 0]):
            nodes, edges = np.flatnonzero((binned.feature == j) & (binned.left > 0)), self.edges[j]
            if self.features[j, 1]:
                categories |= {int(node): edges[goes_left[node, : len(edges)]] for node in nodes}
            else:
                threshold[nodes] = edges[goes_left[nodes, : len(edges)].sum(axis=1) - 1]
        return Tree(
            values=values.astype(float),
            nodes=len(values),
            column=column,
            children=binned.children,
            feature=self.columns[binned.feature],
            threshold=threshold,
            missing_left=goes_left[:, MISSING],
            categories=categories,
        )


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
