"""A regression forest that its library stores as a sum, such as `XGBRFRegressor`, seen as a mean.

New leaves of a mean stay in the forest's range, so that a count is never negative. Those of a sum
do not.
"""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from ..trees.selections import fingerprint
from ..values import EnspruneError, Selection, Tree, TreeEnsemble, TreePool
from ..values.selection import refitted
from .pool import FittedPool
from .rows import SelectionData


def is_summed_forest(data: SelectionData) -> bool:
    info = data.info
    if not info.additive or info.classes is not None or info.n_targets > 1:
        return False
    return data.some_outputs.averaged and data.some_outputs.link == "identity"


@attrs.frozen
class ForestAsMean:
    """What a compressor reads of such a pool: trees that each predict the target by themselves."""

    pool: FittedPool

    @property
    def model(self) -> Any:
        return self.pool.model

    @property
    def writable_trees(self) -> TreeEnsemble | None:
        if (trees := self.pool.writable_trees) is None:
            return None
        return attrs.evolve(trees, members=_alone(trees), merge="mean", intercept=np.zeros(1))

    @property
    def tree_pool(self) -> TreePool:
        trees = self.pool.tree_pool
        return attrs.evolve(trees, members=_alone(trees), intercept=None)

    def summed(self, selection: Selection) -> Selection:
        """A selection from the mean, as one from the pool itself."""
        trees, refit = self.pool.tree_pool, selection.refit
        if refit is None:
            weights = selection.weights * len(trees.members)
            return attrs.evolve(selection, weights=weights, intercept=trees.intercept)
        if refit.link != "identity":
            raise EnspruneError("The new trees have another link than the model's.")
        intercept = np.zeros(1) if selection.intercept is None else selection.intercept
        refit = attrs.evolve(refit, pool=fingerprint(trees), merge=refit.merge and "sum")
        return refitted(attrs.evolve(selection, intercept=intercept), refit)


def _alone(trees: TreeEnsemble | TreePool) -> Sequence[Sequence[Tree]]:
    size = len(trees.members)
    return [
        [attrs.evolve(tree, values=size * tree.values + trees.intercept) for tree in member]
        for member in trees.members
    ]
