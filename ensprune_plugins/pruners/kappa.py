"""Pruners that work on the kappa of the members' labels."""

from collections.abc import Iterable, Iterator

import attrs
import numpy as np

from ensprune_core import Array, Judge, PoolOutputs, Pruner, Selection, shares

from .._kernels.counts import accuracies
from ..measures.pairwise import KappaLabels
from .common import ClassOrdering, best_of, fifth


def _by_pairs(kappa: Array, judge: Judge) -> Array:
    """The members as they first appear among pairs of rising kappa, the better of a pair first."""
    ranking = judge.ranking
    apart = kappa[np.ix_(ranking, ranking)].round(12)
    np.fill_diagonal(apart, np.inf)
    own, partner = np.arange(len(apart)), apart.argmin(axis=1)
    pair = (np.maximum(own, partner), np.minimum(own, partner), apart[own, partner])
    return ranking[np.lexsort((own, *pair))]


@attrs.define(kw_only=True)
class KappaPruning(ClassOrdering):
    """Takes the pairs that agree least, until the size is reached."""

    reference = "Margineantu and Dietterich 1997"
    reading = "a pair may share a member with an earlier one"
    cost = "L²NC"

    def order(self, outputs: PoolOutputs, judge: Judge, rng: np.random.Generator) -> Iterable[int]:
        return _by_pairs(KappaLabels().matrix(outputs), judge)


@attrs.define(kw_only=True)
class WeightShifting(Pruner):
    """Kappa pruning, with each dropped member's weight going to the kept ones most like it."""

    tasks = ("classification",)
    reference = "Tamon and Xiang 2000"
    reading = "the whole rule; similarity is kappa, floored at 0"
    cost = "L²NC"

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        kappa, weights = KappaLabels().matrix(outputs), outputs.member_weights
        order = _by_pairs(kappa, judge)

        def steps() -> Iterator[Selection]:
            for k in range(1, len(order) + 1):
                kept, dropped = order[:k], order[k:]
                passed = weights[dropped] @ shares(kappa[np.ix_(dropped, kept)].round(12).clip(0))
                yield Selection(kept, weights[kept] + passed)

        return Selection.along(steps(), size or fifth(outputs), outputs.whole, judge.go_on)


@attrs.define(kw_only=True)
class KappaConvexHull(Pruner):
    """Keeps the pairs at the corners of the kappa-error diagram's convex hull.

    With `lower_left`, only the corners from the lowest kappa to the lowest error.
    """

    tasks = ("classification",)
    reference = "Margineantu and Dietterich 1997"
    reading = "the whole rule"
    cost = "L²(NC + log L)"

    lower_left: bool = False

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        from scipy.spatial import ConvexHull, QhullError

        if outputs.n_members == 1:
            return Selection([0])
        i, j = np.triu_indices(outputs.n_members, 1)
        errors = 1 - accuracies(outputs)
        pairs = np.column_stack([KappaLabels().matrix(outputs)[i, j], (errors[i] + errors[j]) / 2])
        points, point_of = np.unique(pairs.round(12), axis=0, return_inverse=True)
        try:
            corners = np.sort(ConvexHull(points).vertices)
        except QhullError:  # All on one line, whose ends come first and last.
            corners = np.unique([0, len(points) - 1])
        if self.lower_left:
            lowest = np.minimum.accumulate(points[corners, 1])
            corners = corners[np.diff(lowest, prepend=np.inf) < 0]
        chosen = np.zeros(outputs.n_members, dtype=bool)
        on_hull = np.isin(point_of.ravel(), corners)
        chosen[i[on_hull]] = chosen[j[on_hull]] = True
        return Selection(best_of(chosen, size, judge))
