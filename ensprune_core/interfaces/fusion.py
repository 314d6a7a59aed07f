"""Merging predictions."""

import abc
from typing import Any, ClassVar

import numpy as np

from ..values import Array, PoolOutputs, Selection
from .component import Component


class FusionRule(Component):
    """Merges the members' predictions into one.

    Attributes:
        averages: `labels` or `soft` if the rule is the weighted mean of the members' one-hot
            labels or of `outputs.soft`. Selection can then keep running sums.
        learns: The rule is fitted after selection, which uses `average` or `majority`.
    """

    kind = "fusion"
    tasks: ClassVar[tuple[str, ...]] = ("classification",)
    supports_mask: ClassVar[bool] = False
    averages: ClassVar[str | None] = None
    learns: ClassVar[bool] = False

    @abc.abstractmethod
    def fuse(self, outputs: PoolOutputs, state: Any = None) -> Array:
        """Merge all members, by `outputs.member_weights`, to (N, C) class shares or (N,) values."""

    def fit(self, outputs: PoolOutputs) -> Any:
        """Learn from the kept members' outputs. The pruned model keeps the result as `state`."""
        return None

    def reweigh(self, outputs: PoolOutputs, selection: Selection) -> Selection:
        """Learn weights for `selection`, from the outputs of just its members."""
        return selection

    def checked_fuse(self, outputs: PoolOutputs, state: Any = None) -> Array:
        """`fuse`, held to its contract."""
        fused = np.asarray(self.fuse(outputs, state), dtype=float)
        shape = (outputs.n_rows, outputs.n_classes) if outputs.n_classes else (outputs.n_rows,)
        if fused.shape != shape:
            raise self.broke("shape", f"returned shape {fused.shape} where {shape} is due")
        if not np.isfinite(fused).all():
            raise self.broke("finite", "returned values that are not finite")
        return fused
