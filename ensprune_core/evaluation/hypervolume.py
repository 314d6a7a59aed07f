"""One number for a whole front: the area under it, in test score against cost."""

import contextlib
import warnings
from typing import Any

import numpy as np

from ..selection.costs import Cost
from ..values import Array
from .metrics import Metric
from .scoring import TrainTestSplit


def hypervolume(costs: Array, gains: Array, least: float, most: float) -> float:
    """Over a gain of 0, on a logarithmic axis of length 1, so that each halving counts the same.

    Each limit gets the costliest point within it, as a user would. Taking the best one instead
    would select on the test rows, and favour a front with many points.
    """
    order = np.argsort(costs)
    if most <= least:
        return float(max(0, gains[order[-1]]))
    places = np.log(costs[order].clip(least, most) / least) / np.log(most / least)
    return float(np.diff(places, append=1) @ gains[order].clip(0))


def hypervolumes(curve: Any, cost: Cost, split: TrainTestSplit, metric: Metric) -> dict[str, float]:
    """Of the method's front and of the first k. Their bounds depend on the pool and rows alone."""
    truth = split.truth
    if metric.against_full:
        truth = truth.as_predicted(split.predict_first(split.data.info.size))
    floor = np.nan  # A user's function need not be defined for a constant.
    with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
        floor = metric.score(truth, truth.constant)
    ends = cost.overhead + cost.least, cost.overhead + cost.each.sum()
    spent, sign = curve[curve.attrs["by"]].to_numpy(float), 1 if metric.greater_is_better else -1
    return {
        name: hypervolume(spent, sign * (curve[name].to_numpy() - floor), *ends)
        for name in ("pruned", "first_k")
    }
