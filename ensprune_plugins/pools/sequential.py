"""Pools in which each member depends on those before it."""

from typing import Any

import attrs
import numpy as np
from attrs.validators import ge, lt

from ensprune_core import Array, PoolBuilder, PoolOutputs, shares, warn

from ..adapters.committees import voting_of
from ..adapters.common import predict_members
from ..fusion.weighted import OptimalLinear
from .learners import fit_member, matrix
from .wrapped import pool_size

_MOST_CATEGORIES = 10
#: The mean squared difference, over the target's variance, up to which two members are the same.
_REPEAT_DISTANCE = 1e-4


@attrs.define(kw_only=True)
class ArcX4(PoolBuilder):
    """Weighs each row by 1 plus the fourth power of how often it was missed. A plain vote."""

    tasks = ("classification",)
    reference = "Breiman 1998"
    cost = "L fits"

    size: int = pool_size()
    learner: Any = "tree"

    def fit(
        self, X: Any, y: Array, task: str, row_weights: Array | None, rng: np.random.Generator
    ) -> Any:
        X, (classes, codes) = matrix(X), np.unique(y, return_inverse=True)
        members, missed = [], np.zeros(len(y))
        for _ in range(self.size):
            # Drawn, not weighted: a full tree fits weighted rows perfectly and never misses one.
            odds = (1 + missed**4) * (1 if row_weights is None else row_weights)
            drawn = rng.choice(len(y), len(y), p=shares(odds))
            members.append(fit_member(self.learner, task, X[drawn], codes[drawn], None, rng))
            missed += members[-1].predict(X) != codes
        pool = voting_of(members, classes, soft=False)
        pool.boosted_ = True
        return pool


@attrs.define(kw_only=True)
class Decorate(PoolBuilder):
    """Adds artificial rows labelled against the ensemble, and keeps members that do no harm.

    A feature with at most ten values, all whole numbers, is drawn as a category.
    """

    tasks = ("classification",)
    reference = "Melville and Mooney 2004"
    cost = "up to `trials` fits on 2N rows"

    size: int = pool_size(15)
    trials: int = attrs.field(default=50, validator=ge(1))
    learner: Any = "tree"

    def fit(
        self, X: Any, y: Array, task: str, row_weights: Array | None, rng: np.random.Generator
    ) -> Any:
        X, (classes, codes) = matrix(X), np.unique(y, return_inverse=True)
        members = [fit_member(self.learner, task, X, codes, row_weights, rng)]
        soft = hasattr(members[0], "predict_proba")
        padded = (
            None
            if row_weights is None
            else np.append(row_weights, np.full(len(y), row_weights.mean()))
        )

        def said(some: list[Any], rows: Array) -> Array:
            return np.asarray(
                predict_members(some, [rows] * len(some), classes, soft, True).soft.sum(axis=0)
            )

        def error(total: Array) -> float:
            return float(np.average(total.argmax(axis=1) != codes, weights=row_weights))

        total = said(members, X)
        for _ in range(self.trials - 1):
            if len(members) == self.size:
                break
            fake = np.column_stack([_drawn_like(column, rng) for column in X.T])
            odds = shares(1 / (said(members, fake) / len(members)).clip(1e-12))
            labels = (odds.cumsum(axis=1)[:, :-1] < rng.random((len(y), 1))).sum(axis=1)
            member = fit_member(
                self.learner, task, np.vstack([X, fake]), np.append(codes, labels), padded, rng
            )
            if error(grown := total + said([member], X)) <= error(total):
                members, total = [*members, member], grown
        if len(members) == 1 < self.size:
            warn("decorate has one member, since each other one raised the training error.")
        return voting_of(members, classes, soft)


def _drawn_like(column: Array, rng: np.random.Generator) -> Array:
    known = column[~np.isnan(column)]
    values, counts = np.unique(known, return_counts=True)
    if not len(known):
        return column
    if len(values) <= _MOST_CATEGORIES and not (values % 1).any():
        return rng.choice(values, len(column), p=shares(counts + 1.0))
    return rng.normal(known.mean(), known.std(), len(column))


@attrs.define(kw_only=True)
class Decorrelated(PoolBuilder):
    """Each regressor is pushed to err the other way from the one before it.

    With `alternate`, only every second member is. Rosen's networks also differ by their random
    starts, so a member that would repeat an earlier one is fitted on a bootstrap sample instead.
    """

    tasks = ("regression",)
    reference = "Rosen 1996"
    reading = "the whole rule"
    cost = "L fits"
    revision = 2

    size: int = pool_size()
    learner: Any = "shallow-tree"
    penalty: float = attrs.field(default=0.5, validator=[ge(0), lt(2)])
    alternate: bool = False

    def fit(
        self, X: Any, y: Array, task: str, row_weights: Array | None, rng: np.random.Generator
    ) -> Any:
        X, members, target = matrix(X), [], y
        predictions = np.empty((self.size, len(y)))
        odds = None if row_weights is None else shares(row_weights)
        for i in range(self.size):
            member = fit_member(self.learner, task, X, target, row_weights, rng)
            distances = ((predictions[:i] - member.predict(X)) ** 2).mean(axis=1)
            if (distances <= _REPEAT_DISTANCE * np.var(y)).any():
                drawn = rng.choice(len(y), len(y), p=odds)
                member = fit_member(self.learner, task, X[drawn], target[drawn], None, rng)
            members.append(member)
            predictions[i] = member.predict(X)
            pushed = not self.alternate or i % 2 == 0
            target = y + pushed * self.penalty / 2 * (y - predictions[i])
        return voting_of(members, None)


@attrs.define(kw_only=True)
class OptimalLinearPool(PoolBuilder):
    """Bagged regressors with least-squares weights that sum to 1, fitted on the training rows.

    For a pool of your own, and on unseen rows, use the fusion rule of this name. Some weights are
    negative, so those of a subset are fitted again, on the selection rows.
    """

    tasks = ("regression",)
    reference = "Hashem 1997"
    revision = 2
    reading = "the whole rule"
    cost = "L fits"

    size: int = pool_size()
    learner: Any = "shallow-tree"

    def fit(
        self, X: Any, y: Array, task: str, row_weights: Array | None, rng: np.random.Generator
    ) -> Any:
        X = matrix(X)
        odds = None if row_weights is None else shares(row_weights)
        draws = (rng.choice(len(y), len(y), p=odds) for _ in range(self.size))
        members = [fit_member(self.learner, task, X[drawn], y[drawn], None, rng) for drawn in draws]
        outputs = PoolOutputs.from_values(
            [m.predict(X) for m in members], y, row_weights=row_weights
        )
        return voting_of(
            members, None, weights=OptimalLinear().reweigh(outputs, outputs.whole).weights
        )
