"""From a tree model to a smaller one, whose trees may be new."""

import abc

from ..values import Array, Budget, PoolInfo, RunContext, TreeEnsemble
from ..values.hints import Features
from .method import Method


class Compressor(Method):
    """Base class for methods that replace a model's trees with fewer or smaller ones."""

    kind = "compressor"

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
        if not (info.trees or info.monotone):
            return "grows new trees, so it needs a fitted forest or booster"
        if info.fusion not in ("average", "sum"):
            return "fits trees that are averaged or summed, so it takes no other fusion rule"
        return super().declines(info)
