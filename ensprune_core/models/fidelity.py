"""Asking an estimator itself, through its own `predict`, whether a pool stands for it."""

import contextlib
import copy
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from ..interfaces import PoolAdapter
from ..values import Array, EnspruneError, TreeEnsemble, take_rows
from ..values.columns import align
from .pool import FittedPool, predictions_match

_COMPARED_ROWS = 500


def check_stands_for_given(pool: FittedPool, X: Any) -> None:
    """Refuse a model that does more with the user's rows `X` than its steps and members do."""
    given, is_bare = pool.given, pool.given is pool.model
    is_estimator = hasattr(type(given), "score" if is_bare else "fit")
    if not is_estimator or (is_bare and type(given).__module__.startswith("sklearn.")):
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


def labels_match(
    pool: FittedPool, native: Any, X: Any, decide: Callable[..., Array], scores: Array
) -> bool:
    """Whether a library's own labels follow from `scores`, wherever those are not tied."""
    if native is None:
        return True
    nudge = 1e-3 * np.arange(1, scores.shape[1] + 1) / scores.shape[1]
    labels, other = decide(X, scores + nudge), decide(X, scores - nudge)
    if isinstance(pool.model, TreeEnsemble) and hasattr(X, "toarray"):
        X = X.toarray()  # It exports as a model that takes no sparse rows.
    own = np.asarray(native.predict(copy.deepcopy(X))).reshape(labels.shape)
    same = (own.astype(object) == labels.astype(object)) | (own.astype(str) == labels.astype(str))
    return bool((same | (labels != other)).all())
