"""Figures from the theory of voting and averaging."""

from typing import Literal

import attrs
import numpy as np

from ensprune_core import Array, DiversityMeasure, PoolOutputs, shares

from .._kernels.counts import ratio
from .non_pairwise import OnRightCounts


@attrs.define(kw_only=True)
class SharkeyLevel(OnRightCounts):
    """1: no shared errors; 2: the majority is always right; 3: someone always is; else 4."""

    higher_is_diverse = False
    reference = "Sharkey and Sharkey 1997"

    def formula(self, fraction: Array, right: Array, size: int) -> float:
        most_wrong = size - right[fraction > 0].min()
        if most_wrong == size:
            return 4
        return 1 if most_wrong <= 1 else 2 if most_wrong < size / 2 else 3


@attrs.define(kw_only=True)
class TumerGhosh(DiversityMeasure):
    """The fraction of a member's error above the Bayes error that is left after averaging.

    It is (1 + d (L - 1)) / L, with d the mean correlation of the members' probability errors.
    """

    higher_is_diverse = False
    reference = "Tumer and Ghosh 1996"
    reading = "d is estimated for each class from probabilities less one-hot targets"
    cost = "LNC"

    def score(self, outputs: PoolOutputs) -> float:
        size, weights, soft = outputs.n_members, shares(outputs.row_weights), outputs.soft
        correlations = np.zeros(outputs.n_classes)
        for c in range(outputs.n_classes):
            errors = soft[:, :, c] - (outputs.y == c).astype(float)
            errors -= errors[:, :1]
            errors -= (errors @ weights)[:, None]
            spread = np.sqrt(errors**2 @ weights)
            total = ratio(errors, spread[:, None]).sum(axis=0)
            # Two members whose errors never vary count as alike, and as unlike any other.
            still = np.count_nonzero(spread == 0)
            correlations[c] = (total**2 @ weights + still**2 - size) / (size * (size - 1))
        return float((1 + outputs.prior @ correlations * (size - 1)) / size)


@attrs.define(kw_only=True)
class MajorityLimits(OnRightCounts):
    """The fraction of rows with a right majority, at the members' mean accuracy.

    `bound` picks the lowest or highest possible fraction, or that of independent members. A
    majority is more than half, so in an even pool a tie counts as wrong.
    """

    higher_is_diverse = None
    reference = "Kuncheva et al. 2003"
    reading = "the attribution, and the form for even pools"

    bound: Literal["independent", "lower", "upper"] = "independent"

    def formula(self, fraction: Array, right: Array, size: int) -> float:
        from scipy.stats import binom

        expected, needed = min(float(fraction @ right), size), size // 2 + 1
        if self.bound == "lower":
            return max(0, (expected - needed + 1) / (size - needed + 1))
        if self.bound == "upper":
            return min(1, expected / needed)
        return float(binom.sf(needed - 1, size, expected / size))
