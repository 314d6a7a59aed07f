"""Orderings from one pass over the whole pool's votes."""

from collections.abc import Iterable

import attrs
import numpy as np
from attrs.validators import ge, le

from ensprune_core import Array, Judge, PoolOutputs, Pruner, Selection

from .._kernels.counts import members_right, votes
from .common import ClassOrdering, fifth


@attrs.define(kw_only=True)
class OrientationOrdering(Pruner):
    """Ranks members by the angle to the direction that would correct the pool's errors (POBE).

    With no size, it keeps angles below a right angle and, if `strict`, only those of them that
    are not above their mean.
    """

    tasks = ("classification",)
    reference = "Martínez-Muñoz and Suárez 2006"
    reading = "the strict size rule"
    cost = "LN"

    strict: bool = True

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        weights = outputs.row_weights
        mean = 2 * members_right(outputs) / outputs.n_members - 1
        goal = 1 - mean * (weights @ mean) / (weights @ mean**2 or 1)
        length = np.sqrt(weights @ goal**2 * weights.sum())
        if length < 1e-9 * weights.sum():
            return Selection.along(judge.ranking.tolist(), size or fifth(outputs), outputs.whole)
        along = 2 * np.einsum("ln,n->l", outputs.correct, weights * goal) - weights @ goal
        angles = np.arccos((along / length).round(12).clip(-1, 1))
        acute = angles[angles < np.pi / 2]
        if not len(acute) and size is None:
            return Selection(judge.ranking[:1])
        own = (
            np.count_nonzero(acute <= acute.mean() + 1e-12)
            if self.strict and len(acute)
            else len(acute)
        )
        return Selection.along(judge.rank(angles).tolist(), size or int(own), outputs.whole)


@attrs.define(kw_only=True)
class Epic(ClassOrdering):
    """Ranks members by their contribution: most for being right against the majority."""

    reference = "Lu, Wu, Zhu and Bongard 2010"
    cost = "LN"

    def order(self, outputs: PoolOutputs, judge: Judge, rng: np.random.Generator) -> Iterable[int]:
        count, rows = votes(outputs), np.arange(outputs.n_rows)
        second, first = np.sort(np.vstack([count, np.zeros(outputs.n_rows)]), axis=0)[-2:]
        true = count[outputs.y, rows]
        no_answer = np.zeros((int(outputs.abstains), outputs.n_rows))
        worth = true - np.vstack([count, no_answer]) - first
        worth[outputs.y, rows] = np.where(true < first, 2 * first - true, second)
        worth = np.ascontiguousarray((worth * outputs.row_weights).T)
        starts = rows * worth.shape[1]
        return judge.rank(
            -np.array([worth.take(starts + labels).sum() for labels in outputs.labels])
        )


@attrs.define(kw_only=True)
class Mdep(ClassOrdering):
    """Ranks members by being right on rows of low margin that few others get right."""

    reference = "Guo et al. 2018"
    reading = "the sign, and dividing the votes by L"
    cost = "LN"

    alpha: float = attrs.field(default=0.2, validator=[ge(0), le(1)])

    def order(self, outputs: PoolOutputs, judge: Judge, rng: np.random.Generator) -> Iterable[int]:
        count, rows = votes(outputs), np.arange(outputs.n_rows)
        true = count[outputs.y, rows]
        count[outputs.y, rows] = 0

        def log_share(n: Array) -> Array:
            return np.log(np.maximum(n, 1) / outputs.n_members)

        cost = self.alpha * log_share(abs(true - count.max(axis=0))) + (1 - self.alpha) * log_share(
            true
        )
        return judge.rank(np.einsum("ln,n->l", outputs.correct, cost * outputs.row_weights))
