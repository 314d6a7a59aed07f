"""The fold models of `lightgbm.cv`."""

import copy
from typing import Any

import attrs
import numpy as np

from ensprune_core import (
    Array,
    Column,
    NoNativeFormError,
    PoolAdapter,
    PoolInfo,
    PoolOutputs,
    Selection,
)

from .common import is_even, pick
from .lgbm import LightGBMAdapter

_FOLD = LightGBMAdapter()


@attrs.define(slots=False, eq=False)
class Folds:
    """In place of a `CVBooster`, which cannot be copied. Saved models name this class."""

    boosters: list[Any]


@attrs.define(kw_only=True)
class CVBoosterAdapter(PoolAdapter):
    """LightGBM's `CVBooster`, as the mean of its fold models. Those kept export as a list."""

    trusted_types = (f"{__name__}.Folds",)

    def accepts(self, model: Any) -> bool:
        return isinstance(model, Folds)

    def describe(self, model: Any) -> PoolInfo:
        first = _FOLD.describe(model.boosters[0])
        return PoolInfo(
            size=len(model.boosters),
            classes=first.classes,
            fusion="average",
            probabilities=first.classes is not None,
            features=first.features,
            predicts_targets=first.predicts_targets,
        )

    def columns(self, model: Any) -> dict[int, Column]:
        return _FOLD.columns(model.boosters[0])

    def averaged_models(self, model: Any) -> list[Any]:
        return list(model.boosters)

    def predict(self, model: Any, X: Any) -> Array:
        return np.asarray(np.mean([_FOLD.predict(fold, X) for fold in model.boosters], axis=0))

    def outputs(self, model: Any, X: Any, probabilities: bool) -> PoolOutputs:
        each = np.array([_FOLD.predict(fold, X) for fold in model.boosters])
        if (classes := _FOLD.describe(model.boosters[0]).classes) is None:
            return PoolOutputs(values=each)
        return PoolOutputs(classes=classes, labels=each.argmax(axis=2), probabilities=each)

    def subset(self, model: Any, selection: Selection) -> Any:
        if not is_even(selection):
            raise NoNativeFormError("A CVBooster cannot weigh its fold models.")
        return Folds(copy.deepcopy(pick(model.boosters, selection)))

    def export(self, model: Any) -> Any:
        return model.boosters
