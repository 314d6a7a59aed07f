"""A cell's test predictions, and any metric of them. A new metric therefore needs no new run."""

import contextlib
import io
import warnings
from typing import Any

import attrs
import numpy as np

from ..evaluation.metrics import Metric, MetricsLike, as_metrics, plain_score
from ..evaluation.truth import Prediction, Truth
from ..values import Array, EnspruneError
from .datasets import StudyData

#: The columns of a study's results, before those of the metrics.
COLUMNS = (
    *("dataset", "pool", "repeat", "fold", "method", "requested"),
    *("size", "cost", "score", "first_k", "seconds", "error"),
    *("metric", "greater_is_better", "selection", "details"),
)


def first_k_column(metric: str) -> str:
    return f"first_k_{metric}"


@attrs.frozen(eq=False)
class Predictions:
    """For some rows of a data set, those of a method and of the first k members at its size."""

    rows: Array
    own: Prediction
    first_k: Prediction

    def to_bytes(self) -> bytes:
        arrays: dict[str, Any] = {"rows": self.rows}
        for prefix, prediction in (("", self.own), ("first_k_", self.first_k)):
            parts = attrs.asdict(prediction, recurse=False, filter=lambda _, own: own is not None)
            arrays |= {prefix + name: part for name, part in parts.items()}
        np.savez_compressed(content := io.BytesIO(), **arrays)
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Predictions":
        with np.load(io.BytesIO(content)) as arrays:
            own, first_k = (
                Prediction(*(arrays.get(prefix + name) for name in attrs.fields_dict(Prediction)))
                for prefix in ("", "first_k_")
            )
            return cls(arrays["rows"], own, first_k)

    @property
    def classifies(self) -> bool:
        return self.own.labels is not None

    def truth(self, data: StudyData) -> Truth:
        return Truth.of(data.rows[self.rows], data.classes if self.classifies else None)

    def plain_scores(self, data: StudyData) -> tuple[float, float]:
        metric, truth = plain_score(self.classifies), self.truth(data)
        return metric.score(truth, self.own), metric.score(truth, self.first_k)


@attrs.frozen(eq=False)
class Scoring:
    """The metrics that the user asked for. With none, the score is accuracy or R²."""

    metrics: list[Metric]
    _settled: dict[tuple[str, str, bool], Metric] = attrs.Factory(dict)

    @classmethod
    def of(cls, given: MetricsLike) -> "Scoring":
        metrics = as_metrics(given)
        for position, metric in enumerate(metrics):
            if metric.name in COLUMNS and metric.name not in ("cost", "score" * (not position)):
                raise EnspruneError(
                    f"The results already have a column '{metric.name}'. Pass a dict that gives "
                    "that metric another name."
                )
        return cls(metrics)

    @property
    def names(self) -> list[str]:
        return [metric.name for metric in self.metrics]

    def check(self, data_sets: list[StudyData]) -> None:
        """Before any work, refuse a metric that suits none of the data sets."""
        for metric in self.metrics:
            for data in data_sets[:-1]:
                with contextlib.suppress(EnspruneError):
                    self._for(metric, data, data.task == "classification")
                    break
            else:
                self._for(metric, data_sets[-1], data_sets[-1].task == "classification")

    def _for(self, metric: Metric, data: StudyData, classifies: bool) -> Metric:
        """The metric with the same positive class in every fold."""
        if (key := (metric.name, data.name, classifies)) not in self._settled:
            truth = Truth.of(data.rows, data.classes if classifies else None)
            self._settled[key] = metric.checked(truth)
        return self._settled[key]

    def columns(
        self, data: StudyData, result: dict[str, Any], full: Predictions | None
    ) -> dict[str, Any]:
        """A cell's scores. `full` has the full pool's predictions in the same fold."""
        predictions: Predictions | None = result.get("predictions")
        classifies = predictions.classifies if predictions else data.task == "classification"
        first = (self.metrics or [plain_score(classifies)])[0]
        columns = {"metric": first.name, "greater_is_better": first.greater_is_better}
        for metric in self.metrics:
            scores = result["score"], result["first_k"]
            try:
                scores = self._scores(metric, data, predictions, full) if predictions else scores
            except Exception as error:  # It may be the user's own function.
                scores = np.nan, np.nan
                cause = f"The metric '{metric.name}' failed. {type(error).__name__}: {error}"
                columns.setdefault("error", cause.partition("\n")[0])
            columns |= {metric.name: scores[0], first_k_column(metric.name): scores[1]}
            if metric is first:
                columns |= {"score": scores[0], "first_k": scores[1]}
        return columns

    def _scores(
        self, metric: Metric, data: StudyData, predictions: Predictions, full: Predictions | None
    ) -> tuple[float, float]:
        metric, truth = self._for(metric, data, predictions.classifies), predictions.truth(data)
        if metric.against_full:
            if full is None:
                raise EnspruneError("The full pool has no predictions to agree with.")
            truth = truth.as_predicted(full.own)
        with warnings.catch_warnings(action="ignore"):
            scores = metric.score(truth, predictions.own), metric.score(truth, predictions.first_k)
        if not np.isfinite(scores).all():
            raise EnspruneError("It is not defined on these test rows. Use fewer folds.")
        return scores
