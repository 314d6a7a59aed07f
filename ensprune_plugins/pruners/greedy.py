"""Orderings that score each candidate against the members chosen so far."""

import math
from collections.abc import Iterable, Iterator
from typing import Literal

import attrs
import numpy as np
from attrs.validators import gt, le

from ensprune_core import Array, Judge, OrderingPruner, PoolInfo, PoolOutputs, Tally, shares

from .._kernels.counts import count_where
from .._kernels.tables import residual_products
from .common import ClassOrdering, improves


@attrs.define(kw_only=True)
class Complementariness(ClassOrdering):
    """Adds the member that is right on the most rows that the ensemble gets wrong."""

    reference = "Martínez-Muñoz and Suárez 2004"
    cost = "kLN"

    def order(self, outputs: PoolOutputs, judge: Judge, rng: np.random.Generator) -> Iterable[int]:
        correct = outputs.correct
        return judge.grow(lambda held: -count_where(correct & (held.vote() != outputs.y), outputs))


@attrs.define(kw_only=True)
class MarginDistance(ClassOrdering):
    """Steers every row's margin towards a small positive `target` (AGOB).

    With `growing`, the target at step u is 2 sqrt(2u) / L, as in the 2009 variant.
    """

    reference = "Martínez-Muñoz and Suárez 2004"
    cost = "kLN"

    target: float = 0.075
    growing: bool = False

    def order(self, outputs: PoolOutputs, judge: Judge, rng: np.random.Generator) -> Iterable[int]:
        correct = outputs.correct.astype(float)
        weights = outputs.row_weights / outputs.row_weights.mean()

        def distance(held: Tally) -> Array:
            # All signatures are equally long, so only the inner product with the gap matters.
            step = len(held.members) + 1
            goal = 2 * math.sqrt(2 * step) if self.growing else self.target * outputs.n_members
            margins = 2 * correct[held.members].sum(axis=0) - len(held.members)
            return np.asarray((correct @ (weights * (margins - goal))).round(7))

        empty = judge.tally()
        return judge.grow(distance, first=judge.best(distance(empty), empty.free))


@attrs.define(kw_only=True)
class BoostingOrdering(ClassOrdering):
    """Runs AdaBoost's reweighting, taking from the pool in place of training."""

    reference = "Martínez-Muñoz and Suárez 2007"
    cost = "kLN"

    def order(self, outputs: PoolOutputs, judge: Judge, rng: np.random.Generator) -> Iterator[int]:
        wrong = (~outputs.correct).astype(float)
        weights = start = shares(outputs.row_weights)
        free = np.ones(outputs.n_members, dtype=bool)
        while free.any():
            errors = wrong @ weights
            yield (member := judge.best(errors, free))
            free[member], error = False, errors[member]
            if 0 < error <= 0.5 + 1e-12:
                weights = weights / np.where(wrong[member], 2 * error, 2 * (1 - error))
            else:
                weights = start


@attrs.define(kw_only=True)
class UncertaintyWeighted(ClassOrdering):
    """Adds the member that is right where the ensemble's vote is closest."""

    reference = "Partalas, Tsoumakas and Vlahavas 2010"
    reading = "the best prefix as the default size"
    cost = "kLN"

    keep: Literal["fifth", "best-prefix"] = "best-prefix"

    def order(self, outputs: PoolOutputs, judge: Judge, rng: np.random.Generator) -> Iterable[int]:
        correct = outputs.correct.astype(float)

        def cost(held: Tally) -> Array:
            right = (outputs.labels[held.members] == outputs.y).sum(axis=0)
            doubt = np.where(held.vote() == outputs.y, len(held.members) - right, right)
            return np.asarray(-(correct @ (doubt * outputs.row_weights)))

        return judge.grow(cost)


@attrs.define(kw_only=True)
class Drep(ClassOrdering):
    """Shortlists the fraction `rho` that differs most from the vote, and adds the best of those.

    `strict` stops when the loss no longer falls, as published. That often leaves one member,
    because two votes tie, so by default the best prefix of the whole order is kept.
    """

    reference = "Li, Yu and Zhou 2012"
    cost = "kLNC"

    keep: Literal["fifth", "best-prefix"] = "best-prefix"
    rho: float = attrs.field(default=0.25, validator=[gt(0), le(1)])
    strict: bool = False

    def order(self, outputs: PoolOutputs, judge: Judge, rng: np.random.Generator) -> Iterator[int]:
        held, member = judge.tally(), int(judge.ranking[0])
        while True:
            yield member
            held.add(member)
            if not held.free.any():
                return
            vote = held.vote().astype(outputs.labels.dtype)
            unlike = judge.rank(count_where(outputs.labels == vote, outputs))
            unlike = unlike[held.free[unlike]]
            shortlist = np.zeros(outputs.n_members, dtype=bool)
            shortlist[unlike[: math.ceil(round(self.rho * len(unlike), 9))]] = True
            losses = held.losses_if_added(shortlist)
            member = judge.best(losses, shortlist)
            if self.strict and not improves(losses[member], held.loss()):
                return


@attrs.define(kw_only=True)
class RegressionOrdering(OrderingPruner):
    """Adds the regressor that gives the new average the lowest squared error."""

    tasks = ("regression",)
    reference = "Hernández-Lobato, Martínez-Muñoz and Suárez 2006"
    reading = "a fifth as the default size"
    cost = "L²N"

    def order(self, outputs: PoolOutputs, judge: Judge, rng: np.random.Generator) -> Iterable[int]:
        products = residual_products(outputs)
        own = np.diag(products)
        return judge.grow(
            lambda held: own + 2 * products[held.members].sum(axis=0), first=int(judge.rank(own)[0])
        )


@attrs.define(kw_only=True)
class KlDivergence(OrderingPruner):
    """Starts with the first member, and adds the one whose training sample differs most.

    AdaBoost and `arc-x4` keep no samples, so their reweighting is replayed on the selection rows.
    """

    needs = ("samples",)
    supports_mask = True
    reference = "Margineantu and Dietterich 1997"
    reading = "the whole rule; bootstrap counts are smoothed by adding 1"
    cost = "kLN"

    def declines(self, info: PoolInfo) -> str | None:
        return super().declines(attrs.evolve(info, bootstrapped=info.bootstrapped or info.boosted))

    def order(self, outputs: PoolOutputs, judge: Judge, rng: np.random.Generator) -> Iterable[int]:
        samples = outputs.samples if outputs.has("samples") else _boosting_weights(outputs)
        q = shares(samples + 1.0) if samples.dtype.kind in "iu" else shares(samples).clip(1e-12)
        log_q = np.log(q)
        return judge.grow(lambda held: log_q @ q[held.members].sum(axis=0), first=0)


def _boosting_weights(outputs: PoolOutputs) -> Array:
    """(L, N) each row's weight before each member: arc-x4's for a plain vote, else AdaBoost's."""
    misses = outputs.member_weights[:, None] * ~outputs.correct
    before = misses.cumsum(axis=0) - misses
    if not outputs.has("member_weights"):
        return np.asarray((1 + before**4) * outputs.row_weights)
    return np.asarray(np.exp(before - before.max(axis=1, keepdims=True)) * outputs.row_weights)
