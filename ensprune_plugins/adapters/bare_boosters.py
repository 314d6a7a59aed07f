"""Boosters without scikit-learn's interface, as members of a list."""

from typing import Any

import attrs

from ensprune_core import Array, PoolAdapter

from .catb import CatBoostAdapter
from .lgbm import LightGBMAdapter
from .xgb import XGBoostAdapter

_ADAPTERS = (LightGBMAdapter(), XGBoostAdapter(), CatBoostAdapter())


@attrs.define(slots=False, eq=False)
class BareBooster:
    """It answers as an estimator does. Saved models name this class."""

    booster: Any
    classes_: Array | None
    feature_names_in_: tuple[str, ...] | None
    predicts_targets: bool

    @property
    def adapter(self) -> PoolAdapter:
        return next(adapter for adapter in _ADAPTERS if adapter.accepts(self.booster))

    def predict_proba(self, X: Any) -> Array:
        return self.adapter.predict(self.booster, X)

    def predict(self, X: Any) -> Array:
        own = self.adapter.predict(self.booster, X)
        return own if self.classes_ is None else self.classes_[own.argmax(axis=1)]


def as_member(model: Any) -> Any:
    """A bare booster's own `predict` gives probabilities or scores, or wants another input."""
    for adapter in _ADAPTERS:
        if adapter.accepts(model) and not hasattr(model, "score"):
            info = adapter.describe(model)
            return BareBooster(model, info.classes, info.features, info.predicts_targets)
    return model


def as_given(members: list[Any]) -> list[Any]:
    return [member.booster if isinstance(member, BareBooster) else member for member in members]
