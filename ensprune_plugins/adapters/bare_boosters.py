"""Boosters without scikit-learn's interface, as members of a list."""

from typing import Any

import attrs

from ensprune_core import Array, EnspruneError

from .catb import CatBoostAdapter
from .common import is_a
from .lgbm import LightGBMAdapter
from .xgb import XGBoostAdapter

_ADAPTERS = (LightGBMAdapter(), XGBoostAdapter(), CatBoostAdapter())


@attrs.define(slots=False, eq=False)
class BareBooster:
    """It answers as an estimator does. Saved models name this class."""

    booster: Any
    classes_: Array | None
    feature_names_in_: tuple[str, ...] | None = None
    predicts_targets: bool = True

    def predict_proba(self, X: Any) -> Array:
        adapter = next(adapter for adapter in _ADAPTERS if adapter.accepts(self.booster))
        return adapter.predict(self.booster, X)

    def predict(self, X: Any) -> Array:
        own = self.predict_proba(X)
        return own if self.classes_ is None else self.classes_[own.argmax(axis=1)]


def as_member(model: Any) -> Any:
    """A bare booster's own `predict` gives probabilities or scores, or wants another input."""
    if is_a(model, "lightgbm", "Booster") and 0 < model.best_iteration < model.current_iteration():
        model = type(model)(model_str=model.model_to_string())  # A copy would forget where to stop.
    for adapter in _ADAPTERS:
        if adapter.accepts(model) and not hasattr(model, "score"):
            try:
                info = adapter.describe(model)
            except EnspruneError:  # It can be a member, although it cannot be pruned.
                return BareBooster(model, adapter.classes(model))
            return BareBooster(model, info.classes, info.features, info.predicts_targets)
    return model


def as_given(members: list[Any]) -> list[Any]:
    return [member.booster if isinstance(member, BareBooster) else member for member in members]
