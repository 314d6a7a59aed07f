"""What any method has to beat."""

import itertools
import math
from collections.abc import Iterable

import attrs
import numpy as np

from ensprune_core import EnspruneError, Judge, OrderingPruner, PoolOutputs, Pruner, Selection

from .common import ANY_POOL, fifth, improves

MAX_SUBSETS = 1 << 21


@attrs.define(kw_only=True)
class EarlyStopping(Pruner):
    """The first k members, in training order. It needs no data."""

    tasks = ANY_POOL
    supports_mask = True
    needs_targets = False
    reference = "Margineantu and Dietterich 1997"
    cost = "1"

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        return Selection.along(range(outputs.n_members), size or fifth(outputs), outputs.whole)


@attrs.define(kw_only=True)
class RandomSubset(Pruner):
    """Any k members."""

    tasks = ANY_POOL
    supports_mask = True
    needs_targets = False
    cost = "L"

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        order = rng.permutation(outputs.n_members).tolist()
        return Selection.along(order, size or fifth(outputs), outputs.whole)


@attrs.define(kw_only=True)
class TopK(OrderingPruner):
    """The k members that do best on their own."""

    supports_mask = True
    cost = "LN"

    def order(self, outputs: PoolOutputs, judge: Judge, rng: np.random.Generator) -> Iterable[int]:
        return judge.ranking


@attrs.define(kw_only=True)
class BestSingle(Pruner):
    """The one member that does best on its own."""

    tasks = ANY_POOL
    supports_mask = True
    cost = "LN"

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        return Selection(judge.ranking[:1])


@attrs.define(kw_only=True)
class Exhaustive(Pruner):
    """The best of all subsets up to the size, for small pools. Ties go to the smaller."""

    searches_size = True
    supports_mask = True
    cost = "2^L N, up to two million subsets"

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        sizes, total = range(1, (size or outputs.n_members) + 1), 0
        for k in sizes:
            if (total := total + math.comb(outputs.n_members, k)) > MAX_SUBSETS:
                raise EnspruneError(
                    f"exhaustive tries at most {MAX_SUBSETS:,} subsets. With {outputs.n_members} "
                    f"members, give a size up to {k - 1}, or take reduce-error or pareto."
                )
        best, lowest, done = judge.ranking[:1], np.inf, 0
        for k in sizes:
            choices = itertools.combinations(judge.ranking.tolist(), k)
            while len(batch := np.array(list(itertools.islice(choices, 2048)))):
                subsets = np.zeros((len(batch), outputs.n_members), dtype=bool)
                np.put_along_axis(subsets, batch, True, axis=1)
                losses = judge.losses(subsets)
                if improves(losses.min(), lowest):
                    best, lowest = batch[losses.argmin()], losses.min()
                if not judge.go_on(done := done + len(batch), total):
                    return Selection(best)
        return Selection(best)
