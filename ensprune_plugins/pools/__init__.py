"""Pool builders."""

from ensprune_core import Component

from . import decoded, features, sequential, wrapped

COMPONENTS: dict[str, type[Component]] = {
    "random-forest": wrapped.RandomForest,
    "extra-trees": wrapped.ExtraTrees,
    "random-split": wrapped.RandomSplit,
    "bagging": wrapped.Bagging,
    "random-subspace": wrapped.RandomSubspace,
    "samme": wrapped.Samme,
    "gradient-boosting": wrapped.GradientBoosting,
    "arc-x4": sequential.ArcX4,
    "decorate": sequential.Decorate,
    "decorrelated": sequential.Decorrelated,
    "optimal-linear": sequential.OptimalLinearPool,
    "ecoc": decoded.Ecoc,
    "adaptive-bagging": decoded.AdaptiveBagging,
    "input-decimation": features.InputDecimation,
    "hill-climbing-features": features.HillClimbingFeatures,
    "genetic-features": features.GeneticFeatures,
    "multiobjective-features": features.MultiobjectiveFeatures,
}
