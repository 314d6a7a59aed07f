"""Choosing trees and rewriting their leaves."""

import abc
import operator

import attrs
import numpy as np

from ..values import Array, Budget, PoolInfo, Selection, TreePool
from ..values.hints import Features
from .method import Method


class Refiner(Method):
    """Chooses trees and gives them new leaves. The result is still a native model."""

    kind = "refiner"
    reads_objective = False

    @abc.abstractmethod
    def refine(
        self,
        pool: TreePool,
        X: Features,
        y: Array | None,
        row_weights: Array,
        budget: Budget,
        rng: np.random.Generator,
    ) -> Selection:
        """Choose trees within a budget, and give them new leaves.

        A forest's kept trees are averaged, and its class leaves must be probabilities. An additive
        pool's are summed with the selection's intercept.

        Parameters
        ----------
        pool : TreePool
            The members as trees.
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The input samples.
        y : ndarray of shape (n_samples,) or None
            Class positions or values.
        row_weights : ndarray of shape (n_samples,)
            Sample weights.
        budget : Budget
            The limits to stay within.
        rng : numpy.random.Generator
            The only source of randomness.

        Returns
        -------
        Selection
            The kept members, with `trees`.
        """

    def declines(self, info: PoolInfo) -> str | None:
        """Tell whether this refiner cannot run on a pool.

        Parameters
        ----------
        info : PoolInfo
            The traits of the pool and of the selection rows.

        Returns
        -------
        str or None
            The reason, as the end of a sentence about the component, or None if it can run.
        """
        if not info.trees:
            return "rewrites leaves, so it needs a fitted forest or booster"
        return super().declines(info)

    def checked_refine(
        self,
        pool: TreePool,
        X: Features,
        y: Array | None,
        row_weights: Array,
        budget: Budget,
        rng: np.random.Generator,
    ) -> Selection:
        """Call `refine`, and check that its result keeps the contract.

        Parameters
        ----------
        pool : TreePool
            The members as trees.
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The input samples.
        y : ndarray of shape (n_samples,) or None
            Class positions or values.
        row_weights : ndarray of shape (n_samples,)
            Sample weights.
        budget : Budget
            The limits to stay within.
        rng : numpy.random.Generator
            The only source of randomness.

        Returns
        -------
        Selection
            The kept members, with `trees`.
        """
        chosen = self.refine(pool, X, y, row_weights, budget, rng)
        if not isinstance(chosen, Selection) or len(chosen.trees or ()) != len(chosen):
            raise self.broke("shape", "must return a Selection with `trees` for each kept member")
        if chosen.indices.max() >= len(pool.members):
            raise self.broke("shape", f"chose member {chosen.indices.max()} of {len(pool.members)}")
        nodes = pool.nodes
        for index, member in zip(chosen.indices, chosen.trees or (), strict=True):
            nodes[index] = sum(tree.nodes for tree in member)
            if [t.values.shape for t in member] != [t.values.shape for t in pool.members[index]]:
                raise self.broke("shape", "changed the shape of a tree's values")
            for values in (tree.values for tree in member):
                if not np.isfinite(values).all():
                    raise self.broke("finite", "made leaves that are not finite")
                votes = pool.classification and pool.intercept is None
                if votes and (values.min() < 0 or not np.allclose(values.sum(axis=1), 1)):
                    raise self.broke("shares", "made leaves that are not probabilities")
        *held, last = chosen.indices
        if not budget.affordable(held, nodes)[last]:
            raise self.broke("budget", "went over its budget")
        whole = Selection(np.arange(len(nodes)), np.ones(len(nodes)), intercept=pool.intercept)
        if all(map(operator.is_, chosen.trees or (), (pool.members[i] for i in chosen.indices))):
            return attrs.evolve(chosen, trees=None).within(whole)
        return chosen.within(whole).noting(leaves_changed=True)
