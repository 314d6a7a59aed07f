"""Scoring selections on rows that selection never saw."""

import contextlib
from typing import Any

import attrs
import numpy as np

from ..data.training import Trainer
from ..interfaces import FusionRule
from ..models.building import build_model, first_without_learning, predict_selection
from ..models.fidelity import changes_when_shuffled
from ..models.pool import FittedPool
from ..models.pruned import PrunedEnsemble
from ..models.rows import Dataset, SelectionData, is_ranking
from ..selection.options import ObjectiveLike, Options
from ..values import Array, EnspruneError, PoolOutputs, Selection
from ..values.randomness import stream
from .metrics import Metric, default_metrics, plain_score
from .truth import Prediction, Truth, ranks_of

TEST_FRACTION = 0.3


def without_test_rows(rows: Dataset, pool: FittedPool | Trainer, seed: int) -> list[Dataset]:
    """The rest, and the test rows. They are the same for one seed, whichever call asks."""
    if isinstance(pool, FittedPool) and _reads_order(pool, rows.X):
        raise EnspruneError(
            "The model's answer for a row depends on the rows before it, as with a lag, so test "
            "rows cannot be drawn from among them. Pass later rows with --test, or as test=(X, y)."
        )
    return rows.split(TEST_FRACTION, pool.task, stream(seed, "test"))


def _reads_order(pool: FittedPool, X: Any) -> bool:
    def shuffled(rows: Any) -> Array:
        with contextlib.suppress(EnspruneError):  # A window of time takes only sorted rows.
            return pool.predict_given(rows)
        return np.empty(0)

    with contextlib.suppress(EnspruneError):  # A step may take no part of the rows.
        return changes_when_shuffled(X, pool.predict_given, shuffled)
    return False


@attrs.frozen(eq=False)
class TrainTestSplit:
    """A pool's selection data, beside its test rows.

    Attributes
    ----------
    data, test : SelectionData
        The rows to select on, and the test rows, which only ever supply outputs.
    truth : Truth
        The test targets. A class that the pool lacks counts as wrong.
    baseline_fusion : FusionRule or None
        The rule that merges the baselines' members, if not the pool's own.
    imitates : bool
        Whether the targets are the full pool's prediction, which cannot be compared with real ones.
    has_selection_rows : bool
        If not, `data` are the test rows too, and no baseline may learn from them.
    """

    data: SelectionData
    test: SelectionData
    truth: Truth
    baseline_fusion: FusionRule | None = None
    imitates: bool = False
    has_selection_rows: bool = True

    @classmethod
    def with_test_rows(cls, data: SelectionData, test: Dataset) -> "TrainTestSplit":
        if test.y is None:
            raise EnspruneError("A score needs the test rows' targets. Pass y with them.")
        unlabelled = SelectionData.from_pool(data.pool, attrs.evolve(test, y=None))
        info, width = data.info, test.y.shape[1] if test.y.ndim > 1 else 1
        if (info.predicts_targets or is_ranking(info, test)) and width == info.n_targets:
            return cls(data, unlabelled, Truth.of(test, info.classes))
        if info.classes is not None:
            raise EnspruneError(f"Expected one test label per row, got shape {test.y.shape}.")
        imitated = attrs.evolve(test, y=unlabelled.prediction)
        return cls(data, unlabelled, Truth.of(imitated, None), imitates=True)

    @classmethod
    def of_outputs(cls, outputs: PoolOutputs, options: Options) -> "TrainTestSplit":
        """Set some rows of saved predictions aside. Their baselines are fused as the user asks."""
        rng = stream(options.random_state, "test")
        data, test = SelectionData.from_outputs(outputs).split(TEST_FRACTION, rng)
        return cls(data, test, Truth(test.targets, test.dataset.X), options.fusion)

    @property
    def plain_score(self) -> Metric:
        return plain_score(self.data.info.classes is not None, self.imitates)

    def metrics(self, given: list[Metric], objective: ObjectiveLike) -> list[Metric]:
        """The user's metrics or else the default ones, tried on these rows."""
        if self.imitates and not given:
            return [self.plain_score]
        if self.imitates:
            raise EnspruneError(
                "This model's scores cannot be compared with targets, so only its R² to the full "
                "pool is reported. Leave out the metrics or, for a ranker, pass groups."
            )
        wanted = given or default_metrics(objective, self.truth, self.data.info)
        if self.data.info.multi_label:
            wanted = [metric.for_several_labels() for metric in wanted]
        return [metric.checked(self.truth) for metric in wanted]

    def labelled_outputs(self, probabilities: bool) -> PoolOutputs:
        """The members' outputs on the test rows, less the rows of classes that the pool lacks."""
        outputs = attrs.evolve(self.test.outputs(probabilities), y=self.truth.targets.y)
        if not outputs.n_classes:
            return outputs
        return outputs.rows(np.flatnonzero(outputs.y < outputs.n_classes))

    def predict(self, selection: Selection, fusion: FusionRule | None) -> Prediction:
        if self.data.pool.decides_otherwise or self.data.pool.adapter.refits:
            return self.predict_with(build_model(self.data, selection, fusion))
        values = predict_selection(self.data, selection, fusion, self.test)
        return Prediction.of(values, values, self.truth.targets.n_classes)

    def predict_with(self, ensemble: PrunedEnsemble) -> Prediction:
        X = ensemble.transform(self.truth.X)
        values = ensemble.predict(X)
        if self.data.info.multi_label:
            return Prediction(values, None, ensemble.labels(X, values))
        decided = ensemble.decided(X, values)
        ranks = None if ensemble.fusion or ensemble.policy else ranks_of(ensemble.pool.model, X)
        return Prediction.of(values, decided, self.truth.targets.n_classes, ranks)

    def predict_first(self, count: int) -> Prediction:
        if not self.has_selection_rows and count < self.data.info.size:
            return self.predict_with(first_without_learning(self.data, count))
        return self.predict(self.data.first(count), self.baseline_fusion)

    def score(
        self, selection: Selection, fusion: FusionRule | None = None, metric: Metric | None = None
    ) -> float:
        return (metric or self.plain_score).score(self.truth, self.predict(selection, fusion))
