"""Judges score the subsets that a pruner considers. `judge_for` picks the fastest that applies."""

from collections.abc import Callable

import numpy as np

from ..interfaces import FusionRule, Judge, Objective
from ..values import Array, PoolOutputs
from .bits import BitJudge
from .fusing import FusingJudge, SummingJudge


def judge_for(
    outputs: PoolOutputs,
    fusion: FusionRule,
    objective: Objective,
    go_on: Callable[[int, int], bool] = lambda done, total: True,
    tie_breakers: Array | None = None,
) -> Judge:
    if fusion.averages is None or outputs.has("scores"):
        return FusingJudge(outputs, fusion, objective, go_on)
    votes = outputs.has("labels") and (
        fusion.averages == "labels" or not outputs.has("probabilities")
    )
    even = np.ptp(outputs.member_weights) == 0 and np.ptp(outputs.row_weights) == 0
    judge = BitJudge if votes and even and objective.counts_errors else SummingJudge
    return judge(outputs, fusion, objective, go_on, tie_breakers)
