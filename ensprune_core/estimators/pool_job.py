"""A method set to work on a fitted pool."""

from typing import Any

import attrs
import numpy as np

from ..interfaces import Refiner
from ..values import Array, Budget, PoolOutputs, Selection, take_rows
from ..values.arrays import count_rows
from .job import Job
from .pool import PROBE_ROWS, Pool
from .request import report
from .small import Small


@attrs.frozen(kw_only=True, eq=False)
class PoolJob(Job):
    """Selection from a fitted pool. The members are asked only if their outputs are needed."""

    pool: Pool
    X: Any
    y: Array | None
    row_weights: Array | None = None
    unseen: Array | None = None
    _collected: list[PoolOutputs] = attrs.field(factory=list, init=False)

    @property
    def outputs(self) -> PoolOutputs:
        if self.given is not None:
            return self.given
        if not self._collected:
            report("Asking the members")
            pool, plan = self.pool, self.plan
            outputs = attrs.evolve(pool.outputs(self.X, plan.reads_probabilities), y=self.y)
            pool.check_law(self.X, outputs)
            samples = pool.adapter.samples(pool.model) if plan.needs("samples") else None
            self._collected.append(
                outputs.adding(row_weights=self.row_weights, unseen=self.unseen, samples=samples)
            )
        return self._collected[0]

    @property
    def targets(self) -> PoolOutputs:
        return PoolOutputs(
            y=self.y,
            classes=self.plan.info.classes,
            values=np.empty((0, self.n_rows)),
            row_weights=self.row_weights,
        )

    @property
    def n_rows(self) -> int:
        return count_rows(self.X)

    def rows(self, rows: Array) -> "PoolJob":
        def part(array: Array | None) -> Array | None:
            return None if array is None else array[rows]

        known = self.given or next(iter(self._collected), None)
        return attrs.evolve(
            self,
            given=known and known.rows(rows),
            groups=part(self.groups),
            X=take_rows(self.X, rows),
            y=part(self.y),
            row_weights=part(self.row_weights),
        )

    def select(self, size: int | None, outputs: PoolOutputs | None = None) -> Selection:
        if isinstance(self.plan.method, Refiner):
            return self.refine(Budget(size=size))
        return super().select(size, outputs)

    def refine(self, budget: Budget) -> Selection:
        method, pool = self.plan.method, self.pool
        assert isinstance(method, Refiner)
        report("Choosing trees and refitting leaves")
        pool.check_law(self.X)
        weights = np.ones(self.n_rows) if self.row_weights is None else self.row_weights
        trees = pool.adapter.trees(pool.model)
        return method.checked_refine(trees, self.X, self.y, weights, budget, self.rng)

    def keep(self, selection: Selection) -> tuple[Selection, Small]:
        """Build the small model. The selection comes back with its final weights."""
        pool, fusion = self.pool, self.request.fusion
        selection, state = self.learn(selection)
        small = Small.of(pool, selection, fusion, state)
        changed = not np.array_equal(selection.indices, np.arange(pool.info.size))
        if pool.adapter.refits and fusion is None and changed:
            classes = pool.info.classes
            y = self.outputs.y if classes is None else classes[self.outputs.y]
            pool.adapter.refit(small.pool.model, self.X, y, self.row_weights)
        if self._collected and selection.trees is None:
            kept = attrs.evolve(self.outputs.rows(slice(PROBE_ROWS)), unseen=None).take(selection)
            small.check(self.X, kept, self.plan.fusion)
        return selection, small

    def predict(self, selection: Selection | None, other: Job) -> Array:
        assert isinstance(other, PoolJob)
        if selection is None:
            return self.pool.own_prediction(other.X)
        if other.given is not None and selection.trees is None and not self.pool.adapter.refits:
            return super().predict(selection, other)
        return self.keep(selection)[1].predict(other.X)
