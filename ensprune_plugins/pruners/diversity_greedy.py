"""Greedy growth on any diversity measure."""

from collections.abc import Iterable

import attrs
import numpy as np
from attrs.validators import ge, le

from ensprune_core import (
    Array,
    DiversityMeasure,
    Judge,
    Method,
    OrderingPruner,
    PairwiseMeasure,
    PoolInfo,
    PoolOutputs,
    Tally,
    stage,
)

from .._kernels.counts import ratio


@attrs.define(kw_only=True)
class DiversityGreedy(OrderingPruner):
    """Adds the member with the best mix of ensemble loss and ensemble diversity.

    At each step both are scaled to 0..1 over the candidates, and diversity gets the weight
    `trade_off`. For regression the default measure becomes `ambiguity`.
    """

    supports_mask = True
    cost = "kL times the measure's"

    measure: DiversityMeasure = stage(DiversityMeasure, "generalized-diversity")
    trade_off: float = attrs.field(default=0.25, validator=[ge(0), le(1)])

    def choose(self, info: PoolInfo) -> Method:
        swap = info.task == "regression" and self.measure == DiversityGreedy().measure
        return attrs.evolve(self, measure="ambiguity") if swap else self  # type: ignore[arg-type]

    def declines(self, info: PoolInfo) -> str | None:
        if self.measure.higher_is_diverse is None:
            return "needs a measure with a direction"
        return super().declines(info)

    def order(self, outputs: PoolOutputs, judge: Judge, rng: np.random.Generator) -> Iterable[int]:
        measure = self.measure
        matrix = measure.checked_matrix(outputs) if isinstance(measure, PairwiseMeasure) else None
        sign = -1 if measure.higher_is_diverse else 1

        def cost(held: Tally) -> Array:
            free = np.flatnonzero(held.free)
            if matrix is None:
                scores = np.array(
                    [measure.score(outputs.take([*held.members, int(j)])) for j in free]
                )
            else:
                scores = matrix[held.members].sum(axis=0)[free]
            losses = held.losses_if_added(held.free)[free]
            costs = np.zeros(outputs.n_members)
            costs[free] = (1 - self.trade_off) * _scaled(losses) + self.trade_off * _scaled(
                sign * scores
            )
            return costs.round(9)

        return judge.grow(cost)


def _scaled(values: Array) -> Array:
    spread = np.ptp(values)
    return ratio(values - values.min(), spread * (spread > 1e-12 * np.abs(values).max()))
