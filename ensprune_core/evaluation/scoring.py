"""Scoring selections on rows that selection never saw."""

import attrs
import numpy as np

from ..data.rows import Dataset, SelectionData
from ..interfaces import FusionRule, Objective
from ..selection.applying import predict_labels, predict_selection
from ..selection.options import Options
from ..values import Array, EnspruneError, PoolOutputs, Selection
from ..values.encoding import encode
from ..values.randomness import stream

TEST_FRACTION = 0.3


@attrs.frozen(eq=False)
class TrainTestSplit:
    """A pool's selection data, beside its test rows.

    Attributes
    ----------
    data, test : SelectionData
        The rows to select on, and the test rows, which only ever supply outputs.
    y : ndarray of shape (n_samples,)
        The test targets as the user wrote them. A class that the pool lacks counts as wrong.
    metric : Objective or None
        The negated score, if that is not accuracy or R².
    baseline_fusion : FusionRule or None
        The rule that merges the baselines' members, if not the pool's own.
    imitates : bool
        Whether `y` is the full pool's prediction, because that cannot be compared with targets.
    """

    data: SelectionData
    test: SelectionData
    y: Array
    metric: Objective | None = None
    baseline_fusion: FusionRule | None = None
    imitates: bool = False

    @classmethod
    def with_test_rows(cls, data: SelectionData, test: Dataset) -> "TrainTestSplit":
        assert test.y is not None
        unlabelled = SelectionData.from_pool(data.pool, attrs.evolve(test, y=None))
        info, width = data.info, test.y.shape[1] if test.y.ndim > 1 else 1
        if info.predicts_targets and width == info.n_targets:
            return cls(data, unlabelled, test.y)
        if info.classes is not None:
            raise EnspruneError(f"Expected one test label per row, got shape {test.y.shape}.")
        return cls(data, unlabelled, data.pool.predict(unlabelled.dataset.X), imitates=True)

    @classmethod
    def of_outputs(cls, outputs: PoolOutputs, options: Options) -> "TrainTestSplit":
        """Set some rows of saved predictions aside. Their baselines are fused as the user asks."""
        rng = stream(options.random_state, "test")
        data, test = SelectionData.from_outputs(outputs).split(TEST_FRACTION, rng)
        y = test.targets.y if outputs.classes is None else outputs.classes[test.targets.y]
        return cls(data, test, y, baseline_fusion=options.fusion)

    def first(self, count: int) -> Selection:
        """The first members, or all if there are fewer, weighted as in the pool."""
        return Selection(range(min(count, self.data.info.size))).within(self.data.full_pool)

    def labelled_outputs(self, probabilities: bool) -> PoolOutputs:
        """The members' outputs on the test rows, less the rows of classes that the pool lacks."""
        outputs, classes = self.test.outputs(probabilities), self.data.info.classes
        if classes is None:
            return attrs.evolve(outputs, y=self.y)
        known = np.flatnonzero(np.isin(self.y, classes))
        return attrs.evolve(outputs.rows(known), y=encode(self.y[known], classes))

    def row_scores(self, prediction: Array) -> Array:
        """One number per test row, whose mean is the accuracy or R²."""
        if (classes := self.data.info.classes) is not None:
            labels = classes.astype(object)[prediction.argmax(axis=1)]
            return np.asarray(labels == self.y.astype(object), dtype=float)
        y, weights = self.y.reshape(len(self.y), -1), self.test.dataset.weights
        variance = self.mean(((y - np.average(y, axis=0, weights=weights)) ** 2).sum(axis=1))
        return np.asarray(
            1 - ((prediction.reshape(y.shape) - y) ** 2).sum(axis=1) / (variance or 1)
        )

    def mean(self, values: Array) -> float:
        return float(np.average(values, weights=self.test.dataset.weights))

    def score_first(self, count: int) -> float:
        return self.score(self.first(count), self.baseline_fusion)

    def score(self, selection: Selection, fusion: FusionRule | None = None) -> float:
        if self.metric is None:
            return self.mean(
                self.row_scores(predict_labels(self.data, selection, fusion, self.test))
            )
        prediction = predict_selection(self.data, selection, fusion, self.test)
        classes = self.data.info.classes
        y = self.y if classes is None else encode(self.y, classes)
        return -self.metric.loss(attrs.evolve(self.test.targets, y=y), prediction)
