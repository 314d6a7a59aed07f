"""Recognising a model's training rows by what it kept of them: counts in leaves, or the rows."""

import functools
from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, EnspruneError, Selection, copy_rows

from .common import accepting, is_a

#: So many of an ensemble's like members are looked at: of a forest's, in runs of so many.
TELLING_MEMBERS, RUN = 16, 4
#: The log of a chance that is too small for a coincidence.
_NO_COINCIDENCE = -16
#: The least `_expected_misses` that tells. Of thousands of random sets of unseen rows, three got
#: there, each with over five times as many rows as were trained on.
_TELLING_MISSES, _RESAMPLES = 7, 64
#: The same for a run or a lone tree, as many of those are tried. Among 100,000, the most was 15.
_TELLING_MISSES_OF_FEW = 18
#: A few rows say little about how often their leaf would get more.
_FEWEST_LEAF_ROWS = 5
_FEWEST_STORED_ROWS = 50


@attrs.frozen(eq=False, slots=False)
class Leaves:
    """How some rows fill the leaves of one tree, beside how its training rows did."""

    #: The node that each row reaches, and what it adds there: a boolean, where rows are counted.
    reached: Array
    weights: Array
    #: For each node, the count of the training rows. It is 0 at a split.
    own: Array

    @classmethod
    def of(cls, estimator: Any, X: Any, weights: Array | None = None) -> "Leaves":
        """Those of one of scikit-learn's trees."""
        reached, tree = estimator.apply(X), estimator.tree_
        weights = np.ones(len(reached), bool) if weights is None else weights
        return cls(reached, weights, tree.n_node_samples * (tree.children_left < 0))

    @functools.cached_property
    def given(self) -> Array:
        return np.bincount(self.reached, self.weights, len(self.own))

    def margin(self, side: int) -> Array:
        """By how much each leaf has more than its own count (`side` 1), or less (-1).

        It allows for the rounding of counts that a library kept as 32-bit floats.
        """
        return np.asarray(side * (self.given - self.own) + 1e-3 * self.own.clip(max=100))


def spread_runs(size: int) -> Selection:
    """Four runs of neighbouring members: at both ends, and inside each half, third and quarter."""
    starts = np.array([0, 3, 5, 8]) * max(0, size - RUN) // 8
    return Selection(np.unique(starts[:, None] + np.arange(min(size, RUN))))


def fills_leaves(trees: Iterable[Leaves], are_unlike: bool = False) -> bool:
    """Whether some rows are the training rows, include them or are among them.

    Then every leaf gets at least its own count, or every leaf at most that. Other rows would fill
    some leaves more and some less, unless there are far more of them, or far fewer.
    """
    sides, seen = [1, -1], []
    for tree in trees:
        if not (sides := [side for side in sides if tree.margin(side).min() >= 0]):
            return False
        seen.append(tree)
    if not seen:
        return False
    are_counts = all(tree.weights.dtype == bool for tree in seen)
    if are_counts and -1 in sides and _log_chance(seen, 1 in sides, are_unlike) < _NO_COINCIDENCE:
        return True
    least = _TELLING_MISSES if len(seen) > RUN else _TELLING_MISSES_OF_FEW
    return any(_expected_misses(seen, side) > least for side in sides)


def _expected_misses(trees: list[Leaves], side: int) -> float:
    """How many unrelated leaves another such sample of rows would put on the wrong side.

    None at all would then happen once in exp(misses) times. Each resample takes a random half of
    the rows twice. Leaves that miss together, as those of like trees do, raise the variance of the
    number of misses, and dividing by it counts them as one.
    """
    from scipy.sparse import csc_array

    shape = len(trees[0].reached), _RESAMPLES
    signs = 2 * np.random.default_rng(0).integers(0, 2, shape, np.int8) - 1
    misses = np.zeros(_RESAMPLES)
    for tree in trees:
        margin, squares = tree.margin(side), tree.weights.astype(float) ** 2
        is_near = margin**2 < 16 * np.bincount(tree.reached, squares, len(margin))
        if side < 0:
            is_near &= np.bincount(tree.reached, minlength=len(margin)) >= _FEWEST_LEAF_ROWS
        rows = np.flatnonzero(is_near[tree.reached])
        entries = tree.weights[rows].astype("f4"), tree.reached[rows], np.arange(len(rows) + 1)
        changes = csc_array(entries, shape=(len(margin), len(rows))) @ signs[rows]
        misses += (changes > margin[:, None]).sum(axis=0)
    return float(misses.mean() ** 2 / (misses.var() or np.inf))


def _log_chance(trees: list[Leaves], are_equal: bool, are_unlike: bool) -> float:
    """That other rows overfill no leaf or, if the counts `are_equal`, give just those.

    The evidence adds up over trees that `are_unlike`, as a forest's are.
    """
    from scipy.stats import poisson

    if are_equal:  # Given the total, which is no evidence.
        distinct = {tree.own.tobytes(): tree.own for tree in trees}.values()
        totals = np.array([own.sum() for own in distinct])
        leaves = np.concatenate(list(distinct))
        return float(poisson.logpmf(leaves, leaves).sum() - poisson.logpmf(totals, totals).sum())
    chances = []
    for tree in trees:
        expected = tree.own * tree.given.sum() / max(1, tree.own.sum())
        # Only leaves with rows count, since rows may avoid a region.
        too_many, any_ = (poisson.sf(k, expected)[tree.given > 0] for k in (tree.own, 0))
        chances.append(np.log1p(-too_many / any_).sum())
    return float(min(*chances, are_unlike * sum(chances) / 2))


def any_trained_on(members: Iterable[Any], inputs: Iterable[Any]) -> bool | None:
    """True if some member, of whatever kind, was trained on its rows. Else it cannot be told."""
    return any(map(_was_trained_on, members, inputs)) or None


def _was_trained_on(model: Any, X: Any) -> bool:
    wrapper, adapter = (accepting(kind, model) for kind in ("wrapper", "adapter"))
    try:
        if wrapper is not None:
            steps = wrapper.preprocessing(model)
            X = copy_rows(X) if steps else X
            for step in steps:
                X = step.transform(X)
            return any(_was_trained_on(inner, X) for inner in wrapper.unwrap(model))
        if adapter is not None:
            adapter.describe(model)
            return bool(adapter.trained_on(model, X, False))
    except EnspruneError:  # It can be a member, although it cannot be pruned.
        return False
    if is_a(model, "sklearn", "BaseDecisionTree"):
        return fills_leaves([Leaves.of(model, X)])
    return any(_holds_rows(part, X) for part in getattr(model, "__dict__", {}).values())


def _holds_rows(stored: Any, X: Any) -> bool:
    """Whether an attribute, such as a model's neighbours or support vectors, shares the rows.

    One must have all rows of the other. Where most rows repeat, that would be no evidence.
    """
    import pandas as pd

    if getattr(stored, "ndim", 0) != 2 or not hasattr(stored, "dtype"):
        return False
    if np.shape(X)[1:] != stored.shape[1:] or stored.dtype.kind not in "iuf":
        return False
    direction, keys = np.random.default_rng(0).normal(size=stored.shape[1]), []
    for rows in (stored, X):
        if hasattr(rows, "tocsr"):
            hashes = rows.tocsr().astype(np.float32).sorted_indices() @ direction
        else:
            hashes = pd.util.hash_pandas_object(pd.DataFrame(rows).astype(np.float32), index=False)
        keys.append(set(hashes.tolist()))
        if len(keys[-1]) < max(_FEWEST_STORED_ROWS, len(hashes) / 2):
            return False
    return keys[0] <= keys[1] or keys[1] <= keys[0]
