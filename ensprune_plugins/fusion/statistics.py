"""Fixed rules other than means. Only `weighted-median` heeds the members' weights."""

from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, FusionRule, PoolOutputs, shares


class _OnProbabilities(FusionRule):
    needs = ("probabilities",)
    reference = "Kittler et al. 1998"
    cost = "LNC"


@attrs.define(kw_only=True)
class Max(_OnProbabilities):
    """Each class's highest probability, renormalised."""

    def fuse(self, outputs: PoolOutputs, state: Any = None) -> Array:
        return shares(outputs.probabilities.max(axis=0))


@attrs.define(kw_only=True)
class Min(_OnProbabilities):
    """Each class's lowest probability, renormalised; all zeros become uniform."""

    def fuse(self, outputs: PoolOutputs, state: Any = None) -> Array:
        return shares(outputs.probabilities.min(axis=0))


@attrs.define(kw_only=True)
class Median(_OnProbabilities):
    """Each class's median probability, renormalised, or the median value."""

    tasks = ("classification", "regression")

    def fuse(self, outputs: PoolOutputs, state: Any = None) -> Array:
        if not outputs.n_classes:
            return np.median(outputs.values, axis=0)
        return shares(np.median(outputs.probabilities, axis=0))


@attrs.define(kw_only=True)
class Product(_OnProbabilities):
    """The product of the probabilities, each floored at 1e-12, renormalised."""

    def fuse(self, outputs: PoolOutputs, state: Any = None) -> Array:
        dtype = np.promote_types(outputs.probabilities.dtype, "f4")  # In 16 bits, the floor is 0.
        logs = np.log(np.maximum(outputs.probabilities, 1e-12, dtype=dtype)).sum(0, dtype=float)
        return shares(np.exp((logs - logs.max(axis=1, keepdims=True)).round(10)))


@attrs.define(kw_only=True)
class Borda(_OnProbabilities):
    """A class earns a point for each class that a member ranks below it; ties count half."""

    reference = "Ho, Hull and Srihari 1994"

    def fuse(self, outputs: PoolOutputs, state: Any = None) -> Array:
        from scipy.stats import rankdata

        return shares((rankdata(outputs.probabilities, axis=2) - 1).sum(axis=0))


@attrs.define(kw_only=True)
class WeightedMedian(FusionRule):
    """The lowest value that half of the weight is at or below: AdaBoost.R2's rule."""

    tasks = ("regression",)
    reference = "Drucker 1997"
    cost = "LN log L"

    def fuse(self, outputs: PoolOutputs, state: Any = None) -> Array:
        order, rows = outputs.values.argsort(axis=0), np.arange(outputs.n_rows)
        below = outputs.member_weights[order].cumsum(axis=0)
        return np.asarray(
            outputs.values[order[(below >= below[-1] * (0.5 - 1e-12)).argmax(axis=0), rows], rows]
        )
