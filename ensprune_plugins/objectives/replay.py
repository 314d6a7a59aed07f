"""An estimator for scorers to call, whose input already is the prediction."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from ensprune_core import Array


class Replay(BaseEstimator):  # type: ignore[misc]
    """`columns` holds the class of each column of the input, in any order."""

    def __init__(self, columns: Array | None) -> None:
        self.columns = columns

    @property
    def classes_(self) -> Array | None:
        return None if self.columns is None else np.sort(self.columns)

    def predict(self, X: Array) -> Array:
        return X if self.columns is None else self.columns[X.argmax(axis=1)]

    def predict_proba(self, X: Array) -> Array:
        return X if self.columns is None else X[:, np.argsort(self.columns)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.columns is None else "classifier"
        return tags
