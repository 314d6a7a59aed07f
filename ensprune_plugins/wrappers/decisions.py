"""Wrappers that turn a classifier's scores into other probabilities or labels."""

from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, Wrapper

from ..adapters.common import is_a
from .common import frozen_like, template, with_attributes


@attrs.define(kw_only=True)
class CalibrationWrapper(Wrapper):
    """CalibratedClassifierCV. The ensemble of each fold is pruned, and its calibrators are kept."""

    trusted_types = ("sklearn.calibration.*",)

    def accepts(self, model: Any) -> bool:
        return is_a(model, "sklearn", "CalibratedClassifierCV")

    def unwrap(self, model: Any) -> list[Any]:
        return [fold.estimator for fold in model.calibrated_classifiers_]

    def rewrap(self, model: Any, inner: list[Any]) -> Any:
        folds = [
            with_attributes(fold, estimator=frozen_like(fold.estimator, new))
            for fold, new in zip(model.calibrated_classifiers_, inner, strict=True)
        ]
        estimator = template(model.estimator, inner[0])
        return with_attributes(model, calibrated_classifiers_=folds, estimator=estimator)

    def targets(self, model: Any, y: Array) -> list[Array]:
        # Under temperature scaling, the folds learn the positions of text labels.
        return [
            y if set(inner.classes_) <= set(model.classes_) else np.searchsorted(model.classes_, y)
            for inner in self.unwrap(model)
        ]

    def example(self, inner: Any, X: Array, y: Array) -> Any:
        from sklearn.calibration import CalibratedClassifierCV

        return CalibratedClassifierCV(inner, cv=2).fit(X, y)


@attrs.define(kw_only=True)
class ThresholdWrapper(Wrapper):
    """FixedThresholdClassifier and TunedThresholdClassifierCV. The threshold is kept."""

    def accepts(self, model: Any) -> bool:
        return is_a(model, "sklearn", "BaseThresholdClassifier")

    def unwrap(self, model: Any) -> list[Any]:
        # A fixed threshold around a fitted classifier works without a call of fit.
        return [getattr(model, "estimator_", model.estimator)]

    def rewrap(self, model: Any, inner: list[Any]) -> Any:
        new = frozen_like(self.unwrap(model)[0], inner[0])
        if not hasattr(model, "estimator_"):
            return with_attributes(model, estimator=new)
        prefit = getattr(model, "cv", None) == "prefit"
        estimator = new if prefit else template(model.estimator, inner[0])
        return with_attributes(model, estimator_=new, estimator=estimator)

    def example(self, inner: Any, X: Array, y: Array) -> Any:
        from sklearn.model_selection import FixedThresholdClassifier

        return FixedThresholdClassifier(inner, threshold=0.8).fit(X, y)
