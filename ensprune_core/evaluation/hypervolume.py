"""One number for a whole front: the area that it dominates, in test score against cost."""

from typing import Any

import numpy as np

from ..selection.costs import Cost
from ..values import Array
from .metrics import Metric
from .scoring import TrainTestSplit
from .truth import Prediction


def hypervolume(costs: Array, gains: Array, least: float, most: float) -> float:
    """Over a gain of 0, on a logarithmic axis of length 1, so that each halving counts the same."""
    if most <= least:
        return float(gains.max(initial=0))
    order = np.argsort(costs)
    places = np.log(costs[order].clip(least, most) / least) / np.log(most / least)
    return float(np.diff(places, append=1) @ np.fmax.accumulate(np.fmax(gains[order], 0)))


def hypervolumes(curve: Any, cost: Cost, split: TrainTestSplit, metric: Metric) -> dict[str, float]:
    """Of the method's front and of the first k. Their bounds depend on the pool and rows alone."""
    truth, full = split.truth, split.predict_first(split.data.info.size)
    truth = truth.as_predicted(full) if metric.against_full else truth
    prior = np.broadcast_to(truth.targets.prior, full.values.shape)
    floor = metric.score(truth, Prediction.of(prior, prior, truth.targets.n_classes))
    ends = cost.overhead + cost.least, cost.overhead + cost.each.sum()
    spent, sign = curve[curve.attrs["by"]].to_numpy(float), 1 if metric.greater_is_better else -1
    return {
        name: hypervolume(spent, sign * (curve[name].to_numpy() - floor), *ends)
        for name in ("pruned", "first_k")
    }
