"""Forests that predict several labels, each present or absent."""

from typing import Any

import attrs
import numpy as np

from ensprune_core import NoNativeFormError, PoolInfo, Selection, TreeEnsemble

from .common import is_a
from .forests import ForestAdapter
from .sklearn_trees import leaf_values


@attrs.define(kw_only=True)
class MultiLabelForestAdapter(ForestAdapter):
    """A random forest or extra trees for several labels. A leaf holds each one's probability."""

    def accepts(self, model: Any) -> bool:
        return is_a(model, "sklearn", "ForestClassifier") and getattr(model, "n_outputs_", 1) > 1

    def describe(self, model: Any) -> PoolInfo:
        return attrs.evolve(super().describe(model), threshold=0.5)

    def to_trees(self, model: Any) -> TreeEnsemble | None:
        trees = super().to_trees(model)
        return trees and attrs.evolve(trees, threshold=0.5)

    def subset(self, model: Any, selection: Selection) -> Any:
        return _with_absences(super().subset(model, selection))

    def from_trees(self, model: Any, trees: TreeEnsemble) -> Any:
        return _with_absences(super().from_trees(model, trees))


def _with_absences(forest: Any) -> Any:
    """Beside each label's probability, a tree stores that of its absence."""
    for member in forest:
        present = leaf_values(member)
        if np.abs(present[member.tree_.children_left < 0] - 0.5).max() > 0.5 + 1e-9:
            raise NoNativeFormError("A forest's leaves must be probabilities, and these are not.")
        member.tree_.value[:, :, 0] = 1 - present
    return forest
