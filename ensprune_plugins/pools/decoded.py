"""Pools whose members do not predict the target alone."""

import math
from typing import Any

import attrs
import numpy as np
from attrs.validators import ge, le, optional

from ensprune_core import Array, EnspruneError, PoolBuilder, shares, warn

from ..adapters.decoded import DecodedPool
from .learners import fit_member, matrix
from .wrapped import pool_size


@attrs.define(kw_only=True)
class Ecoc(PoolBuilder):
    """One binary model for each bit of a random code; the nearest codeword wins.

    The code has `size` bits, by default 10 log2(C), but no two split the classes alike.
    """

    tasks = ("classification",)
    reference = "Dietterich and Bakiri 1995"
    cost = "L fits"

    size: int | None = attrs.field(default=None, validator=optional([ge(1), le(20_000)]))
    learner: Any = "tree"

    def fit(
        self, X: Any, y: Array, task: str, row_weights: Array | None, rng: np.random.Generator
    ) -> DecodedPool:
        X, (classes, codes) = matrix(X), np.unique(y, return_inverse=True)
        bits = min(
            self.size or math.ceil(10 * math.log2(len(classes))), 2 ** (len(classes) - 1) - 1
        )
        code = _code(len(classes), bits, rng)
        if bits < (self.size or 2):
            warn(
                f"ecoc has only {bits} member(s), since {len(classes)} classes can be split in no "
                "more ways. For a larger pool, use bagging."
            )
        members = [fit_member(self.learner, task, X, bit[codes], row_weights, rng) for bit in code]
        return DecodedPool(members, code / 2, np.zeros(len(classes)), classes)


def _code(n_classes: int, bits: int, rng: np.random.Generator) -> Array:
    """(bits, C) signs. The first class is always +1, which rules out complementary bits."""
    for _ in range(100 if bits else 0):
        found: dict[tuple[int, ...], None] = {}
        while len(found) < bits:
            if -1 in (bit := (1, *rng.choice([-1, 1], n_classes - 1).tolist())):
                found[bit] = None
        code = np.array(list(found))
        if len(np.unique(code, axis=1).T) == n_classes:
            return code
    raise EnspruneError(
        f"ecoc needs two or more classes, and more than {bits} bits for {n_classes}."
    )


@attrs.define(kw_only=True)
class AdaptiveBagging(PoolBuilder):
    """Stages of `size` bagged regressors, each fitted to the out-of-bag residuals before it.

    Members that are kept share the whole weight of their stage.
    """

    tasks = ("regression",)
    reference = "Breiman 1999"
    reading = "the whole rule"
    cost = "L fits a stage"
    revision = 2

    size: int = pool_size()
    stages: int = attrs.field(default=10, validator=ge(1))
    learner: Any = "tree"

    def fit(
        self, X: Any, y: Array, task: str, row_weights: Array | None, rng: np.random.Generator
    ) -> DecodedPool:
        # The mean is no stage's part, so that no subset of the members can lose it.
        X, mean = matrix(X), np.average(y, weights=row_weights)
        scale = y.std() or 1.0
        target = (y - mean) / scale
        odds = None if row_weights is None else shares(row_weights)
        members: list[Any] = []
        errors: list[float] = []
        while len(errors) < self.stages and (not errors or errors[-1] <= 1.1 * min(errors)):
            draws = rng.choice(len(y), (self.size, len(y)), p=odds)
            stage = [
                fit_member(self.learner, task, X[drawn], target[drawn], None, rng)
                for drawn in draws
            ]
            unseen = np.array([np.bincount(drawn, minlength=len(y)) == 0 for drawn in draws])
            unseen[:, ~unseen.any(axis=0)] = True
            target = target - np.average([m.predict(X) for m in stage], axis=0, weights=unseen)
            members += stage
            errors.append(float(np.average(target**2, weights=row_weights)))
        kept = members[: (int(np.argmin(errors)) + 1) * self.size]
        codes = np.full((len(kept), 1), scale / self.size)
        stages = np.arange(len(kept)) // self.size
        return DecodedPool(kept, codes, np.array([mean]), stages=stages)
