"""A pool whose members are asked row by row, as a policy says."""

import functools
from typing import Any

import attrs
import numpy as np

from ..trees.predicting import exit_early
from ..values import Array, Policy, PoolOutputs, Selection, TreeEnsemble, take_rows
from ..values.answers import in_classes
from ..values.arrays import count_rows
from ..values.policy import walk
from .pool import FittedPool


@attrs.frozen(eq=False, slots=False)
class RoutedPool:
    """`kept` has the policy's number for each member that `pool` holds."""

    pool: FittedPool
    policy: Policy
    kept: Array
    _members: dict[int, FittedPool] = attrs.Factory(dict)

    @classmethod
    def whole(cls, pool: FittedPool, policy: Policy) -> "RoutedPool":
        return cls(pool, policy, np.arange(pool.info.size))

    @functools.cached_property
    def trees(self) -> TreeEnsemble | None:
        """With the policy as their exits, if it adds them up in their order."""
        stages, size = self.policy.stages, self.pool.info.size
        is_sum = all(
            stage.offsets is not None and list(stage.members) == list(range(len(stage.members)))
            for stage in stages
        )
        if not is_sum or len(stages[-1].members) < size or self.policy.prefixes:
            return None
        if (trees := summed_trees(self.pool)) is None:
            return None
        return attrs.evolve(trees, exits=self.policy, threshold=self.policy.threshold)

    def walk(self, X: Any) -> tuple[Array, Array]:
        """For rows after the preprocessing: the scores at the stage where each stops, and that."""
        if (dynamic := self.policy.dynamic) is not None:
            votes = dynamic.votes(X, self.ask, len(self.policy.classes))
            return votes, np.zeros(len(votes), int)
        if self.trees is None:
            return walk(self.policy, lambda m, rows: self.ask(m, take_rows(X, rows)), count_rows(X))
        if isinstance(X, np.ndarray) and X.dtype.kind == "f" and not np.isfinite(X.sum()):
            # The library refuses such rows if it would in the full model.
            self._member(0).predict(X[~np.isfinite(X).all(axis=1)])
        return exit_early(self.trees, X)

    def used(self, X: Any) -> Array:
        """Whether each of the policy's members has a say in each row."""
        found = np.zeros((count_rows(X), len(self.policy.names)), bool)
        if (dynamic := self.policy.dynamic) is not None:
            found[:, dynamic.members] = dynamic.weights(X, self.ask)[0] > 0
            return found
        stopped = self.walk(X)[1]
        for place, stage in enumerate(self.policy.stages):
            found[np.flatnonzero(stopped >= place)[:, None], stage.members] = True
        return found

    def costs(self, X: Any, stopped: Array | None = None) -> Array:
        """`stopped` is what `walk` gave for these rows, if that is known."""
        if self.policy.dynamic is not None and not self.policy.dynamic.router.asks_all:
            return np.asarray(self.used(X) @ self.policy.costs)
        return np.asarray(self.policy.stage_costs[self.walk(X)[1] if stopped is None else stopped])

    def ask(self, member: int, X: Any) -> PoolOutputs:
        pool, policy = self._member(member), self.policy
        if policy.prefixes:
            soft = pool.predict(X)[None]
            return PoolOutputs(
                classes=policy.classes, labels=soft.argmax(axis=2), probabilities=soft
            )
        return in_classes(
            pool.outputs(X, policy.reads == "probabilities"), policy.classes, policy.reads
        )

    def _member(self, member: int) -> FittedPool:
        if member not in self._members:
            prefixes = self.policy.prefixes
            own = range(prefixes[member]) if prefixes else np.flatnonzero(self.kept == member)
            is_all = len(own) == self.pool.info.size
            self._members[member] = self.pool if is_all else self.pool.subset(Selection(own))
        return self._members[member]


def summed_trees(pool: FittedPool) -> TreeEnsemble | None:
    """A classifier's trees, if its class is the one whose leaves add up to the most."""
    trees = pool.trees
    if trees is None or trees.classes is None or len(trees.members) != pool.info.size:
        return None
    if trees.merge == "mean":
        return None if trees.intercept.any() or pool.info.fusion != "average" else trees
    return trees if trees.link == ("logistic" if len(trees.intercept) == 1 else "softmax") else None
