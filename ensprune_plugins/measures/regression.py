"""Measures for pools of regressors."""

import attrs
import numpy as np

from ensprune_core import Array, DiversityMeasure, PairwiseMeasure, PoolOutputs, shares

from .._kernels.counts import ratio, twins


@attrs.define(kw_only=True)
class Ambiguity(DiversityMeasure):
    """The members' variance around their mean: what averaging takes off the squared error."""

    tasks = ("regression",)
    reference = "Krogh and Vedelsby 1995"
    cost = "LN"

    def score(self, outputs: PoolOutputs) -> float:
        weights = shares(outputs.member_weights)
        spread = (outputs.values - weights @ outputs.values) ** 2
        return float(weights @ spread @ shares(outputs.row_weights))


@attrs.define(kw_only=True)
class ResidualCovariance(PairwiseMeasure):
    """The covariance of two members' residuals."""

    tasks = ("regression",)
    higher_is_diverse = False
    reference = "Ueda and Nakano 1996"
    reading = "the attribution"
    cost = "L²N, shared"

    def matrix(self, outputs: PoolOutputs) -> Array:
        return _covariance(outputs).copy()


@attrs.define(kw_only=True)
class ResidualCorrelation(PairwiseMeasure):
    """Pearson's correlation of residuals. Without variance: 1 if identical, otherwise 0."""

    tasks = ("regression",)
    higher_is_diverse = False
    reference = "Ueda and Nakano 1996"
    reading = "the attribution"
    cost = "L²N, shared"

    def matrix(self, outputs: PoolOutputs) -> Array:
        covariance, twin = _covariance(outputs), twins(outputs)
        spread = np.sqrt(np.diag(covariance))
        return ratio(covariance, np.outer(spread, spread), twin[:, None] == twin)


def _covariance(outputs: PoolOutputs) -> Array:
    def compute() -> Array:
        weights, centred = shares(outputs.row_weights), outputs.residuals
        # Residuals that differ only by the rounding of the subtraction have no variance.
        constant = np.ptp(centred, axis=1) <= 1e-14 * np.abs(outputs.values).max(axis=1)
        centred -= (centred @ weights)[:, None]
        centred[constant] = 0
        centred *= np.sqrt(weights)
        return centred @ centred.T

    return outputs.cached("covariance", compute)
