"""Recognising a model's training rows by what it kept of them: counts in leaves, or the rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ensprune_core import Array, EnspruneError

from .common import accepting, is_a

#: So many of an ensemble's like members are looked at.
TELLING_MEMBERS = 16
#: The log of a chance that is too small for a coincidence.
_NO_COINCIDENCE = -16
_FEWEST_STORED_ROWS = 50


def fills_leaves(counts: Iterable[tuple[Array, Array]], are_unlike: bool = False) -> bool:
    """Whether some rows are the training rows, include them or are among them.

    For each tree, `counts` has the number of these rows in each leaf, and that of its own. Other
    rows would fill some leaves more than those did, and some less. The evidence adds up over
    trees that `are_unlike`, as a forest's are.
    """
    from scipy.stats import nbinom, poisson

    includes, among, equal = [], [], {}
    for given, own in counts:
        if (given < own).any() and (given > own).any():
            return False
        expected = own * given.sum() / max(1, own.sum())
        # A leaf's true share is only known from its own count, so new counts vary more widely.
        shape = 3.0 * own.clip(1)
        at_least = nbinom.logsf(own - 1.0, shape, shape / (shape + expected))
        includes.append(at_least.sum() if (given >= own).all() else np.inf)
        if (given <= own).all():  # Only leaves with rows count, since rows may avoid a region.
            too_many, any_ = (poisson.sf(k, expected)[given > 0] for k in (own, 0))
            among.append(np.log1p(-too_many / any_).sum())
        else:
            among.append(np.inf)
        if includes[-1] < np.inf and among[-1] < np.inf:
            # Given the total, which is no evidence.
            chance = poisson.logpmf(own, own).sum() - poisson.logpmf(own.sum(), own.sum())
            equal[own.tobytes()] = chance
    if not includes:
        return False
    # Of trees that are alike only the most telling one counts, unless the counts are exact.
    is_exact = max(*includes, *among) < np.inf and sum(equal.values()) < _NO_COINCIDENCE
    return is_exact or any(
        max(chances) < np.inf and min(*chances, are_unlike * sum(chances) / 2) < _NO_COINCIDENCE
        for chances in (includes, among)
    )


def leaf_counts(estimator: Any, X: Any) -> tuple[Array, Array]:
    """Those of `fills_leaves`, for one of scikit-learn's trees."""
    is_leaf = estimator.tree_.children_left < 0
    counts = np.bincount(estimator.apply(X), minlength=len(is_leaf))
    return counts[is_leaf], estimator.tree_.n_node_samples[is_leaf]


def any_trained_on(members: Iterable[Any], inputs: Iterable[Any]) -> bool | None:
    """True if some member, of whatever kind, was trained on its rows. Else it cannot be told."""
    return any(map(_was_trained_on, members, inputs)) or None


def _was_trained_on(model: Any, X: Any) -> bool:
    wrapper, adapter = (accepting(kind, model) for kind in ("wrapper", "adapter"))
    try:
        if wrapper is not None:
            for step in wrapper.preprocessing(model):
                X = step.transform(X)
            return any(_was_trained_on(inner, X) for inner in wrapper.unwrap(model))
        if adapter is not None:
            adapter.describe(model)
            return bool(adapter.trained_on(model, X, False))
    except EnspruneError:  # It can be a member, although it cannot be pruned.
        return False
    if is_a(model, "sklearn", "BaseDecisionTree"):
        return fills_leaves([leaf_counts(model, X)])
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
