"""Rules that take a weighted mean or sum."""

from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, FusionRule, PoolOutputs, blocks, shares


def weighted_mean(outputs: PoolOutputs, of_labels: bool) -> Array:
    """The mean over the members that have not seen a row, or the prior if there are none."""
    weights = outputs.member_weights
    # Equal weights become exactly 1, so that a tied vote stays tied.
    mass = (weights / (np.abs(weights).max() or 1))[:, None]
    mass = mass if (voting := outputs.voting) is None else mass * voting
    mass = np.broadcast_to(mass, outputs.shape)
    sums = np.zeros((outputs.n_rows, outputs.n_classes or outputs.n_targets))
    for rows in blocks(outputs.n_rows, outputs.n_members):
        if of_labels:
            labels = np.minimum(
                outputs.labels[:, rows], outputs.n_classes - 1
            )  # No answer has no mass.
            cells = labels + np.arange(rows.stop - rows.start) * outputs.n_classes
            counts = np.bincount(cells.ravel(), mass[:, rows].ravel(), sums[rows].size)
            sums[rows] = counts.reshape(-1, outputs.n_classes)
        else:
            sums[rows] = np.einsum("ln,lnk->nk", mass[:, rows], outputs.soft[:, rows])
    total = mass.sum(axis=0)[:, None]
    if outputs.intercept is not None and outputs.unseen is None:
        return _values(sums * np.abs(weights).max() + outputs.intercept)
    if (silent := total[:, 0] == 0).any():
        sums[silent], total[silent] = outputs.prior, 1
    if not outputs.n_classes:
        return _values(sums / total)
    return shares(np.maximum(sums, 0).round(12))


def _values(columns: Array) -> Array:
    return columns if columns.shape[1] > 1 else columns[:, 0]


@attrs.define(kw_only=True)
class Majority(FusionRule):
    """Each member votes for one class, with the weight that its pool gave it."""

    supports_mask = True
    averages = "labels"
    cost = "LN"

    def fuse(self, outputs: PoolOutputs, state: Any = None) -> Array:
        return weighted_mean(outputs, of_labels=True)


@attrs.define(kw_only=True)
class Average(FusionRule):
    """The mean of the probabilities or values. Members without probabilities vote."""

    tasks = ("classification", "regression")
    supports_mask = True
    averages = "soft"
    cost = "LNC"

    def fuse(self, outputs: PoolOutputs, state: Any = None) -> Array:
        return weighted_mean(outputs, outputs.has("labels") and not outputs.has("probabilities"))


@attrs.define(kw_only=True)
class Sum(FusionRule):
    """The link of the intercept plus the weighted raw scores: how boosting rounds merge."""

    tasks = ("additive",)
    cost = "LNC"

    def fuse(self, outputs: PoolOutputs, state: Any = None) -> Array:
        total = np.einsum("l,lnk->nk", outputs.member_weights, outputs.scores)
        return outputs.predict(total + outputs.intercept)
