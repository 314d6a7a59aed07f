"""Greedy selection on a smooth loss: the Brier score or the squared error."""

import itertools
from collections.abc import Iterator

import attrs
import numpy as np

from ensprune_core import Array, Judge, PoolOutputs, Pruner, Selection

from .._kernels.counts import ratio
from .._kernels.tables import residual_products, unseen_residual_products
from .common import improves

_CLOSE_ENOUGH = 0.02
_MEMORISES_BELOW = 0.8
#: Swaps among more members take most of the time, and gain 0.00 ± 0.03 points on 31 data sets.
_MOST_SWAPPED = 64


@attrs.define(kw_only=True)
class SmoothGreedy(Pruner):
    """Grows greedily on the Brier score or squared error, with swaps while it has few members.

    With no size, it keeps the fewest members that come within 2% of the lowest loss. Given
    out-of-bag rows, it uses every row if the members do about as well on those that they saw.
    """

    supports_mask = True
    cost = "L²NC"
    revision = 2

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        if judge.fusion.averages == "labels":
            outputs = attrs.evolve(outputs, probabilities=None)
        products, weights = _products_on_usable_rows(outputs), outputs.member_weights
        steps = _steps(products * np.outer(weights, weights), weights, judge)
        if size is not None:
            return Selection.along((step for step, _ in steps), size, outputs.whole, judge.go_on)
        known: list[Selection] = []
        losses: list[float] = []
        for step, loss in steps:
            known.append(step)
            losses.append(loss)
            is_far_past_the_bottom = len(losses) > 2 * (np.argmin(losses) + 8)
            if is_far_past_the_bottom or not judge.go_on(len(losses), outputs.n_members):
                break
        size = int(np.argmax(np.less_equal(losses, min(losses) * (1 + _CLOSE_ENOUGH) + 1e-300))) + 1
        return Selection.along(
            itertools.chain(known, (step for step, _ in steps)), size, outputs.whole
        )


def _products_on_usable_rows(outputs: PoolOutputs) -> Array:
    """The residual products on all rows, or on the unseen ones if the members memorise."""
    everywhere = residual_products(outputs)
    if outputs.unseen is None:
        return everywhere
    unseen = unseen_residual_products(outputs)
    return everywhere if everywhere.trace() >= _MEMORISES_BELOW * unseen.trace() else unseen


def _steps(products: Array, weights: Array, judge: Judge) -> Iterator[tuple[Selection, float]]:
    held: list[int] = []
    free = np.ones(len(weights), dtype=bool)
    own, overlap = np.diag(products), np.zeros(len(weights))

    def losses_if_added(members: list[int], overlap: Array) -> Array:
        """`overlap` is the sum of the members' rows of products."""
        total = overlap[members].sum() + 2 * overlap + own
        return ratio(total, (weights[members].sum() + weights) ** 2, 1e300).clip(0)

    while free.any():
        held.append(judge.best(losses := losses_if_added(held, overlap), free))
        free[held[-1]], loss, changed = False, losses[held[-1]], True
        overlap += products[held[-1]]
        while changed and free.any() and len(held) <= _MOST_SWAPPED:
            changed = False
            for place, member in enumerate(held):
                losses = losses_if_added(
                    held[:place] + held[place + 1 :], overlap - products[member]
                )
                if improves(losses[free].min(), loss):
                    held[place] = rival = judge.best(losses, free)
                    free[rival], free[member], loss, changed = False, True, losses[rival], True
                    overlap += products[rival] - products[member]
        yield Selection(held), float(loss)
