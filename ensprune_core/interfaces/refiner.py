"""Choosing trees and rewriting their leaves."""

import abc
import operator

import attrs
import numpy as np

from ..trees import selections
from ..trees.predicting import predict_trees
from ..values import Array, Budget, PoolInfo, RunContext, Selection, TreeEnsemble, TreePool
from ..values.hints import Features
from ..values.progress import report_progress
from ..values.refit import Refit
from ..values.selection import refitted
from .compressor import Compressor, TreeModel


class Refiner(Compressor):
    """Base class for compressors that choose among the trees, and give them new leaves."""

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

    def compress(
        self,
        trees: TreeEnsemble,
        X: Features,
        y: Array | None,
        row_weights: Array,
        budget: Budget,
        context: RunContext,
    ) -> TreeEnsemble:
        """Call `refine` on a `TreeEnsemble`, whose splits route the rows.

        Parameters
        ----------
        trees : TreeEnsemble
            The full model.
        X : ndarray or sparse matrix of shape (n_samples, n_features)
            The input samples as numbers, with codes for categories and NaN for missing values.
        y : ndarray of shape (n_samples,) or None
            Class positions or values.
        row_weights : ndarray of shape (n_samples,)
            Sample weights.
        budget : Budget
            The limits to stay within.
        context : RunContext
            It supplies the random generator.

        Returns
        -------
        TreeEnsemble
            The kept trees, with their new leaves.
        """

        def apply(rows: Features) -> list[list[Array]]:
            reached = iter(predict_trees(trees, rows, leaves=True).T)
            return [[next(reached) for _ in member] for member in trees.members]

        pool = TreePool(
            members=trees.members,
            apply=apply,
            classification=trees.classes is not None,
            intercept=trees.intercept if trees.merge == "sum" else None,
            link=trees.link,
            monotone=trees.monotone,
        )
        chosen = self.checked_refine(pool, X, y, row_weights, budget, context.rng)
        members = chosen.trees or [trees.members[index] for index in chosen.indices]
        return selections.as_ensemble(attrs.evolve(chosen, trees=members), trees)

    def _needs(self, info: PoolInfo) -> str | None:
        return None if info.trees else "rewrites leaves, so it needs a fitted forest or booster"

    def _selection(
        self,
        pool: TreeModel,
        X: Features,
        y: Array | None,
        row_weights: Array,
        budget: Budget,
        context: RunContext,
    ) -> Selection:
        """The adapter routes the rows, which also serves where a `Tree` cannot hold a split."""
        report_progress("Choosing trees and refitting leaves")
        chosen = self.checked_refine(pool.tree_pool, X, y, row_weights, budget, context.rng)
        return chosen if chosen.trees is None else selections.completed(chosen, pool.tree_pool)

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
        return refitted(chosen.within(whole), Refit(pool=selections.fingerprint(pool)))
