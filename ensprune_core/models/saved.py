"""Saved predictions as a pool, whose input rows are row numbers."""

from typing import Any

from ..interfaces import FusionRule, PoolAdapter
from ..registry import resolve
from ..values import Array, PoolInfo, PoolOutputs, Selection


class SavedAdapter(PoolAdapter):
    """The model is a `PoolOutputs`."""

    def accepts(self, model: Any) -> bool:
        return isinstance(model, PoolOutputs)

    def describe(self, model: PoolOutputs) -> PoolInfo:
        return model.info

    def outputs(self, model: PoolOutputs, X: Any, probabilities: bool) -> PoolOutputs:
        return model.rows(X[:, 0])

    def predict(self, model: PoolOutputs, X: Any) -> Array:
        return resolve(model.info.fusion, FusionRule).checked_fuse(model.rows(X[:, 0]))

    def subset(self, model: PoolOutputs, selection: Selection) -> PoolOutputs:
        return model.take(selection)
