"""Scoring selections on test rows, beside the baselines."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from ..interfaces import Objective
from ..values import Array, PoolOutputs, Selection, split_rows
from ..values.encoding import encode
from .job import Job
from .pool_job import PoolJob
from .request import Request, report, stream
from .rows import Rows
from .tolerance import ladder

TEST_SHARE = 0.3


@attrs.frozen(eq=False)
class Trial:
    """A job, and rows that it never sees.

    Attributes:
        test: The same job on the test rows. It is never run, only asked for outputs.
        y: The test targets as the user wrote them. A class that the pool lacks counts as wrong.
        metric: Minus the score, if that is not accuracy or R squared.
    """

    job: Job
    test: Job
    y: Array
    weights: Array | None = None
    metric: Objective | None = None

    @classmethod
    def on_rows(cls, job: PoolJob, rows: Rows) -> "Trial":
        assert rows.y is not None
        blank: dict[str, Any] = dict.fromkeys(("given", "y", "row_weights", "unseen", "groups"))
        return cls(
            job, attrs.evolve(job, X=job.pool.transform(rows.X), **blank), rows.y, rows.weights
        )

    @classmethod
    def on_outputs(cls, outputs: PoolOutputs, request: Request) -> "Trial":
        """Set some rows of saved predictions aside."""
        strata = outputs.y if outputs.n_classes else np.zeros(outputs.n_rows)
        parts = split_rows(TEST_SHARE, strata, stream(request.random_state, "test"))
        job, test = map(
            Job(request=request, plan=request.plan(outputs.info).check(), given=outputs).rows, parts
        )
        y = test.outputs.y if outputs.classes is None else outputs.classes[test.outputs.y]
        return cls(job, test, y, test.outputs.row_weights)

    def using(self, request: Request) -> "Trial":
        """The same rows for another method."""
        plan = request.plan(self.job.plan.info)
        job, test = (
            attrs.evolve(part, request=request, plan=plan) for part in (self.job, self.test)
        )
        return attrs.evolve(self, job=job, test=test)

    @property
    def size(self) -> int:
        return self.job.plan.info.size

    def first(self, count: int) -> Selection:
        """The first members, weighted as in the pool."""
        return Selection(range(count)).within(self.test.outputs.whole)

    def best_single(self) -> Selection:
        """The best member on the selection rows."""
        return self.using(
            Request(method="best-single", objective=self.job.request.objective)
        ).job.select(1)

    def labelled_test(self) -> PoolOutputs:
        """The members' outputs on the test rows, less those of classes that the pool lacks."""
        outputs, classes = self.test.outputs, self.job.plan.info.classes
        if classes is None:
            return attrs.evolve(outputs, y=self.y)
        known = np.flatnonzero(np.isin(self.y, classes))
        return attrs.evolve(outputs.rows(known), y=encode(self.y[known], classes))

    def merits(self, prediction: Array) -> Array:
        """One number a row whose mean is the score: accuracy, or R squared."""
        if (classes := self.job.plan.info.classes) is not None:
            return np.asarray(
                (classes.astype(object)[prediction.argmax(axis=1)] == self.y.astype(object)).astype(
                    float
                )
            )
        spread = np.average(
            (self.y - np.average(self.y, weights=self.weights)) ** 2, weights=self.weights
        )
        return np.asarray(1 - (prediction - self.y) ** 2 / (spread or 1))

    def score(self, selection: Selection) -> float:
        prediction = self.job.predict(selection, self.test)
        if self.metric is None:
            return float(np.average(self.merits(prediction), weights=self.weights))
        classes = self.job.plan.info.classes
        y = self.y if classes is None else encode(self.y, classes)
        targets = PoolOutputs(
            y=y, classes=classes, values=np.empty((0, len(y))), row_weights=self.weights
        )
        return -self.metric.loss(targets, prediction)

    def curve(
        self,
        sizes: Sequence[int] | None = None,
        baseline: "Trial | None" = None,
        chosen: Selection | None = None,
    ) -> Any:
        """A frame of the score at each size, beside the baselines. `chosen` stands for its size."""
        import pandas as pd

        baseline = baseline or self.using(Request(method="early-stopping"))
        wanted = sorted(set(sizes or ladder(self.size, coarse=True) or [1]), reverse=True)
        at, scores = self.job.sizer(), {}
        for done, size in enumerate(wanted):
            report("Tracing the curve", done, len(wanted))
            selection = at(min(size, self.size))
            scores[len(selection)] = self.score(selection)
        if chosen is not None:
            scores[len(chosen)] = self.score(chosen)
        kept = sorted(scores)
        return pd.DataFrame(
            {
                "size": kept,
                "pruned": [scores[size] for size in kept],
                "first_k": [
                    baseline.score(baseline.first(min(size, baseline.size))) for size in kept
                ],
                "full": baseline.score(baseline.first(baseline.size)),
            }
        )
