"""An estimator for scorers to call, whose input already is the prediction."""

from typing import Any

from sklearn.base import BaseEstimator

from ensprune_core import Array


class Replay(BaseEstimator):  # type: ignore[misc]
    def __init__(self, classes_: Array | None) -> None:
        self.classes_ = classes_

    def predict(self, X: Array) -> Array:
        return X if self.classes_ is None else self.classes_[X.argmax(axis=1)]

    def predict_proba(self, X: Array) -> Array:
        return X

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes_ is None else "classifier"
        return tags
