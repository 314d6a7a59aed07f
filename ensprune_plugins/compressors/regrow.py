"""Growing a few new trees that imitate the whole ensemble."""

from typing import Any, Literal

import attrs
import numpy as np
from attrs.validators import ge, in_, le

from ensprune_core import (
    Array,
    Budget,
    Compressor,
    EnspruneError,
    PoolInfo,
    RunContext,
    TreeEnsemble,
)

from ..refiners.leaves import default_size

#: Under a node budget, a forest of class probabilities gets at least this many trees. More would be
#: smaller, and so less sure of their answers than the model is.
FOREST_TREES = 8
#: Other models get this many trees, times the square root of the nodes that each output may use.
SUMMED_TREES = 0.5
_MOST_SCORES = 6_000_000


@attrs.define(kw_only=True)
class Regrow(Compressor):
    """Grows new trees, splits included, that predict what the whole ensemble did.

    The ensemble labels `rows` rows, most of them mixed from two neighbouring real ones. Each tree
    is fitted to what the others leave. In each of `sweeps` passes, its splits are retuned from the
    root down, or a fresh tree replaces it if that is better. It needs no targets. Where several
    sizes are tried, each smaller one starts from the last, with half the sweeps.
    Monotonic and interaction constraints hold, and CatBoost's symmetric trees stay symmetric.
    Under `max_nodes` or `max_bytes`, it also takes a vote, a stack or any other ensemble.
    `form=additive` turns a forest classifier into a sum of trees, which is stronger at small sizes.
    """

    needs_targets = False
    reads_objective = False
    imitates = True
    asks_teacher = True
    cost = "training `1 + 3 * sweeps` small ensembles on `rows` rows"
    revision = 11

    form: Literal["native", "additive"] = attrs.field(
        default="native", validator=in_(("native", "additive"))
    )
    rows: int = attrs.field(default=60_000, validator=ge(2))
    sweeps: int = attrs.field(default=2, validator=ge(0))

    def compress(
        self,
        trees: TreeEnsemble,
        X: Any,
        y: Array | None,
        row_weights: Array,
        budget: Budget,
        context: RunContext,
    ) -> TreeEnsemble:
        from .fitting import fit
        from .students import student_of
        from .training_set import TrainingSet

        votes = trees.merge == "mean" and trees.classes is not None
        converts = votes and self.form == "additive" and len(trees.intercept) > 1
        budget = _with_default(trees, budget)
        all_fit = (budget.size or np.inf) >= len(trees.members)
        all_fit &= (budget.max_nodes or np.inf) >= trees.n_nodes
        if all_fit and not converts and context.teacher is None:
            return trees
        starts = self.starting_members(trees, budget)
        if starts is None:
            sizes = _equal_sizes(trees, budget, stays_vote=votes and not converts)
        else:
            sizes = [[tree.nodes for tree in trees.members[index]] for index in starts]
        if "rows" not in context.cache:
            count = min(self.rows, max(2000, _MOST_SCORES // len(trees.intercept)))
            context.cache["rows"] = TrainingSet.make(
                trees,
                X,
                row_weights,
                min(count, context.max_rows or count),
                context,
                converts=converts,
                takes_turns=votes and starts is None,
                targets=self._targets(y),
            )
        student = student_of(trees, context.cache["rows"], converts, afresh=starts is None)
        names = [("new", i) for i in range(len(sizes))] if starts is None else starts.tolist()
        last, sweeps = context.cache.get("last", {}), self.sweeps
        if _covers(last, names, sizes):  # A larger result has done part of the work.
            sweeps = (sweeps + 1) // 2
            members = [
                [
                    tree.restarted(size, student.width)
                    for tree, size in zip(last[name], own, strict=True)
                ]
                for name, own in zip(names, sizes, strict=True)
            ]
        else:
            bins, n_rows = student.data.bins, len(student.data.rows)
            members = [
                [bins.from_tree(tree, n_rows, student.width) for tree in trees.members[index]]
                for index in ([] if starts is None else starts)
            ]
        samples = trees.classes is not None and starts is None
        fitted = fit(student, members, sizes, sweeps, samples, context)
        context.cache["last"] = dict(zip(names, fitted, strict=False))
        return student.finish(fitted)

    def starting_members(self, trees: TreeEnsemble, budget: Budget) -> Array | None:
        """Without a node budget: the first members of at most average size, else the smallest."""
        budget = _with_default(trees, budget)
        if budget.max_nodes is not None:
            return None
        nodes = np.array([sum(tree.nodes for tree in member) for member in trees.members])
        return np.sort(np.argsort(nodes.clip(nodes.mean()), kind="stable")[: budget.size])

    def _targets(self, y: Array | None) -> tuple[Array, float] | None:
        return None


@attrs.define(kw_only=True)
class Retrain(Regrow):
    """`regrow` on all the rows, each labelled by a mix of its true target and the model's answer.

    The target's part is `targets`. With 1, it is plain retraining, but for the synthetic rows that
    make up for few real ones.
    """

    needs_targets = True
    asks_teacher = False
    revision = 5

    targets: float = attrs.field(default=0.25, validator=[ge(0), le(1)])

    def declines(self, info: PoolInfo) -> str | None:
        if info.loss is not None:
            return f"trains on the squared error or the log loss, and this model on '{info.loss}'"
        return super().declines(info)

    def _targets(self, y: Array | None) -> tuple[Array, float] | None:
        return None if y is None else (y, self.targets)


def _covers(last: dict[Any, Any], names: list[Any], sizes: list[list[int]]) -> bool:
    """Whether the last result has these members and, if they were grown afresh, as many nodes."""
    if not all(name in last for name in names):
        return False
    n_nodes = sum(len(tree.left) for member in last.values() for tree in member)
    return len(last) > len(names) or n_nodes >= sum(map(sum, sizes))


def _with_default(trees: TreeEnsemble, budget: Budget) -> Budget:
    if budget.unlimited:
        return Budget(size=default_size(len(trees.members), trees.merge == "sum"))
    return budget


def _equal_sizes(trees: TreeEnsemble, budget: Budget, stays_vote: bool) -> list[list[int]]:
    """The most nodes for each tree of each member. A binary tree has an odd number."""
    assert budget.max_nodes is not None
    n_members, width = len(trees.members), len(trees.members[0])
    room = min(budget.max_nodes, trees.n_nodes * (budget.size or n_members) // n_members) // width
    if not room:
        raise EnspruneError(f"No member fits the budget: each has {width} trees. Raise the budget.")
    count = FOREST_TREES if stays_vote else round(SUMMED_TREES * room**0.5)
    count = max(count, room * width * n_members // trees.n_nodes)  # No larger than the model's.
    count = max(1, min(count, budget.size or n_members, room // 7))
    if trees.symmetric:  # Full trees have 3, 7, 15, ... nodes.
        size = 2 ** round(np.log2(room / count + 1)) - 1
        size = size // 2 if size > room else size
        return [[size] * width] * min(room // size, budget.size or n_members)
    splits = (room - count) // 2
    return [[1 + 2 * (splits // count + (i < splits % count))] * width for i in range(count)]
