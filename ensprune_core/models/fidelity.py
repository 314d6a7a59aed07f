"""Asking an estimator itself, through its own `predict`, whether a pool stands for it."""

import contextlib
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from ..interfaces import PoolAdapter
from ..registry.matching import wrapper_for
from ..values import Array, EnspruneError, TreeEnsemble, copy_rows, take_rows
from ..values.arrays import as_dense, count_rows
from ..values.columns import align
from .pool import FittedPool, predictions_match

_COMPARED_ROWS, _SHUFFLED_ROWS = 500, 100
Predict = Callable[[Any], Array]


def check_stands_for_given(pool: FittedPool, X: Any) -> None:
    """Refuse a model that does more with the user's rows `X` than its steps and members do.

    A bare booster has no `score`, and its `predict` need not give labels.
    """
    given = pool.given
    if not hasattr(type(given), "score" if given is pool.model else "fit") or _is_stock(given):
        return
    X, matches = align(take_rows(X, slice(_COMPARED_ROWS)), pool.features), True
    found = pool.predict(rows := pool.transform(X))
    # An adapter may take rows that the estimator does not. Then there is nothing to compare.
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(ValueError, TypeError):
        if pool.task == "classification":
            matches = labels_match(pool, given, X, lambda _, own: pool.labels(rows, own), found)
        if pool.task == "regression" or hasattr(given, "predict_proba"):
            own = PoolAdapter.predict(pool.adapter, given, X).reshape(found.shape)
            matches = matches and predictions_match(own, found)
    if not matches:
        raise EnspruneError(
            f"The predictions of this {type(given).__name__} do not follow from its members, so a "
            "smaller model would differ. It may override predict or use a setting for prediction. "
            "Leave that out, or use TransformedTargetRegressor or FixedThresholdClassifier for it."
        )


def changes_when_shuffled(X: Any, before: Predict, after: Predict, every: int = 1) -> bool:
    """Whether some rows get other answers `after` they are shuffled, and thinned, than `before`."""
    rows = take_rows(X, slice(_SHUFFLED_ROWS))
    order = np.random.default_rng(0).permutation(count_rows(rows))[::every]
    return not predictions_match(before(rows)[order], after(take_rows(rows, order)))


def check_takes_rows_alone(pool: FittedPool, X: Any, ask: Predict, every: int = 1) -> None:
    """Refuse a pool whose members cannot be asked, by `ask`, about rows out of their context."""
    if changes_when_shuffled(X, pool.predict, ask, every):
        raise EnspruneError(
            f"A member of this {type(pool.model).__name__} reads more than each row's own cells, "
            "such as a lag, a mean of the rows or the index, or answers at random. Compute such "
            "features in a pipeline step in front of the ensemble, or drop members with size."
        )


def _is_stock(model: Any) -> bool:
    """Whether it and any wrappers that were taken off are scikit-learn's own, which add nothing."""
    if not type(model).__module__.startswith("sklearn."):
        return False
    wrapper = wrapper_for(model)
    return wrapper is None or not wrapper.transparent or _is_stock(*wrapper.unwrap(model))


def labels_match(
    pool: FittedPool, native: Any, X: Any, decide: Callable[..., Array], scores: Array
) -> bool:
    """Whether a library's own labels follow from `scores`, wherever those are not tied."""
    if native is None:
        return True
    scores = scores.reshape(len(scores), -1)
    nudge = 1e-3 * np.arange(1, scores.shape[1] + 1) / scores.shape[1]
    labels, other = decide(X, scores + nudge), decide(X, scores - nudge)
    if isinstance(pool.model, TreeEnsemble) and hasattr(X, "toarray"):
        X = X.toarray()  # It exports as a model that takes no sparse rows.
    own = as_dense(native.predict(copy_rows(X))).reshape(labels.shape)
    same = (own.astype(object) == labels.astype(object)) | (own.astype(str) == labels.astype(str))
    return bool((same | (labels != other)).all())
