"""What a regression forest can predict, and so what its new leaves may hold."""

from collections.abc import Sequence

import attrs
import numpy as np

from ensprune_core import Array, Tree

_MOST_PROJECTIONS = 200


@attrs.frozen(eq=False)
class LeafRange:
    """A mean of leaves stays between the lowest and the highest, so a count is never negative.

    It also keeps any linear rule among the targets, as of shares that add up to 1. In `units` from
    the `centre`, no prediction leads along a column of `rules`.
    """

    low: Array
    high: Array
    centre: Array
    units: Array
    rules: Array

    @classmethod
    def of(cls, members: Sequence[Sequence[Tree]], scores: Array) -> "LeafRange":
        """`scores` are what is to be imitated, which may be the mean of several such forests."""
        low, high = scores.min(axis=0), scores.max(axis=0)
        centre, units = scores.mean(axis=0), np.where(low < high, scores.std(axis=0), 1)
        for leaves in (tree.values[tree.is_leaf] for member in members for tree in member):
            low, high = np.minimum(low, leaves.min(axis=0)), np.maximum(high, leaves.max(axis=0))
        standard = (scores - centre) / units
        spreads, axes = np.linalg.eigh(standard.T @ standard / len(scores))
        return cls(low, high, centre, units, axes[:, spreads < 1e-10])

    def clipped(self, values: Array) -> Array:
        return np.asarray(values.clip(self.low, self.high))

    def within(self, values: Array) -> Array:
        """Values in the range that keep the rules, by meeting one and the other in turn."""
        values = self.clipped(values)
        for _ in range(_MOST_PROJECTIONS):
            breaches = ((values - self.centre) / self.units) @ self.rules
            if np.abs(breaches).max(initial=0) < 1e-12:
                break
            values = self.clipped(values - breaches @ self.rules.T * self.units)
        return values
