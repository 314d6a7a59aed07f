"""Measures that read the members' class probabilities, and so see how sure each one is."""

import attrs
import numpy as np

from ensprune_core import Array, PairwiseMeasure, PoolOutputs, blocks, shares

from .._kernels.counts import ratio
from .._kernels.tables import over_rows


class _OnProbabilities(PairwiseMeasure):
    tasks = ("classification",)
    needs = ("probabilities",)


@attrs.define(kw_only=True)
class JensenShannon(_OnProbabilities):
    """The Jensen-Shannon divergence of two members' probabilities in bits, as a mean over rows."""

    reference = "Lin 1991"
    cost = "L²NC"

    def matrix(self, outputs: PoolOutputs) -> Array:
        mixed = (
            over_rows(_entropies_of_means, outputs, outputs.n_classes) / outputs.row_weights.sum()
        )
        own = np.diag(mixed)
        return np.asarray((mixed - (own[:, None] + own) / 2).clip(0, 1))


def _entropies_of_means(outputs: PoolOutputs) -> Array:
    """For each pair, the entropy of their mean, summed over the rows."""
    flat = outputs.probabilities.reshape(outputs.n_members, -1)
    weights, sums = outputs.row_weights.repeat(outputs.n_classes), np.zeros((len(flat),) * 2)
    for i, member in enumerate(flat):
        for part in blocks(i + 1, len(member), 1 << 18):
            means = np.add(flat[part], member, dtype=float) / 2
            sums[i, part] = sums[part, i] = -(means * np.log2(means + 1e-300)) @ weights
    return sums


@attrs.define(kw_only=True)
class ProbabilityErrorCorrelation(_OnProbabilities):
    """Pearson's correlation of what two members' probabilities of the true class lack of 1.

    Without variance: 1 if they are equal, otherwise 0.
    """

    higher_is_diverse = False
    reference = "Tumer and Ghosh 1996"
    reading = "the choice of the true class's probability"
    cost = "L²N"

    def matrix(self, outputs: PoolOutputs) -> Array:
        weights = shares(outputs.row_weights)
        errors = 1 - outputs.probabilities[:, np.arange(outputs.n_rows), outputs.y].astype(float)
        means, is_constant = errors @ weights, np.ptp(errors, axis=1) == 0
        centred = (errors - means[:, None]) * np.sqrt(weights) * ~is_constant[:, None]
        covariance = centred @ centred.T
        spread = np.sqrt(np.diag(covariance))
        are_equal = np.outer(is_constant, is_constant) & (errors[:, :1] == errors[:, 0])
        return ratio(covariance, np.outer(spread, spread), are_equal).clip(-1, 1)
