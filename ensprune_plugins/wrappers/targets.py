"""Wrappers whose inner models learn other targets than the user's."""

from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, Wrapper

from ..adapters.common import classes_of, is_a
from .common import frozen_like, template, with_attributes


def _as_regressor(forest: Any) -> Any:
    from sklearn.ensemble import RandomForestRegressor

    return RandomForestRegressor(forest.n_estimators, random_state=forest.random_state)


@attrs.define(kw_only=True)
class TransformedTargetWrapper(Wrapper):
    """TransformedTargetRegressor. Members are judged on the transformed target."""

    def accepts(self, model: Any) -> bool:
        return is_a(model, "sklearn", "TransformedTargetRegressor")

    def unwrap(self, model: Any) -> list[Any]:
        return [model.regressor_]

    def rewrap(self, model: Any, inner: list[Any]) -> Any:
        new = frozen_like(model.regressor_, inner[0])
        regressor = template(model.regressor, inner[0])
        return with_attributes(model, regressor_=new, regressor=regressor)

    def targets(self, model: Any, y: Array) -> list[Array]:
        return [np.asarray(model.transformer_.transform(y.reshape(len(y), -1))).reshape(y.shape)]

    def example(self, inner: Any, X: Array, y: Array) -> Any:
        from sklearn.compose import TransformedTargetRegressor

        model = TransformedTargetRegressor(_as_regressor(inner), func=np.log, inverse_func=np.exp)
        return model.fit(X, np.exp(X[:, 0]))


@attrs.define(kw_only=True)
class OneVsRestWrapper(Wrapper):
    """OneVsRestClassifier, for several classes or several labels. Each one's ensemble is pruned."""

    trusted_types = ("sklearn.multiclass._ConstantPredictor",)

    def accepts(self, model: Any) -> bool:
        return is_a(model, "sklearn", "OneVsRestClassifier")

    def unwrap(self, model: Any) -> list[Any]:
        return [model.estimators_[i] for i in _trained(model)]

    def rewrap(self, model: Any, inner: list[Any]) -> Any:
        new = dict(zip(_trained(model), inner, strict=True))
        estimators = [new.get(i, old) for i, old in enumerate(model.estimators_)]
        estimator = template(model.estimator, inner[0])
        return with_attributes(model, estimators_=estimators, estimator=estimator)

    def targets(self, model: Any, y: Array) -> list[Array]:
        present = y if y.ndim == 2 else y[:, None] == model.classes_[-len(model.estimators_) :]
        return [present[:, i].astype(int) for i in _trained(model)]

    def example(self, inner: Any, X: Array, y: Array) -> Any:
        from sklearn.multiclass import OneVsRestClassifier

        return OneVsRestClassifier(inner).fit(X, np.arange(len(y)) % 3)


def _trained(model: Any) -> list[int]:
    """A label that is always or never present gets a constant, in place of a model."""
    return [
        i for i, e in enumerate(model.estimators_) if not is_a(e, "sklearn", "_ConstantPredictor")
    ]


@attrs.define(kw_only=True)
class MultiOutputWrapper(Wrapper):
    """MultiOutputRegressor, or MultiOutputClassifier of labels. Each one's ensemble is pruned."""

    def accepts(self, model: Any) -> bool:
        return is_a(model, "sklearn", "MultiOutputRegressor", "MultiOutputClassifier")

    def unwrap(self, model: Any) -> list[Any]:
        classes_of(model)  # It refuses targets that are no labels.
        return list(model.estimators_)

    def rewrap(self, model: Any, inner: list[Any]) -> Any:
        return with_attributes(
            model, estimators_=inner, estimator=template(model.estimator, inner[0])
        )

    def targets(self, model: Any, y: Array) -> list[Array]:
        return list(y.reshape(len(y), -1).T)

    def example(self, inner: Any, X: Array, y: Array) -> Any:
        from sklearn.multioutput import MultiOutputRegressor

        return MultiOutputRegressor(_as_regressor(inner)).fit(X, X[:, :2])
