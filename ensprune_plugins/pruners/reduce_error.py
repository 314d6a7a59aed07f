"""Greedy growth on the loss itself."""

from collections.abc import Iterable, Iterator

import attrs
import numpy as np

from ensprune_core import Judge, OrderingPruner, PoolOutputs, Selection, Tally, blocks

from .._kernels.counts import ratio
from .._kernels.projection import Projection
from .common import ANY_POOL, fifth, improves


@attrs.define(kw_only=True)
class ReduceError(OrderingPruner):
    """Starts with the best member, then always adds the one that lowers the loss most.

    With `backfit`, each addition from the third is followed by swaps that lower the loss.
    Boosting rounds are tried with all weights and the intercept refitted to the full model.
    """

    tasks = ANY_POOL
    supports_mask = True
    reference = "Margineantu and Dietterich 1997"
    reading = "backfitting, and the form for boosting rounds"
    cost = "kLNC"

    backfit: bool = False

    def order(self, outputs: PoolOutputs, judge: Judge, rng: np.random.Generator) -> Iterable[int]:
        return judge.grow(lambda held: held.losses_if_added(held.free))

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        if not self.backfit and not outputs.has("scores"):
            return super().select(outputs, size, judge, rng)
        steps: Iterable[Selection] = (
            _refitting(outputs, judge) if outputs.has("scores") else _backfitting(judge)
        )
        if size is None and self.keep == "best-prefix":
            steps = list(steps)
            fused = (judge.fusion.checked_fuse(outputs.take(step)) for step in steps)
            losses = np.array([judge.objective.loss(outputs, prediction) for prediction in fused])
            size = int(judge.rounded(losses).argmin()) + 1
        return Selection.along(steps, size or fifth(outputs), outputs.whole, judge.go_on)


def _backfitting(judge: Judge) -> Iterator[Selection]:
    held = judge.tally()
    while held.free.any():
        costs = held.losses_if_added(held.free) if held.members else judge.member_losses
        held.add(judge.best(costs, held.free))
        for _ in range(100 if len(held.members) > 2 else 0):
            if not swap_pass(held, judge):
                break
        yield Selection(held.members)


def swap_pass(held: Tally, judge: Judge) -> bool:
    """Replace each member in turn by the best outsider, if that is strictly better."""
    changed = False
    for member in list(held.members) if held.free.any() else ():
        before, outside = held.loss(), held.free.copy()
        held.remove(member)
        losses = held.losses_if_added(outside)
        rival = judge.best(losses, outside)
        wins = improves(losses[rival], before)
        held.add(rival if wins else member)
        changed |= wins
    return changed


def _refitting(outputs: PoolOutputs, judge: Judge) -> Iterator[Selection]:
    """Gram-Schmidt: keep of each round only what the rounds held cannot express."""
    problem = Projection.of(outputs)
    assert problem.centre is not None
    gram, products = problem.gram.copy(), problem.products.copy()
    novel = (outputs.scores - problem.means[:, None]).astype(np.float32)
    total = np.zeros(novel.shape[1:]) + problem.centre
    held: list[int] = []
    free = np.ones(outputs.n_members, dtype=bool)
    while len(held) < outputs.n_members - 1:
        lengths = np.diag(gram) * (np.diag(gram) > 1e-9 * np.diag(problem.gram))
        steps = ratio(products, lengths)
        losses = np.concatenate(
            [
                judge.objective.checked_losses(
                    outputs, outputs.predict(total + steps[part, None, None] * novel[part])
                )
                for part in blocks(len(novel), total.size, 1 << 18)
            ]
        )
        # An error rate often ties; the closer fit to the full model then decides.
        member = int(np.lexsort((-steps * products, judge.rounded(losses), ~free))[0])
        held.append(member)
        free[member] = False
        total += steps[member] * novel[member]
        overlap = ratio(gram[member], lengths[member])
        novel -= overlap[:, None, None].astype(np.float32) * novel[member]
        products = products - overlap * products[member]
        gram = gram - np.outer(overlap, gram[member])
        yield problem.selection(held, problem.solve(held))
    yield outputs.whole
