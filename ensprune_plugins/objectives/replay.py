"""An estimator for scorers to call, which already knows its prediction."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from ensprune_core import Array


class Replay(BaseEstimator):  # type: ignore[misc]
    """Its input is the rows' positions. `columns` has the class of each column, in any order."""

    def __init__(self, prediction: Array, columns: Array | None) -> None:
        self.prediction, self.columns = prediction, columns

    @property
    def classes_(self) -> Array | None:
        return None if self.columns is None else np.sort(self.columns)

    def predict(self, X: Array) -> Array:
        own: Array = self.prediction[X]
        return own if self.columns is None else self.columns[own.argmax(axis=1)]

    def predict_proba(self, X: Array) -> Array:
        own: Array = self.prediction[X]
        return own if self.columns is None else own[:, np.argsort(self.columns)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.columns is None else "classifier"
        return tags
