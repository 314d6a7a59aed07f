"""A method set to work on some rows."""

import time
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from ..interfaces import Judge, Pruner
from ..values import Array, PoolOutputs, Selection
from .judges import judge_for
from .request import Plan, Request, report, stream


@attrs.frozen(kw_only=True, eq=False)
class Job:
    """Selection from outputs alone. `PoolJob` adds the model that they came from."""

    request: Request
    plan: Plan
    given: PoolOutputs | None = None
    groups: Array | None = None
    in_sample: bool = False  # The members were trained on these rows, so they can judge nothing.
    started: float = attrs.Factory(time.monotonic)

    @property
    def outputs(self) -> PoolOutputs:
        assert self.given is not None
        return self.given

    @property
    def targets(self) -> PoolOutputs:
        """Outputs of which only the targets and row weights will be read."""
        return self.outputs

    @property
    def rng(self) -> np.random.Generator:
        return stream(self.request.random_state, "method")

    def rows(self, rows: Array) -> "Job":
        return attrs.evolve(
            self,
            given=None if self.given is None else self.given.rows(rows),
            groups=None if self.groups is None else self.groups[rows],
        )

    def judge(self, outputs: PoolOutputs) -> Judge:
        # The closure must not hold the job: a selection keeps its judge, and the job has the pool.
        deadline = self.started + (self.request.time_limit or np.inf)

        def go_on(done: int, total: int) -> bool:
            report("Searching", done, total)
            return time.monotonic() < deadline

        return judge_for(outputs, self.plan.judging, self.plan.objective, go_on)

    def select(self, size: int | None, outputs: PoolOutputs | None = None) -> Selection:
        """Run the method once, on this job's outputs or a part of them."""
        assert isinstance(self.plan.method, Pruner)
        outputs = outputs or self.outputs
        return self.plan.method.checked_select(outputs, size, self.judge(outputs), self.rng)

    def sizer(self) -> Callable[[int], Selection]:
        """A source of selections at falling sizes, from one run where the method is an ordering."""
        last: list[Selection] = []

        def at(size: int) -> Selection:
            if last and last[0].ordered and size <= len(last[0]):
                return last[0].at(size)
            last[:] = [self.select(size)]
            return last[0]

        return at

    def learn(self, selection: Selection) -> tuple[Selection, Any]:
        """Fit the fusion rule, if it learns: the selection with its final weights, and a state."""
        fusion = self.plan.fusion
        if not fusion.learns:
            return selection, None
        selection = fusion.reweigh(self.outputs.take(selection), selection)
        selection = selection.within(self.outputs.whole)
        return selection, fusion.fit(self.outputs.take(selection))

    def predict(self, selection: Selection | None, other: "Job") -> Array:
        """What a selection made here (None: the full pool) predicts on another job's rows."""
        selection, state = self.learn(selection or self.outputs.whole)
        return self.plan.fusion.checked_fuse(other.outputs.take(selection), state)
