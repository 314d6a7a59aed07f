"""From a tree model to a smaller one, whose trees may be new."""

import abc
from typing import Any, ClassVar, Protocol

import attrs
import numpy as np

from ..trees import selections
from ..trees.encoding import as_matrix, checked_rows
from ..values import (
    Array,
    Budget,
    EnspruneError,
    PoolInfo,
    RunContext,
    Selection,
    TreeEnsemble,
    TreePool,
)
from ..values.hints import Features
from .method import Method


class TreeModel(Protocol):
    """A model whose trees are read when they are asked for."""

    @property
    def model(self) -> Any: ...
    @property
    def writable_trees(self) -> TreeEnsemble | None: ...
    @property
    def tree_pool(self) -> TreePool: ...


class Compressor(Method):
    """Base class for methods that replace a model's trees with fewer or smaller ones.

    Attributes
    ----------
    imitates : bool
        Whether the result should predict what the model does. ensprune then adjusts its leaves, so
        that on average it does.
    asks_teacher : bool
        Whether it takes its labels from `context.teacher` where there is one. It then serves any
        ensemble, such as a vote or a stack, of which it gets a rough sketch as `trees`.
    """

    kind = "compressor"
    imitates: ClassVar[bool] = False
    asks_teacher: ClassVar[bool] = False

    @abc.abstractmethod
    def compress(
        self,
        trees: TreeEnsemble,
        X: Features,
        y: Array | None,
        row_weights: Array,
        budget: Budget,
        context: RunContext,
    ) -> TreeEnsemble:
        """Make a smaller model within a budget.

        The result is written back as a model of the original class, so each member needs trees for
        the same outputs as before. A forest may also become a sum of trees, with any link.

        Parameters
        ----------
        trees : TreeEnsemble
            The full model. `predict_trees(trees, X)` runs it.
        X : ndarray or sparse matrix of shape (n_samples, n_features)
            The input samples as numbers, with codes for categories and NaN for missing values.
        y : ndarray of shape (n_samples,) or None
            Class positions or values.
        row_weights : ndarray of shape (n_samples,)
            Sample weights.
        budget : Budget
            The limits on the number of members and of nodes.
        context : RunContext
            The random generator, the objective, the deadline and the number of threads.

        Returns
        -------
        TreeEnsemble
            The smaller model, usually `attrs.evolve(trees, members=...)`.
        """

    def starting_members(self, trees: TreeEnsemble, budget: Budget) -> Array | None:
        """Name the members that the new ones start from, for `selection_.indices`.

        Parameters
        ----------
        trees : TreeEnsemble
            The full model.
        budget : Budget
            The limits on the number of members and of nodes.

        Returns
        -------
        ndarray of shape (n_kept,) or None
            Their positions, in the order of the result, or None if its trees are grown afresh.
        """
        return None

    def declines(self, info: PoolInfo) -> str | None:
        """Tell whether this compressor cannot run on a pool.

        Parameters
        ----------
        info : PoolInfo
            The traits of the pool and of the selection rows.

        Returns
        -------
        str or None
            The reason, as the end of a sentence about the component, or None if it can run.
        """
        return self._needs(info) or super().declines(info)

    def _needs(self, info: PoolInfo) -> str | None:
        if not (info.trees or info.monotone):
            other = ", or max_nodes or max_bytes as the only limit" * self.asks_teacher
            return f"grows new trees, so it needs a fitted forest or booster{other}"
        if info.fusion not in ("average", "sum"):
            return "fits trees that are averaged or summed, so it takes no other fusion rule"
        return None

    def _selection(
        self,
        pool: TreeModel,
        X: Features,
        y: Array | None,
        row_weights: Array,
        budget: Budget,
        context: RunContext,
    ) -> Selection | None:
        """Run on rows as the model takes them, and check the result. None keeps the whole pool."""
        if (trees := pool.writable_trees) is None:
            raise EnspruneError(
                f"The compressor '{self}' needs splits that can be read and written back, which "
                f"this {type(pool.model).__name__} lacks. Use 'auto'."
            )
        if budget.max_cost is not None:
            raise EnspruneError(
                f"The compressor '{self}' makes new trees, whose costs are unknown. Use max_nodes "
                "or max_bytes instead of max_cost."
            )
        X = checked_rows(trees, X)
        X = X if hasattr(X, "tocsr") else as_matrix(trees, X, np.arange(trees.n_features))
        plain = attrs.evolve(trees, feature_names=None, categories=(), categorical_features=None)
        if (small := self.compress(plain, X, y, row_weights, budget, context)) is plain:
            return None
        if why := selections.why_not_a_replacement(small, trees):
            raise self.broke("shape", why)
        if small.merge != trees.merge or isinstance(pool.model, TreeEnsemble):
            small = selections.with_bins(small, X)
        return selections.of_new_trees(small, self.starting_members(plain, budget), trees)
