"""Scores of how well the probabilities rank the rows, for a whole stack of predictions at once."""

import abc
from typing import Any

import attrs
import numpy as np
from attrs.validators import ge, optional

from ensprune_core import Array, EnspruneError, PoolOutputs

from .losses import Stacked
from .scorer import positive_column


class _Ranking(Stacked):
    """Minus a score of one class against the rest. Of more than two classes, it is their mean."""

    tasks = ("classification", "additive")
    cost = "CN log N"
    negates_score = True

    def loss_many(self, outputs: PoolOutputs, predictions: Array) -> Array:
        present = np.flatnonzero(outputs.prior)
        if len(present) < 2:
            raise EnspruneError(f"'{self}' needs rows of two classes, and these have one.")
        scores = [
            self.score(_Curve(predictions[..., column], outputs.y == column, outputs.row_weights))
            for column in self.positives(outputs) or present
        ]
        return np.asarray(-np.mean(scores, axis=0))

    def positives(self, outputs: PoolOutputs) -> list[int]:
        """The columns to score, or none for all."""
        return [1] if outputs.n_classes == 2 else []

    @abc.abstractmethod
    def score(self, curve: "_Curve") -> Array: ...


@attrs.define(kw_only=True)
class RocAuc(_Ranking):
    """The area under the ROC curve. Of many classes, the mean of each against the rest."""

    def score(self, curve: "_Curve") -> Array:
        # A negative row that ties with a positive one counts as half above it.
        above = curve.through_ties(curve.negatives) + curve.before_ties(curve.negatives)
        return np.asarray(1 - curve.mean_over_positives(above / 2) / curve.negatives[:, -1])


@attrs.define(kw_only=True)
class AveragePrecision(_Ranking):
    """The average precision of the class `positive`.

    That class is found as for `scorer`. Of many classes, the default is their mean.
    """

    positive: Any = None

    def positives(self, outputs: PoolOutputs) -> list[int]:
        if self.positive is None and outputs.n_classes > 2:
            return []
        if not outputs.prior[column := positive_column(outputs, self.positive)]:
            raise EnspruneError(f"'{self}' needs rows of its positive class, and these have none.")
        return [column]

    def score(self, curve: "_Curve") -> Array:
        hits, misses = curve.through_ties(curve.positives), curve.through_ties(curve.negatives)
        return curve.mean_over_positives(hits / np.maximum(hits + misses, 1e-300))


@attrs.define(kw_only=True)
class Ndcg(Stacked):
    """The normalised discounted cumulative gain of each query's first `k` rows, or of all.

    The groups are the queries, and the targets the gains. Tied rows share their places. A query
    with no gain scores 0, as in scikit-learn.
    """

    tasks = ("regression", "additive")
    reference = "Järvelin and Kekäläinen 2002"
    cost = "N log N"
    negates_score = True

    k: int | None = attrs.field(default=None, validator=optional(ge(1)))

    def loss_many(self, outputs: PoolOutputs, predictions: Array) -> Array:
        if not outputs.has("groups"):
            raise EnspruneError(f"'{self}' needs the query of each row. Pass them as groups.")
        query, counts = np.unique(outputs.groups, return_inverse=True, return_counts=True)[1:]
        place = np.arange(len(query)) - (counts.cumsum() - counts).repeat(counts)
        discounts = (place < (self.k or np.inf)) / np.log2(place + 2)

        def gain(scores: Array) -> Array:
            order = np.lexsort((-scores, query))
            ties = np.r_[0, (np.diff(scores[order]) != 0) | (place[1:] == 0)].cumsum()
            shared = np.bincount(ties, discounts) / np.bincount(ties)
            return np.bincount(query[order], outputs.y[order] * shared[ties])

        best, weights = gain(outputs.y), np.bincount(query, outputs.row_weights) / counts
        ratios = np.array([gain(own) for own in predictions]) / np.where(best > 0, best, np.inf)
        return np.asarray(-np.average(ratios, axis=1, weights=weights))


class _Curve:
    """The weight of positive and of negative rows among the first 0, 1, ... by falling score."""

    def __init__(self, scores: Array, is_positive: Array, weights: Array) -> None:
        order = np.argsort(-scores, axis=1)
        ranked, start = -np.take_along_axis(scores, order, axis=1), ((0, 0), (1, 0))
        self.positives = np.pad((weights * is_positive)[order].cumsum(axis=1), start)
        self.negatives = np.pad((weights * ~is_positive)[order].cumsum(axis=1), start)
        # Only the positive rows are looked up, and in the order of their ranks.
        hit = is_positive[order]
        self._weights = weights[order[hit]].reshape(len(scores), -1)
        pairs = list(zip(ranked, ranked[hit].reshape(len(scores), -1), strict=True))
        self._before = np.array([row.searchsorted(own, "left") for row, own in pairs])
        self._through = np.array([row.searchsorted(own, "right") for row, own in pairs])

    def before_ties(self, counts: Array) -> Array:
        return np.take_along_axis(counts, self._before, axis=1)

    def through_ties(self, counts: Array) -> Array:
        return np.take_along_axis(counts, self._through, axis=1)

    def mean_over_positives(self, values: Array) -> Array:
        return np.asarray(np.average(values, axis=1, weights=self._weights))
