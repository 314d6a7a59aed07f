"""Trees as the constant arrays of a C header, and the walk through them that its code makes.

A tree's splits are stored in preorder, each with the number of splits on its left. That is enough
to step to either child and to count the leaves passed, so no child is stored.
"""

import numpy as np

from ensprune_core import Array, EnspruneError, Tree, TreeEnsemble

from .c_exits import exit_tables, stopped_scores
from .quantising import as_bytes
from .scores import Scores, missing_ranges

#: The low bits of an entry of `test`. Those above them are the feature.
MISSING_RIGHT, CATEGORICAL = 1, 2
_MOST_CODES = 65_535
Tables = dict[str, Array]


def tables_of(model: TreeEnsemble, scores: Scores) -> Tables:
    trees, sets, real = scores.trees, _Sets(), np.float32 if model.float32 else np.float64
    shift = 2 if any(tree.categories for tree in trees) else 1
    thresholds, tests, lefts, leaves = [], [], [], []
    for tree in trees:
        splits, own, left = _preorder(tree)
        flags, threshold = np.where(tree.missing_left, 0, MISSING_RIGHT), tree.threshold.copy()
        for node, codes in tree.categories.items():
            flags[node], threshold[node] = flags[node] | CATEGORICAL, sets.offset(codes)
        thresholds.append(threshold[splits])
        tests.append(tree.feature[splits] << shift | flags[splits])
        lefts.append(left)
        leaves.append(tree.values[own])
    leaf_tables, shifts = _leaf_tables(model, scores, leaves)
    tables = {
        "splits": _narrowest([len(left) for left in lefts]),
        "threshold": np.concatenate(thresholds).astype(real),
        "test": _narrowest(np.concatenate(tests)),
        "left": _narrowest(np.concatenate(lefts)),
        **leaf_tables,
    }
    if model.exits is not None and len(model.exits.stages) > 1:
        tables |= exit_tables(model, scores, shifts)
    if any(tree.column for tree in trees):
        tables["column"] = _narrowest([tree.column for tree in trees])
    if sets.words:
        tables["sets"] = np.array(sets.words, np.uint16)
    if model.missing_values:
        tables["gaps"] = missing_ranges(model).ravel().astype(real)
    # C has no empty arrays.
    return {
        name: table if len(table) else np.zeros(1, table.dtype) for name, table in tables.items()
    }


def _leaf_tables(model: TreeEnsemble, scores: Scores, leaves: list[Array]) -> tuple[Tables, Array]:
    """And what each tree's stored leaves leave out, for each output."""
    if len({own.shape[1] for own in leaves}) > 1:
        raise EnspruneError("The trees differ in their number of outputs, which C cannot hold.")
    votes = model.merge == "mean" and model.classes is not None
    weights = [
        round(tree.values[tree.is_leaf].sum(axis=1).max(), 9) if votes else None for tree in model
    ]
    grids = list(map(as_bytes, leaves, weights))
    shifts = np.zeros((len(leaves), scores.width))
    if None in grids:
        tables = {"leaf": np.concatenate(leaves, axis=None).astype(np.float32)}
    else:
        counts, steps, offsets = zip(*filter(None, grids), strict=True)
        for shift, tree, offset in zip(shifts, scores.trees, offsets, strict=True):
            shift[tree.columns] = offset
        tables = {"leaf": np.concatenate(counts, axis=None), "step": np.array(steps, np.float32)}
    intercept = scores.intercept + shifts.sum(axis=0) / scores.divisor
    return tables | {"intercept": intercept.astype(np.float32)}, shifts


def summed_scores(tables: Tables, scores: Scores, X: Array) -> Array:
    """What the header's code computes before the link, in the same order and precision."""
    kind = tables["intercept"].dtype.type
    total, rows = np.zeros((len(X), scores.width), kind), np.arange(len(X))
    n_splits, shift = tables["splits"].astype(int), 2 if "sets" in tables else 1
    leaves = tables["leaf"].reshape(n_splits.sum() + len(n_splits), -1).astype(kind)
    if "gaps" in tables:
        low, high = tables["gaps"].reshape(-1, 2).T
        X = np.where((low <= X) & (high >= X), np.float32(np.nan), X)
    ends, early = tables.get("ends", np.zeros(0)).tolist(), np.full(total.shape, np.nan, np.float32)
    for tree, first in enumerate(n_splits.cumsum() - n_splits):
        at, leaf, count = (np.full(len(X), n) for n in (first, first + tree, n_splits[tree]))
        while len(on := rows[count > 0]):
            test, left = (tables[name][at[on]].astype(int) for name in ("test", "left"))
            value, threshold = X[on, test >> shift], tables["threshold"][at[on]]
            right = value > threshold
            if "sets" in tables:
                own = test & CATEGORICAL > 0
                right[own] = ~_in_set(tables["sets"], threshold[own].astype(int), value[own])
            right = np.where(np.isnan(value), test & MISSING_RIGHT > 0, right)
            at[on] += 1 + right * left
            leaf[on] += right * (left + 1)
            count[on] = np.where(right, count[on] - left - 1, left)
        column = int(tables["column"][tree]) if "column" in tables else 0
        step = tables["step"][tree] if "step" in tables else kind(1)
        total[:, column : column + leaves.shape[1]] += step * leaves[leaf]
        if tree + 1 in ends:
            found = stopped_scores(tables, scores, ends.index(tree + 1), total)
            early = np.where(np.isnan(early), found, early)
    total = (total / kind(scores.divisor) if kind is np.float32 else total) + tables["intercept"]
    return np.asarray(np.where(np.isnan(early), total, early))


class _Sets:
    """Each distinct set of categories once: its number of bits, then those bits."""

    def __init__(self) -> None:
        self.words: list[int] = []
        self._offsets: dict[tuple[int, ...], int] = {}

    def offset(self, codes: Array) -> int:
        if (key := tuple(sorted(map(int, codes)))) not in self._offsets:
            if (n_bits := max(key, default=-1) + 1) > _MOST_CODES:
                raise EnspruneError(f"C takes category codes below {_MOST_CODES}, not {key[-1]}.")
            bits = np.isin(np.arange(-(-n_bits // 16) * 16), key)
            self._offsets[key] = len(self.words)
            self.words += [n_bits, *np.packbits(bits, bitorder="little").view("<u2").tolist()]
        return self._offsets[key]


def _in_set(words: Array, offsets: Array, values: Array) -> Array:
    inside = (values > -1) & (values < words[offsets])
    codes = np.where(inside, values, 0).astype(int)
    bits = words.take(offsets + 1 + codes // 16, mode="clip") >> (codes % 16) & 1
    return np.asarray(inside & (bits > 0))


def _preorder(tree: Tree) -> tuple[Array, Array, Array]:
    """The splits and the leaves from left to right, and the number of splits left of each split."""
    assert tree.children is not None
    below, place = np.zeros(tree.nodes, int), np.zeros(tree.nodes, int)
    levels = [level[~tree.is_leaf[level]] for level in tree.levels()]
    for splits in reversed(levels):
        below[splits] = 1 + below[tree.children[splits]].sum(axis=1)
    for splits in levels:
        left, right = tree.children[splits].T
        place[left], place[right] = place[splits] + 1, place[splits] + 2 + 2 * below[left]
    order = np.argsort(place)
    splits = order[~tree.is_leaf[order]]
    return splits, order[tree.is_leaf[order]], below[tree.children[splits, 0]]


def _narrowest(numbers: Array | list[int]) -> Array:
    return np.asarray(numbers).astype(np.min_scalar_type(int(np.max(numbers, initial=0))))
