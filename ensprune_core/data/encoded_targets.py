"""Recognising training rows by a `TargetEncoder`.

It gave the model other numbers for them in training than it does now, so they reach other leaves.
But it holds the means of their targets.
"""

import copy
import functools
import itertools
from typing import Any

import attrs
import numpy as np

from ..models.rows import SelectionData
from ..registry.matching import estimators_in
from ..values import Array

_TELLING_ENCODERS = 8
#: In standard deviations. It takes 100 categories to get there, so a split that was stratified by
#: a few categories and the label does not.
_CANCELLING = -7
#: Targets can cancel by design, as where each race has one winner.
_BY_DESIGN = -3


def were_encoded(data: SelectionData) -> bool:
    """Whether a `TargetEncoder` in the model was fitted on these rows, or on many of them."""
    y, n_classes = data.targets.y, data.targets.n_classes
    for encoder, X in _encoder_rows(data) if y.ndim == 1 else ():
        # A vote gives its members the positions of the classes, so the names need not agree.
        has_classes = encoder.classes_ is not None and len(encoder.classes_) == n_classes
        if _was_fitted_on(encoder, X, encoder.classes_[y] if has_classes else y):
            return True
    return False


def _encoder_rows(data: SelectionData) -> list[tuple[Any, Any]]:
    """Each encoder with the rows as they reach it, for which a copy of the model listens."""
    from joblib import parallel_config
    from sklearn.preprocessing import TargetEncoder

    pool, heard = data.pool, list[tuple[Any, Any]]()
    holders = pool.shells, None if pool.info.trees or pool.info.additive else pool.model
    encoders = (part for part in estimators_in(holders) if isinstance(part, TargetEncoder))
    fitted = (encoder for encoder in encoders if hasattr(encoder, "encodings_"))

    def listen(encoder: Any, X: Any) -> Any:
        heard.append((encoder, X))
        return encoder.transform(X)

    listeners: dict[int, Any] = {}
    for encoder in itertools.islice(fitted, _TELLING_ENCODERS):
        listeners[id(encoder)] = copy.copy(encoder)
        listeners[id(encoder)].transform = functools.partial(listen, encoder)
    if listeners:
        shells, model = copy.deepcopy(holders, listeners)
        with parallel_config(backend="sequential"):
            twin = attrs.evolve(pool, shells=shells, model=model)
            (twin.transform if model is None else twin.predict_given)(data.given_rows)
    return [(encoder, X) for encoder, X in heard if len(X) == len(data.dataset)]


def _was_fitted_on(encoder: Any, X: Any, y: Array) -> bool:
    import pandas as pd
    from sklearn.base import clone

    targets = y[:, None]
    if encoder.classes_ is not None:  # Of two classes, the second one is encoded.
        targets = targets == encoder.classes_[-np.size(encoder.target_mean_) :]
    encoded = np.asarray(encoder.transform(X), float)
    # Where a category settles the target, or all have one mean, other rows are encoded alike.
    if np.isin(encoded, targets).all() or np.allclose(encoded, encoded[0], rtol=1e-6, atol=0):
        return False
    if np.allclose(targets.mean(axis=0), encoder.target_mean_, rtol=1e-6):
        again = clone(encoder).set_params(target_type=encoder.target_type_).fit(X, y)
        if np.allclose(np.asarray(again.transform(X), float), encoded, rtol=1e-6, atol=0):
            return True
    columns = (column for _, column in pd.DataFrame(X).items())
    for column, own in zip(columns, np.hsplit(encoded, encoder.n_features_in_), strict=True):
        category = pd.factorize(column, use_na_sentinel=False)[0]
        if _agreement(targets - own, category) < _CANCELLING:
            return _agreement(targets - targets.mean(axis=0), category) > _BY_DESIGN
    return False


def _agreement(residuals: Array, category: Array) -> float:
    """How far those of one category have the same sign, in standard deviations of chance.

    On unseen rows they share the error of its encoding. On the rows that it averages they cancel.
    """
    sizes, agreement = np.bincount(category), 0.0
    for own in residuals.T / (np.abs(residuals).max() or 1):
        sums, squares, fourths = (np.bincount(category, own**power) for power in (1, 2, 4))
        variance = 2 * ((squares**2 - fourths) / sizes**2).sum()
        agreement += ((sums**2 - squares) / sizes).sum() / np.sqrt(max(variance, 1e-12))
    return float(agreement / residuals.shape[1])
