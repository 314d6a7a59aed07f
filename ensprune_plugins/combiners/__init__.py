"""Combiners of diversity matrices."""

from ensprune_core import Component

from . import rules

COMPONENTS: dict[str, type[Component]] = {
    "weighted-sum": rules.WeightedSum,
    "mean": rules.Mean,
    "rank-sum": rules.RankSum,
    "min": rules.Minimum,
    "max": rules.Maximum,
}
