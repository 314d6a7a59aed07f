"""Scores on the same test rows, with intervals for their differences and a verdict on each."""

import contextlib
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from ..selection import paired
from ..values import Array, EnspruneError
from .metrics import Metric
from .truth import Prediction, Truth

CONFIDENCE = 0.95
#: A difference that does not matter: a point of a fraction, or this part of any other score.
_POINT, _RELATIVE = 0.01, 0.02
#: With fewer rows of the rarer of two classes, no interval is trusted.
_FEWEST_OF_A_CLASS = 5
_MOST_SEGMENTS = 200
BETTER, WORSE, NO_BETTER, TOO_FEW = "better", "worse", "no better", "too few test rows to tell"


@attrs.frozen
class Difference:
    """The pruned model's score less a baseline's. Without enough rows, the bounds are NaN."""

    value: float
    low: float
    high: float
    verdict: str


@attrs.frozen(eq=False)
class MetricResult:
    """One metric's score for each model, and the differences from `full` and from `first_k`."""

    metric: Metric
    scores: dict[str, float]
    full: Difference
    first_k: Difference

    @classmethod
    def of(cls, metric: Metric, truth: Truth, models: Mapping[str, Prediction]) -> "MetricResult":
        truth = truth.as_predicted(models["full"]) if metric.against_full else truth
        scores = {key: metric.score(truth, prediction) for key, prediction in models.items()}
        margin = _POINT if metric.is_fraction else _RELATIVE * abs(scores["full"])
        differences = []
        for key, (below, above) in _half_widths(metric, truth, models).items():
            value = scores["pruned"] - scores[key]
            low, high = value - below, value + above
            least, most = (low, high) if metric.greater_is_better else (-high, -low)
            is_same = np.array_equal(models["pruned"].values, models[key].values)
            verdict = NO_BETTER if is_same else _verdict(least, most, margin)
            differences.append(Difference(value, low, high, verdict))
        return cls(metric, scores, *differences)

    @property
    def lost(self) -> float:
        """How much worse the pruned model is than the full pool."""
        return -self.full.value if self.metric.greater_is_better else self.full.value

    @property
    def bounds(self) -> dict[str, float]:
        return {
            "low": self.full.low,
            "high": self.full.high,
            "low_vs_first_k": self.first_k.low,
            "high_vs_first_k": self.first_k.high,
        }

    @property
    def record(self) -> dict[str, float | bool | str]:
        """The scores, the bounds and the verdicts, as `evaluate` and the JSON name them."""
        verdicts = {"vs_full": self.full.verdict, "vs_first_k": self.first_k.verdict}
        direction = {"greater_is_better": self.metric.greater_is_better}
        return {**self.scores, **self.bounds, **verdicts, **direction}


#: Each segment's number of rows, and its result.
Segments = dict[str, tuple[int, MetricResult]]


def by_segment(metric: Metric, truth: Truth, models: Mapping[str, Prediction]) -> Segments:
    """A result is NaN where the metric is undefined."""
    if truth.segments is None:
        return {}
    parts = truth.segments.reshape(len(truth.segments), -1).tolist()
    names = [", ".join(map(str, own)) for own in parts]
    labels, codes = np.unique(names, return_inverse=True)
    if len(labels) > _MOST_SEGMENTS:
        raise EnspruneError(
            f"There are {len(labels):,} segments, and at most {_MOST_SEGMENTS} are reported. Merge "
            "some, or cut a number into ranges."
        )
    found, unknown = {}, Difference(math.nan, math.nan, math.nan, TOO_FEW)
    for code, label in enumerate(labels.tolist()):
        rows = np.flatnonzero(codes == code)
        try:
            with warnings.catch_warnings(action="ignore"):
                result = MetricResult.of(
                    metric, truth[rows], {k: p[rows] for k, p in models.items()}
                )
        except EnspruneError:
            result = MetricResult(metric, dict.fromkeys(models, math.nan), unknown, unknown)
        found[label] = len(rows), result
    return found


def score_rows(
    results: Sequence[MetricResult], truth: Truth, models: Mapping[str, Prediction]
) -> dict[str, Any]:
    """The first rows of `evaluate`'s frame: each metric, and then the first in each segment."""
    rows = {result.metric.name: result.record for result in results}
    for label, (count, own) in by_segment(results[0].metric, truth, models).items():
        rows[f"{own.metric.name} [{label}]"] = own.record | {"rows": count}
    return rows


def _verdict(least_gain: float, most_gain: float, negligible: float) -> str:
    if least_gain > 0:
        return BETTER
    if most_gain < 0:
        return WORSE
    return NO_BETTER if most_gain <= negligible else TOO_FEW


def _half_widths(
    metric: Metric, truth: Truth, models: Mapping[str, Prediction]
) -> dict[str, tuple[float, float]]:
    """For each baseline, how far the interval reaches below and above the difference."""
    targets, baselines = truth.targets, ("full", "first_k")
    units = paired.units_of(len(truth), truth.units)
    if metric.counts_errors and truth.units is None and not np.ptp(targets.row_weights):
        return {key: _by_counts(metric, truth, models["pruned"], models[key]) for key in baselines}
    scarce = (
        targets.n_classes == 2 and np.bincount(targets.y, minlength=2).min() < _FEWEST_OF_A_CLASS
    )
    if units.max() + 1 >= paired.FEWEST_UNITS and not scarce:
        # A metric may be undefined without some part of the rows.
        with contextlib.suppress(EnspruneError), warnings.catch_warnings(action="ignore"):
            from scipy.stats import t

            scores = np.array(
                [
                    [metric.score(truth[rows], models[key][rows]) for key in ("pruned", *baselines)]
                    for rows in paired.jackknife_rows(units)
                ]
            )
            quantile = t.ppf((1 + CONFIDENCE) / 2, len(scores) - 1)
            found = {}
            for key, other in zip(baselines, scores.T[1:], strict=True):
                error, pair = paired.jackknife_error(scores[:, 0] - other), ("pruned", key)
                below, above = (
                    quantile * math.hypot(error, _unseen(metric, truth, models[one], models[two]))
                    for one, two in (pair, pair[::-1])
                )
                found[key] = (below, above) if metric.greater_is_better else (above, below)
            return found
    return dict.fromkeys(baselines, (math.nan, math.nan))


def _unseen(metric: Metric, truth: Truth, own: Prediction, other: Prediction) -> float:
    """The standard error that two more mistakes of `own` would add, as in Bonett and Price 2012."""
    if own.labels is None:
        return 0.0

    def score(answers: Array) -> float:
        return metric.score(truth, Prediction(answers, answers.argmax(axis=1)))

    units = paired.units_of(len(truth), truth.units)
    hard = np.equal.outer(own.labels, range(own.values.shape[1])).astype(float)
    answers = hard if score(hard) == metric.score(truth, own) else own.values
    return math.sqrt(2) * paired.one_mistake(score, truth.targets, units, answers, other.values)


def _by_counts(
    metric: Metric, truth: Truth, one: Prediction, other: Prediction
) -> tuple[float, float]:
    """Tango's interval, which holds even where the two models differ on no row."""
    right, rival = (truth.targets.y == model.labels for model in (one, other))
    up, down = int((right & ~rival).sum()), int((rival & ~right).sum())
    up, down = (up, down) if metric.greater_is_better else (down, up)
    value, level = (up - down) / len(truth), (1 + CONFIDENCE) / 2
    return (
        value + paired.paired_bound(down, up, len(truth), level),
        paired.paired_bound(up, down, len(truth), level) - value,
    )
