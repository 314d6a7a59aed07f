"""What a model is scored by: an objective, a scikit-learn scorer or a function."""

import copy
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from ..interfaces import Objective
from ..registry import entries, resolve
from ..selection.criterion import losses_of, reads_only_labels
from ..selection.options import ObjectiveLike, as_objective
from ..selection.rare_classes import rarest_class, with_positive_class
from ..selection.scorers import as_scorer, function_name
from ..values import Array, EnspruneError, PoolInfo, PoolOutputs
from ..values.errors import suggest
from ..values.targets import variances
from .truth import Prediction, Truth

#: One metric, several, or several under names of the user's choice.
MetricsLike: TypeAlias = ObjectiveLike | Sequence[ObjectiveLike] | Mapping[str, ObjectiveLike]
AGREEMENT = "agreement"
#: The scorers that are 1 less the loss of the objective of their name.
_COMPLEMENTS = ("accuracy", "balanced_accuracy")
_LABELS = {"r2": "R²", "rmse": "RMSE"}


@attrs.frozen(eq=False)
class Metric:
    """`offset` plus or minus an objective's loss, under the name that the user gave it.

    Attributes
    ----------
    objective : Objective or None
        None stands for R². Of several targets, any score is the mean of theirs.
    against_full : bool
        Whether the full pool's answers take the place of the targets.
    reads_features : bool
        Whether the objective is a user's scorer, which must be given the real `X`.
    scorer_name : str or None
        That of the scikit-learn scorer which gives the same value.
    """

    name: str
    objective: Objective | None
    greater_is_better: bool = True
    offset: float = 0.0
    against_full: bool = False
    reads_features: bool = False
    scorer_name: str | None = None

    @property
    def label(self) -> str:
        if self.against_full and self.objective is None:
            return "R² to the full pool"
        return _LABELS.get(self.name, self.name.replace("_", " "))

    @property
    def counts_errors(self) -> bool:
        return self.objective is not None and self.objective.counts_errors

    @property
    def is_fraction(self) -> bool:
        """Whether 1 is a perfect score or a total loss, so that 0.01 is a point of it."""
        return self.counts_errors or (self.greater_is_better and not self.name.startswith("neg"))

    def for_several_labels(self) -> "Metric":
        """A scorer's name goes to scikit-learn, which knows how to average over labels."""
        from sklearn.metrics import get_scorer

        if self.scorer_name is None:
            return self
        scorer = as_objective(get_scorer(self.scorer_name))
        return attrs.evolve(self, objective=scorer, offset=0.0, reads_features=True)

    def checked(self, truth: Truth) -> "Metric":
        """This metric with its positive class settled, after a trial on a constant prediction."""
        targets, metric = truth.targets, self
        if self.objective is not None:
            info = PoolInfo(size=1, classes=targets.classes, fusion="average", probabilities=True)
            if reason := self.objective.declines(info):
                raise EnspruneError(f"The metric '{self.name}' {reason}. Choose another.")
            metric = attrs.evolve(self, objective=with_positive_class(self.objective, targets))
        if self.reads_features:  # A user's function need not be defined for a constant.
            return metric
        with warnings.catch_warnings(action="ignore"):
            metric.score(truth, truth.constant)
        return metric

    def score(self, truth: Truth, prediction: Prediction) -> float:
        targets, values, objective = truth.targets, prediction.values, self.objective
        if objective is None:
            return _r2(targets, values)
        if self.counts_errors and self.offset:  # One less the error rate would round differently.
            return float(np.average(prediction.labels == targets.y, weights=targets.row_weights))
        if (ranks := prediction.ranks) is not None:
            flatter = (ranks + 1 / ranks.shape[1]) / 2
            own, other = (
                self.score(truth, Prediction(p, prediction.labels)) for p in (ranks, flatter)
            )
            if own == other:  # It reads only their order, as ROC AUC does.
                return own
        if self.reads_features:
            scorer = _on_features(objective.get_params()["name"], truth.features, prediction)
            loss = copy.copy(objective).set_params(name=scorer).loss(targets, values)
        else:
            if prediction.is_thresholded and reads_only_labels(objective, targets, values):
                values = np.eye(targets.n_classes)[prediction.labels]
            loss = losses_of(objective, targets, values).mean()
        return float(self.offset - loss if self.greater_is_better else loss)


def plain_score(classifies: bool, imitates: bool = False) -> Metric:
    """What an estimator's `score` gives: accuracy or R²."""
    return as_metric("accuracy") if classifies else Metric("r2", None, against_full=imitates)


def as_metrics(given: MetricsLike) -> list[Metric]:
    if isinstance(given, Mapping):
        return [attrs.evolve(as_metric(spec), name=name) for name, spec in given.items()]
    specs = given if isinstance(given, list | tuple) else [] if given is None else [given]
    metrics = {str(spec) if isinstance(spec, str) else id(spec): as_metric(spec) for spec in specs}
    names = [metric.name for metric in metrics.values()]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise EnspruneError(
            f"Two metrics are named '{repeated[0]}'. Pass a dict of name to metric."
        )
    return list(metrics.values())


def as_metric(spec: Any) -> Metric:
    """A scorer's name wins, and keeps its sign. Another objective gives its natural value."""
    from sklearn.metrics import get_scorer_names

    if callable(spec) and not isinstance(spec, type):
        return _of_callable(spec)
    key = spec.strip().lower().replace("-", "_") if isinstance(spec, str) else None
    if key == AGREEMENT:
        return attrs.evolve(as_metric("accuracy"), name=spec, against_full=True)
    if key in (scorers := get_scorer_names()):
        return Metric(spec, as_objective(key), offset=float(key in _COMPLEMENTS), scorer_name=key)
    names = [entry.name.replace("-", "_") for entry in entries("objective")]
    if key is not None and key.isidentifier() and key not in names:
        known = dict.fromkeys([AGREEMENT, *names, *scorers])
        raise EnspruneError(f"No metric is named '{spec}'.{suggest(key, known)}")
    objective = resolve(spec, Objective)
    return Metric(str(spec), objective, objective.negates_score)


def default_metrics(objective: ObjectiveLike, truth: Truth, info: PoolInfo) -> list[Metric]:
    """What matters most comes first: the objective, the model's own loss, or a rare class."""
    targets = truth.targets
    if targets.classes is None:
        usual = [plain_score(classifies=False), as_metric("rmse")] * info.predicts_targets
        usual = as_metrics(["f1_micro", "accuracy"] if info.multi_label else info.loss) + usual
    else:
        usual = as_metrics([*_for_rare_class(targets), "accuracy", "log_loss", AGREEMENT])
    own = as_metrics(objective)
    taken = [(metric.objective, metric.name) for metric in own]
    return own + [
        metric
        for metric in usual
        if metric.against_full
        or not any(metric.objective == o or metric.name == n for o, n in taken)
    ]


def _for_rare_class(targets: PoolOutputs) -> list[str]:
    assert targets.classes is not None
    counts, labels = np.bincount(targets.y), targets.classes.tolist()
    if (rarest := rarest_class(counts[counts > 0])) is None:
        return []
    is_second_best = 1 in labels and labels[rarest] != 1  # scikit-learn would score the other.
    return ["balanced_accuracy" if len(labels) > 2 or is_second_best else "average_precision"]


def _r2(targets: PoolOutputs, values: Array) -> float:
    y, weights = targets.y.reshape(targets.n_rows, -1), targets.row_weights
    errors = np.average((y - values.reshape(y.shape)) ** 2, axis=0, weights=weights)
    return float(1 - np.mean(errors / variances(y, weights)))


def _of_callable(function: Callable[..., float]) -> Metric:
    """A scorer of (estimator, X, y), or a function of (y_true, y_pred) as in `sklearn.metrics`."""
    scorer, name = as_scorer(function), function_name(function)
    is_negated = getattr(scorer, "_sign", 1) < 0
    if scorer is function:
        return Metric("neg_" * is_negated + name, as_objective(scorer), reads_features=True)
    return Metric(name, as_objective(scorer), not is_negated, reads_features=True)


def _on_features(scorer: Callable[..., float], X: Any, prediction: Prediction) -> Any:
    """A scorer that is called with the real rows, and an estimator that knows its answers."""

    def score(replay: Any, positions: Array, y: Array, **weights: Array) -> float:
        model, values, labels = copy.copy(replay), replay.prediction, prediction.labels

        def answers(name: str, given: Array) -> Callable[[Any], Array]:
            def predict(rows: Any) -> Array:
                if rows is not X:
                    raise EnspruneError("a metric can only predict the `X` that it was given.")
                return given

            predict.__name__ = name
            return predict

        decided = values if labels is None else np.eye(values.shape[1])[labels]
        if prediction.present is not None:  # Each label has the classes 0 and 1.
            model.columns, decided = np.tile([0, 1], (values.shape[1], 1)), prediction.present
        model.predict_proba = answers("predict_proba", replay.predict_proba(positions))
        replay.prediction = decided
        model.predict = answers("predict", replay.predict(positions))
        return scorer(model, X, y, **weights)

    return score
