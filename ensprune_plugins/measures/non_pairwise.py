"""Measures of a whole pool of classifiers."""

import abc

import attrs
import numpy as np

from ensprune_core import Array, DiversityMeasure, PoolOutputs, shares

from .._kernels.counts import members_right, ratio, votes


class OnRightCounts(DiversityMeasure):
    """A formula in how many of the L members are right on a row."""

    cost = "LN"

    def score(self, outputs: PoolOutputs) -> float:
        size = outputs.n_members
        rows = np.bincount(members_right(outputs).astype(int), outputs.row_weights, size + 1)
        return float(self.formula(shares(rows), np.arange(size + 1), size))

    @abc.abstractmethod
    def formula(self, fraction: Array, right: Array, size: int) -> float | Array:
        """`fraction[i]` of the rows have `right[i]` of the `size` members right."""


@attrs.define(kw_only=True)
class EntropyCC(DiversityMeasure):
    """The mean entropy of the votes on a row, to base C."""

    reference = "Cunningham and Carney 2000"
    cost = "LNC"

    def score(self, outputs: PoolOutputs) -> float:
        vote = votes(outputs) / outputs.n_members
        entropy = -(vote * np.log(np.where(vote > 0, vote, 1))).sum(axis=0)
        return float(ratio(entropy @ shares(outputs.row_weights), np.log(outputs.n_classes)))


@attrs.define(kw_only=True)
class Entropy(OnRightCounts):
    """The mean size of the minority, right or wrong, over its largest possible size."""

    reference = "Kuncheva and Whitaker 2003"

    def formula(self, fraction: Array, right: Array, size: int) -> float:
        return float(fraction @ np.minimum(right, size - right) / (size // 2))


@attrs.define(kw_only=True)
class KohaviWolpert(OnRightCounts):
    """The mean variance of being right on a row."""

    reference = "Kohavi and Wolpert 1996"

    def formula(self, fraction: Array, right: Array, size: int) -> float:
        return float(fraction @ (right * (size - right)) / size**2)


@attrs.define(kw_only=True)
class InterraterKappa(OnRightCounts):
    """Agreement on being right, beyond chance; 1 if all are always right or always wrong."""

    higher_is_diverse = False
    reference = "Fleiss 1981"

    def formula(self, fraction: Array, right: Array, size: int) -> Array:
        wrong = size - right
        chance = (size - 1) * (fraction @ right) * (fraction @ wrong) / size
        return 1 - ratio(fraction @ (right * wrong), chance)


@attrs.define(kw_only=True)
class Difficulty(OnRightCounts):
    """The variance, over rows, of the fraction of members that are right."""

    higher_is_diverse = False
    reference = "Hansen and Salamon 1990"

    def formula(self, fraction: Array, right: Array, size: int) -> float:
        return float(fraction @ (right - fraction @ right) ** 2 / size**2)


@attrs.define(kw_only=True)
class GeneralizedDiversity(OnRightCounts):
    """The chance that a second member is right, given that one is wrong; 0 without errors."""

    reference = "Partridge and Krzanowski 1997"

    def formula(self, fraction: Array, right: Array, size: int) -> Array:
        wrong = size - right
        return 1 - ratio(fraction @ (wrong * (wrong - 1)), (size - 1) * (fraction @ wrong), 1.0)


@attrs.define(kw_only=True)
class CoincidentFailure(OnRightCounts):
    """On rows with an error, the fraction of the other members that are right; 0 without errors."""

    reference = "Partridge and Krzanowski 1997"

    def formula(self, fraction: Array, right: Array, size: int) -> Array:
        return ratio(fraction[:-1] @ right[:-1] / (size - 1), fraction[:-1].sum())
