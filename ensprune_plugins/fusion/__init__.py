"""Fusion rules."""

from ensprune_core import Component

from . import learned, means, statistics, weighted

COMPONENTS: dict[str, type[Component]] = {
    "majority": means.Majority,
    "average": means.Average,
    "sum": means.Sum,
    "weighted-majority": weighted.WeightedMajority,
    "weighted-average": weighted.WeightedAverage,
    "optimal-linear": weighted.OptimalLinear,
    "max": statistics.Max,
    "min": statistics.Min,
    "median": statistics.Median,
    "product": statistics.Product,
    "borda": statistics.Borda,
    "weighted-median": statistics.WeightedMedian,
    "stacking": learned.Stacking,
    "pairwise-fusion-matrix": learned.PairwiseFusionMatrix,
}
