"""Orthogonal matching pursuit."""

from collections.abc import Iterator

import attrs
import numpy as np

from ensprune_core import Array, Judge, PoolInfo, PoolOutputs, Pruner, Selection

from .._kernels.counts import ratio
from .._kernels.projection import Projection
from .common import ANY_POOL, fifth


@attrs.define(kw_only=True)
class Omp(Pruner):
    """Adds the member most aligned with the residual, then refits all weights by least squares.

    It stops early at a zero residual. Boosting rounds are fitted, with an intercept, to the
    full model's raw score, so for those it needs no targets.
    """

    tasks = ANY_POOL
    reference = "Giffon et al. 2020"
    reading = "the stop of the non-negative variant, and the forms for classes and boosting"
    cost = "L²NC"
    revision = 3

    non_negative: bool = False

    def reads_targets(self, info: PoolInfo) -> bool:
        return not info.additive or info.n_targets > 1

    def declines(self, info: PoolInfo) -> str | None:
        if info.task == "regression" and info.fusion != "average":
            return f"fits a weighted sum, which '{info.fusion}' is not; pass fusion='average'"
        return super().declines(info)

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        if size == outputs.n_members and outputs.has("scores"):
            return outputs.whole
        return Selection.along(
            self._steps(outputs, judge), size or fifth(outputs), outputs.whole, judge.go_on
        )

    def _steps(self, outputs: PoolOutputs, judge: Judge) -> Iterator[Selection]:
        problem = Projection.of(_weighed_by_value(outputs) if outputs.link == "exp" else outputs)
        lengths = np.sqrt(np.diag(problem.gram))
        negligible = 1e-9 * np.abs(ratio(problem.products, lengths)).max()
        held: list[int] = []
        free, weights = np.ones(outputs.n_members, dtype=bool), np.zeros(0)
        best = _earliest_best if outputs.has("scores") else judge.best
        while free.any():
            alignment = ratio(problem.products - problem.gram[:, held] @ weights, lengths)
            alignment = alignment if self.non_negative else np.abs(alignment)
            member = best(-alignment, free)
            if alignment[member] <= negligible:
                break
            held.append(member)
            free[member] = False
            weights = problem.solve(held, self.non_negative)
            yield problem.selection(held, weights)
        if not held:
            yield Selection([best(np.zeros(len(free)), free)])


def _weighed_by_value(outputs: PoolOutputs) -> PoolOutputs:
    """Under a log link, a row's score matters the more, the larger its prediction is."""
    scores = np.einsum("l,lnk->n", outputs.member_weights, outputs.scores)
    values = np.exp(scores - scores.max())
    return attrs.evolve(outputs, row_weights=outputs.row_weights * (values + 0.2 * values.mean()))


def _earliest_best(cost: Array, among: Array) -> int:
    """`Judge.best` without targets to break its ties. Costs that differ by rounding are tied."""
    return int(np.where(among, cost / (np.abs(cost).max() or 1), np.inf).round(11).argmin())
