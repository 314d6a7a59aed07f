"""Choosing a few trees and refitting their leaves to imitate the whole ensemble."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from attrs.validators import ge, gt

from ensprune_core import (
    Array,
    Budget,
    Refiner,
    Selection,
    TreePool,
    blocks,
    mixed_rows,
    neighbours,
    shares,
    take_rows,
)

from .leaves import boundary_weights, default_size, nothing_fits, pool_output
from .screen import Screen
from .student import Student

SWEEPS = 10
#: Under a node budget, this many cut trees take the place of a whole one. At 1/25 of the nodes,
#: that gains 0.8 ± 0.3 points over 31 data sets. At 1/100, a floor on their number gains 1.2 ± 0.2.
SHALLOWER, _FEWEST_CUT = 3, 8
_MOST_CELLS = 50_000_000
_ROWS_A_NODE, _BATCH_ROWS = 400, 15_000


@attrs.define(kw_only=True)
class Distil(Refiner):
    """Picks trees and refits their leaves, so that a few predict what the whole ensemble did.

    The ensemble labels up to `rows` rows, most of them mixed from two neighbouring real ones.
    Each step shortlists `candidates` trees and adds the one that best fits the residual; the
    leaves follow by ridge regression. Rows near a class boundary count most. It needs no
    targets. Under a node or byte budget, a forest gives more trees, cut shallower.
    """

    needs_targets = False
    imitates = True
    revision = 8
    cost = "the ensemble's prediction of `rows` rows"

    rows: int = attrs.field(default=60_000, validator=ge(2))
    candidates: int = attrs.field(default=12, validator=ge(1))
    ridge: float = attrs.field(default=4.0, validator=gt(0))

    def refine(
        self,
        pool: TreePool,
        X: Any,
        y: Array | None,
        row_weights: Array,
        budget: Budget,
        rng: np.random.Generator,
    ) -> Selection:
        nodes = pool.nodes
        if budget.unlimited:
            budget = attrs.evolve(budget, size=default_size(len(nodes), pool.intercept is not None))
        if budget.affordable(range(1, len(nodes)), nodes)[0]:
            return Selection(range(len(nodes)), pool.weights, trees=pool.members)
        student = Student(pool, *self._training_set(pool, X, row_weights, budget, rng), self.ridge)
        cap = _node_cap(pool, budget)
        nodes = np.minimum(nodes, cap or nodes)
        screen, prices = Screen(student, cap, rng), _prices(budget, nodes)
        while len(free := np.flatnonzero(budget.affordable(list(student.members), nodes))):
            if budget.is_late:  # There is no time to choose, but the budget can still be used.
                student.add(int(free[0]), student.candidate(int(free[0]), cap))
                continue
            some = free[
                np.argsort(-(screen.gains() / prices)[free], kind="stable")[: self.candidates]
            ]
            options = [student.candidate(int(index), cap) for index in some]
            best = int(np.argmax([student.gain(option) for option in options] / prices[some]))
            student.add(int(some[best]), options[best])
            if len(student.members) % (1 + len(student.members) // 4) == 0:
                student.sweep()
        if not student.members:
            raise nothing_fits(nodes)
        for _ in range(SWEEPS):
            student.sweep()
            if budget.is_late:
                break
        student.sharpen()
        return student.selection()

    def _training_set(
        self, pool: TreePool, X: Any, row_weights: Array, budget: Budget, rng: np.random.Generator
    ) -> tuple[Sequence[Sequence[Array]], Array, Array]:
        """Real and synthetic rows: where they land, the ensemble's output and their weight."""
        widest = max(
            sum(map(len, pool.members)), np.shape(X)[1] // (20 if hasattr(X, "tocsr") else 1)
        )
        count = min(
            self.rows, max(2000, min(_MOST_CELLS // widest, _ROWS_A_NODE * int(pool.nodes.max())))
        )
        real = rng.permutation(np.flatnonzero(row_weights))[: count // 2]
        X, weights = take_rows(X, real), row_weights[real] / row_weights[real].mean()
        batches = [pool.apply(X)]
        own = [at for member in batches[0] for at in member]
        for batch in blocks(count - len(real), 1, _BATCH_ROWS):
            if not budget.is_late:
                anchors = rng.choice(len(real), batch.stop - batch.start, p=shares(weights))
                batches.append(
                    pool.apply(mixed_rows(X, anchors, neighbours(own, anchors, rng), rng))
                )
        reached = [
            list(map(np.concatenate, zip(*member, strict=True)))
            for member in zip(*batches, strict=True)
        ]
        target = pool_output(pool, reached)
        weights = np.append(weights, np.ones(n_made := len(target) - len(real)))
        if pool.classification:
            weights *= boundary_weights(
                target if pool.intercept is None else pool.predict(target + pool.intercept)
            )
        elif pool.intercept is None:
            # Deep regression trees memorise their rows, which synthetic ones would drown out.
            weights[: len(real)] *= max(1, n_made / len(real) / 3)
        return reached, target, weights


def _prices(budget: Budget, nodes: Array) -> Array:
    """What each member takes of the budget. No price is zero, since gains are divided by it."""
    if budget.costs is not None:
        prices = budget.costs
    elif budget.max_nodes is not None:
        prices = nodes
    else:
        prices = np.ones(len(nodes))
    return np.asarray(prices + 1e-9 * prices.max())


def _node_cap(pool: TreePool, budget: Budget) -> int | None:
    """The odd number of nodes to cut each tree of a forest to, given a node budget."""
    if (
        budget.max_nodes is None
        or pool.intercept is not None
        or pool.members[0][0].priority is None
    ):
        return None
    count = budget.size or max(_FEWEST_CUT, SHALLOWER * budget.max_nodes / pool.nodes.mean())
    count = min(count, len(pool.members), max(1, budget.max_nodes // 7))
    return (int(budget.max_nodes / count) - 1) // 2 * 2 + 1
