"""Pruners that trade mutual information with the target against that among members."""

import functools
from collections.abc import Callable, Iterable, Iterator

import attrs
import numpy as np
from attrs.validators import ge, le

from ensprune_core import Array, Judge, PoolOutputs, Pruner, Selection, shares

from .._kernels.counts import ratio, twins
from .common import ClassOrdering, fifth


def _worth(outputs: PoolOutputs, trade_off: float) -> Callable[[int], Array]:
    """A function from a member to its (L,) row of the pairwise objective."""
    weights = shares(outputs.row_weights)

    def entropy(codes: Array) -> float:
        p = np.bincount(codes, weights)
        p = p[p > 0]
        return float(-p @ np.log(p)) if len(p) > 1 else 0.0

    def joint(other: Array) -> Array:
        offset = other.astype(np.intp) * (outputs.n_classes + outputs.abstains)
        return np.array([entropy(offset + labels) for labels in outputs.labels])

    own = np.array(list(map(entropy, outputs.labels)))
    target = entropy(outputs.y)
    twin = twins(outputs)
    relevance = ratio(own + target - joint(outputs.y), np.sqrt(own * target))

    @functools.cache
    def row(member: int) -> Array:
        both = joint(outputs.labels[member])
        variation = 1 - ratio(own + own[member] - both, both, 1.0)
        worth = trade_off * variation + (1 - trade_off) * (relevance + relevance[member]) / 2
        return np.where(twin == twin[member], 0, worth)

    return row


def _greedy(row: Callable[[int], Array], among: Array, judge: Judge) -> Iterator[int]:
    among, total = among.copy(), np.zeros(len(among))
    while among.any():
        yield (member := judge.best(-total.round(10), among))
        among[member] = False
        total += row(member)


@attrs.define(kw_only=True)
class Comep(ClassOrdering):
    """Adds the member that tells most about the target and least about the others."""

    reference = "Bian, Wang, Yao and Chen 2020"
    cost = "kLN"

    trade_off: float = attrs.field(default=0.5, validator=[ge(0), le(1)])

    def order(self, outputs: PoolOutputs, judge: Judge, rng: np.random.Generator) -> Iterable[int]:
        return _greedy(_worth(outputs, self.trade_off), np.ones(outputs.n_members, bool), judge)


@attrs.define(kw_only=True)
class Domep(Pruner):
    """Runs comep on random groups and on the union of their results, and keeps the best run."""

    tasks = ("classification",)
    reference = "Bian, Wang, Yao and Chen 2020"
    cost = "kLN a group"

    trade_off: float = attrs.field(default=0.5, validator=[ge(0), le(1)])
    groups: int = attrs.field(default=2, validator=ge(1))

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        row, everyone = _worth(outputs, self.trade_off), np.arange(outputs.n_members)

        def run(members: Array) -> list[int]:
            order = _greedy(row, np.isin(everyone, members), judge)
            kept = Selection.along(order, size or fifth(outputs), outputs.whole, judge.go_on)
            return list(kept.indices)

        parts = np.array_split(rng.permutation(everyone), min(self.groups, outputs.n_members))
        runs = [run(part) for part in parts]
        runs.insert(0, run(np.concatenate(runs)))
        return Selection(
            max(runs, key=lambda kept: (len(kept), round(sum(row(i)[kept].sum() for i in kept), 9)))
        )
